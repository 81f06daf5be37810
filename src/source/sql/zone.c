#include "source/sql/zone.h"

#include "base/calendar.h"
#include "base/tzif.h"

enum {
    LARGEST_FILE = 1 << 20
};

struct zone {
    struct tzif rules;
    char file[];
};

struct zone *zone_parse(str file)
{
    struct zone *zone = calloc(1, sizeof *zone + file.len + 1);
    if (!zone)
        abort();
    if (file.len)
        memcpy(zone->file, file.ptr, file.len);
    if (!tzif_parse(&zone->rules, zone->file, file.len))
        zone_close(&zone);
    return zone;
}

struct zone *zone_open(const char *name, struct escrow_err *err)
{
    char path[256];
    snprintf(path, sizeof path, "/usr/share/zoneinfo/%s", name);
    FILE *file = strchr(name, '.') ? NULL : fopen(path, "re");
    struct escrow_buf bytes = {0};
    if (file) {
        bytes.len = fread(escrow_buf_reserve(&bytes, LARGEST_FILE), 1, LARGEST_FILE, file);
        fclose(file);
    }
    struct zone *zone = zone_parse(escrow_buf_str(&bytes));
    if (!zone)
        escrow_say(err,
                   "no time zone is named \"%s\"; use a name such as Europe/Berlin, from the "
                   "package tzdata",
                   name);
    free(bytes.ptr);
    return zone;
}

void zone_close(struct zone **zone)
{
    free(*zone);
    *zone = NULL;
}

int32_t zone_offset_s(const struct zone *zone, int64_t utc_s)
{
    return zone ? tzif_offset_s(&zone->rules, utc_s) : 0;
}

int32_t zone_local_offset_s(const struct zone *zone, int64_t local_s)
{
    int32_t before_s = zone_offset_s(zone, local_s - DAY_S);
    int32_t then_s = zone_offset_s(zone, local_s - before_s);
    return zone_offset_s(zone, local_s - then_s) == then_s ? then_s : before_s;
}
