/* Things that fall due, the earliest first. A zeroed heap is empty. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include "base/clock.h"

union heap_value {
    void *ptr;
    uint64_t number;
};

struct heap_item {
    int64_t due_ms;
    union heap_value value;
};

struct heap {
    struct heap_item *items;
    size_t count, cap;
};

void heap_push(struct heap *heap, int64_t due_ms, union heap_value value);
/* Removes the earliest, which must exist. */
union heap_value heap_pop(struct heap *heap);
void heap_free(struct heap *heap);

static inline int64_t heap_due_ms(const struct heap *heap)
{
    return heap->count ? heap->items[0].due_ms : CLOCK_NEVER;
}

#endif
