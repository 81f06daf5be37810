#include "verify/proof/bitset.h"

#include "base/mem.h"

uint64_t *bitset_grow(struct bitset *set, uint64_t number)
{
    size_t page = number / BITSET_PAGE_BITS;
    if (page >= set->count) {
        size_t count = page + page / 2 + 1;
        set->pages = mem_resize(set->pages, count, sizeof *set->pages);
        memset(set->pages + set->count, 0, (count - set->count) * sizeof *set->pages);
        set->count = count;
    }
    if (!set->pages[page])
        set->pages[page] = mem_zalloc(BITSET_PAGE_BITS / 64, sizeof(uint64_t));
    return &set->pages[page][number % BITSET_PAGE_BITS / 64];
}

void bitset_free(struct bitset *set)
{
    for (size_t page = 0; page < set->count; page++)
        free(set->pages[page]);
    free(set->pages);
    *set = (struct bitset){0};
}

uint64_t bitset_count(const struct bitset *set, uint64_t from, uint64_t to)
{
    uint64_t count = 0;
    while (from < to) {
        const uint64_t *word = bitset_word(set, from);
        count += word ? (uint64_t)__builtin_popcountll(*word) : 0;
        from += word ? 64 : BITSET_PAGE_BITS - from % BITSET_PAGE_BITS;
    }
    return count;
}
