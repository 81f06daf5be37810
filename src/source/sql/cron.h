/* Cron lines as Logstash takes them: [second] minute hour day month weekday [zone]. */
#ifndef SOURCE_SQL_CRON_H
#define SOURCE_SQL_CRON_H

#include "source/sql/zone.h"

enum cron_field {
    CRON_SECOND,
    CRON_MINUTE,
    CRON_HOUR,
    CRON_DAY,
    CRON_MONTH,
    CRON_WEEKDAY,
    CRON_FIELDS
};

struct cron {
    uint64_t allowed[CRON_FIELDS]; /* a bit for each value */
    bool either_day;               /* both day fields are restricted, so either may match */
    char zone[64];                 /* the line's own, or empty */
};

int cron_parse(const char *line, struct cron *cron_out, struct escrow_err *err);
/* The first time after `after_ms` that the line names; CLOCK_NEVER when there is none. */
int64_t cron_next_ms(const struct cron *cron, const struct zone *zone, int64_t after_ms);

#endif
