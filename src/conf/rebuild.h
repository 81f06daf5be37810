/*
 * A rebuild that is under way is a file in the ledger's folder. It adds a twin of the flow to the
 * config, which fills the new index, and pins the flow itself to the old one.
 */
#ifndef CONF_REBUILD_H
#define CONF_REBUILD_H

#include "conf/conf.h"

/* The file holds an object: "stamp", which makes the twin's names, "old" and "new". */
char *rebuild_path(const struct conf *conf, const struct conf_flow *flow);

/* Appends the twins to the file's list of flows. Gives what rebuild_link_twins() needs. */
json_t *rebuild_add_twins(const struct conf *written, json_t *flows_inout, struct escrow_err *err);
void rebuild_link_twins(struct conf *conf, const json_t *rebuilds);

#endif
