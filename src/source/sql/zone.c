#include "source/sql/zone.h"

#include "base/err.h"
#include "base/mem.h"
#include "base/tzif.h"

enum {
    DAY_S = 86400,
    LARGEST_FILE = 1 << 20
};

struct zone {
    char *file;
    struct tzif rules;
};

struct zone *zone_parse(str file)
{
    struct zone *zone = mem_zalloc(1, sizeof *zone);
    zone->file = mem_text(file);
    if (!tzif_parse(&zone->rules, zone->file, file.len))
        zone_close(&zone);
    return zone;
}

struct zone *zone_open(const char *name, struct escrow_err *err)
{
    char *path = mem_printf("/usr/share/zoneinfo/%s", name);
    struct buf file = {0};
    struct zone *zone = NULL;
    if (!strchr(name, '.') && buf_add_file(&file, path, LARGEST_FILE, err) == 0)
        zone = zone_parse(buf_str(&file));
    if (!zone)
        err_format(err,
                   "no time zone is named \"%s\"; use a name such as Europe/Berlin, from the "
                   "package tzdata",
                   name);
    buf_free(&file);
    free(path);
    return zone;
}

void zone_close(struct zone **zone)
{
    if (*zone)
        free((*zone)->file);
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
