/* Memory that is handed out in pieces and given back all at once. A zeroed arena is empty. */
#ifndef JSON_ARENA_H
#define JSON_ARENA_H

#include "base/str.h"

enum {
    ARENA_LARGE = 4096 /* arena_add_own() is worth its cost from this size on */
};

struct arena {
    char *at;
    size_t left;
    size_t taken; /* from the system, in bytes */
    struct arena_block *blocks;
};

__attribute__((malloc, returns_nonnull)) void *arena_add_block(struct arena *arena, size_t size);

/* Aligned for pointers and doubles, and not zeroed. */
__attribute__((returns_nonnull)) static inline void *arena_add(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (__builtin_expect(size >= arena->left, 0))
        return arena_add_block(arena, size);
    arena->left -= size;
    arena->at += size;
    return arena->at - size;
}

/* Never the absent string. */
static inline str arena_copy(struct arena *arena, str bytes)
{
    char *copy = arena_add(arena, bytes.len);
    if (bytes.ptr)
        memcpy(copy, bytes.ptr, bytes.len);
    return (str){copy, bytes.len};
}

/* A piece that arena_free_own() can give back early. */
__attribute__((returns_nonnull)) void *arena_add_own(struct arena *arena, size_t size);
/* Does nothing unless `piece` is one of the latest results of arena_add_own(). */
void arena_free_own(struct arena *arena, const void *piece);
bool arena_holds(const struct arena *arena, const void *byte);
/* Gives every piece back, and keeps some memory for the next ones. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

#endif
