/* What every bundled filter starts from. Each shared object links its own copy of this folder. */
#ifndef COMMON_FILTER_H
#define COMMON_FILTER_H

#include <escrow.h>

#include "base/str.h"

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

static inline bool starts_with(str text, const char *prefix)
{
    return text.len >= strlen(prefix) && memcmp(text.ptr, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(str text, const char *suffix)
{
    return text.len >= strlen(suffix) &&
           memcmp(text.ptr + text.len - strlen(suffix), suffix, strlen(suffix)) == 0;
}

/* Unlike strchr(), false for a zero byte. */
static inline bool is_one_of(char c, const char *bytes)
{
    return c && strchr(bytes, c);
}

static inline void add_text(struct escrow_buf *buf, const char *text)
{
    escrow_buf_add(buf, str_of(text));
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

/* Starts a member of the object that `json` ends in. */
void add_name(struct escrow_buf *json, str name);
/* Adds a member whose value is a string; nothing when `text` is absent. */
void add_string_member(struct escrow_buf *json, const char *name, str text);
/* A string's text: part of the span itself when it has no escapes, or else in `scratch`. */
str string_text(str span, struct escrow_buf *scratch);
/* Adds a value, or the elements of a list, to a field. A single value there becomes a list first.
 */
int append_values(struct escrow_change *change, str path, str values, struct escrow_buf *scratch,
                  struct escrow_err *err);
/* Whether an option that is a list of strings has this one. */
bool is_listed(const struct escrow_value *list, str text);
/* The value of an option that the filter may lack, or NULL. */
const struct escrow_value *option_if_any(const struct escrow_config *config, const char *name);

#endif
