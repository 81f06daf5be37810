/* A hash table from a well-mixed 128-bit hash to a pointer. A zeroed one is empty. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <stdint.h>

#include "base/str.h"

struct hash {
    uint64_t lo, hi;
};

struct table_cell {
    struct hash key;
    void *value; /* NULL in a free cell */
};

struct table {
    struct table_cell *cells;
    size_t size, count;
};

/* Short texts under seeds that lie close together often collide. For those, use hash_pair(). */
struct hash hash_of(str bytes, uint64_t seed);
struct hash hash_pair(str bytes, uint64_t number);

static inline bool hash_equal(struct hash a, struct hash b)
{
    return a.lo == b.lo && a.hi == b.hi;
}

/* Starts to load the key's cell into the CPU's cache. */
static inline void table_prefetch(const struct table *table, struct hash key)
{
    if (table->size)
        __builtin_prefetch(&table->cells[key.lo & (table->size - 1)]);
}

void *table_get(const struct table *table, struct hash key);
/* Adds or replaces. `value` is not NULL. */
void table_put(struct table *table, struct hash key, void *value);
void table_remove(struct table *table, struct hash key);
/* Walks the values from *at = 0; NULL at the end. The table must not change meanwhile. */
void *table_next(const struct table *table, size_t *at);
/* Frees the table, not the values. */
void table_free(struct table *table);

#endif
