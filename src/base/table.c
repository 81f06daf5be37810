#include "base/table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/mem.h"

struct hash hash_of(str bytes, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.ptr ? bytes.ptr : "", bytes.len, seed);
    return (struct hash){hash.low64, hash.high64};
}

struct hash hash_pair(str bytes, uint64_t number)
{
    struct hash text = hash_of(bytes, 0);
    uint64_t parts[] = {text.lo, text.hi, number};
    return hash_of((str){(const char *)parts, sizeof parts}, 0);
}

/* The key's cell, or the free one where it belongs. */
static struct table_cell *locate(const struct table *table, struct hash key)
{
    size_t mask = table->size - 1;
    size_t at = key.lo & mask;
    while (table->cells[at].value && !hash_equal(table->cells[at].key, key))
        at = (at + 1) & mask;
    return &table->cells[at];
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->size = old.size ? old.size * 2 : 16;
    table->cells = mem_zalloc(table->size, sizeof *table->cells);
    for (size_t i = 0; i < old.size; i++)
        if (old.cells[i].value)
            *locate(table, old.cells[i].key) = old.cells[i];
    free(old.cells);
}

void *table_get(const struct table *table, struct hash key)
{
    return table->count ? locate(table, key)->value : NULL;
}

void table_put(struct table *table, struct hash key, void *value)
{
    if (table->count * 3 >= table->size)
        grow(table);
    struct table_cell *cell = locate(table, key);
    table->count += !cell->value;
    *cell = (struct table_cell){key, value};
}

void table_remove(struct table *table, struct hash key)
{
    struct table_cell *cell = table->count ? locate(table, key) : NULL;
    if (!cell || !cell->value)
        return;
    /* Close the hole with each later cell of the run that may stand in it. */
    size_t mask = table->size - 1;
    size_t hole = (size_t)(cell - table->cells);
    for (size_t at = (hole + 1) & mask; table->cells[at].value; at = (at + 1) & mask) {
        if (((at - table->cells[at].key.lo) & mask) >= ((at - hole) & mask)) {
            table->cells[hole] = table->cells[at];
            hole = at;
        }
    }
    table->cells[hole].value = NULL;
    table->count--;
}

void *table_next(const struct table *table, size_t *at)
{
    while (*at < table->size) {
        void *value = table->cells[(*at)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void table_free(struct table *table)
{
    free(table->cells);
    *table = (struct table){0};
}
