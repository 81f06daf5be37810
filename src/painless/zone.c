/* ZoneId and ZoneOffset. Named zones come from the system's database, each read once. */
#include <ctype.h>

#include "painless/method.h"
#include "painless/time.h"

enum {
    MAX_OFFSET_S = 18 * 3600,
    MAX_NAME = 64,
    MAX_FILE_BYTES = 1 << 20
};

static const struct pl_zone utc = {.id = {"Z", 1}, .is_offset = true};

const struct pl_zone *pl_zone_of_offset(struct pl_run *run, int64_t offset_s)
{
    if (offset_s < -MAX_OFFSET_S || offset_s > MAX_OFFSET_S)
        pl_throw(run, PL_DATE_TIME, "Zone offset not in valid range: -18:00 to +18:00");
    if (!offset_s)
        return &utc;
    struct pl_zone *zone = pl_alloc(run, sizeof *zone);
    struct pl_text id = {0};
    int size = abs((int)offset_s);
    pl_text_printf(run, &id, size % 60 ? "%c%02d:%02d:%02d" : "%c%02d:%02d",
                   offset_s < 0 ? '-' : '+', size / 3600, size / 60 % 60, size % 60);
    *zone =
        (struct pl_zone){.id = {id.ptr, id.len}, .is_offset = true, .offset_s = (int32_t)offset_s};
    return zone;
}

/* Z, +h, +hh, +hh:mm, +hhmm, +hh:mm:ss or +hhmmss. */
static const struct pl_zone *offset_named(struct pl_run *run, str id)
{
    static const char *const shapes[] = {"+h", "+hh", "+hh:mm", "+hhmm", "+hh:mm:ss", "+hhmmss"};
    if (str_is(id, "Z"))
        return &utc;
    size_t which = 0;
    while (which < COUNT_OF(shapes) && strlen(shapes[which]) != id.len)
        which++;
    if (which == COUNT_OF(shapes) || (id.ptr[0] != '+' && id.ptr[0] != '-'))
        return NULL;
    int parts[3] = {0};
    for (size_t i = 1; i < id.len; i++) {
        char letter = shapes[which][i];
        if (letter == ':' ? id.ptr[i] != ':' : !isdigit((unsigned char)id.ptr[i]))
            return NULL;
        int *part = &parts[(letter == 'm') + 2 * (letter == 's')];
        *part = letter == ':' ? *part : 10 * *part + (id.ptr[i] - '0');
    }
    int size = parts[0] * 3600 + parts[1] * 60 + parts[2];
    return parts[1] > 59 || parts[2] > 59 || size > MAX_OFFSET_S
               ? NULL
               : pl_zone_of_offset(run, id.ptr[0] == '-' ? -size : size);
}

/* UTC, GMT or UT, alone or with an offset after it. */
static const struct pl_zone *prefixed(struct pl_run *run, str id, size_t prefix)
{
    const struct pl_zone *offset =
        prefix < id.len ? offset_named(run, str_after(id, prefix)) : &utc;
    if (!offset)
        return NULL;
    struct pl_zone *zone = pl_alloc(run, sizeof *zone);
    struct pl_text text = {0};
    pl_text_add(run, &text, (str){id.ptr, prefix});
    pl_text_add(run, &text, offset->offset_s ? offset->id : STR(""));
    *zone = (struct pl_zone){.id = {text.ptr, text.len}, .offset_s = offset->offset_s};
    return zone;
}

/* No dots, so that it stays in the folder. Java has none of the three that are only an offset. */
static bool is_region_name(str id)
{
    for (size_t i = 0; i < id.len; i++)
        if (!isalnum((unsigned char)id.ptr[i]) && !(id.ptr[i] && strchr("/_+-", id.ptr[i])))
            return false;
    return id.len > 1 && id.len < MAX_NAME && isupper((unsigned char)id.ptr[0]) &&
           !memmem(id.ptr, id.len, "//", 2) && !str_is(id, "EST") && !str_is(id, "MST") &&
           !str_is(id, "HST");
}

static const struct pl_zone *read_region(struct pl_run *run, str id)
{
    struct arena *arena = &run->lasting->tree.arena;
    struct buf *file = &run->tree->scratch;
    struct escrow_err ignored;
    struct tzif rules;
    char path[2 * MAX_NAME];
    snprintf(path, sizeof path, "/usr/share/zoneinfo/%.*s", STR_ARG(id));
    pl_spend(run, 10 * PL_SLOW_STEPS);
    file->len = 0;
    if (buf_add_file(file, path, MAX_FILE_BYTES, &ignored) < 0 ||
        !str_starts(buf_str(file), STR("TZif")))
        return NULL;
    char *bytes = memcpy(arena_add(arena, file->len + 1), buf_text(file), file->len + 1);
    if (!tzif_parse(&rules, bytes, file->len))
        return NULL;
    struct pl_zone *zone = arena_add(arena, sizeof *zone);
    *zone = (struct pl_zone){.id = arena_copy(arena, id),
                             .rules = memcpy(arena_add(arena, sizeof rules), &rules, sizeof rules),
                             .next = run->lasting->zones};
    return run->lasting->zones = zone;
}

const struct pl_zone *pl_zone_named(struct pl_run *run, str id)
{
    static const char *const prefixes[] = {"UTC", "GMT", "UT"};
    if (id.len <= 1 || id.ptr[0] == '+' || id.ptr[0] == '-')
        return offset_named(run, id);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t len = strlen(prefixes[i]);
        if (str_starts(id, str_of(prefixes[i])) &&
            (id.len == len || id.ptr[len] == '+' || id.ptr[len] == '-'))
            return prefixed(run, id, len);
    }
    for (const struct pl_zone *zone = run->lasting->zones; zone; zone = zone->next)
        if (str_equal(zone->id, id))
            return zone;
    return is_region_name(id) ? read_region(run, id) : NULL;
}

struct value pl_zone_value(const struct pl_zone *zone)
{
    return pl_object(zone->is_offset ? PL_ZONE_OFFSET : PL_ZONE_ID, (void *)zone);
}

int32_t pl_zone_offset(const struct pl_zone *zone, int64_t utc_s)
{
    return zone->rules ? tzif_offset_s(zone->rules, utc_s) : zone->offset_s;
}

int64_t pl_zone_instant(const struct pl_zone *zone, int64_t local_s, int32_t preferred_s)
{
    int32_t before = pl_zone_offset(zone, local_s - DAY_S);
    int32_t after = pl_zone_offset(zone, local_s + DAY_S);
    bool is_after = before != after && pl_zone_offset(zone, local_s - after) == after &&
                    (after == preferred_s || pl_zone_offset(zone, local_s - before) != before);
    return local_s - (is_after ? after : before);
}

/* With the variant, only an offset. */
NATIVE(zone_named)
{
    const struct pl_zone *zone = (variant ? offset_named : pl_zone_named)(run, value_text(args[0]));
    if (!zone)
        pl_throw(run, PL_DATE_TIME, "Unknown time-zone ID: %.*s", STR_ARG(value_text(args[0])));
    return pl_zone_value(zone);
}

/* The variant is the seconds in the first argument's unit. */
NATIVE(offset_of)
{
    int64_t minutes = count > 1 ? args[1].integer : 0;
    if (minutes < -59 || minutes > 59 || minutes * (count ? args[0].integer : 0) < 0)
        pl_throw(run, PL_DATE_TIME, "Zone offset minutes not in valid range, or of the wrong sign");
    return pl_zone_value(
        pl_zone_of_offset(run, count ? args[0].integer * variant + minutes * 60 : 0));
}

NATIVE(total_seconds)
{
    return pl_int(((const struct pl_zone *)args[0].object)->offset_s);
}

NATIVE(zone_id)
{
    return pl_string(((const struct pl_zone *)args[0].object)->id);
}

const struct pl_method pl_zone_methods[] = {
    OWNER(PL_ZONE_ID),
    ROW("String getId()", zone_id),
    ROW_OF("static ZoneId of(String)", zone_named, false),
    OWNER(PL_ZONE_OFFSET),
    ROW("static ZoneOffset UTC", offset_of),
    ROW("int getTotalSeconds()", total_seconds),
    ROW_OF("static ZoneOffset of(String)", zone_named, true),
    ROW_OF("static ZoneOffset ofHours(int)", offset_of, 3600),
    ROW_OF("static ZoneOffset ofHoursMinutes(int, int)", offset_of, 3600),
    ROW_OF("static ZoneOffset ofTotalSeconds(int)", offset_of, 1),
    LAST_ROW,
};
