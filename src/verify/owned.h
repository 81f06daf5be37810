/* Which of the ledger's acks are the flow's, and in which target and concrete index they lie. */
#ifndef VERIFY_OWNED_H
#define VERIFY_OWNED_H

#include "ledger/walk.h"
#include "verify/check.h"

/* An index as addressed and the one that answered, by their names in the ledger. */
struct pair {
    uint32_t index, concrete;
    uint32_t target; /* CHECK_NO_TARGET when it is not the flow's */
    int number;      /* of the concrete index in that target, or -1 */
    bool resolved;
    /* claims.c's: 1 + where its first shard is, and how to find the others. */
    size_t shards;
    struct route_dial dial;
};

/* Zero it, and set the first three. */
struct owned {
    struct check *check;
    uint32_t flow;          /* its name in the ledger */
    struct escrow_err *err; /* where a walk and its visitor put a failure */
    struct pair *pairs, *last;
    size_t pair_count;
    struct table by_names;
};

void owned_clear(struct owned *owned);
/* ledger_walk() with a bar. */
int owned_walk(struct owned *owned, const struct ledger_walk *job);
/* For a visitor: the pair of one of the flow's acks; NULL for any other, or with `result` set. */
struct pair *owned_pair(struct owned *owned, const struct ledger_entry *ack, int *result);
/* With --index: sets the check's `copy_of`, if the flow never wrote to that index. */
int owned_find_original(struct owned *owned);
/* Whether a live ack under another name of the same index explains a document: 1, 0 or -1. */
int owned_explain(struct owned *owned, uint32_t target, str id, const struct facts *stored,
                  struct escrow_err *err);

#endif
