/* Java's date patterns, such as yyyy-MM-dd HH:mm:ss, in English. */
#ifndef DATE_PATTERN_H
#define DATE_PATTERN_H

#include "date/zone.h"

struct moment {
    int64_t time_s, nanos;
};

/* Zero it first, and free it after a failure too. */
struct pattern {
    struct token *tokens;
    size_t count;
};

enum pattern_use {
    PATTERN_READ,
    PATTERN_WRITE,
    PATTERN_BUILT_IN /* for reading, with two more letters: f, a fraction, and i, an ISO zone */
};

/* Refuses by name a letter that it does not know. */
int pattern_parse(struct pattern *pattern, str source, enum pattern_use use,
                  struct escrow_err *err);
void pattern_free(struct pattern *pattern);
/* `text` is terminated. A time that names no zone is one in `place`. */
bool pattern_read(const struct pattern *pattern, str text, struct zones *zones, struct place place,
                  struct moment *moment_out);
/* False outside the years 1 to 9999. */
bool pattern_write(const struct pattern *pattern, struct moment moment, struct place place,
                   struct escrow_buf *out);

#endif
