#include "monitor/shell.h"

#include <ctype.h>

#include "json/span.h"

static bool is_bare(str word)
{
    for (size_t i = 0; i < word.len; i++)
        if (!isalnum((unsigned char)word.ptr[i]) && !strchr("_-./:@+,", word.ptr[i]))
            return false;
    return word.len;
}

/* In UTF-8 the controls U+0080 to U+009F are C2 80 to C2 9F. */
static bool is_legible(str word)
{
    const unsigned char *bytes = (const unsigned char *)word.ptr;
    for (size_t i = 0; i < word.len; i++)
        if (bytes[i] < ' ' || bytes[i] == 0x7F || (i && bytes[i - 1] == 0xC2 && bytes[i] < 0xA0))
            return false;
    return !word.len || span_is_utf8(word);
}

void shell_add_word(struct buf *out, str word)
{
    if (is_bare(word)) {
        buf_add(out, word);
        return;
    }
    bool legible = is_legible(word);
    buf_add(out, legible ? STR("'") : STR("$'"));
    for (size_t i = 0; i < word.len; i++) {
        unsigned char byte = (unsigned char)word.ptr[i];
        if (legible && byte == '\'')
            buf_add(out, STR("'\\''"));
        else if (!legible && (byte < ' ' || byte >= 0x7F || strchr("'\\!", byte)))
            buf_printf(out, "\\%03o", byte);
        else
            buf_add_char(out, word.ptr[i]);
    }
    buf_add_char(out, '\'');
}
