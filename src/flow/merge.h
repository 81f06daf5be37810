/*
 * A flow that merges sends an ID's changes in order, since no version keeps an older one out. Those
 * that wait go as one, which sets each field to its newest value. What may be old is asked about,
 * and leaves out the fields that later records set.
 */
#ifndef FLOW_MERGE_H
#define FLOW_MERGE_H

#include "elastic/bulk.h"
#include "flow/settle.h"

/* Given the oldest change that may go, the last one that can take it along. */
struct change *merge_choose(const struct context *context, struct change *oldest);
/* Appends the hashes of the fields that it would set or clear. Gives how many. */
size_t merge_list_fields(const struct parts *parts, struct change *change, struct buf *hashes_out);
/* Why it cannot be sent, or NULL. */
const char *merge_refusal(const struct parts *parts, const struct change *change);
/* Gives the operation, and appends its body. */
enum bulk_op merge_write(const struct parts *parts, struct change *change, struct buf *body_out);
/* After a failure that one of them may have caused. False if it had taken no other along. */
bool merge_take_apart(struct change *change);

#endif
