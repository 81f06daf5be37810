#include "cdc/bytes.h"

#include "base/base64.h"

void bytes_quote(str bytes, struct escrow_buf *out)
{
    escrow_buf_add_char(out, '"');
    char *to = escrow_buf_reserve(out, base64_len(bytes.len));
    out->len += base64_write(to, bytes);
    escrow_buf_add_char(out, '"');
}

bool bytes_read(str text, struct escrow_buf *out)
{
    if (text.len % 4)
        return false;
    for (int padding = 0; padding < 2 && text.len && text.ptr[text.len - 1] == '='; padding++)
        text.len--;
    size_t count = base64_read(escrow_buf_reserve(out, text.len), text);
    out->len += count;
    return count == text.len * 6 / 8;
}
