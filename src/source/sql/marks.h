/*
 * Works out how far a cursor is final. No I/O.
 *
 * A row takes its cursor value before it commits, so it can appear behind values already read. But
 * whoever writes such a row had begun when the higher value was first seen. So a value is final
 * once the overlap has passed since then, and the transactions that were open after it have all
 * ended.
 */
#ifndef SOURCE_SQL_MARKS_H
#define SOURCE_SQL_MARKS_H

#include "base/str.h"

enum {
    MARKS_MOST = 16
};

/* Zero it before use. */
struct marks {
    struct {
        char *value;
        int64_t seen_ms;
    } young[MARKS_MOST]; /* the oldest first */
    size_t count;
    char *waiting, *waiting_for; /* a value past the overlap, and the transactions then open */
    char *final;                 /* a query that starts now sees every row up to here; or NULL */
};

void marks_clear(struct marks *marks);
/* `value` was the table's highest just now. */
void marks_note(struct marks *marks, const char *value, int64_t now_ms, int64_t overlap_ms);
/* Whether marks_ripen() could move anything. */
bool marks_are_due(const struct marks *marks, int64_t now_ms, int64_t overlap_ms);
/* `open` names the transactions that were open after `now_ms`, with spaces between. */
void marks_ripen(struct marks *marks, const char *open, int64_t now_ms, int64_t overlap_ms);
/* Replaces an allocated text with a copy of another, which may be NULL. */
void marks_assign(char **text, const char *value);

#endif
