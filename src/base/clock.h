/* Time, in milliseconds. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>

#include "base/buf.h"

#define CLOCK_NEVER INT64_MAX

/* Since 1970. */
int64_t clock_wall_ms(void);
/* Close to the wall clock, but it never steps: what deadlines and retry times are measured in. */
int64_t clock_now_ms(void);
/* Appends 2027-01-02T03:04:05.678Z. */
void clock_format(struct buf *out, int64_t time_ms);
/* Reads an ISO 8601 date, or date and time; UTC unless it names an offset. */
bool clock_parse(str text, int64_t *time_ms_out);

#endif
