/* A set of offsets in bounded space: when it is full, it takes in the narrowest gaps. Zero it at
 * first. */
#ifndef BASE_RANGES_H
#define BASE_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    RANGES_MAX = 96
};

/* From `from` up to, and without, `to`. */
struct range {
    int64_t from, to;
};

struct ranges {
    size_t count;
    int64_t slack; /* gaps up to this wide are taken in */
    struct range items[RANGES_MAX + 1];
};

void ranges_add(struct ranges *ranges, struct range range);
bool ranges_has(const struct ranges *ranges, int64_t offset);
/* Keeps only what lies within `range`. */
void ranges_clip(struct ranges *ranges, struct range range);
int64_t ranges_size(const struct ranges *ranges);

#endif
