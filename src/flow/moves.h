/*
 * With a routing from a field, a document may be on any shard. A change lands on its own, and is
 * then sent to every shard as a delete of the same version: a sweep. Its own shard refuses that,
 * and the others lose their copies and refuse older writes. It is acked only then. A write needs no
 * sweep where the ledger shows that its document has not moved.
 */
#ifndef FLOW_MOVES_H
#define FLOW_MOVES_H

#include "flow/settle.h"

struct moves {
    struct parts *parts;
    struct table strays; /* IDs that may have a copy of which their ack says nothing */
    /* An ack from before then may have such a copy too, and unless it is 0, so may an ID without
     * one. -1 until it is known whether the index was used. */
    int64_t sure_since_ms;
};

void moves_open(struct moves *moves, struct parts *parts);
/* At a clean stop. */
void moves_end(struct moves *moves);
void moves_free(struct moves *moves);

/* The change may be applied without an ack. */
void moves_note_stray(struct moves *moves, const struct change *change);
/* Whether the ledger knows of a change in another lane, which no version would refuse this for. */
bool moves_may_be_older(struct moves *moves, const struct change *change);
/* Acks a change that has landed, or leaves it waiting for its sweep. */
void moves_take_ack(struct moves *moves, struct change *change, const struct bulk_item *item,
                    uint32_t concrete);

/* A newer change may have landed since, below its version. So it is asked about, and sent anew. */
void moves_give_up_sweep(struct change *change);
/* How many shards a change that waits for its sweep has left. Its target's routings are known. */
size_t moves_begin_sweep(struct change *change);
void moves_write_sweep(const struct change *change, struct buf *request);

static inline size_t moves_shards_left(const struct change *change)
{
    return change->extra->sweep.left.len / sizeof(uint32_t);
}

/*
 * Takes an item for each of those shards. Gives one that the change has failed by, or NULL when it
 * has been acked or is to be sent again. After a 409 it starts anew.
 */
const struct bulk_item *moves_take_sweep(struct moves *moves, struct change *change,
                                         const struct bulk_item *items);

#endif
