/* Dates, times and intervals as databases write them, and as ISO 8601. Nothing here adds quotes. */
#ifndef COLUMN_TIMES_H
#define COLUMN_TIMES_H

#include "base/calendar.h"
#include "base/str.h"

struct moment {
    int64_t seconds; /* since 1970; in UTC if the text had an offset */
    str fraction;    /* of a second: its digits, without zeros at the end */
    bool has_clock, is_utc;
};

/* Reads 2024-03-01, perhaps with a time, an offset and BC. False for a day that does not exist. */
bool times_read(str text, struct moment *moment_out);
void times_put(struct moment moment, struct escrow_buf *out);
/* Hours may be more than 23. */
void times_put_clock(uint64_t seconds, str fraction, struct escrow_buf *out);
void times_put_date(int64_t days, struct escrow_buf *out);
/* A time of day, in UTC if it has an offset; or MySQL's TIME, which may be negative. */
bool times_put_time(str text, struct escrow_buf *out);
/* Its length in microseconds. A month has 30.4375 days, as for Debezium. */
bool times_read_interval(str text, int64_t *micros_out);

#endif
