/* The files are in the format of RFC 8536, version 2 or later. */
#include "date/zone.h"

#include <ctype.h>
#include <time.h>

enum {
    DAY_S = 86400,
    MAX_FILE_BYTES = 65536,
    HEADER_BYTES = 44,
    TYPE_BYTES = 6
};

/* A yearly change of the clocks: on the `week`th `weekday` of `month`; week 5 is the last. */
struct yearly {
    long month, week, weekday;
    int time_s;
};

struct zone {
    char name[64];
    struct escrow_buf file;
    const unsigned char *times, *type_of, *types; /* in `file` */
    size_t count;
    /* What holds after the last transition. */
    int standard_s, summer_s;
    struct yearly to_summer, to_standard;
};

int64_t days_from_date(int64_t year, int64_t month, int64_t day)
{
    /* Counted in years that start in March, so that a leap day comes last. */
    int64_t years = year + 400 - (month < 3), months = (month + 9) % 12;
    return years * 365 + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day -
           865566;
}

static int64_t big_endian(const unsigned char *bytes, size_t len)
{
    uint64_t value = bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < len; i++)
        value = value << 8 | bytes[i];
    return (int64_t)value;
}

/* [+-]h[:m[:s]] */
static int read_clock(char **at)
{
    int sign = **at == '-' ? -1 : 1;
    long seconds = labs(strtol(*at, at, 10)) * 3600;
    for (long unit = 60; unit && **at == ':'; unit /= 60)
        seconds += strtol(*at + 1, at, 10) * unit;
    return sign * (int)seconds;
}

static void skip_abbreviation(char **at)
{
    *at += **at == '<' ? strcspn(*at, ">") + (strchr(*at, '>') != NULL)
                       : strcspn(*at, "+-0123456789,\n");
}

/* ,Mm.w.d[/time] */
static bool read_yearly(char **at, struct yearly *rule)
{
    if (strncmp(*at, ",M", 2) != 0)
        return false;
    rule->month = strtol(*at + 2, at, 10);
    rule->week = **at == '.' ? strtol(*at + 1, at, 10) : 0;
    rule->weekday = **at == '.' ? strtol(*at + 1, at, 10) : 0;
    rule->time_s = 7200;
    if (**at == '/') {
        ++*at;
        rule->time_s = read_clock(at);
    }
    return true;
}

/* Such as CET-1CEST,M3.5.0,M10.5.0/3, whose offsets count west. */
static bool read_footer(struct zone *zone, char *at)
{
    skip_abbreviation(&at);
    zone->standard_s = zone->summer_s = -read_clock(&at);
    if (*at == '\n')
        return true;
    skip_abbreviation(&at);
    zone->summer_s = *at == ',' ? zone->standard_s + 3600 : -read_clock(&at);
    return read_yearly(&at, &zone->to_summer) && read_yearly(&at, &zone->to_standard);
}

/* Reads the header at `at` and gives the place after its data; 0 if the file is too short. */
static size_t read_block(struct zone *zone, size_t at, size_t time_bytes)
{
    const unsigned char *header = (const unsigned char *)zone->file.ptr + at;
    if (at + HEADER_BYTES > zone->file.len || memcmp(header, "TZif", 4) != 0)
        return 0;
    const size_t item_bytes[] = {1, 1, time_bytes + 4, time_bytes + 1, TYPE_BYTES, 1};
    size_t counts[COUNT_OF(item_bytes)];
    at += HEADER_BYTES;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        counts[i] = (uint32_t)big_endian(header + 20 + 4 * i, 4);
        if (counts[i] > MAX_FILE_BYTES || (at += counts[i] * item_bytes[i]) >= zone->file.len)
            return 0;
    }
    zone->count = counts[3];
    zone->times = header + HEADER_BYTES;
    zone->type_of = zone->times + zone->count * time_bytes;
    zone->types = zone->type_of + zone->count;
    for (size_t i = 0; i < zone->count; i++)
        if (zone->type_of[i] >= counts[4])
            return 0;
    return counts[4] && !counts[2] ? at : 0; /* a file with leap seconds counts time differently */
}

static bool read_zone(struct zone *zone)
{
    char path[128];
    snprintf(path, sizeof path, "/usr/share/zoneinfo/%s", zone->name);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    for (size_t got = 1; got && zone->file.len < MAX_FILE_BYTES; zone->file.len += got)
        got = fread(escrow_buf_reserve(&zone->file, 2048), 1, 2048, file);
    fclose(file);
    terminated(&zone->file);
    size_t at = read_block(zone, 0, 4);
    return at && (at = read_block(zone, at, 8)) && read_footer(zone, zone->file.ptr + at + 1);
}

/* A name may come from a document: it must not leave the folder, nor have endless spellings. */
static bool is_zone_name(str name)
{
    for (size_t i = 0; i < name.len; i++)
        if (i == 0 || name.ptr[i - 1] == '/' ? !isupper((unsigned char)name.ptr[i])
                                             : !isalnum((unsigned char)name.ptr[i]) &&
                                                   !(name.ptr[i] && strchr("/_+-", name.ptr[i])))
            return false;
    return name.len && name.len < sizeof((struct zone *)NULL)->name;
}

/* +h, +hh, +hhmm, +hh:mm, +hhmmss or +hh:mm:ss */
static bool read_offset(str text, int *offset_out)
{
    int parts[3] = {0};
    size_t step = memchr(text.ptr, ':', text.len) ? 3 : 2;
    if (text.len != 2 && (text.len < 3 || (text.len - 3) % step || text.len > 3 + 2 * step))
        return false;
    for (size_t i = 1; i < text.len; i++) {
        if ((i - 1) % step == 2 ? text.ptr[i] != ':' : !isdigit((unsigned char)text.ptr[i]))
            return false;
        if (text.ptr[i] != ':')
            parts[(i - 1) / step] = parts[(i - 1) / step] * 10 + text.ptr[i] - '0';
    }
    int seconds = parts[0] * 3600 + parts[1] * 60 + parts[2];
    *offset_out = text.ptr[0] == '-' ? -seconds : seconds;
    return parts[1] < 60 && parts[2] < 60 && seconds <= 18 * 3600;
}

static void free_zone(struct zone *zone)
{
    free(zone->file.ptr);
    free(zone);
}

bool zones_find(struct zones *zones, str name, struct place *place_out)
{
    *place_out = (struct place){0};
    if (escrow_str_is(name, "Z") || escrow_str_is(name, "UTC") || escrow_str_is(name, "GMT"))
        return true;
    str offset = starts_with(name, "UTC") || starts_with(name, "GMT")
                     ? slice(name.ptr + 3, name.ptr + name.len)
                     : name;
    if (starts_with(offset, "+") || starts_with(offset, "-"))
        return read_offset(offset, &place_out->offset_s);
    for (size_t i = 0; i < zones->count; i++)
        if (escrow_str_is(name, zones->items[i]->name))
            return (place_out->rules = zones->items[i]);
    if (!is_zone_name(name))
        return false;
    struct zone *zone = filter_grow(NULL, 0, sizeof *zone);
    memcpy(zone->name, name.ptr, name.len);
    if (!read_zone(zone)) {
        free_zone(zone);
        return false;
    }
    zones->items = filter_grow(zones->items, zones->count, sizeof *zones->items);
    place_out->rules = zones->items[zones->count++] = zone;
    return true;
}

void zones_free(struct zones *zones)
{
    for (size_t i = 0; i < zones->count; i++)
        free_zone(zones->items[i]);
    free(zones->items);
}

/* By the local clock, as it ran until then. */
static int64_t yearly_time(const struct yearly *rule, int64_t year)
{
    int64_t first = days_from_date(year, rule->month, 1);
    int64_t day = first + ((rule->weekday - first - 4) % 7 + 7) % 7 + (rule->week - 1) * 7;
    if (day >= days_from_date(year + rule->month / 12, rule->month % 12 + 1, 1))
        day -= 7;
    return day * DAY_S + rule->time_s;
}

static int offset_by_footer(const struct zone *zone, int64_t time_s)
{
    struct tm local;
    if (!zone->to_summer.month || !gmtime_r(&(time_t){time_s + zone->standard_s}, &local))
        return zone->standard_s;
    int64_t start = yearly_time(&zone->to_summer, local.tm_year + 1900) - zone->standard_s;
    int64_t end = yearly_time(&zone->to_standard, local.tm_year + 1900) - zone->summer_s;
    bool summer = start < end ? time_s >= start && time_s < end : time_s >= start || time_s < end;
    return summer ? zone->summer_s : zone->standard_s;
}

int place_offset(struct place place, int64_t time_s)
{
    const struct zone *zone = place.rules;
    if (!zone)
        return place.offset_s;
    size_t passed = 0;
    for (size_t ahead = zone->count; passed < ahead;) {
        size_t middle = (passed + ahead) / 2;
        if (big_endian(zone->times + 8 * middle, 8) <= time_s)
            passed = middle + 1;
        else
            ahead = middle;
    }
    if (passed == zone->count)
        return offset_by_footer(zone, time_s);
    return (int)big_endian(zone->types + TYPE_BYTES * (passed ? zone->type_of[passed - 1] : 0), 4);
}

int64_t place_time(struct place place, int64_t local_s)
{
    int before = place_offset(place, local_s - DAY_S), after = place_offset(place, local_s + DAY_S);
    bool changed = place_offset(place, local_s - before) != before &&
                   place_offset(place, local_s - after) == after;
    return local_s - (changed ? after : before);
}
