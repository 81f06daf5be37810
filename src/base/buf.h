/* A growing byte buffer. A zeroed one is empty. */
#ifndef BASE_BUF_H
#define BASE_BUF_H

#include <stdint.h>

#include "base/str.h"

struct buf {
    char *ptr;
    size_t len, cap;
};

void buf_grow(struct buf *buf, size_t extra);
void buf_free(struct buf *buf);

/* Room for `extra` more bytes; the caller writes there and raises `len`. */
static inline char *buf_reserve(struct buf *buf, size_t extra)
{
    if (buf->cap - buf->len <= extra)
        buf_grow(buf, extra);
    return buf->ptr + buf->len;
}

static inline void buf_add(struct buf *buf, str bytes)
{
    char *to = buf_reserve(buf, bytes.len);
    if (bytes.ptr)
        memcpy(to, bytes.ptr, bytes.len);
    buf->len += bytes.len;
}

static inline void buf_add_char(struct buf *buf, char c)
{
    *buf_reserve(buf, 1) = c;
    buf->len++;
}

/* Never the absent string. */
static inline str buf_str(const struct buf *buf)
{
    return (str){buf->ptr ? buf->ptr : "", buf->len};
}

/* The contents, terminated; valid until the buffer changes. */
const char *buf_text(struct buf *buf);
void buf_add_int(struct buf *buf, int64_t value);
__attribute__((format(printf, 2, 3))) void buf_printf(struct buf *buf, const char *format, ...);
/* Percent-encodes all but unreserved bytes, for one segment or parameter of a URL. */
void buf_add_url(struct buf *buf, str text);
/* Escapes control characters and backslashes, so that users' text stays on its line in a terminal.
 */
void buf_add_printable(struct buf *buf, str text);
/* Appends a whole file; refuses one of more than `limit` bytes. */
int buf_add_file(struct buf *buf, const char *path, size_t limit, struct escrow_err *err);

#endif
