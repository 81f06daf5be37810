/* A set of numbers that mostly lie close together. A zeroed one is empty. */
#ifndef VERIFY_BITSET_H
#define VERIFY_BITSET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BITSET_PAGE_BITS = 1 << 16
};

struct bitset {
    uint64_t **pages; /* NULL where nothing was ever set */
    size_t count;
};

/* Makes room for the number, and gives its word. */
uint64_t *bitset_grow(struct bitset *set, uint64_t number);
void bitset_free(struct bitset *set);
/* How many are in [from, to); both are multiples of 64. */
uint64_t bitset_count(const struct bitset *set, uint64_t from, uint64_t to);

static inline uint64_t *bitset_word(const struct bitset *set, uint64_t number)
{
    uint64_t page = number / BITSET_PAGE_BITS;
    return page < set->count && set->pages[page] ? &set->pages[page][number % BITSET_PAGE_BITS / 64]
                                                 : NULL;
}

static inline bool bitset_has(const struct bitset *set, uint64_t number)
{
    const uint64_t *word = bitset_word(set, number);
    return word && *word >> number % 64 & 1;
}

/* These two say whether it was there. */
static inline bool bitset_add(struct bitset *set, uint64_t number)
{
    uint64_t *word = bitset_word(set, number), bit = UINT64_C(1) << number % 64;
    if (!word)
        word = bitset_grow(set, number);
    bool had = *word & bit;
    *word |= bit;
    return had;
}

static inline bool bitset_remove(struct bitset *set, uint64_t number)
{
    uint64_t *word = bitset_word(set, number), bit = UINT64_C(1) << number % 64;
    if (!word || !(*word & bit))
        return false;
    *word &= ~bit;
    return true;
}

#endif
