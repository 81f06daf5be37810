/* java.time: what its classes share. zone.c has the zones, time.c the arithmetic, time_text.c
 * texts. */
#ifndef PAINLESS_TIME_H
#define PAINLESS_TIME_H

#include "base/calendar.h"
#include "base/tzif.h"
#include "painless/runtime.h"

enum {
    PL_SECOND_NS = 1000000000,
    PL_MAX_YEAR = 999999999
};

/* A ZoneId or ZoneOffset. */
struct pl_zone {
    str id;
    bool is_offset;   /* a ZoneOffset */
    int32_t offset_s; /* when it has no `rules` */
    const struct tzif *rules;
    struct pl_zone *next; /* of those that the program has read */
};

/* Any class from Instant to Date. It never changes. */
struct pl_time {
    int64_t
        seconds; /* since 1970, on the clock that it is read from; of a LocalTime, since midnight */
    int32_t nanos;
    int32_t offset_s;           /* of that clock; 0 in a class without a zone */
    const struct pl_zone *zone; /* or NULL */
};

/* The constants of ChronoField that escrow has. Those of a date come first. */
enum pl_time_field {
    PL_YEAR,
    PL_MONTH_OF_YEAR,
    PL_DAY_OF_MONTH,
    PL_DAY_OF_YEAR,
    PL_WEEKDAY,
    PL_EPOCH_DAY,
    PL_HOUR_OF_DAY,
    PL_MINUTE_OF_HOUR,
    PL_SECOND_OF_MINUTE,
    PL_MILLI_OF_SECOND,
    PL_MICRO_OF_SECOND,
    PL_NANO_OF_SECOND,
    PL_INSTANT_SECONDS,
    PL_OFFSET_SECONDS,
    PL_TIME_FIELDS
};

static inline bool pl_is_time(struct value value)
{
    return value.type == VALUE_OBJECT && value.len >= PL_INSTANT && value.len <= PL_ZONE_OFFSET;
}

/* ---- zone.c ---- */

/* As ZoneId.of(); NULL when there is none. */
const struct pl_zone *pl_zone_named(struct pl_run *run, str id);
const struct pl_zone *pl_zone_of_offset(struct pl_run *run, int64_t offset_s);
struct value pl_zone_value(const struct pl_zone *zone);
int32_t pl_zone_offset(const struct pl_zone *zone, int64_t utc_s);
/*
 * The instant when the zone's clocks show `local_s`. Of two, the one with the offset `preferred_s`,
 * or else the earlier; in a gap, as if the clocks had not yet changed.
 */
int64_t pl_zone_instant(const struct pl_zone *zone, int64_t local_s, int32_t preferred_s);

/* ---- time.c ---- */

struct value pl_time_new(struct pl_run *run, enum pl_class class, struct pl_time time);
struct value pl_duration_new(struct pl_run *run, __int128 nanos);
/* A ZonedDateTime. */
struct value pl_time_at(struct pl_run *run, int64_t utc_s, int32_t nanos,
                        const struct pl_zone *zone);
/* As the class's from(). Null if `value` lacks something that the class needs. */
struct value pl_time_from(struct pl_run *run, enum pl_class class, struct value value);
bool pl_time_has(struct value value, enum pl_time_field field);
int64_t pl_time_get(const struct pl_time *time, enum pl_time_field field);
/* NULL, or why the field cannot have that value, in Java's words. */
const char *pl_time_check(struct pl_run *run, enum pl_time_field field, int64_t value);
/* The name of a constant of one of java.time's enums. */
const char *pl_enum_name(struct value constant);

/* For object.c; the values are of one class. */
bool pl_time_equals(struct value a, struct value b);
uint32_t pl_time_hash(struct value value);
int32_t pl_time_compare(struct value a, struct value b);

/* ---- time_text.c ---- */

/* Appends toString(), also of a constant. */
void pl_time_add_text(struct pl_run *run, struct pl_text *text, struct value value);
/* Appends the JSON that the cluster indexes for it. False if it has none. */
bool pl_time_add_json(struct pl_run *run, struct pl_text *text, struct value value);

#endif
