#include "date/zone.h"

#include <ctype.h>

#include "base/tzif.h"

enum {
    MAX_FILE_BYTES = 8192 /* twice the largest */
};

struct zone {
    char name[64];
    struct escrow_buf file;
    struct tzif rules;
};

bool calendar_from_time(int64_t time_s, struct tm *tm_out)
{
    int64_t days = floor_div(time_s, DAY_S);
    struct calendar_date date = calendar_date_of(days);
    if (date.year < 1 || date.year > 9999)
        return false;
    int seconds = (int)floor_mod(time_s, DAY_S);
    *tm_out = (struct tm){.tm_year = (int)date.year - 1900,
                          .tm_mon = (int)date.month - 1,
                          .tm_mday = (int)date.day,
                          .tm_yday = (int)(days - calendar_days(date.year, 1, 1)),
                          .tm_wday = (int)calendar_weekday(days),
                          .tm_hour = seconds / 3600,
                          .tm_min = seconds / 60 % 60,
                          .tm_sec = seconds % 60};
    return true;
}

static bool read_zone(struct zone *zone)
{
    char path[128];
    snprintf(path, sizeof path, "/usr/share/zoneinfo/%s", zone->name);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    char *bytes = escrow_buf_reserve(&zone->file, MAX_FILE_BYTES + 1);
    zone->file.len = fread(bytes, 1, MAX_FILE_BYTES, file);
    fclose(file);
    terminated(&zone->file);
    return tzif_parse(&zone->rules, zone->file.ptr, zone->file.len);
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
    if (escrow_str_is(name, "Z") || escrow_str_is(name, "UTC") || escrow_str_is(name, "GMT") ||
        escrow_str_is(name, "UT"))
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

int place_offset(struct place place, int64_t time_s)
{
    return place.rules ? tzif_offset_s(&place.rules->rules, time_s) : place.offset_s;
}

int64_t place_time(struct place place, int64_t local_s)
{
    int before = place_offset(place, local_s - DAY_S), after = place_offset(place, local_s + DAY_S);
    bool changed = place_offset(place, local_s - before) != before &&
                   place_offset(place, local_s - after) == after;
    return local_s - (changed ? after : before);
}
