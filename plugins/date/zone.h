/*
 * Time zones, read from the system's database. The C library can do so only for the one zone of the
 * whole process. Times are seconds since 1970; offsets, seconds east of UTC.
 */
#ifndef DATE_ZONE_H
#define DATE_ZONE_H

#include <time.h>

#include "base/calendar.h"
#include "common/filter.h"

struct zone;

/* The zones read so far. A zeroed one is empty. */
struct zones {
    struct zone **items;
    size_t count;
};

/* A zone, or a fixed offset when `rules` is NULL. */
struct place {
    const struct zone *rules;
    int offset_s;
};

/* Takes Z, UTC, GMT, an offset such as +01:00 or UTC+1, or a name such as Europe/Paris. */
bool zones_find(struct zones *zones, str name, struct place *place_out);
void zones_free(struct zones *zones);
int place_offset(struct place place, int64_t time_s);
/* The time when clocks there show `local_s`: the earlier of two; after a gap, as if there were
 * none. */
int64_t place_time(struct place place, int64_t local_s);
/* As gmtime_r(), which takes a lock. False outside the years 1 to 9999. */
bool calendar_from_time(int64_t time_s, struct tm *tm_out);

#endif
