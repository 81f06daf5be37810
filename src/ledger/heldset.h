/* The held changes in memory, by number and by identity. A zeroed set is empty. */
#ifndef LEDGER_HELDSET_H
#define LEDGER_HELDSET_H

#include "ledger/heldkeys.h"

struct heldset {
    struct buf places; /* by number; a released change leaves its place empty for a while */
    size_t first;      /* no place before it has a change */
    size_t finger;     /* the place last looked up: most look-ups go in order */
    struct buf strays; /* records that came out of order, until heldset_settle() */
    struct heldkeys keys;
    bool has_keys; /* they are filed when first asked for, which most commands never do */
    uint64_t count, bytes;
};

/*
 * Each takes in the record at that address. Numbers rise in the log, but for what compaction has
 * moved. A replaced change keeps its place in memory.
 */
void heldset_put(struct heldset *set, const struct ledger_held *held, uint64_t address);
void heldset_remove(struct heldset *set, uint64_t number, uint64_t address);
/* Call it after those, before any of the rest. */
void heldset_settle(struct heldset *set);

struct held_node *heldset_get(struct heldset *set, uint64_t number);
/* The first with a higher number. */
struct held_node *heldset_next(struct heldset *set, uint64_t number);
struct heldkeys *heldset_keys(struct heldset *set);
void heldset_free(struct heldset *set);

#endif
