/* The guard against mass deletion: an empty or cut-short answer must not empty an index. */
#ifndef BASE_GUARD_H
#define BASE_GUARD_H

#include <stdbool.h>
#include <stdint.h>

enum {
    GUARD_FEW = 10 /* so few deletes are never a mass, while something is left */
};

/*
 * Whether deleting `deletes` of an index's `stored` documents needs the operator's explicit word:
 * it is over `percent` of them and more than a few, or the source has none left (`kept` is 0).
 */
static inline bool guard_refuses(uint64_t deletes, uint64_t stored, uint64_t kept, int64_t percent)
{
    return deletes > 0 &&
           (kept == 0 || (deletes > GUARD_FEW && deletes > stored * (uint64_t)percent / 100));
}

#endif
