/* The held changes in memory, in two orders; every step is logarithmic. A zeroed set is empty. */
#ifndef LEDGER_HELDSET_H
#define LEDGER_HELDSET_H

#include "ledger/format.h"

struct held_node {
    struct ledger_held held; /* first, so that the caller's pointer is the node's */
    uint64_t address;        /* of its record */
    uint32_t span;
    uint32_t priority;
    struct hash key; /* as it is filed: the caller may edit `held` before it holds it again */
    int64_t version;
    struct held_node *children[2][2]; /* by order, then side */
};

struct heldset {
    struct held_node *by_number;
    struct table by_key; /* the root of each identity's tree */
    uint64_t count, bytes;
};

/* Adds or replaces the change of a held record. A replaced one keeps its place in memory. */
struct held_node *heldset_put(struct heldset *set, struct rec rec);
void heldset_remove(struct heldset *set, uint64_t number);
struct held_node *heldset_get(const struct heldset *set, uint64_t number);
struct held_node *heldset_next(const struct heldset *set, const struct held_node *after);
struct held_node *heldset_next_of(const struct heldset *set, struct hash key,
                                  const struct held_node *after);
void heldset_free(struct heldset *set);

#endif
