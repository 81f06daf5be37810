/*
 * Replays the held changes that came with a partition, and checks this ledger's own against what
 * other hosts have read meanwhile. It reads the topic on a thread of its own, beside delivery, and
 * replays through the daemon's control socket as a command would.
 */
#ifndef FLOW_HEIR_H
#define FLOW_HEIR_H

#include "flow/flow.h"

struct heir;

struct heir *heir_new(const struct conf *conf, const struct conf_flow *flow);
/* From the event loop. 0 when there is nothing to do, 1 while it works, -1 while it cannot. */
int heir_step(struct heir *heir, struct flow *flow, struct escrow_err *err);
/* After the control socket is closed, or it could wait for ever. */
void heir_free(struct heir **heir);

#endif
