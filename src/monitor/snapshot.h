/* The daemon at one moment. */
#ifndef MONITOR_SNAPSHOT_H
#define MONITOR_SNAPSHOT_H

#include "daemon/engine.h"
#include "proxy/exchange.h"

/*
 * report_status(), with `version`, `started`, `ready`, `ledger`: {ids, bytes, segments} and each
 * verify's `finished_at`; times are seconds since 1970. It holds error texts.
 */
json_t *snapshot_take(const struct conf *conf, const struct engine *engine,
                      const struct scribe *scribe, int64_t started_ms);
/* Appends a line for each flow that has trouble, with its kind and no reason. */
void snapshot_add_troubles(const json_t *snapshot, struct buf *out);

#endif
