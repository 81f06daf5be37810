/* Judging a flow that merges, against its source: only its own fields of a document count. */
#ifndef VERIFY_MERGED_H
#define VERIFY_MERGED_H

#include "outcome/fields.h"
#include "verify/suspect/suspects.h"

/* `home` is NULL where the document is absent. */
int merged_judge(struct check *check, struct batch *batch, struct suspect *suspect,
                 const struct copy *home, const struct fields *fields, struct escrow_err *err);

#endif
