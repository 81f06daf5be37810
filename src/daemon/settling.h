/* Settling a flow's doubts, by whichever process holds the ledger's lock. */
#ifndef DAEMON_SETTLING_H
#define DAEMON_SETTLING_H

#include "daemon/engine.h"

/* For a command. With `accepts`, the flow also takes the settings and cluster of its next start. */
int settling_ask(const struct conf *conf, const struct conf_flow *flow,
                 const struct settlement *settlement, bool accepts, struct escrow_err *err);
/* The daemon's half. */
void settling_serve(struct engine *engine, const char *flow, const json_t *request);

#endif
