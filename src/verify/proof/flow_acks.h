/* Which of the ledger's acks are the flow's, and in which target and concrete index they lie. */
#ifndef VERIFY_FLOW_ACKS_H
#define VERIFY_FLOW_ACKS_H

#include "ledger/walk.h"
#include "verify/check.h"

/* An index as addressed and the one that answered, by their names in the ledger. */
struct pair {
    uint32_t index, concrete;
    uint32_t target; /* CHECK_NO_TARGET when it is not the flow's */
    int number;      /* of the concrete index in that target, or -1 */
    bool resolved, is_retired;
    /* claims.c's: 1 + where its first shard is, and how to find the others. */
    size_t shards;
    struct route_dial dial;
};

/* Zero it, and set the first three. */
struct flow_acks {
    struct check *check;
    uint32_t flow;          /* its name in the ledger */
    struct escrow_err *err; /* where a walk and its visitor put a failure */
    struct pair *pairs, *last;
    size_t pair_count;
    uint64_t retired; /* events of the last walk whose indices have gone with age */
    struct table by_names;
};

void flow_acks_clear(struct flow_acks *own);
/* ledger_walk() with a bar. */
int flow_acks_walk(struct flow_acks *own, const struct ledger_walk *job);
/* For a visitor: the pair of one of the flow's acks; NULL for any other, or with `result` set. */
struct pair *flow_acks_pair(struct flow_acks *own, const struct ledger_entry *ack, int *result);
/* With --index: sets the check's `copy_of`, if the flow never wrote to that index. */
int flow_acks_find_original(struct flow_acks *own);
/* Whether a live ack under another name of the same index explains a document: 1, 0 or -1. */
int flow_acks_explain(struct flow_acks *own, uint32_t target, str id, const struct view *stored,
                      struct escrow_err *err);

#endif
