/* Asks what an index name stands for, since versions hold only within one concrete index. */
#ifndef ELASTIC_TARGET_H
#define ELASTIC_TARGET_H

#include "base/buf.h"

/* Appends the path to GET. */
void target_path(struct buf *out, str index);
/* Fails, with the remedy, if the answer shows a data stream or an alias of several indices.
 * Otherwise appends the one index that it stands for, if there is one; `concrete_out` may be NULL.
 */
int target_check_keyed(str index, str answer, struct buf *concrete_out, struct escrow_err *err);
/* The same from an item's failure: a data stream that only a template names shows no sooner. */
int target_check_refusal(str index, const char *reason, struct escrow_err *err);
/* Appends the path to GET, whose answer says whether nothing has ever been written there. */
void target_stats_path(struct buf *out, str index);
bool target_is_unused(str answer);

#endif
