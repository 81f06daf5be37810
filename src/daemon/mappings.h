/* Asks the cluster for the mappings of a flow's indices. */
#ifndef DAEMON_MAPPINGS_H
#define DAEMON_MAPPINGS_H

#include "conf/conf.h"

/*
 * Adds each index's `mappings` to the object `mappings_inout`, by its name. One that does not exist
 * yet has those of its template. Blocks; any thread. 1 when the cluster cannot answer now.
 */
int mappings_ask(const struct conf *conf, const struct conf_flow *flow, json_t *mappings_inout,
                 struct escrow_err *err);

#endif
