/* Asks Kafka, on a thread of its own, how far another shipper's group has come. */
#ifndef COMPANION_SHIPPER_H
#define COMPANION_SHIPPER_H

#include "daemon/engine.h"

/* For a watch flow of the engine, until engine_close(). It never joins that group. */
void shipper_attach(struct engine *engine, const struct conf_flow *flow);

#endif
