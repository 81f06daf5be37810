#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>

static void *granted(void *memory)
{
    if (!memory) {
        fputs("escrow: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *mem_alloc(size_t size)
{
    return granted(malloc(size ? size : 1));
}

void *mem_zalloc(size_t count, size_t size)
{
    return granted(calloc(count ? count : 1, size));
}

void *mem_resize(void *old, size_t count, size_t size)
{
    return granted(reallocarray(old, count ? count : 1, size));
}

char *mem_text(str text)
{
    char *copy = mem_alloc(text.len + 1);
    if (text.len)
        memcpy(copy, text.ptr, text.len);
    copy[text.len] = '\0';
    return copy;
}

char *mem_printf(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return granted(len < 0 ? NULL : text);
}
