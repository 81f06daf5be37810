/*
 * All of the Avro library's memory comes from arenas. That bounds it, and frees what the library's
 * reference counts cannot: a recursive schema, or one that was half read.
 */
#ifndef AVRO_ARENA_H
#define AVRO_ARENA_H

#include <stddef.h>

enum {
    ARENA_MAX_BYTES = 128 << 20
};

/* A zeroed one is empty. */
struct arena {
    struct arena_block *block;
    size_t used;  /* of the newest block */
    size_t bytes; /* in all blocks */
};

/* From now on the library allocates here, when this thread calls it. */
void avro_arena_use(struct arena *arena);
/* NULL past the limit. */
void *avro_arena_alloc(struct arena *arena, size_t size);
void avro_arena_free(struct arena *arena);

#endif
