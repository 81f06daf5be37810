/* Removes an ID's acks and drops from the ledger's files, whether or not a daemon runs. */
#ifndef DAEMON_ERASING_H
#define DAEMON_ERASING_H

#include "daemon/engine.h"

/* For a command. It waits until the log has been rewritten. */
int erasing_ask(const struct conf *conf, str index, str id, struct escrow_err *err);
/* The daemon's part. It answers once the ledger is purging no more. */
void erasing_serve(const struct conf *conf, struct ledger *ledger, str index, str id);

#endif
