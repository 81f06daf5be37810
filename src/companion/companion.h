/*
 * Joins the flows to what another shipper does. Each of these lasts until engine_close(), and the
 * scribe must outlive that.
 */
#ifndef COMPANION_COMPANION_H
#define COMPANION_COMPANION_H

#include "daemon/engine.h"
#include "proxy/exchange.h"

/* Tells the watch flows of the scribe's outcomes, and gives it the import flows' records. */
void companion_listen(struct engine *engine, const struct conf *conf, struct scribe *scribe);
/* The same, and tells each watch flow how far its shipper has come. */
void companion_attach(struct engine *engine, const struct conf *conf, struct scribe *scribe);

#endif
