/* Allocation that cannot fail: without memory escrow aborts, which loses nothing. Free with free().
 */
#ifndef BASE_MEM_H
#define BASE_MEM_H

#include <stdlib.h>

#include "base/str.h"

__attribute__((malloc, returns_nonnull)) void *mem_alloc(size_t size);
__attribute__((malloc, returns_nonnull)) void *mem_zalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *mem_resize(void *old, size_t count, size_t size);
/* A terminated copy. */
__attribute__((malloc, returns_nonnull)) char *mem_text(str text);
__attribute__((malloc, returns_nonnull, format(printf, 1, 2))) char *mem_printf(const char *format,
                                                                                ...);

#endif
