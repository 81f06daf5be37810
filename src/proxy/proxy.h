/* The `_bulk` proxy, as a part of the engine. docs/proxy.md says what it promises. */
#ifndef PROXY_PROXY_H
#define PROXY_PROXY_H

#include "daemon/engine.h"
#include "proxy/exchange.h"

struct proxy;

/* Listens as `conf->proxy` says. The engine frees it; the scribe outlives the engine. */
struct proxy *proxy_attach(struct engine *engine, const struct conf *conf, struct scribe *scribe,
                           struct escrow_err *err);
/* Refuses new requests, and keeps the engine running a few seconds for those under way. */
void proxy_stop(struct proxy *proxy);
/* Checks the address, the certificate's files and the filters, and listens on nothing. */
int proxy_check(const struct conf *conf, struct escrow_err *err);

#endif
