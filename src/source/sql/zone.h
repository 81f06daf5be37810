/*
 * A time zone of the system's database. Unlike TZ and localtime(), any thread may use it. zone.c
 * needs only the ABI and base/tzif.c, so a decoder can be linked with it.
 */
#ifndef SOURCE_SQL_ZONE_H
#define SOURCE_SQL_ZONE_H

#include "base/buf.h"

/* A NULL zone is UTC. */
struct zone;

struct zone *zone_open(const char *name, struct escrow_err *err);
/* From the bytes of a TZif file (RFC 8536); NULL when they are not one. */
struct zone *zone_parse(str file);
void zone_close(struct zone **zone);
/* Seconds ahead of UTC at that instant. */
int32_t zone_offset_s(const struct zone *zone, int64_t utc_s);
/* The same for a local time. One that is skipped or repeated takes the offset before the change. */
int32_t zone_local_offset_s(const struct zone *zone, int64_t local_s);

#endif
