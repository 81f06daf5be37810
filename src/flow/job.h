/* A replay inside the process that holds the ledger: a list of steps, fed to one flow. */
#ifndef FLOW_JOB_H
#define FLOW_JOB_H

#include "flow/flow.h"
#include "flow/replay.h"

struct job;

enum job_verb {
    JOB_RECORD,
    JOB_HELD,
    JOB_DROP,
    JOB_SUPERSEDE
};

struct job_step {
    enum job_verb verb;
    struct replay_item item; /* JOB_RECORD */
    uint64_t number;         /* the others */
    int64_t stored;          /* JOB_HELD: as for replay_held_over() */
    str why;                 /* JOB_DROP */
};

void job_step_pack(struct buf *steps, const struct job_step *step);

/* Takes over `steps`, leaving it empty. */
struct job *job_start(struct flow *flow, struct buf *steps, const struct replay_options *options);
/* 1 once every step has a durable outcome, 0 before, -1 if it cannot go on or has long stood still.
 */
int job_result(struct job *job, struct replay_totals *totals_out, struct escrow_err *err);
/* Feeds no more of it. Changes that are under way go on. Call it before the flow is closed. */
void job_release(struct job **job);

#endif
