/*
 * Reads the files of the system's time zone database (RFC 8536, version 2 or later), which the C
 * library does only for the one zone of the whole process. It needs nothing else of escrow's, so a
 * bundled plugin can be linked with it. Any thread.
 */
#ifndef BASE_TZIF_H
#define BASE_TZIF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The `week`th `weekday` of `month`, at `time_s` on the clock as it was; week 5 is the last. */
struct tzif_yearly {
    long month, week, weekday;
    int32_t time_s;
};

struct tzif {
    size_t count;
    const char *times, *kinds, *types; /* each change's instant and type, and the types' offsets */
    bool has_summer;                   /* the rule for all years after the last change */
    int32_t winter_s, summer_s;
    struct tzif_yearly to_summer, to_winter;
};

/* Borrows the file's bytes, which are terminated. False when they are no such file. */
bool tzif_parse(struct tzif *zone, char *file, size_t len);
/* Seconds ahead of UTC at that instant. */
int32_t tzif_offset_s(const struct tzif *zone, int64_t utc_s);

#endif
