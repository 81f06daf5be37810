#include "base/ranges.h"

#include <string.h>

/* The first range that ends after `offset`, or `count`. */
static size_t first_after(const struct ranges *ranges, int64_t offset)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges->items[middle].to > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Joins neighbours from item `start` on. */
static void join(struct ranges *ranges, size_t start)
{
    struct range *last = &ranges->items[start];
    for (const struct range *next = last + 1; next < ranges->items + ranges->count; next++) {
        if (next->from - last->to > ranges->slack)
            *++last = *next;
        else if (next->to > last->to)
            last->to = next->to;
    }
    ranges->count = (size_t)(last - ranges->items) + 1;
}

void ranges_add(struct ranges *ranges, struct range range)
{
    size_t at = first_after(ranges, range.from);
    if (range.from >= range.to)
        return;
    at += at < ranges->count && ranges->items[at].from <= range.from;
    memmove(&ranges->items[at + 1], &ranges->items[at], (ranges->count++ - at) * sizeof range);
    ranges->items[at] = range;
    join(ranges, at ? at - 1 : 0);
    while (ranges->count > RANGES_MAX) {
        ranges->slack += ranges->slack / 2 + 1;
        join(ranges, 0);
    }
}

bool ranges_has(const struct ranges *ranges, int64_t offset)
{
    size_t at = first_after(ranges, offset);
    return at < ranges->count && ranges->items[at].from <= offset;
}

void ranges_clip(struct ranges *ranges, struct range range)
{
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct range item = ranges->items[i];
        item.from = item.from > range.from ? item.from : range.from;
        item.to = item.to < range.to ? item.to : range.to;
        if (item.from < item.to)
            ranges->items[kept++] = item;
    }
    ranges->count = kept;
}

int64_t ranges_size(const struct ranges *ranges)
{
    int64_t size = 0;
    for (size_t i = 0; i < ranges->count; i++)
        size += ranges->items[i].to - ranges->items[i].from;
    return size;
}
