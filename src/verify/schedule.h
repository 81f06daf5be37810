/* The daemon's verifies: one child process at a time, so that none can stall or crash a flow. */
#ifndef VERIFY_SCHEDULE_H
#define VERIFY_SCHEDULE_H

#include "daemon/engine.h"

/* Does nothing unless a flow has `verify`. `conf` outlives the engine. */
void schedule_attach(struct engine *engine);
/* The summary of the flow's last whole verify, scheduled or not; NULL when there was none. */
json_t *schedule_last_result(const struct conf *conf, const struct conf_flow *flow);

#endif
