#include "common/filter.h"

const struct escrow_host *host;

void *filter_new(const struct escrow_host *table, size_t size)
{
    if (!host) /* earlier instances may be reading it */
        host = table;
    return filter_grow(NULL, 0, size);
}

void *filter_grow(void *items, size_t count, size_t size)
{
    /* The room doubles whenever the count reaches a power of two. */
    if ((count & (count - 1)) == 0)
        items = reallocarray(items, count ? count * 2 : 1, size);
    if (!items)
        abort();
    memset((char *)items + count * size, 0, size);
    return items;
}
