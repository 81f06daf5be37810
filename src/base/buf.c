#include "base/buf.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/err.h"
#include "base/mem.h"

void buf_grow(struct buf *buf, size_t extra)
{
    size_t need = buf->len + extra + 64;
    buf->cap = need > buf->cap * 2 ? need : buf->cap * 2;
    buf->ptr = mem_resize(buf->ptr, buf->cap, 1);
}

void buf_free(struct buf *buf)
{
    free(buf->ptr);
    *buf = (struct buf){0};
}

const char *buf_text(struct buf *buf)
{
    *buf_reserve(buf, 1) = '\0';
    return buf->ptr;
}

/* Every bulk line carries a 19-digit version, so this takes two digits a step. */
void buf_add_int(struct buf *buf, int64_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    char digits[24];
    char *at = digits + sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        at -= 2;
        memcpy(at, pairs + rest % 100 * 2, 2);
        rest /= 100;
    } while (rest);
    if (*at == '0')
        at++;
    if (value < 0)
        *--at = '-';
    buf_add(buf, (str){at, (size_t)(digits + sizeof digits - at)});
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list args;
        va_start(args, format);
        int len = vsnprintf(buf_reserve(buf, room), room, format, args);
        va_end(args);
        if (len < 0)
            return;
        if ((size_t)len < room) {
            buf->len += (size_t)len;
            return;
        }
        room = (size_t)len + 1;
    }
}

void buf_add_url(struct buf *buf, str text)
{
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        if (isalnum(c) || c == '-' || c == '_' || c == '.' || c == '~')
            buf_add_char(buf, (char)c);
        else
            buf_printf(buf, "%%%02X", c);
    }
}

void buf_add_printable(struct buf *buf, str text)
{
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        unsigned char next = i + 1 < text.len ? (unsigned char)text.ptr[i + 1] : 0;
        if (c == '\\') {
            buf_add(buf, STR("\\\\"));
        } else if (c < 0x20 || c == 0x7f) {
            buf_printf(buf, "\\x%02x", c);
        } else if (c == 0xc2 && next >= 0x80 && next <= 0x9f) {
            buf_printf(buf, "\\u%04x", next); /* terminals obey C1 controls too */
            i++;
        } else {
            buf_add_char(buf, (char)c);
        }
    }
}

int buf_add_file(struct buf *buf, const char *path, size_t limit, struct escrow_err *err)
{
    enum {
        CHUNK = 65536
    };
    FILE *file = fopen(path, "rbe");
    if (!file)
        return err_set(err, "cannot open %s: %m", path);
    size_t start = buf->len;
    while (!feof(file) && !ferror(file) && buf->len - start <= limit)
        buf->len += fread(buf_reserve(buf, CHUNK), 1, CHUNK, file);
    int result = 0;
    if (ferror(file))
        result = err_set(err, "cannot read %s: %m", path);
    else if (buf->len - start > limit)
        result = err_set(err, "%s is over the limit of %zu bytes", path, limit);
    fclose(file);
    return result;
}
