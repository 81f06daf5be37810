/* A flow's side of its replays (job.h). */
#ifndef FLOW_JOBS_H
#define FLOW_JOBS_H

#include "flow/intake.h"
#include "flow/job.h"

struct jobs {
    struct intake *intake;
    struct job *first;
    bool (*has_room)(void *arg);
    void *arg;
    bool halted; /* nothing may be written to the ledger */
};

struct job *jobs_start(struct jobs *jobs, struct buf *steps, const struct job_options *options);
void jobs_feed(struct jobs *jobs);
int64_t jobs_due_ms(const struct jobs *jobs);

#endif
