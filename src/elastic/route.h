/* Which shard a document lives on. */
#ifndef ELASTIC_ROUTE_H
#define ELASTIC_ROUTE_H

#include <stdint.h>

#include "base/str.h"

struct route {
    uint32_t shards;
    uint32_t slots; /* routing_num_shards, a multiple of `shards`; equal to it from ES 9.4 */
};

/* MurmurHash3 x86_32 of the text in UTF-16LE, as Java holds it. The text is UTF-8. */
int32_t route_hash(str text);
/* `routing` is the routing value, or the ID where there is none. */
uint32_t route_shard(const struct route *route, str routing);

/* The same from its hash. */
static inline uint32_t route_shard_of_hash(const struct route *route, int32_t hash)
{
    int32_t slot = hash % (int32_t)route->slots;
    return (uint32_t)(slot < 0 ? slot + (int32_t)route->slots : slot) /
           (route->slots / route->shards);
}

#endif
