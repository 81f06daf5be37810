/* Which shard a document lives on. */
#ifndef ELASTIC_ROUTE_H
#define ELASTIC_ROUTE_H

#include <stdint.h>

#include "base/str.h"

enum {
    ROUTE_MOST_SLOTS = 1 << 30
};

struct route {
    uint32_t shards;
    uint32_t slots; /* routing_num_shards, a multiple of `shards`; equal to it from ES 9.4 */
};

/* MurmurHash3 x86_32 of the text in UTF-16LE, as Java holds it. The text is UTF-8. */
int32_t route_hash(str text);
/* The same for many, and several times quicker for texts of like length. */
void route_hash_all(const str *texts, size_t count, int32_t *hashes_out);
/* `routing` is the routing value, or the ID where there is none. */
uint32_t route_shard(const struct route *route, str routing);

/* A route without its divisions: the slots lie on a circle of 2^64, `step` apart. */
struct route_dial {
    uint64_t step;
    uint32_t shards;
};

static inline struct route_dial route_dial(const struct route *route)
{
    return (struct route_dial){UINT64_MAX / route->slots + 1, route->shards};
}

/* floorMod(hash, slots) / (slots / shards). The 2^33 outweighs all rounding, and is under a step.
 */
static inline uint32_t route_dial_shard(struct route_dial dial, int32_t hash)
{
    uint64_t place = (uint64_t)(int64_t)hash * dial.step + (UINT64_C(1) << 33);
    return (uint32_t)((place >> 32) * dial.shards >> 32);
}

#endif
