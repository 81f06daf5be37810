/*
 * The one replay path. A command gathers steps here; whichever process holds the ledger's lock
 * delivers them through the flow's decoder, filters, ordering and rules: the daemon if it runs,
 * otherwise the command's own. The flow asks the source before it sends any of them.
 */
#ifndef REPLAY_REPLAY_H
#define REPLAY_REPLAY_H

#include "conf/conf.h"
#include "flow/job.h"

struct replay;

struct replay_options {
    struct job_options job;
    /*
     * Or NULL. While a call waits for delivery, this gets the totals so far several times a second.
     * By failing it ends the replay; what was under way may yet land.
     */
    int (*progress)(void *arg, const struct outcome_counts *totals, struct escrow_err *err);
    void *arg;
};

struct replay *replay_open(const struct conf *conf, const struct conf_flow *flow,
                           const struct replay_options *options);
/* Copies the step, and now and then waits while what has gathered is delivered. */
int replay_add(struct replay *replay, const struct job_step *step, struct escrow_err *err);
/*
 * Waits until everything added so far has a durable outcome, and gives the totals since the replay
 * was opened, also when it fails. More may be added afterwards; `rate` is reckoned anew from then.
 */
int replay_flush(struct replay *replay, struct outcome_counts *totals_out, struct escrow_err *err);
/* The last flush. If no daemon runs, it also closes the ledger, which can fail. */
int replay_finish(struct replay *replay, struct outcome_counts *totals_out, struct escrow_err *err);
/*
 * Waits until all that the daemon has read so far of a flow has a durable outcome. 1 when it has,
 * or no daemon runs; 0 when the time is up.
 */
int replay_barrier(const struct conf *conf, const struct conf_flow *flow, int64_t timeout_ms,
                   struct escrow_err *err);
void replay_close(struct replay **replay);

#endif
