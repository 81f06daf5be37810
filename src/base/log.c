#include "base/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

enum {
    LIMIT_PERIOD_MS = 10000
};

static enum log_level lowest_level;

void log_set_level(enum log_level lowest)
{
    lowest_level = lowest;
}

void log_line(enum log_level level, struct log_limit *limit, const char *format, ...)
{
    static const char *const names[] = {"info", "warn", "error"};
    if (level < lowest_level)
        return;
    if (limit && clock_now_ms() < limit->next_ms) {
        limit->skipped++;
        return;
    }
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    struct buf line = {0};
    clock_format(&line, clock_wall_ms());
    buf_printf(&line, " %s ", names[level]);
    buf_add_printable(&line, str_of(text));
    if (limit && limit->skipped)
        buf_printf(&line, " (and %" PRIu64 " more like it)", limit->skipped);
    if (limit)
        *limit = (struct log_limit){.next_ms = clock_now_ms() + LIMIT_PERIOD_MS};
    buf_add_char(&line, '\n');
    fputs(buf_text(&line), stderr);
    buf_free(&line);
}
