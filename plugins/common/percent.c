#include "common/percent.h"

#include <ctype.h>

#include "common/java.h"

void percent_encode(str text, struct escrow_buf *out)
{
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (isalnum((unsigned char)c) || is_one_of(c, ".-*_ "))
            escrow_buf_add_char(out, (char)(c == ' ' ? '+' : c));
        else
            out->len += (size_t)snprintf(escrow_buf_reserve(out, 4), 4, "%%%02X", (unsigned char)c);
    }
}

int percent_byte(str text)
{
    int64_t byte;
    return text.len >= 3 && text.ptr[0] == '%' && isxdigit((unsigned char)text.ptr[1]) &&
                   java_parse_long((str){text.ptr + 1, 2}, 16, &byte)
               ? (int)byte
               : -1;
}

/* Decodes the character that `text` starts with as escapes, and gives how many it took. */
static size_t decode_character(str text, int lead, struct escrow_buf *out)
{
    char bytes[4] = {(char)lead};
    size_t wanted = lead < 0xc2 || lead > 0xf4 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    int least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80, most = lead == 0xf4 ? 0x8f : 0xbf;
    size_t count = 1;
    for (; count < wanted; count++, least = 0x80, most = 0xbf) {
        int byte = percent_byte(str_after(text, 3 * count));
        if (byte < least || byte > most)
            break;
        bytes[count] = (char)byte;
    }
    str character = {bytes, count};
    escrow_buf_add(out, host->is_utf8(character) ? character : ESCROW_STR("\xef\xbf\xbd"));
    return count;
}

bool percent_decode(str text, bool plus_is_space, struct escrow_buf *out)
{
    for (size_t i = 0; i < text.len;) {
        char c = text.ptr[i];
        if (c != '%') {
            escrow_buf_add_char(out, (char)(c == '+' && plus_is_space ? ' ' : c));
            i++;
            continue;
        }
        int lead = percent_byte(str_after(text, i));
        if (lead < 0)
            return false;
        i += 3 * decode_character(str_after(text, i), lead, out);
    }
    return true;
}
