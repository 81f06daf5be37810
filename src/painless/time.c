/* The dates, times and durations of java.time, and java.util.Date. */
#include "painless/time.h"

#include "base/clock.h"
#include "painless/method.h"

typedef __int128 wide;

enum {
    NO_PREFERENCE = INT32_MIN
};

#define UNITS(X)                                                                                   \
    X(NANOS, "Nanos", 1), X(MICROS, "Micros", 1000), X(MILLIS, "Millis", 1000000),                 \
        X(SECONDS, "Seconds", 1000000000), X(MINUTES, "Minutes", 60000000000),                     \
        X(HOURS, "Hours", 3600000000000), X(HALF_DAYS, "HalfDays", 43200000000000),                \
        X(DAYS, "Days", 86400000000000), X(WEEKS, "Weeks", 604800000000000),                       \
        X(MONTHS, "Months", 1), X(YEARS, "Years", 12), X(DECADES, "Decades", 120),                 \
        X(CENTURIES, "Centuries", 1200), X(MILLENNIA, "Millennia", 12000)
#define UNIT_ID(id, name, size) id
#define UNIT_FACTS(id, name, size) {name, size}
#define UNIT_ROW(id, name, size)                                                                   \
    ROW_OF("static ChronoUnit " #id, constant, CONSTANT(PL_CHRONO_UNIT, id))

enum unit {
    UNITS(UNIT_ID)
};

static const struct {
    const char *name;
    int64_t size; /* in nanoseconds; from MONTHS on, in months */
} units[] = {UNITS(UNIT_FACTS)};

static const struct {
    const char *name;
    int64_t least, most;
    int64_t unit_ns; /* of a field of the time of day */
    const char *range;
} fields[PL_TIME_FIELDS] = {
    {"Year", -PL_MAX_YEAR, PL_MAX_YEAR, 0, "-999999999 - 999999999"},
    {"MonthOfYear", 1, 12, 0, "1 - 12"},
    {"DayOfMonth", 1, 31, 0, "1 - 28/31"},
    {"DayOfYear", 1, 366, 0, "1 - 365/366"},
    {"DayOfWeek", 1, 7, 0, "1 - 7"},
    {"EpochDay", -365243219162, 365241780471, 0, "-365243219162 - 365241780471"},
    {"HourOfDay", 0, 23, 3600000000000, "0 - 23"},
    {"MinuteOfHour", 0, 59, 60000000000, "0 - 59"},
    {"SecondOfMinute", 0, 59, 1000000000, "0 - 59"},
    {"MilliOfSecond", 0, 999, 1000000, "0 - 999"},
    {"MicroOfSecond", 0, 999999, 1000, "0 - 999999"},
    {"NanoOfSecond", 0, 999999999, 1, "0 - 999999999"},
    {"InstantSeconds", INT64_MIN, INT64_MAX, 0, ""},
    {"OffsetSeconds", -64800, 64800, 0, "-64800 - 64800"},
};

const char *pl_enum_name(struct value constant)
{
    static const char *const days[] = {"MONDAY", "TUESDAY",  "WEDNESDAY", "THURSDAY",
                                       "FRIDAY", "SATURDAY", "SUNDAY"};
    static const char *const months[] = {"JANUARY",   "FEBRUARY", "MARCH",    "APRIL",
                                         "MAY",       "JUNE",     "JULY",     "AUGUST",
                                         "SEPTEMBER", "OCTOBER",  "NOVEMBER", "DECEMBER"};
    return constant.len == PL_CHRONO_UNIT    ? units[constant.integer].name
           : constant.len == PL_CHRONO_FIELD ? fields[constant.integer].name
           : constant.len == PL_DAY_OF_WEEK  ? days[constant.integer]
                                             : months[constant.integer];
}

/* ---- The calendar ---- */

static struct calendar_date date_of(const struct pl_time *time)
{
    return calendar_date_of(floor_div(time->seconds, DAY_S));
}

/* ---- Making values ---- */

static const struct pl_time *time_of(struct value value)
{
    return value.object;
}

static bool has_date(struct value value)
{
    return value.len >= PL_ZONED_DATE_TIME && value.len <= PL_LOCAL_DATE;
}

static bool has_time(struct value value)
{
    return value.len >= PL_ZONED_DATE_TIME && value.len <= PL_LOCAL_TIME &&
           value.len != PL_LOCAL_DATE;
}

static bool has_instant(struct value value)
{
    return value.len <= PL_OFFSET_DATE_TIME || value.len == PL_DATE;
}

static int64_t utc_of(const struct pl_time *time)
{
    return time->seconds - time->offset_s;
}

/* Since 1970 in UTC, or for a class without a zone, on its own clock. */
static wide nanos_of(const struct pl_time *time)
{
    return (wide)utc_of(time) * PL_SECOND_NS + time->nanos;
}

static int64_t as_long(struct pl_run *run, wide number)
{
    if (number != (int64_t)number)
        pl_throw(run, PL_ARITHMETIC, "long overflow");
    return (int64_t)number;
}

static struct pl_time from_nanos(struct pl_run *run, wide nanos)
{
    if (nanos == (int64_t)nanos)
        return (struct pl_time){.seconds = floor_div((int64_t)nanos, PL_SECOND_NS),
                                .nanos = (int32_t)floor_mod((int64_t)nanos, PL_SECOND_NS)};
    wide rest = (nanos % PL_SECOND_NS + PL_SECOND_NS) % PL_SECOND_NS;
    return (struct pl_time){.seconds = as_long(run, (nanos - rest) / PL_SECOND_NS),
                            .nanos = (int32_t)rest};
}

const char *pl_time_check(struct pl_run *run, enum pl_time_field field, int64_t value)
{
    if (value >= fields[field].least && value <= fields[field].most)
        return NULL;
    struct pl_text why = {0};
    pl_text_printf(run, &why, "Invalid value for %s (valid values %s): %lld", fields[field].name,
                   fields[field].range, (long long)value);
    pl_text_add_code(run, &why, 0);
    return why.ptr;
}

static int64_t checked(struct pl_run *run, enum pl_time_field field, int64_t value)
{
    const char *why = pl_time_check(run, field, value);
    if (why)
        pl_throw(run, PL_DATE_TIME, "%s", why);
    return value;
}

struct value pl_time_new(struct pl_run *run, enum pl_class class, struct pl_time time)
{
    if (class == PL_LOCAL_TIME)
        time.seconds = floor_mod(time.seconds, DAY_S);
    if (class != PL_DURATION)
        checked(run, PL_EPOCH_DAY, floor_div(time.seconds, DAY_S));
    if (class == PL_LOCAL_DATE)
        time = (struct pl_time){.seconds = time.seconds - floor_mod(time.seconds, DAY_S)};
    return pl_object(class, memcpy(pl_alloc_bytes(run, sizeof time), &time, sizeof time));
}

static struct value at_instant(struct pl_run *run, enum pl_class class, struct pl_time utc,
                               const struct pl_zone *zone)
{
    checked(run, PL_EPOCH_DAY, floor_div(utc.seconds, DAY_S));
    int32_t offset_s = pl_zone_offset(zone, utc.seconds);
    struct pl_time time = {utc.seconds + offset_s, utc.nanos, 0, NULL};
    if (class <= PL_OFFSET_DATE_TIME) {
        time.offset_s = offset_s;
        time.zone = class == PL_ZONED_DATE_TIME || zone->is_offset
                        ? zone
                        : pl_zone_of_offset(run, offset_s);
    }
    return pl_time_new(run, class, time);
}

struct value pl_time_at(struct pl_run *run, int64_t utc_s, int32_t nanos,
                        const struct pl_zone *zone)
{
    return at_instant(run, PL_ZONED_DATE_TIME, (struct pl_time){.seconds = utc_s, .nanos = nanos},
                      zone);
}

/* The time when the clock of `local` shows what it says. */
static struct value at_local(struct pl_run *run, enum pl_class class, struct pl_time local)
{
    if (!local.zone)
        return pl_time_new(run, class, local);
    checked(run, PL_EPOCH_DAY, floor_div(local.seconds, DAY_S));
    local.seconds = pl_zone_instant(local.zone, local.seconds, local.offset_s);
    return at_instant(run, class, local, local.zone);
}

static struct pl_time instant_of(const struct pl_time *time)
{
    return (struct pl_time){.seconds = utc_of(time), .nanos = time->nanos};
}

struct value pl_time_from(struct pl_run *run, enum pl_class class, struct value value)
{
    const struct pl_time *time = time_of(value);
    if (value.len == class)
        return value;
    if (class == PL_INSTANT || class == PL_DATE) {
        struct pl_time instant = instant_of(time);
        instant.nanos -= class == PL_DATE ? instant.nanos % 1000000 : 0;
        return has_instant(value) ? pl_time_new(run, class, instant) : PL_NULL_VALUE;
    }
    if (class <= PL_OFFSET_DATE_TIME)
        return time->zone ? at_instant(run, class, instant_of(time), time->zone) : PL_NULL_VALUE;
    if ((class != PL_LOCAL_TIME && !has_date(value)) ||
        (class != PL_LOCAL_DATE && !has_time(value)))
        return PL_NULL_VALUE;
    return pl_time_new(run, class,
                       (struct pl_time){.seconds = time->seconds, .nanos = time->nanos});
}

/* Where a method serves several classes, the variant is that of its result. */

NATIVE(convert)
{
    struct value made = pl_time_from(run, variant, args[0]);
    if (pl_is_null(made))
        pl_throw(run, PL_DATE_TIME, "Unable to obtain %s from %s", pl_class_name((pl_type)variant),
                 pl_class_name((pl_type)args[0].len));
    return made;
}

static int64_t day_of(struct pl_run *run, struct calendar_date date)
{
    checked(run, PL_YEAR, date.year);
    checked(run, PL_MONTH_OF_YEAR, date.month);
    if (checked(run, PL_DAY_OF_MONTH, date.day) > calendar_days_in_month(date.year, date.month))
        pl_throw(run, PL_DATE_TIME, "Invalid date '%s %d'",
                 pl_enum_name(pl_enum(PL_MONTH, date.month - 1)), (int)date.day);
    return calendar_days(date.year, date.month, date.day);
}

/* From any of: a date, or its three numbers; a time, or up to four numbers; a zone. In that order.
 */
NATIVE(assemble)
{
    static const enum pl_time_field parts[] = {PL_HOUR_OF_DAY, PL_MINUTE_OF_HOUR,
                                               PL_SECOND_OF_MINUTE, PL_NANO_OF_SECOND};
    struct pl_time made = {.offset_s = NO_PREFERENCE};
    unsigned next = 0, part = 0;
    if (variant != PL_LOCAL_TIME && args[0].type == VALUE_INT) {
        made.seconds = DAY_S * day_of(run, (struct calendar_date){args[0].integer, args[1].integer,
                                                                  args[2].integer});
        next = 3;
    }
    for (; next < count; next++) {
        if (args[next].type == VALUE_INT) {
            enum pl_time_field field = parts[part++];
            int64_t nanos = checked(run, field, args[next].integer) * fields[field].unit_ns;
            made.seconds += nanos / PL_SECOND_NS;
            made.nanos += (int32_t)(nanos % PL_SECOND_NS);
        } else if (args[next].len >= PL_ZONE_ID) {
            made.zone = args[next].object;
        } else {
            made.seconds += time_of(args[next])->seconds;
            made.nanos += time_of(args[next])->nanos;
        }
    }
    made.offset_s = made.zone ? made.offset_s : 0;
    return variant == PL_INSTANT
               ? pl_time_from(run, PL_INSTANT, at_local(run, PL_ZONED_DATE_TIME, made))
               : at_local(run, variant, made);
}

NATIVE(in_zone)
{
    return at_instant(run, variant ? (unsigned)variant : args[0].len, instant_of(time_of(args[0])),
                      args[1].object);
}

NATIVE(with_zone)
{
    struct pl_time local = *time_of(args[0]);
    local.zone = args[1].object;
    return at_local(run, args[0].len, local);
}

NATIVE(of_epoch_second)
{
    struct pl_time time =
        from_nanos(run, (wide)args[0].integer * PL_SECOND_NS + (count > 1 ? args[1].integer : 0));
    return count > 2 ? at_instant(run, variant, time, args[2].object)
                     : pl_time_new(run, variant, time);
}

NATIVE(of_epoch_milli)
{
    if (!count)
        run->lasting->host->reads_clock(run->subject->self);
    int64_t millis = count ? args[0].integer : clock_wall_ms();
    return pl_time_new(run, variant, from_nanos(run, (wide)millis * units[MILLIS].size));
}

NATIVE(of_epoch_day)
{
    return pl_time_new(
        run, PL_LOCAL_DATE,
        (struct pl_time){.seconds = checked(run, PL_EPOCH_DAY, args[0].integer) * DAY_S});
}

NATIVE(zero)
{
    return pl_time_new(run, variant, (struct pl_time){0});
}

/* ---- Fields ---- */

bool pl_time_has(struct value value, enum pl_time_field field)
{
    if (field >= PL_INSTANT_SECONDS)
        return field == PL_INSTANT_SECONDS ? has_instant(value) : time_of(value)->zone != NULL;
    if (field <= PL_EPOCH_DAY)
        return has_date(value);
    return has_time(value) || (has_instant(value) && field >= PL_MILLI_OF_SECOND);
}

int64_t pl_time_get(const struct pl_time *time, enum pl_time_field field)
{
    int64_t day = floor_div(time->seconds, DAY_S);
    switch (field) {
    case PL_YEAR:
        return date_of(time).year;
    case PL_MONTH_OF_YEAR:
        return date_of(time).month;
    case PL_DAY_OF_MONTH:
        return date_of(time).day;
    case PL_DAY_OF_YEAR:
        return day - calendar_days(date_of(time).year, 1, 1) + 1;
    case PL_WEEKDAY:
        return floor_mod(day + 3, 7) + 1;
    case PL_EPOCH_DAY:
        return day;
    case PL_INSTANT_SECONDS:
        return utc_of(time);
    case PL_OFFSET_SECONDS:
        return time->offset_s;
    default:
        return (floor_mod(time->seconds, DAY_S) * PL_SECOND_NS + time->nanos) /
               fields[field].unit_ns % (fields[field].most + 1);
    }
}

static enum pl_time_field field_in(struct pl_run *run, struct value value, int64_t field)
{
    if (!pl_time_has(value, (enum pl_time_field)field))
        pl_throw(run, PL_DATE_TIME, "Unsupported field: %s", fields[field].name);
    return (enum pl_time_field)field;
}

/* The variant is the field, in this and the next two. */
NATIVE(get_int)
{
    return pl_int(pl_time_get(time_of(args[0]), variant));
}

NATIVE(get_long)
{
    return pl_long(pl_time_get(time_of(args[0]), variant));
}

NATIVE(get_constant)
{
    return pl_enum(variant == PL_WEEKDAY ? PL_DAY_OF_WEEK : PL_MONTH,
                   pl_time_get(time_of(args[0]), variant) - 1);
}

/* The variant is the type. */
NATIVE(get_field)
{
    enum pl_time_field field = field_in(run, args[0], args[1].integer);
    if (variant == PL_INT && (field == PL_EPOCH_DAY || field == PL_INSTANT_SECONDS))
        pl_throw(run, PL_DATE_TIME, "Invalid field '%s' for get() method, use getLong() instead",
                 fields[field].name);
    return value_integer(variant, pl_time_get(time_of(args[0]), field));
}

NATIVE(epoch_second_at)
{
    return pl_long(time_of(args[0])->seconds - ((const struct pl_zone *)args[1].object)->offset_s);
}

NATIVE(epoch_milli)
{
    const struct pl_time *time = time_of(args[0]);
    return pl_long(as_long(run, (wide)time->seconds * 1000 + time->nanos / units[MILLIS].size));
}

/* With the variant, its offset. */
NATIVE(get_zone)
{
    const struct pl_time *time = time_of(args[0]);
    return pl_zone_value(variant ? pl_zone_of_offset(run, time->offset_s) : time->zone);
}

NATIVE(month_length)
{
    struct calendar_date date = date_of(time_of(args[0]));
    return pl_int(calendar_days_in_month(date.year, date.month));
}

NATIVE(is_leap_year)
{
    return pl_bool(calendar_days_in_month(date_of(time_of(args[0])).year, 2) == 29);
}

/* The same time of day, on a day of that month that exists. */
static struct value in_month(struct pl_run *run, struct value value, int64_t year, int64_t month)
{
    struct pl_time time = *time_of(value);
    int64_t day = date_of(&time).day,
            last = calendar_days_in_month(checked(run, PL_YEAR, year), month);
    time.seconds = calendar_days(year, month, day < last ? day : last) * DAY_S +
                   floor_mod(time.seconds, DAY_S);
    return at_local(run, value.len, time);
}

/* The variant is the field, unless that is an argument. */
NATIVE(with_field)
{
    enum pl_time_field field = field_in(run, args[0], count > 2 ? args[1].integer : variant);
    struct pl_time time = *time_of(args[0]);
    struct calendar_date date = date_of(&time);
    int64_t value = checked(run, field, args[count - 1].integer);
    if (field >= PL_INSTANT_SECONDS)
        pl_throw(run, PL_ERROR, "escrow cannot set the field %s", fields[field].name);
    if (field <= PL_MONTH_OF_YEAR)
        return in_month(run, args[0], field == PL_YEAR ? value : date.year,
                        field == PL_YEAR ? date.month : value);
    if (field == PL_DAY_OF_MONTH)
        day_of(run, (struct calendar_date){date.year, date.month, value});
    if (field == PL_DAY_OF_YEAR && value == 366 && calendar_days_in_month(date.year, 2) == 28)
        pl_throw(run, PL_DATE_TIME, "Invalid date 'DayOfYear 366' as '%d' is not a leap year",
                 (int)date.year);
    if (field >= PL_MILLI_OF_SECOND)
        time.nanos = (int32_t)(value * fields[field].unit_ns);
    else
        time.seconds += (value - pl_time_get(&time, field)) *
                        (field <= PL_EPOCH_DAY ? DAY_S : fields[field].unit_ns / PL_SECOND_NS);
    return at_local(run, args[0].len, time);
}

/* ---- Arithmetic ---- */

static enum unit unit_in(struct pl_run *run, struct value value, int64_t unit)
{
    if (unit < DAYS ? value.len == PL_LOCAL_DATE
                    : !has_date(value) && (unit > DAYS || value.len == PL_LOCAL_TIME))
        pl_throw(run, PL_DATE_TIME, "Unsupported unit: %s", units[unit].name);
    return (enum unit)unit;
}

/* Days and what is longer move the clock; what is shorter moves the instant. */
static struct value add(struct pl_run *run, struct value value, wide amount, enum unit unit)
{
    struct pl_time time = *time_of(value);
    amount *= units[unit_in(run, value, unit)].size;
    if (unit >= MONTHS) {
        struct calendar_date date = date_of(&time);
        int64_t months = as_long(run, date.year * 12 + date.month - 1 + amount);
        return in_month(run, value, floor_div(months, 12), floor_mod(months, 12) + 1);
    }
    if (unit >= DAYS) {
        time.seconds = as_long(run, time.seconds + amount / PL_SECOND_NS);
        return at_local(run, value.len, time);
    }
    struct pl_time moved = from_nanos(
        run, nanos_of(&time) + (value.len == PL_LOCAL_TIME ? amount % units[DAYS].size : amount));
    return time.zone ? at_instant(run, value.len, moved, time.zone)
                     : pl_time_new(run, value.len, moved);
}

#define BY(sign, unit) ((sign) * ((unit) + 1))

/* The variant is BY() a sign and a unit. An argument may be the unit instead, or a Duration. */
NATIVE(plus)
{
    bool is_duration = args[1].type == VALUE_OBJECT;
    wide amount = is_duration ? nanos_of(time_of(args[1])) : args[1].integer;
    if (is_duration && !amount)
        return args[0];
    return add(run, args[0], variant < 0 ? -amount : amount,
               (enum unit)(count > 2 ? args[2].integer : abs(variant) - 1));
}

NATIVE(truncated)
{
    struct pl_time time = *time_of(args[0]);
    if (args[1].integer > DAYS)
        pl_throw(run, PL_DATE_TIME, "Unit is too large to be used for truncation");
    int64_t size = units[args[1].integer].size;
    time.nanos -= (int32_t)(time.nanos % size);
    time.seconds -= size > PL_SECOND_NS ? floor_mod(time.seconds, size / PL_SECOND_NS) : 0;
    return at_local(run, args[0].len, time);
}

static wide units_between(struct pl_run *run, struct value start, struct value end, int64_t unit)
{
    const struct pl_time *from = time_of(start),
                         *to = time_of(convert(run, &end, 1, (int)start.len));
    if (unit_in(run, start, unit) < DAYS)
        return (nanos_of(to) - nanos_of(from)) / units[unit].size;
    if (from->zone)
        to = time_of(at_instant(run, start.len, instant_of(to), from->zone));
    int64_t days =
        (int64_t)((((wide)to->seconds - from->seconds) * PL_SECOND_NS + to->nanos - from->nanos) /
                  units[DAYS].size);
    if (unit < MONTHS)
        return days / (unit == WEEKS ? 7 : 1);
    struct calendar_date first = date_of(from);
    struct calendar_date last = date_of(&(struct pl_time){.seconds = from->seconds + days * DAY_S});
    return (((last.year - first.year) * 12 + last.month - first.month) * 32 + last.day -
            first.day) /
           32 / units[unit].size;
}

/* With the variant, the unit comes first. */
NATIVE(until)
{
    return pl_long(as_long(
        run, units_between(run, args[variant], args[variant + 1], args[variant ? 0 : 2].integer)));
}

struct value pl_duration_new(struct pl_run *run, wide nanos)
{
    return pl_time_new(run, PL_DURATION, from_nanos(run, nanos));
}

NATIVE(duration_between)
{
    return pl_duration_new(run, units_between(run, args[0], args[1], NANOS));
}

/* The variant is the unit, unless that is an argument; in this and the next. */
NATIVE(new_duration)
{
    return add(run, pl_duration_new(run, 0), args[0].integer,
               (enum unit)(count > 1 ? args[1].integer : variant));
}

NATIVE(duration_in)
{
    const struct pl_time *time = time_of(args[0]);
    return pl_long(variant >= SECONDS ? time->seconds / (units[variant].size / PL_SECOND_NS)
                                      : as_long(run, nanos_of(time) / units[variant].size));
}

enum scaling {
    TIMES,
    DIVIDED,
    NEGATED,
    ABSOLUTE
};

NATIVE(scale)
{
    wide nanos = nanos_of(time_of(args[0]));
    if (variant == DIVIDED && !args[1].integer)
        pl_throw(run, PL_ARITHMETIC, "Cannot divide by zero");
    if (variant == TIMES)
        as_long(run, (wide)time_of(args[0])->seconds * args[1].integer / 4);
    return pl_duration_new(run, variant == TIMES                  ? nanos * args[1].integer
                                : variant == DIVIDED              ? nanos / args[1].integer
                                : variant == NEGATED || nanos < 0 ? -nanos
                                                                  : nanos);
}

/* ---- Comparing ---- */

static int sign_of(wide number)
{
    return (number > 0) - (number < 0);
}

/* Whether the first, less the second if there is one, has the variant as its sign. */
NATIVE(has_sign)
{
    if (count > 1 && args[0].len != args[1].len)
        pl_throw(run, PL_CLASS_CAST, "cannot compare %s with %s",
                 pl_class_name((pl_type)args[0].len), pl_class_name((pl_type)args[1].len));
    return pl_bool(sign_of(nanos_of(time_of(args[0])) -
                           (count > 1 ? nanos_of(time_of(args[1])) : 0)) == variant);
}

bool pl_time_equals(struct value a, struct value b)
{
    if (a.len >= PL_ZONE_ID)
        return str_equal(((struct pl_zone *)a.object)->id, ((struct pl_zone *)b.object)->id);
    const struct pl_zone *zone = time_of(a)->zone;
    return pl_time_compare(a, b) == 0 && (!zone || str_equal(zone->id, time_of(b)->zone->id));
}

uint32_t pl_time_hash(struct value value)
{
    if (value.len >= PL_ZONE_ID)
        return node_hash(((struct pl_zone *)value.object)->id);
    uint64_t seconds = (uint64_t)time_of(value)->seconds;
    return (uint32_t)(seconds ^ seconds >> 32) + 51 * (uint32_t)time_of(value)->nanos;
}

int32_t pl_time_compare(struct value a, struct value b)
{
    int order = sign_of(nanos_of(time_of(a)) - nanos_of(time_of(b)));
    return order ? order : sign_of(time_of(a)->offset_s - time_of(b)->offset_s);
}

/* ---- Constants ---- */

#define CONSTANT(class, ordinal) ((class) * 256 + (ordinal))

NATIVE(constant)
{
    return pl_enum(variant / 256, variant % 256);
}

/* The variant is the sign. */
NATIVE(step_constant)
{
    int64_t size = args[0].len == PL_MONTH ? 12 : 7;
    return pl_enum(args[0].len,
                   floor_mod(args[0].integer + args[1].integer % size * variant, size));
}

NATIVE(value_of_constant)
{
    return pl_int(args[0].integer + 1);
}

#define PLUS_AND_MINUS(Unit, unit)                                                                 \
    ROW_OF("self minus" #Unit "(long)", plus, BY(-1, unit)),                                       \
        ROW_OF("self plus" #Unit "(long)", plus, BY(1, unit))
#define BY_ANY_AMOUNT                                                                              \
    ROW_OF("self minus(Duration)", plus, BY(-1, NANOS)),                                           \
        ROW_OF("self minus(long, ChronoUnit)", plus, -1),                                          \
        ROW_OF("self plus(Duration)", plus, BY(1, NANOS)),                                         \
        ROW_OF("self plus(long, ChronoUnit)", plus, 1)
#define FIELD_ROW(name, field)                                                                     \
    ROW_OF("static ChronoField " #name, constant, CONSTANT(PL_CHRONO_FIELD, field))
#define DAY_ROW(name, ordinal)                                                                     \
    ROW_OF("static DayOfWeek " #name, constant, CONSTANT(PL_DAY_OF_WEEK, ordinal))

const struct pl_method pl_time_methods[] = {
    OWNER(PL_TEMPORAL),
    BY_ANY_AMOUNT,
    ROW_OF("int get(ChronoField)", get_field, PL_INT),
    ROW_OF("long getLong(ChronoField)", get_field, PL_LONG),
    ROW_OF("boolean isAfter(Temporal)", has_sign, 1),
    ROW_OF("boolean isBefore(Temporal)", has_sign, -1),
    ROW_OF("long until(Temporal, ChronoUnit)", until, false),
    ROW("self with(ChronoField, long)", with_field),

    OWNER(PL_WITH_DATE),
    PLUS_AND_MINUS(Days, DAYS),
    PLUS_AND_MINUS(Weeks, WEEKS),
    PLUS_AND_MINUS(Months, MONTHS),
    PLUS_AND_MINUS(Years, YEARS),
    ROW_OF("int getDayOfMonth()", get_int, PL_DAY_OF_MONTH),
    ROW_OF("DayOfWeek getDayOfWeek()", get_constant, PL_WEEKDAY),
    ROW_OF("DayOfWeek getDayOfWeekEnum()", get_constant, PL_WEEKDAY),
    ROW_OF("int getDayOfYear()", get_int, PL_DAY_OF_YEAR),
    ROW_OF("Month getMonth()", get_constant, PL_MONTH_OF_YEAR),
    ROW_OF("int getMonthValue()", get_int, PL_MONTH_OF_YEAR),
    ROW_OF("int getYear()", get_int, PL_YEAR),
    ROW_OF("boolean isEqual(Temporal)", has_sign, 0),
    ROW_OF("LocalDate toLocalDate()", convert, PL_LOCAL_DATE),
    ROW_OF("self withDayOfMonth(int)", with_field, PL_DAY_OF_MONTH),
    ROW_OF("self withDayOfYear(int)", with_field, PL_DAY_OF_YEAR),
    ROW_OF("self withMonth(int)", with_field, PL_MONTH_OF_YEAR),
    ROW_OF("self withYear(int)", with_field, PL_YEAR),

    OWNER(PL_WITH_TIME),
    PLUS_AND_MINUS(Nanos, NANOS),
    PLUS_AND_MINUS(Seconds, SECONDS),
    PLUS_AND_MINUS(Minutes, MINUTES),
    PLUS_AND_MINUS(Hours, HOURS),
    ROW_OF("int getHour()", get_int, PL_HOUR_OF_DAY),
    ROW_OF("int getMinute()", get_int, PL_MINUTE_OF_HOUR),
    ROW_OF("int getNano()", get_int, PL_NANO_OF_SECOND),
    ROW_OF("int getSecond()", get_int, PL_SECOND_OF_MINUTE),
    ROW_OF("LocalTime toLocalTime()", convert, PL_LOCAL_TIME),
    ROW("self truncatedTo(ChronoUnit)", truncated),
    ROW_OF("self withHour(int)", with_field, PL_HOUR_OF_DAY),
    ROW_OF("self withMinute(int)", with_field, PL_MINUTE_OF_HOUR),
    ROW_OF("self withNano(int)", with_field, PL_NANO_OF_SECOND),
    ROW_OF("self withSecond(int)", with_field, PL_SECOND_OF_MINUTE),

    OWNER(PL_WITH_OFFSET),
    ROW_OF("ZoneOffset getOffset()", get_zone, true),
    ROW_OF("long toEpochSecond()", get_long, PL_INSTANT_SECONDS),
    ROW_OF("Instant toInstant()", convert, PL_INSTANT),
    ROW_OF("LocalDateTime toLocalDateTime()", convert, PL_LOCAL_DATE_TIME),

    OWNER(PL_INSTANT),
    PLUS_AND_MINUS(Nanos, NANOS),
    PLUS_AND_MINUS(Millis, MILLIS),
    PLUS_AND_MINUS(Seconds, SECONDS),
    ROW_OF("static Instant EPOCH", zero, PL_INSTANT),
    ROW_OF("OffsetDateTime atOffset(ZoneOffset)", in_zone, PL_OFFSET_DATE_TIME),
    ROW_OF("ZonedDateTime atZone(ZoneId)", in_zone, PL_ZONED_DATE_TIME),
    ROW_OF("static Instant from(Temporal)", convert, PL_INSTANT),
    ROW_OF("long getEpochSecond()", get_long, PL_INSTANT_SECONDS),
    ROW_OF("int getNano()", get_int, PL_NANO_OF_SECOND),
    ROW_OF("static Instant ofEpochMilli(long)", of_epoch_milli, PL_INSTANT),
    ROW_OF("static Instant ofEpochSecond(long)", of_epoch_second, PL_INSTANT),
    ROW_OF("static Instant ofEpochSecond(long, long)", of_epoch_second, PL_INSTANT),
    ROW("long toEpochMilli()", epoch_milli),
    ROW("Instant truncatedTo(ChronoUnit)", truncated),

    OWNER(PL_ZONED_DATE_TIME),
    ROW_OF("static ZonedDateTime from(Temporal)", convert, PL_ZONED_DATE_TIME),
    ROW_OF("ZoneId getZone()", get_zone, false),
    ROW_OF("static ZonedDateTime of(LocalDateTime, ZoneId)", assemble, PL_ZONED_DATE_TIME),
    ROW_OF("static ZonedDateTime of(LocalDate, LocalTime, ZoneId)", assemble, PL_ZONED_DATE_TIME),
    ROW_OF("static ZonedDateTime of(int, int, int, int, int, int, int, ZoneId)", assemble,
           PL_ZONED_DATE_TIME),
    ROW_OF("static ZonedDateTime ofInstant(Instant, ZoneId)", in_zone, PL_ZONED_DATE_TIME),
    ROW_OF("OffsetDateTime toOffsetDateTime()", convert, PL_OFFSET_DATE_TIME),
    ROW("ZonedDateTime withZoneSameInstant(ZoneId)", in_zone),
    ROW("ZonedDateTime withZoneSameLocal(ZoneId)", with_zone),

    OWNER(PL_OFFSET_DATE_TIME),
    ROW_OF("ZonedDateTime atZoneSameInstant(ZoneId)", in_zone, PL_ZONED_DATE_TIME),
    ROW_OF("static OffsetDateTime from(Temporal)", convert, PL_OFFSET_DATE_TIME),
    ROW_OF("static OffsetDateTime of(LocalDateTime, ZoneOffset)", assemble, PL_OFFSET_DATE_TIME),
    ROW_OF("static OffsetDateTime ofInstant(Instant, ZoneId)", in_zone, PL_OFFSET_DATE_TIME),
    ROW_OF("ZonedDateTime toZonedDateTime()", convert, PL_ZONED_DATE_TIME),
    ROW("OffsetDateTime withOffsetSameInstant(ZoneOffset)", in_zone),
    ROW("OffsetDateTime withOffsetSameLocal(ZoneOffset)", with_zone),

    OWNER(PL_LOCAL_DATE_TIME),
    ROW_OF("OffsetDateTime atOffset(ZoneOffset)", assemble, PL_OFFSET_DATE_TIME),
    ROW_OF("ZonedDateTime atZone(ZoneId)", assemble, PL_ZONED_DATE_TIME),
    ROW_OF("static LocalDateTime from(Temporal)", convert, PL_LOCAL_DATE_TIME),
    ROW_OF("static LocalDateTime of(LocalDate, LocalTime)", assemble, PL_LOCAL_DATE_TIME),
    ROW_OF("static LocalDateTime of(int, int, int, int, int)", assemble, PL_LOCAL_DATE_TIME),
    ROW_OF("static LocalDateTime of(int, int, int, int, int, int)", assemble, PL_LOCAL_DATE_TIME),
    ROW_OF("static LocalDateTime of(int, int, int, int, int, int, int)", assemble,
           PL_LOCAL_DATE_TIME),
    ROW_OF("static LocalDateTime ofEpochSecond(long, int, ZoneOffset)", of_epoch_second,
           PL_LOCAL_DATE_TIME),
    ROW_OF("static LocalDateTime ofInstant(Instant, ZoneId)", in_zone, PL_LOCAL_DATE_TIME),
    ROW("long toEpochSecond(ZoneOffset)", epoch_second_at),
    ROW_OF("Instant toInstant(ZoneOffset)", assemble, PL_INSTANT),

    OWNER(PL_LOCAL_DATE),
    ROW_OF("LocalDateTime atStartOfDay()", assemble, PL_LOCAL_DATE_TIME),
    ROW_OF("ZonedDateTime atStartOfDay(ZoneId)", assemble, PL_ZONED_DATE_TIME),
    ROW_OF("LocalDateTime atTime(LocalTime)", assemble, PL_LOCAL_DATE_TIME),
    ROW_OF("LocalDateTime atTime(int, int)", assemble, PL_LOCAL_DATE_TIME),
    ROW_OF("LocalDateTime atTime(int, int, int)", assemble, PL_LOCAL_DATE_TIME),
    ROW_OF("static LocalDate from(Temporal)", convert, PL_LOCAL_DATE),
    ROW("boolean isLeapYear()", is_leap_year),
    ROW("int lengthOfMonth()", month_length),
    ROW_OF("static LocalDate of(int, int, int)", assemble, PL_LOCAL_DATE),
    ROW("static LocalDate ofEpochDay(long)", of_epoch_day),
    ROW_OF("long toEpochDay()", get_long, PL_EPOCH_DAY),

    OWNER(PL_LOCAL_TIME),
    ROW_OF("static LocalTime MIDNIGHT", zero, PL_LOCAL_TIME),
    ROW_OF("LocalDateTime atDate(LocalDate)", assemble, PL_LOCAL_DATE_TIME),
    ROW_OF("static LocalTime from(Temporal)", convert, PL_LOCAL_TIME),
    ROW_OF("static LocalTime of(int, int)", assemble, PL_LOCAL_TIME),
    ROW_OF("static LocalTime of(int, int, int)", assemble, PL_LOCAL_TIME),
    ROW_OF("static LocalTime of(int, int, int, int)", assemble, PL_LOCAL_TIME),
    ROW_OF("long toNanoOfDay()", duration_in, NANOS),
    ROW_OF("int toSecondOfDay()", get_int, PL_INSTANT_SECONDS),

    OWNER(PL_DURATION),
    BY_ANY_AMOUNT,
    PLUS_AND_MINUS(Nanos, NANOS),
    PLUS_AND_MINUS(Millis, MILLIS),
    PLUS_AND_MINUS(Seconds, SECONDS),
    PLUS_AND_MINUS(Minutes, MINUTES),
    PLUS_AND_MINUS(Hours, HOURS),
    PLUS_AND_MINUS(Days, DAYS),
    ROW_OF("static Duration ZERO", zero, PL_DURATION),
    ROW_OF("Duration abs()", scale, ABSOLUTE),
    ROW("static Duration between(Temporal, Temporal)", duration_between),
    ROW_OF("Duration dividedBy(long)", scale, DIVIDED),
    ROW_OF("int getNano()", get_int, PL_NANO_OF_SECOND),
    ROW_OF("long getSeconds()", duration_in, SECONDS),
    ROW_OF("boolean isNegative()", has_sign, -1),
    ROW_OF("boolean isZero()", has_sign, 0),
    ROW_OF("Duration multipliedBy(long)", scale, TIMES),
    ROW_OF("Duration negated()", scale, NEGATED),
    ROW("static Duration of(long, ChronoUnit)", new_duration),
    ROW_OF("static Duration ofDays(long)", new_duration, DAYS),
    ROW_OF("static Duration ofHours(long)", new_duration, HOURS),
    ROW_OF("static Duration ofMillis(long)", new_duration, MILLIS),
    ROW_OF("static Duration ofMinutes(long)", new_duration, MINUTES),
    ROW_OF("static Duration ofNanos(long)", new_duration, NANOS),
    ROW_OF("static Duration ofSeconds(long)", new_duration, SECONDS),
    ROW_OF("static Duration ofSeconds(long, long)", of_epoch_second, PL_DURATION),
    ROW_OF("long toDays()", duration_in, DAYS),
    ROW_OF("long toHours()", duration_in, HOURS),
    ROW_OF("long toMillis()", duration_in, MILLIS),
    ROW_OF("long toMinutes()", duration_in, MINUTES),
    ROW_OF("long toNanos()", duration_in, NANOS),

    OWNER(PL_DATE),
    ROW_OF("new()", of_epoch_milli, PL_DATE),
    ROW_OF("new(long)", of_epoch_milli, PL_DATE),
    ROW_OF("boolean after(Date)", has_sign, 1),
    ROW_OF("boolean before(Date)", has_sign, -1),
    ROW_OF("static Date from(Instant)", convert, PL_DATE),
    ROW_OF("def clone()", convert, PL_DATE),
    ROW("long getTime()", epoch_milli),
    ROW_OF("Instant toInstant()", convert, PL_INSTANT),

    OWNER(PL_CHRONO_UNIT),
    UNITS(UNIT_ROW),
    ROW_OF("long between(Temporal, Temporal)", until, true),

    OWNER(PL_CHRONO_FIELD),
    FIELD_ROW(YEAR, PL_YEAR),
    FIELD_ROW(MONTH_OF_YEAR, PL_MONTH_OF_YEAR),
    FIELD_ROW(DAY_OF_MONTH, PL_DAY_OF_MONTH),
    FIELD_ROW(DAY_OF_YEAR, PL_DAY_OF_YEAR),
    FIELD_ROW(DAY_OF_WEEK, PL_WEEKDAY),
    FIELD_ROW(EPOCH_DAY, PL_EPOCH_DAY),
    FIELD_ROW(HOUR_OF_DAY, PL_HOUR_OF_DAY),
    FIELD_ROW(MINUTE_OF_HOUR, PL_MINUTE_OF_HOUR),
    FIELD_ROW(SECOND_OF_MINUTE, PL_SECOND_OF_MINUTE),
    FIELD_ROW(MILLI_OF_SECOND, PL_MILLI_OF_SECOND),
    FIELD_ROW(MICRO_OF_SECOND, PL_MICRO_OF_SECOND),
    FIELD_ROW(NANO_OF_SECOND, PL_NANO_OF_SECOND),
    FIELD_ROW(INSTANT_SECONDS, PL_INSTANT_SECONDS),
    FIELD_ROW(OFFSET_SECONDS, PL_OFFSET_SECONDS),

    OWNER(PL_DAY_OF_WEEK),
    DAY_ROW(MONDAY, 0),
    DAY_ROW(TUESDAY, 1),
    DAY_ROW(WEDNESDAY, 2),
    DAY_ROW(THURSDAY, 3),
    DAY_ROW(FRIDAY, 4),
    DAY_ROW(SATURDAY, 5),
    DAY_ROW(SUNDAY, 6),
    ROW("int getValue()", value_of_constant),
    ROW_OF("self minus(long)", step_constant, -1),
    ROW_OF("self plus(long)", step_constant, 1),
    OWNER(PL_MONTH),
    ROW("int getValue()", value_of_constant),
    ROW_OF("self minus(long)", step_constant, -1),
    ROW_OF("self plus(long)", step_constant, 1),
    LAST_ROW,
};
