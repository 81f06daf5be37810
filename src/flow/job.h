/* A replay inside the process that holds the ledger: a list of steps, fed to one flow. */
#ifndef FLOW_JOB_H
#define FLOW_JOB_H

#include "base/record.h"
#include "outcome/counts.h"

struct flow;
struct job;

enum job_verb {
    JOB_RECORD, /* send one change of a record that was read again */
    JOB_WRITE,  /* the same, with this body in place of the record's */
    JOB_DELETE, /* delete this document, unless it has been written since it was seen stored */
    JOB_HELD,   /* send a held change again */
    JOB_DROP,   /* drop one */
};

struct job_step {
    enum job_verb verb;
    int64_t stored; /* the version that the cluster was seen to have, before the source was read; or
                       0 */
    bool overwrites; /* as a repair does: also an event, or a higher version field */

    const char *lane;
    struct record record; /* of a JOB_DELETE only its offset, which is -1 if it has none */
    uint32_t ordinal;
    str index, id, routing; /* JOB_WRITE and JOB_DELETE */
    str body, pipeline;     /* JOB_WRITE */
    int64_t field_version;  /* JOB_WRITE */

    uint64_t number; /* of a held change */
    str why;         /* JOB_DROP */
};

struct job_options {
    int64_t rate;         /* changes a second; 0: no limit */
    const char *index;    /* send here instead of to the flow's index; or NULL */
    bool unchecked;       /* do not ask the source, nor wait to own the lane */
    uint64_t fingerprint; /* of the map that chose the steps, which the flow's must equal; or 0 */
};

void job_step_pack(struct buf *steps, const struct job_step *step);
/* The step points into the packed bytes. */
void job_step_unpack(struct unpack *in, struct job_step *step_out);

/* Takes over `steps`, leaving it empty. */
struct job *job_start(struct flow *flow, struct buf *steps, const struct job_options *options);
/* 1 once every step has a durable outcome, 0 before, -1 if it cannot go on or has long stood still.
 */
int job_result(struct job *job, struct outcome_counts *counts_out, struct escrow_err *err);
/* Feeds no more of it. Changes that are under way go on. Call it before the flow is closed. */
void job_release(struct job **job);

#endif
