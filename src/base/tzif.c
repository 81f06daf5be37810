#include "base/tzif.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/pack.h"

enum {
    HOUR_S = 3600,
    TYPE_BYTES = 6
};

static int64_t big_endian(const char *bytes, size_t len)
{
    uint64_t value = bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < len; i++)
        value = value << 8 | (unsigned char)bytes[i];
    return (int64_t)value;
}

/* One header and its data, with times of `width` bytes. */
static bool read_block(struct tzif *zone, struct unpack *in, size_t width)
{
    enum {
        UTC_FLAGS,
        STANDARD_FLAGS,
        LEAPS,
        CHANGES,
        TYPES,
        NAME_BYTES,
        COUNTS
    };
    size_t counts[COUNTS];
    if (!str_starts(unpack_bytes(in, 20), STR("TZif")))
        return false;
    for (size_t i = 0; i < COUNTS; i++)
        counts[i] = __builtin_bswap32(unpack_u32(in));
    zone->count = counts[CHANGES];
    zone->times = unpack_bytes(in, zone->count * width).ptr;
    zone->kinds = unpack_bytes(in, zone->count).ptr;
    zone->types = unpack_bytes(in, counts[TYPES] * TYPE_BYTES).ptr;
    unpack_bytes(in, counts[NAME_BYTES] + counts[LEAPS] * (width + 4) + counts[STANDARD_FLAGS] +
                         counts[UTC_FLAGS]);
    for (size_t i = 0; zone->kinds && i < zone->count; i++)
        if ((unsigned char)zone->kinds[i] >= counts[TYPES])
            return false;
    return !in->broken && counts[TYPES] > 0;
}

static void skip_name(char **at)
{
    if (**at == '<')
        *at += strcspn(*at, ">");
    while (**at == '>' || isalpha((unsigned char)**at))
        ++*at;
}

static int32_t read_clock(char **at)
{
    int32_t seconds = 0, unit = **at == '-' ? -HOUR_S : HOUR_S;
    for (*at += **at == '-' || **at == '+';; unit /= 60, ++*at) {
        seconds += unit * (int32_t)(strtoul(*at, at, 10) % 1000);
        if (**at != ':')
            return seconds;
    }
}

static bool read_yearly(char **at, struct tzif_yearly *yearly)
{
    if (strncmp(*at, ",M", 2) != 0)
        return false;
    yearly->month = strtol(*at + 2, at, 10) % 13;
    yearly->week = **at == '.' ? strtol(*at + 1, at, 10) % 6 : 0;
    yearly->weekday = **at == '.' ? strtol(*at + 1, at, 10) % 7 : 0;
    yearly->time_s = 2 * HOUR_S;
    if (**at == '/') {
        ++*at;
        yearly->time_s = read_clock(at);
    }
    return true;
}

/* CET-1CEST,M3.5.0,M10.5.0/3 */
static void read_rule(struct tzif *zone, char *at)
{
    skip_name(&at);
    zone->winter_s = -read_clock(&at);
    skip_name(&at);
    zone->summer_s = *at == ',' ? zone->winter_s + HOUR_S : -read_clock(&at);
    zone->has_summer = read_yearly(&at, &zone->to_summer) && read_yearly(&at, &zone->to_winter);
}

bool tzif_parse(struct tzif *zone, char *file, size_t len)
{
    struct unpack in = {.rest = {file, len}};
    *zone = (struct tzif){0};
    if (!read_block(zone, &in, 4) || !read_block(zone, &in, 8) || !str_starts(in.rest, STR("\n")))
        return false;
    read_rule(zone, file + len - in.rest.len + 1);
    return true;
}

static int64_t yearly_local_s(const struct tzif_yearly *yearly, int64_t year)
{
    int64_t first = calendar_days(year, yearly->month, 1);
    int64_t days = (yearly->weekday + 7 - calendar_weekday(first)) % 7 + (yearly->week - 1) * 7;
    days -= days >= calendar_days_in_month(year, yearly->month) ? 7 : 0;
    return (first + days) * DAY_S + yearly->time_s;
}

static int32_t offset_by_rule(const struct tzif *zone, int64_t utc_s)
{
    int64_t year = calendar_date_of(floor_div(utc_s, DAY_S)).year;
    int64_t from_s = yearly_local_s(&zone->to_summer, year) - zone->winter_s;
    int64_t until_s = yearly_local_s(&zone->to_winter, year) - zone->summer_s;
    bool summer =
        from_s < until_s ? utc_s >= from_s && utc_s < until_s : utc_s >= from_s || utc_s < until_s;
    return summer ? zone->summer_s : zone->winter_s;
}

int32_t tzif_offset_s(const struct tzif *zone, int64_t utc_s)
{
    size_t past = 0;
    for (size_t high = zone->count; past < high;) {
        size_t middle = (past + high) / 2;
        if (big_endian(zone->times + middle * 8, 8) <= utc_s)
            past = middle + 1;
        else
            high = middle;
    }
    if (past == zone->count && zone->has_summer)
        return offset_by_rule(zone, utc_s);
    size_t type = past ? (unsigned char)zone->kinds[past - 1] : 0;
    return (int32_t)big_endian(zone->types + type * TYPE_BYTES, 4);
}
