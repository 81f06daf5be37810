/* The daemon's side of the control socket; flow/control.h has the protocol. */
#ifndef ADMIN_SERVER_H
#define ADMIN_SERVER_H

#include "daemon/engine.h"
#include "proxy/exchange.h"

int server_attach(struct engine *engine, const struct conf *conf, struct scribe *scribe,
                  struct escrow_err *err);

#endif
