/* Java's date patterns, such as yyyy-MM-dd HH:mm:ss, in English. */
#ifndef DATE_PATTERN_H
#define DATE_PATTERN_H

#include "date/zone.h"

struct moment {
    int64_t time_s, nanos;
    bool year_assumed; /* the text had none */
};

/* Zero it first, and free it after a failure too. */
struct pattern {
    struct token *tokens;
    size_t count;
};

enum pattern_use {
    PATTERN_READ = 0,
    PATTERN_WRITE = 1,
    PATTERN_BUILT_IN = 2, /* with two more letters: f, a fraction, and i, an ISO zone */
    PATTERN_LENIENT = 4   /* MM and its like also read one digit */
};

/*
 * `use` has pattern_use bits. Refuses by name a letter that it does not know. Gives 1, with `err`
 * filled, for a mistake that the cluster accepts: the pattern then has no tokens and reads nothing,
 * or it loses the time of day.
 */
int pattern_parse(struct pattern *pattern, str source, unsigned use, struct escrow_err *err);
/* Whether it has names of months, days or halves of the day. */
bool pattern_has_words(const struct pattern *pattern);
/* Whether it numbers weeks or their days, which it does as ISO 8601 says. */
bool pattern_has_weeks(const struct pattern *pattern);
void pattern_free(struct pattern *pattern);
/*
 * `text` is terminated. A time that names no zone is one in `place`, and one without a year is in
 * the year that puts it nearest to `near_ms`; or to now, if that is not above 0.
 */
bool pattern_read(const struct pattern *pattern, str text, struct zones *zones, struct place place,
                  int64_t near_ms, struct moment *moment_out);
/* A point and the digits that matter, but at least `least` of them; nothing if that is none. */
void pattern_add_fraction(int64_t nanos, int least, struct escrow_buf *out);
/* False outside the years 1 to 9999. */
bool pattern_write(const struct pattern *pattern, struct moment moment, struct place place,
                   struct escrow_buf *out);

#endif
