/*
 * A flow's doubts. While one stands no run is clean, unless it has seen for itself all that the
 * doubt is about; a whole run of that kind settles it.
 */
#ifndef VERIFY_DOUBTS_H
#define VERIFY_DOUBTS_H

#include "verify/check.h"

/* Sets the check's `doubts`: the ledger's, and Kafka's own if the run has connected to it. */
int doubts_gather(struct check *check, struct escrow_err *err);
/* Adds the doubt if records wait behind a transaction that does not end soon. Connects to Kafka. */
int doubts_await_transactions(struct check *check, struct escrow_err *err);
/* Those that this run cannot see past. */
uint32_t doubts_standing(const struct check *check);
/* Appends a sentence for each of those, with the command that settles it. */
void doubts_describe(const struct check *check, struct buf *out);
/* After a run that was clean, or has mended everything. */
int doubts_settle(struct check *check, struct escrow_err *err);

#endif
