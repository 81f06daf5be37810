/* Creates a flow's index and ingest pipeline from its files, where they are absent. */
#ifndef DAEMON_PROVISION_H
#define DAEMON_PROVISION_H

#include "conf/conf.h"

/* Checks `index_file` and `pipeline_file` without asking the cluster. */
int provision_check(const struct conf *conf, const struct conf_flow *flow, struct escrow_err *err);
/*
 * Blocks; any thread. What exists is left as it is, with a warning if it differs from its file.
 * 1 when the cluster cannot do it now: call again, and write nothing until then.
 */
int provision_flow(const struct conf *conf, const struct conf_flow *flow, struct escrow_err *err);

#endif
