/* A released change's bytes stay in the log until it is rewritten. This sees that it is, in time.
 */
#ifndef OUTCOME_PURGE_H
#define OUTCOME_PURGE_H

#include "ledger/ledger.h"

/* In the frame of the release. */
void purge_note_release(struct ledger *ledger);
/* Begins one now, and again after a crash. */
void purge_begin(struct ledger *ledger);
/* For a process that has just opened the ledger, and then for each of its turns. */
void purge_resume(struct ledger *ledger);
void purge_step(struct ledger *ledger, int64_t after_ms, int64_t now_ms);
/* Waits for one that has begun. It commits. */
int purge_finish(struct ledger *ledger, int64_t now_ms, struct escrow_err *err);

#endif
