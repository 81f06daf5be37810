#include "base/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static inline void write_group(char *to, const unsigned char in[3])
{
    uint32_t group = (uint32_t)in[0] << 16 | (uint32_t)in[1] << 8 | in[2];
    to[0] = digits[group >> 18];
    to[1] = digits[group >> 12 & 63];
    to[2] = digits[group >> 6 & 63];
    to[3] = digits[group & 63];
}

size_t base64_write(char *to, str bytes)
{
    size_t left = bytes.len % 3, whole = bytes.len - left;
    for (size_t at = 0; at < whole; at += 3, to += 4)
        write_group(to, (const unsigned char *)bytes.ptr + at);
    if (left) {
        unsigned char last[3] = {0};
        memcpy(last, bytes.ptr + whole, left);
        write_group(to, last);
        memset(to + left + 1, '=', 3 - left);
    }
    return base64_len(bytes.len);
}

size_t base64_read(char *to, str text)
{
    uint32_t group = 0;
    size_t count = 0;
    int bits = 0;
    for (size_t i = 0; i < text.len; i++) {
        const char *digit = memchr(digits, text.ptr[i], 64);
        if (!digit)
            continue;
        group = (group << 6 | (uint32_t)(digit - digits)) & 0xFFFF;
        if ((bits += 6) >= 8)
            to[count++] = (char)(group >> (bits -= 8));
    }
    return count;
}
