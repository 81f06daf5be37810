/* Asks what an index name stands for, since versions hold only within one concrete index. */
#ifndef ELASTIC_TARGET_H
#define ELASTIC_TARGET_H

#include "base/buf.h"

/* Appends the path to GET. */
void target_path(struct buf *out, str index);
/* Fails, with the remedy, if the answer shows a data stream or an alias of several indices. */
int target_check_keyed(str index, str answer, struct escrow_err *err);
/* The same from an item's failure: a data stream that only a template names shows no sooner. */
int target_check_refusal(str index, const char *reason, struct escrow_err *err);

#endif
