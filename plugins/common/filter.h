/* What every bundled filter starts from. Each shared object links its own copy of this folder. */
#ifndef COMMON_FILTER_H
#define COMMON_FILTER_H

#include <escrow.h>

typedef struct escrow_str str;

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Set by filter_new(). */
extern const struct escrow_host *host;

/* A zeroed instance of `size` bytes. */
__attribute__((returns_nonnull)) void *filter_new(const struct escrow_host *table, size_t size);
/* Room for one more item after `count`, zeroed. Aborts without memory. */
__attribute__((returns_nonnull)) void *filter_grow(void *items, size_t count, size_t size);

static inline str slice(const char *start, const char *end)
{
    return (str){start, (size_t)(end - start)};
}

static inline bool same_bytes(str a, str b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool starts_with(str text, const char *prefix)
{
    return text.len >= strlen(prefix) && memcmp(text.ptr, prefix, strlen(prefix)) == 0;
}

/* The buffer's contents, with a terminator after them. */
static inline str terminated(struct escrow_buf *buf)
{
    *escrow_buf_reserve(buf, 1) = '\0';
    return escrow_buf_str(buf);
}

/* The elements of an array, one a call: absent after the last. */
static inline struct escrow_scan elements_of(str array)
{
    struct escrow_scan scan = escrow_scan_of(array);
    host->scan_enter(&scan, '[');
    return scan;
}

static inline str next_element(struct escrow_scan *scan)
{
    return host->scan_element(scan) ? host->scan_value(scan) : ESCROW_NONE;
}

/* Before an item of the array or object that `json` ends in. */
static inline void add_separator(struct escrow_buf *json)
{
    if (json->ptr[json->len - 1] != '[' && json->ptr[json->len - 1] != '{')
        escrow_buf_add_char(json, ',');
}

#endif
