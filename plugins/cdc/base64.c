#include "cdc/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_quote(str bytes, struct escrow_buf *out)
{
    escrow_buf_add_char(out, '"');
    for (size_t at = 0; at < bytes.len; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < bytes.len ? (unsigned char)bytes.ptr[at + i] : 0U);
        char text[] = "====";
        for (size_t i = 0; i < 4 && at + i <= bytes.len; i++)
            text[i] = digits[group >> (18 - 6 * i) & 63];
        escrow_buf_add(out, (str){text, 4});
    }
    escrow_buf_add_char(out, '"');
}

bool base64_decode(str text, struct escrow_buf *out)
{
    if (text.len % 4)
        return false;
    for (int padding = 0; padding < 2 && text.len && text.ptr[text.len - 1] == '='; padding++)
        text.len--;
    uint32_t group = 0;
    for (size_t at = 0, bits = 0; at < text.len; at++) {
        const char *digit = text.ptr[at] ? strchr(digits, text.ptr[at]) : NULL;
        if (!digit)
            return false;
        group = group << 6 | (uint32_t)(digit - digits);
        if ((bits += 6) >= 8) {
            bits -= 8;
            escrow_buf_add_char(out, (char)(group >> bits & 255));
        }
    }
    return true;
}
