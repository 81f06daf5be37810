#include "common/casing.h"

#include <unicase.h>

/* A string of ASCII without escapes changes case as it stands, quotes and all. */
static bool change_ascii(str string, bool upper, struct escrow_buf *out)
{
    char *to = escrow_buf_reserve(out, string.len);
    for (size_t i = 0; i < string.len; i++) {
        char c = string.ptr[i];
        if (c == '\\' || (unsigned char)c > 127)
            return false;
        to[i] = (char)((unsigned char)(c - (upper ? 'a' : 'A')) < 26 ? c ^ 0x20 : c);
    }
    out->len += string.len;
    return true;
}

void casing_add(str text, bool upper, struct escrow_buf *out)
{
    if (change_ascii(text, upper, out))
        return;
    size_t len;
    uint8_t *changed = (upper ? u8_toupper : u8_tolower)((const uint8_t *)text.ptr, text.len, NULL,
                                                         NULL, NULL, &len);
    if (!changed)
        abort();
    escrow_buf_add(out, (str){(const char *)changed, len});
    free(changed);
}

static int change_case(struct edit *edit, str value, bool upper, struct escrow_err *err)
{
    if (escrow_kind_of(value) == ESCROW_STRING && change_ascii(value, upper, &edit->result))
        return 0;
    str text = edit_string(edit, value, err);
    if (!text.ptr)
        return -1;
    edit->scratch.len = 0;
    casing_add(text, upper, &edit->scratch);
    host->quote(escrow_buf_str(&edit->scratch), &edit->result);
    return 0;
}

int casing_upper(struct edit *edit, str value, struct escrow_err *err)
{
    return change_case(edit, value, true, err);
}

int casing_lower(struct edit *edit, str value, struct escrow_err *err)
{
    return change_case(edit, value, false, err);
}
