#include "elastic/route.h"

#include <endian.h>

struct murmur {
    uint32_t hash, odd_unit, units;
};

static inline uint32_t rotate(uint32_t x, unsigned by)
{
    return x << by | x >> (32 - by);
}

static inline uint32_t scramble(uint32_t block)
{
    return rotate(block * 0xcc9e2d51, 15) * 0x1b873593;
}

static inline uint32_t mix(uint32_t hash, uint32_t block)
{
    return rotate(hash ^ scramble(block), 13) * 5 + 0xe6546b64;
}

static inline void add_unit(struct murmur *state, uint32_t unit)
{
    if (state->units++ & 1)
        state->hash = mix(state->hash, state->odd_unit | unit << 16);
    else
        state->odd_unit = unit;
}

int32_t route_hash(str text)
{
    const unsigned char *at = (const unsigned char *)text.ptr;
    size_t left = text.len;
    struct murmur state = {0};
    /* The proof hashes every ID, and nearly all are ASCII: four bytes make two blocks. */
    for (uint32_t four; left >= 4; at += 4, left -= 4, state.units += 4) {
        memcpy(&four, at, sizeof four);
        four = le32toh(four);
        if (four & 0x80808080)
            break;
        state.hash = mix(state.hash, (four & 0xff) | (four & 0xff00) << 8);
        state.hash = mix(state.hash, (four >> 16 & 0xff) | (four >> 24) << 16);
    }
    while (left) {
        uint32_t point = *at++;
        left--;
        unsigned more = point >= 0xf0 ? 3 : point >= 0xe0 ? 2 : point >= 0xc0 ? 1 : 0;
        if (more)
            point &= 0x3fU >> more;
        for (; more && left; more--, left--)
            point = point << 6 | (*at++ & 0x3fU);
        if (point >= 0x10000) {
            add_unit(&state, 0xd800 | ((point - 0x10000) >> 10 & 0x3ff));
            point = 0xdc00 | (point & 0x3ff);
        }
        add_unit(&state, point);
    }
    uint32_t hash = state.hash ^ (state.units & 1 ? scramble(state.odd_unit) : 0) ^ state.units * 2;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return (int32_t)(hash ^ hash >> 16);
}

uint32_t route_shard(const struct route *route, str routing)
{
    return route_shard_of_hash(route, route_hash(routing));
}
