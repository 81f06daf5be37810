/* Base64 with the standard alphabet. base64.c needs nothing else, so plugins are linked with it. */
#ifndef BASE_BASE64_H
#define BASE_BASE64_H

#include "base/buf.h"

static inline size_t base64_len(size_t byte_count)
{
    return (byte_count + 2) / 3 * 4;
}

/* Both give the number of bytes that they wrote. Reading passes over what is not base64. */
size_t base64_write(char *to, str bytes);
size_t base64_read(char *to, str text);

static inline void base64_encode(str bytes, struct buf *out)
{
    char *to = buf_reserve(out, base64_len(bytes.len));
    out->len += base64_write(to, bytes);
}

static inline void base64_decode(str text, struct buf *out)
{
    char *to = buf_reserve(out, text.len);
    out->len += base64_read(to, text);
}

#endif
