#include "elastic/route.h"

#include <endian.h>

/* These work on one number, and on a vector of them. */
#define ROTATE(x, by) ((x) << (by) | (x) >> (32 - (by)))
#define SCRAMBLE(block) (ROTATE((block) * 0xcc9e2d51U, 15) * 0x1b873593U)
#define MIX(hash, block) (ROTATE((hash) ^ SCRAMBLE(block), 13) * 5U + 0xe6546b64U)
#define FIRST_PAIR(four) (((four) & 0xffU) | ((four) & 0xff00U) << 8)

/*
 * Plain x86-64 has no multiplication of 32-bit lanes. The loader picks a clone before
 * ThreadSanitizer has started, which crashes it.
 */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define WIDE __attribute__((target_clones("avx2", "default")))
#else
#define WIDE
#endif

enum {
    LANES = 8
};

typedef uint32_t lanes __attribute__((vector_size(LANES * sizeof(uint32_t))));

struct murmur {
    uint32_t hash, odd_unit, units;
};

static inline void add_unit(struct murmur *state, uint32_t unit)
{
    if (state->units++ & 1)
        state->hash = MIX(state->hash, state->odd_unit | unit << 16);
    else
        state->odd_unit = unit;
}

static inline uint32_t four_at(str text, size_t at)
{
    uint32_t four;
    memcpy(&four, text.ptr + at, sizeof four);
    return le32toh(four);
}

/* `hash` has taken in the first `done` bytes, which are ASCII and make whole blocks. */
static inline int32_t finish(uint32_t hash, size_t done, str text)
{
    const unsigned char *bytes = (const unsigned char *)text.ptr;
    struct murmur state = {hash, 0, (uint32_t)done};
    while (done < text.len) {
        uint32_t point = bytes[done++];
        unsigned more = point >= 0xf0 ? 3 : point >= 0xe0 ? 2 : point >= 0xc0 ? 1 : 0;
        if (more)
            point &= 0x3fU >> more;
        for (; more && done < text.len; more--)
            point = point << 6 | (bytes[done++] & 0x3fU);
        if (point >= 0x10000) {
            add_unit(&state, 0xd800 | ((point - 0x10000) >> 10 & 0x3ff));
            point = 0xdc00 | (point & 0x3ff);
        }
        add_unit(&state, point);
    }
    hash = state.hash ^ (state.units & 1 ? SCRAMBLE(state.odd_unit) : 0) ^ state.units * 2;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return (int32_t)(hash ^ hash >> 16);
}

int32_t route_hash(str text)
{
    return finish(0, 0, text);
}

/* Nearly all IDs are ASCII, where four bytes make two blocks. Takes as many as all the texts have.
 */
WIDE static void hash_lanes(const str *texts, int32_t *hashes_out)
{
    size_t common = SIZE_MAX;
    for (size_t i = 0; i < LANES; i++)
        common = texts[i].len < common ? texts[i].len : common;
    lanes hash = {0}, seen = {0};
    size_t at = 0;
    for (; at + 4 <= common; at += 4) {
        lanes four = {four_at(texts[0], at), four_at(texts[1], at), four_at(texts[2], at),
                      four_at(texts[3], at), four_at(texts[4], at), four_at(texts[5], at),
                      four_at(texts[6], at), four_at(texts[7], at)};
        seen |= four;
        hash = MIX(hash, FIRST_PAIR(four));
        hash = MIX(hash, FIRST_PAIR(four >> 16));
    }
    for (size_t i = 0; i < LANES; i++)
        hashes_out[i] = seen[i] & 0x80808080 ? route_hash(texts[i]) : finish(hash[i], at, texts[i]);
}

void route_hash_all(const str *texts, size_t count, int32_t *hashes_out)
{
    size_t at = 0;
    for (; at + LANES <= count; at += LANES)
        hash_lanes(texts + at, hashes_out + at);
    for (; at < count; at++)
        hashes_out[at] = route_hash(texts[at]);
}

uint32_t route_shard(const struct route *route, str routing)
{
    return route->shards == 1 ? 0 : route_dial_shard(route_dial(route), route_hash(routing));
}
