#include "base/heap.h"

#include <assert.h>

#include "base/mem.h"

void heap_push(struct heap *heap, int64_t due_ms, union heap_value value)
{
    if (heap->count == heap->cap) {
        heap->cap = heap->cap ? heap->cap * 2 : 16;
        heap->items = mem_resize(heap->items, heap->cap, sizeof *heap->items);
    }
    size_t at = heap->count++;
    for (; at && heap->items[(at - 1) / 2].due_ms > due_ms; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = (struct heap_item){due_ms, value};
}

union heap_value heap_pop(struct heap *heap)
{
    assert(heap->count);
    union heap_value earliest = heap->items[0].value;
    struct heap_item last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; child = at * 2 + 1) {
        if (child + 1 < heap->count && heap->items[child + 1].due_ms < heap->items[child].due_ms)
            child++;
        if (heap->items[child].due_ms >= last.due_ms)
            break;
        heap->items[at] = heap->items[child];
        at = child;
    }
    heap->items[at] = last;
    return earliest;
}

void heap_free(struct heap *heap)
{
    free(heap->items);
    *heap = (struct heap){0};
}
