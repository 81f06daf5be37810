#include "base/err.h"

#include <stdarg.h>
#include <stdio.h>

void err_format(struct escrow_err *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
}

void err_prepend(struct escrow_err *err, const char *format, ...)
{
    struct escrow_err cause = *err;
    struct escrow_err context;
    va_list args;
    va_start(args, format);
    vsnprintf(context.text, sizeof context.text, format, args);
    va_end(args);
    err_format(err, "%s: %s", context.text, cause.text);
}
