/* Borrowed byte strings. */
#ifndef BASE_STR_H
#define BASE_STR_H

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "abi/escrow.h"

typedef struct escrow_str str;

#define STR(literal) ((str){"" literal, sizeof(literal) - 1})
#define STR_ABSENT ((str){NULL, 0})
/* The two arguments of a "%.*s". */
#define STR_ARG(s) (int)(s).len, (s).ptr ? (s).ptr : ""
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline void lower_case(char *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        text[i] = (char)tolower((unsigned char)text[i]);
}

static inline int64_t min_i64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* NULL gives the absent string. */
static inline str str_of(const char *text)
{
    return (str){text, text ? strlen(text) : 0};
}

static inline bool str_equal(str a, str b)
{
    return a.len == b.len && (!a.ptr || !b.ptr || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool str_is(str a, const char *text)
{
    return str_equal(a, str_of(text));
}

static inline bool str_starts(str a, str prefix)
{
    return a.len >= prefix.len && str_equal((str){a.ptr, prefix.len}, prefix);
}

/* Whether `part` points into `whole`. */
static inline bool str_contains(str whole, str part)
{
    return part.ptr && (uintptr_t)part.ptr >= (uintptr_t)whole.ptr &&
           (uintptr_t)part.ptr + part.len <= (uintptr_t)whole.ptr + whole.len;
}

/* What follows the first `count` bytes. */
static inline str str_after(str a, size_t count)
{
    return (str){a.ptr + count, a.len - count};
}

/* Takes what comes before the first `mark` off `rest`, and the mark too. */
static inline str str_cut(str *rest, char mark)
{
    if (!rest->ptr)
        return *rest;
    const char *end = memchr(rest->ptr, mark, rest->len);
    str part = {rest->ptr, end ? (size_t)(end - rest->ptr) : rest->len};
    *rest = str_after(*rest, part.len + (end != NULL));
    return part;
}

/* Without the spaces, tabs and line breaks at either end. */
static inline str str_trim(str text)
{
    static const char spaces[4] = {' ', '\t', '\r', '\n'};
    while (text.ptr && text.len && memchr(spaces, text.ptr[0], sizeof spaces))
        text = str_after(text, 1);
    while (text.ptr && text.len && memchr(spaces, text.ptr[text.len - 1], sizeof spaces))
        text.len--;
    return text;
}

static inline bool str_is_blank(str text)
{
    return !str_trim(text).len;
}

/* At most `most` bytes, ending before a whole character of UTF-8. */
static inline str str_clip(str text, size_t most)
{
    if (text.len <= most)
        return text;
    for (int i = 0; i < 3 && most && (text.ptr[most] & 0xC0) == 0x80; i++)
        most--;
    return (str){text.ptr, most};
}

/* The text without a leading UTF-8 byte order mark. */
static inline str str_without_bom(str a)
{
    return str_starts(a, STR("\xEF\xBB\xBF")) ? str_after(a, 3) : a;
}

static inline bool str_is_ascii(str text)
{
    uint64_t bits = 0, word;
    size_t i = 0;
    for (; i + sizeof word <= text.len; i += sizeof word) {
        memcpy(&word, text.ptr + i, sizeof word);
        bits |= word;
    }
    for (; i < text.len; i++)
        bits |= (unsigned char)text.ptr[i];
    return !(bits & UINT64_C(0x8080808080808080));
}

/* The offset of the UTF-8 character after the one at `at`. */
static inline size_t str_next_character(str text, size_t at)
{
    do
        at++;
    while (at < text.len && (text.ptr[at] & 0xc0) == 0x80);
    return at;
}

#endif
