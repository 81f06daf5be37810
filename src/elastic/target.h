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
/* The number at the end of a rolled-over index's name, as in logs-000002; or 0. */
int64_t target_generation(str concrete);

enum target_history {
    TARGET_PLAIN,    /* an index */
    TARGET_MAY_ROLL, /* a stream or alias with its first index, or nothing yet */
    TARGET_HAS_ROLLED,
};

/* From the same answer. */
enum target_history target_history(str answer);
/* target_check_keyed() from an item's failure: a data stream that only a template names shows no
 * sooner. */
int target_check_refusal(str index, const char *reason, struct escrow_err *err);
/* Appends the path to GET, whose answer says whether nothing has ever been written there. */
void target_stats_path(struct buf *out, str index);
bool target_is_unused(str answer);
/* The same for its shards: all of them with -1, or those that the number routes to. */
void target_shards_path(struct buf *out, str index, int64_t routing);
size_t target_count_shards(str answer, uint32_t *first_out);
/* The same for how long the index remembers a delete. The check fails if a late write could outlast
 * that. */
void target_memory_path(struct buf *out, str index);
int target_check_memory(str answer, int64_t deadline_ms, struct escrow_err *err);

#endif
