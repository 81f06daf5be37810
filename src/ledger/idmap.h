/*
 * The index: from an identity to the address of its latest ack, and of its latest drop.
 *
 * It is 256 open-addressed shards that grow one at a time, kept 62-85% full. Their memory comes in
 * chunks from huge pages, and what one shard outgrows the next one uses. A zeroed idmap is empty.
 */
#ifndef LEDGER_IDMAP_H
#define LEDGER_IDMAP_H

#include "ledger/format.h"

/* A slot has 37 bits for an address, which is enough while the live log is shorter than this. */
#define IDMAP_REACH (UINT64_C(1) << 40)

enum {
    IDMAP_SHARDS = 256,
    IDMAP_CHUNK_SLOTS = 512,
    SLOT_DROP = 1 << 24,
    SLOT_DELETED = 1 << 25,
    SLOT_EXPIRES = 1 << 26,
    SLOT_IDENTITY = (1 << 25) - 1,
    SLOT_ADDRESS_SHIFT = 27,
};

/* With its shard, 95 bits of the key. */
struct slot {
    uint64_t hash; /* (key.lo | 1) * (salt | 1), so that nobody can aim IDs at one place; 0: free */
    uint64_t rest; /* the low 24 bits of key.hi, the SLOT_ flags, the address / 8 */
};

struct shard {
    struct slot **chunks;
    size_t size, count;
};

struct idmap {
    struct shard shards[IDMAP_SHARDS];
    uint64_t counts[8];    /* by the three flags */
    struct buf warm, cold; /* spare chunks: used ones, and zeros that take no memory yet */
    struct buf slabs;
};

static inline unsigned idmap_shard(struct hash key)
{
    return (unsigned)(key.hi >> 56);
}

/* `type` is REC_ACK or REC_DROP; `flags` are enum ledger_flag. */
static inline struct slot slot_of(struct hash key, uint64_t salt, enum rec_type type,
                                  uint32_t flags, uint64_t address)
{
    return (struct slot){
        (key.lo | 1) * (salt | 1),
        (key.hi & 0xffffff) | (type == REC_DROP ? SLOT_DROP : 0) |
            (flags & LEDGER_DELETED ? SLOT_DELETED : 0) |
            (flags & LEDGER_EXPIRES ? SLOT_EXPIRES : 0) | address / 8 << SLOT_ADDRESS_SHIFT,
    };
}

static inline struct slot slot_moved(struct slot slot, uint64_t address)
{
    slot.rest = slot.rest % (1 << SLOT_ADDRESS_SHIFT) | address / 8 << SLOT_ADDRESS_SHIFT;
    return slot;
}

static inline bool slot_same_identity(struct slot a, struct slot b)
{
    return a.hash == b.hash && !((a.rest ^ b.rest) & SLOT_IDENTITY);
}

/* `floor` is where the live log starts. */
static inline uint64_t slot_address(struct slot slot, uint64_t floor)
{
    return floor + ((slot.rest >> SLOT_ADDRESS_SHIFT) * 8 - floor) % IDMAP_REACH;
}

static inline enum lifetime slot_lifetime(struct slot slot)
{
    if (!(slot.rest & (SLOT_DROP | SLOT_DELETED | SLOT_EXPIRES)))
        return LIFETIME_FOREVER;
    bool expires = (slot.rest & (SLOT_DELETED | SLOT_EXPIRES)) == SLOT_EXPIRES;
    return expires ? LIFETIME_EXPIRING : LIFETIME_DELETES;
}

static inline bool idmap_has_deletes(const struct idmap *map)
{
    return map->counts[2] || map->counts[6];
}

void idmap_prefetch(const struct idmap *map, unsigned shard, struct slot slot);
/* The slot of the same identity, or NULL. */
const struct slot *idmap_get(const struct idmap *map, unsigned shard, struct slot slot);
void idmap_put(struct idmap *map, unsigned shard, struct slot slot);
void idmap_remove(struct idmap *map, unsigned shard, struct slot slot);
/* Gives memory back when removals have left a shard under 40% full. */
void idmap_shrink(struct idmap *map, unsigned shard);
/* Sizes a shard for `count` slots, which is no fewer than it has. */
void idmap_resize(struct idmap *map, unsigned shard, size_t count);
/* Sets bit (address - floor) / 64 for each ack of a shard. No two entries start that close. */
void idmap_mark_acks(const struct idmap *map, unsigned shard, uint64_t floor, uint64_t end,
                     uint64_t *bits);
uint64_t idmap_count(const struct idmap *map);
uint64_t idmap_count_acks(const struct idmap *map);
uint64_t idmap_count_lifetime(const struct idmap *map, enum lifetime lifetime);
void idmap_free(struct idmap *map);

#endif
