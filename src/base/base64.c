#include "base/base64.h"

static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(str bytes, struct buf *out)
{
    const unsigned char *in = (const unsigned char *)bytes.ptr;
    char *to = buf_reserve(out, bytes.len / 3 * 4 + 4);
    for (size_t at = 0; at < bytes.len; at += 3) {
        size_t left = bytes.len - at;
        uint32_t group = (uint32_t)in[at] << 16 | (left > 1 ? (uint32_t)in[at + 1] << 8 : 0) |
                         (left > 2 ? in[at + 2] : 0);
        for (size_t i = 0; i < 4; i++)
            *to++ = (char)(i <= left ? base64_digits[group >> (18 - 6 * i) & 63] : '=');
    }
    out->len = (size_t)(to - out->ptr);
}

void base64_decode(str text, struct buf *out)
{
    uint32_t group = 0;
    int bits = 0;
    for (size_t i = 0; i < text.len; i++) {
        const char *digit = memchr(base64_digits, text.ptr[i], 64);
        if (!digit)
            continue;
        group = (group << 6 | (uint32_t)(digit - base64_digits)) & 0xFFFF;
        if ((bits += 6) >= 8)
            buf_add_char(out, (char)(group >> (bits -= 8)));
    }
}
