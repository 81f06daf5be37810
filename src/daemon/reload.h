/* Which flows a config that is read again changes, and whether the daemon can take it. */
#ifndef DAEMON_RELOAD_H
#define DAEMON_RELOAD_H

#include "daemon/runner.h"

/* Gives the new config, having stopped the runners that it removes or changes, or that have failed.
 */
struct conf *reload_prepare(const struct conf *old, struct ledger *ledger, struct runner *runners,
                            struct escrow_err *err);

#endif
