#include "avro/arena.h"

#include <avro/allocation.h>
#include <pthread.h>
#include <stdalign.h>

#include "cdc/text.h"

enum {
    BLOCK_BYTES = 4 << 10
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    alignas(max_align_t) char bytes[];
};

static _Thread_local struct arena *current;

void *avro_arena_alloc(struct arena *arena, size_t size)
{
    if (size > ARENA_MAX_BYTES)
        return NULL;
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->block || size > arena->block->size - arena->used) {
        size_t room = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        if (arena->bytes + room > ARENA_MAX_BYTES)
            return NULL;
        struct arena_block *block = must(malloc(sizeof *block + room));
        *block = (struct arena_block){arena->block, room};
        *arena = (struct arena){block, 0, arena->bytes + room};
    }
    arena->used += size;
    return arena->block->bytes + arena->used - size;
}

static void *allocate(void *unused, void *old, size_t old_size, size_t size)
{
    (void)unused;
    void *fresh = size ? avro_arena_alloc(current, size) : NULL;
    if (fresh && old)
        memcpy(fresh, old, old_size < size ? old_size : size);
    return fresh;
}

static void set_allocator(void)
{
    avro_set_allocator(allocate, NULL);
}

void avro_arena_use(struct arena *arena)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_allocator);
    current = arena;
}

void avro_arena_free(struct arena *arena)
{
    while (arena->block) {
        struct arena_block *block = arena->block;
        arena->block = block->older;
        free(block);
    }
}
