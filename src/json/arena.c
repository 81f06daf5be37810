#include "json/arena.h"

#include "base/mem.h"

enum {
    FIRST_BLOCK = 8 << 10,
    LARGEST_BLOCK = 1 << 20,
    LATEST_BLOCKS = 16
};

struct arena_block {
    struct arena_block *next;
    size_t size;
    bool shared; /* by many pieces */
    _Alignas(8) char bytes[];
};

static char *add_block(struct arena *arena, size_t size, bool shared)
{
    struct arena_block *block = mem_alloc(sizeof *block + size);
    *block = (struct arena_block){arena->blocks, size, shared};
    arena->blocks = block;
    arena->taken += size;
    return block->bytes;
}

static void free_block(struct arena *arena, struct arena_block **link)
{
    struct arena_block *block = *link;
    *link = block->next;
    arena->taken -= block->size;
    free(block);
}

void *arena_add_block(struct arena *arena, size_t size)
{
    size_t room = FIRST_BLOCK;
    while (room < LARGEST_BLOCK && room < 2 * (arena->taken + size))
        room *= 2;
    if (size > room / 2)
        return add_block(arena, size, true);
    char *piece = add_block(arena, room, true);
    arena->at = piece + size;
    arena->left = room - size;
    return piece;
}

void *arena_add_own(struct arena *arena, size_t size)
{
    return add_block(arena, size, false);
}

void arena_free_own(struct arena *arena, const void *piece)
{
    struct arena_block **link = &arena->blocks;
    for (int i = 0; *link && i < LATEST_BLOCKS; i++, link = &(*link)->next)
        if ((*link)->bytes == piece && !(*link)->shared) {
            free_block(arena, link);
            return;
        }
}

static bool block_holds(const struct arena_block *block, const void *byte)
{
    return (uintptr_t)byte - (uintptr_t)block->bytes < block->size;
}

bool arena_holds(const struct arena *arena, const void *byte)
{
    for (const struct arena_block *block = arena->blocks; block; block = block->next)
        if (block_holds(block, byte))
            return true;
    return false;
}

void arena_reset(struct arena *arena)
{
    for (struct arena_block **link = &arena->blocks; *link;) {
        if (block_holds(*link, arena->at))
            link = &(*link)->next;
        else
            free_block(arena, link);
    }
    arena->at = arena->blocks ? arena->blocks->bytes : NULL;
    arena->left = arena->taken;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks)
        free_block(arena, &arena->blocks);
    *arena = (struct arena){0};
}
