/*
 * Each identity's held changes, by version and then number; every step is logarithmic in their
 * count. The identities are in 256 hash tables, so that none takes long to grow. Zero it at first.
 */
#ifndef LEDGER_HELDKEYS_H
#define LEDGER_HELDKEYS_H

#include "ledger/format.h"

enum {
    HELDKEYS_SHARDS = 256
};

struct held_node {
    struct ledger_held held; /* first, so that the caller's pointer is the node's */
    uint64_t address;        /* of its record */
    struct held_node *children[2];
    int64_t lowest, highest; /* offset, here and below */
};

struct heldkeys {
    struct heldkeys_shard {
        struct heldkeys_cell *cells;
        size_t size, count;
    } shards[HELDKEYS_SHARDS];
};

/* The bytes that its record takes in the log. */
static inline uint64_t held_node_span(const struct held_node *node)
{
    return (REC_HELD_BYTES + (uint64_t)node->held.bytes + 7) & ~UINT64_C(7);
}

/* Makes room for about so many identities. */
void heldkeys_expect(struct heldkeys *keys, size_t count);
void heldkeys_prefetch(const struct heldkeys *keys, struct hash key);
/* These two pass over a change without an identity. */
void heldkeys_add(struct heldkeys *keys, struct held_node *node);
void heldkeys_remove(struct heldkeys *keys, const struct held_node *node);
/* Among those with an offset from `lowest` to `highest`. The first is after NULL. */
struct held_node *heldkeys_next(const struct heldkeys *keys, struct hash key,
                                const struct ledger_held *after, int64_t lowest, int64_t highest);
/* The last is before NULL. */
struct held_node *heldkeys_previous(const struct heldkeys *keys, struct hash key,
                                    const struct ledger_held *before);
/* Frees the tables, not the nodes. */
void heldkeys_free(struct heldkeys *keys);

#endif
