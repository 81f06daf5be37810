#include "base/log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/failure.h"

enum {
    LIMIT_PERIOD_MS = 10000,
    /* A trouble that goes on has written its next line by then, with the count. */
    SUMMARY_GRACE_MS = 2000,
    TEXT_BYTES = 2048,
    MAX_REPEATS = 64,
};

/* The lines that one limit has held back. Its owner may free the limit, so that is never read. */
struct repeat {
    const struct log_limit *limit;
    enum log_level level;
    uint64_t count;
    int64_t due_ms;
    char first[TEXT_BYTES];
};

static enum log_level lowest_level;
static bool as_json;
static pthread_mutex_t repeats_lock = PTHREAD_MUTEX_INITIALIZER;
static struct repeat repeats[MAX_REPEATS];
static size_t repeat_count;

void log_set_level(enum log_level lowest)
{
    lowest_level = lowest;
}

void log_set_format(const char *format)
{
    as_json = strcmp(format, "json") == 0;
}

static void write_line(enum log_level level, const char *text, uint64_t more)
{
    static const char *const names[] = {"info", "warn", "error"};
    struct buf line = {0};
    clock_format(&line, clock_wall_ms());
    if (as_json) {
        json_t *event = json_pack("{s:s, s:s, s:o, s:o*}", "time", buf_text(&line), "level",
                                  names[level], "message", failure_json_text(str_of(text)), "more",
                                  more ? json_integer((json_int_t)more) : NULL);
        char *dumped = json_dumps(event, JSON_COMPACT | JSON_ENSURE_ASCII);
        line.len = 0;
        buf_add(&line, str_of(dumped));
        free(dumped);
        json_decref(event);
    } else {
        buf_printf(&line, " %s ", names[level]);
        buf_add_printable(&line, str_of(text));
        if (more)
            buf_printf(&line, " (and %" PRIu64 " more like it)", more);
    }
    buf_add_char(&line, '\n');
    fputs(buf_text(&line), stderr);
    buf_free(&line);
}

/* A text that is too long ends before a whole character. */
static void format_text(char text[TEXT_BYTES], const char *format, va_list args)
{
    if (vsnprintf(text, TEXT_BYTES, format, args) < TEXT_BYTES)
        return;
    text[str_clip((str){text, TEXT_BYTES - 1}, TEXT_BYTES - 2).len] = '\0';
}

static struct repeat *find_repeat(const struct log_limit *limit)
{
    for (size_t i = 0; i < repeat_count; i++)
        if (repeats[i].limit == limit)
            return &repeats[i];
    return NULL;
}

static void forget_repeat(struct repeat *repeat)
{
    *repeat = repeats[--repeat_count];
}

static void tell_repeat(struct repeat *repeat)
{
    write_line(repeat->level, repeat->first, repeat->count - 1);
    forget_repeat(repeat);
}

static void hold_back(enum log_level level, const struct log_limit *limit, const char *format,
                      va_list args)
{
    pthread_mutex_lock(&repeats_lock);
    struct repeat *repeat = find_repeat(limit);
    if (!repeat) {
        if (repeat_count == MAX_REPEATS)
            tell_repeat(&repeats[0]);
        repeat = &repeats[repeat_count++];
        *repeat = (struct repeat){
            .limit = limit, .level = level, .due_ms = limit->next_ms + SUMMARY_GRACE_MS};
        format_text(repeat->first, format, args);
    }
    repeat->count++;
    pthread_mutex_unlock(&repeats_lock);
}

/* Starts the limit's next period, and gives how many lines the last one held back. */
static uint64_t renew(struct log_limit *limit)
{
    limit->next_ms = clock_now_ms() + LIMIT_PERIOD_MS;
    pthread_mutex_lock(&repeats_lock);
    struct repeat *repeat = find_repeat(limit);
    uint64_t count = repeat ? repeat->count : 0;
    if (repeat)
        forget_repeat(repeat);
    pthread_mutex_unlock(&repeats_lock);
    return count;
}

void log_line(enum log_level level, struct log_limit *limit, const char *format, ...)
{
    if (level < lowest_level)
        return;
    va_list args;
    va_start(args, format);
    if (limit && clock_now_ms() < limit->next_ms) {
        hold_back(level, limit, format, args);
    } else {
        char text[TEXT_BYTES];
        format_text(text, format, args);
        write_line(level, text, limit ? renew(limit) : 0);
    }
    va_end(args);
}

void log_summarise(bool all)
{
    pthread_mutex_lock(&repeats_lock);
    for (size_t i = repeat_count; i-- > 0;)
        if (all || clock_now_ms() >= repeats[i].due_ms)
            tell_repeat(&repeats[i]);
    pthread_mutex_unlock(&repeats_lock);
}

void log_last_words(const char *why)
{
    if (as_json) {
        write_line(LOG_LEVEL_ERROR, why, 0);
        return;
    }
    struct buf safe = {0};
    buf_add_printable(&safe, str_of(why));
    fprintf(stderr, "escrow: %s\n", buf_text(&safe));
    buf_free(&safe);
}
