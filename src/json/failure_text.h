/* A failure as JSON: {class, status, type, reason, field, processor, caused_by}, less the unset. */
#ifndef JSON_FAILURE_TEXT_H
#define JSON_FAILURE_TEXT_H

#include "base/buf.h"
#include "base/failure.h"

void failure_add_json(const struct failure *failure, struct buf *out);
json_t *failure_to_json(const struct failure *failure);
/* From that text: appends the reason, and after it the innermost cause's where that says more. */
void failure_add_cause(str text, struct buf *out);

#endif
