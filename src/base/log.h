/* One line per event on stderr, control characters escaped. Any thread. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include <stdbool.h>
#include <stdint.h>

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARN,
    LOG_LEVEL_ERROR,
    LOG_LEVEL_SILENT
};

/* Lets one line through every ten seconds and counts the rest. Zero it; one thread's own. */
struct log_limit {
    int64_t next_ms;
};

/* These two are called before any thread starts. The format is "text" or "json". */
void log_set_level(enum log_level lowest);
void log_set_format(const char *format);
/*
 * Tells the counts that no later line has carried, since the trouble ended: those that are overdue,
 * or at the end of a run, `all`.
 */
void log_summarise(bool all);
/* The reason why the process ends, at any level. As text it has no time: "escrow: why". */
void log_last_words(const char *why);
/* `limit` may be NULL. */
__attribute__((format(printf, 3, 4))) void log_line(enum log_level level, struct log_limit *limit,
                                                    const char *format, ...);

#define log_info(...) log_line(LOG_LEVEL_INFO, NULL, __VA_ARGS__)
#define log_warn(...) log_line(LOG_LEVEL_WARN, NULL, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, NULL, __VA_ARGS__)
#define log_limited(limit, ...) log_line(LOG_LEVEL_WARN, limit, __VA_ARGS__)

#endif
