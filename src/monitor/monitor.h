/* Metrics, health checks and the status page, served from the engine's loop. */
#ifndef MONITOR_MONITOR_H
#define MONITOR_MONITOR_H

#include "daemon/engine.h"
#include "proxy/exchange.h"

/* Both do nothing unless the config has `monitor`. The check binds no socket. */
int monitor_check(const struct conf *conf, struct escrow_err *err);
/* Call it before the first turn. `conf` outlives the engine. */
int monitor_attach(struct engine *engine, const struct conf *conf, const struct scribe *scribe,
                   struct escrow_err *err);

#endif
