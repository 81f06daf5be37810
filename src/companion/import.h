/*
 * Takes recorded exchanges into the ledger. A command gathers them, and whichever process holds the
 * ledger's lock records them: the daemon if it runs, otherwise the command's own.
 */
#ifndef COMPANION_IMPORT_H
#define COMPANION_IMPORT_H

#include "proxy/exchange.h"

struct import;

struct import_totals {
    uint64_t exchanges, repeated, unreadable;
    struct outcome_counts items;
};

struct import *import_open(const struct conf *conf);
/* Copies the exchange, and now and then waits while what has gathered is recorded. */
int import_add(struct import *import, const struct exchange *exchange, struct escrow_err *err);
/* Logs and counts a part of a file that is no exchange. */
void import_complain(struct import *import, const struct exchange_origin *origin, const char *why);
/* Waits until everything added is durable. */
int import_finish(struct import *import, struct import_totals *totals_out, struct escrow_err *err);
void import_close(struct import **import);

/* For the holder of the lock: records what a command has gathered, and gives its answer or NULL. */
json_t *import_take(struct ledger *ledger, struct scribe *scribe, str gathered,
                    struct escrow_err *err);

#endif
