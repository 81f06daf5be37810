/* A command's end of the replay path, with its progress bar, its pace and its dry run. */
#ifndef REPLAY_SENDER_H
#define REPLAY_SENDER_H

#include "replay/replay.h"

/* The caller sets the first five members, and zeroes the rest. */
struct sender {
    const struct conf *conf;
    const struct conf_flow *flow;
    struct job_options job;
    bool dry_run;
    bool lists; /* a dry run prints each change */

    struct replay *replay; /* once there is something to send */
    uint64_t count;
    bool metered;
};

/* Shows a bar for so many changes. Without this call, the caller keeps one of its own. */
void sender_meter(struct sender *sender, uint64_t total);
/* The step names its document, whatever its verb. */
int sender_add(struct sender *sender, const struct job_step *step, struct escrow_err *err);
/* Unless `result` is a failure, waits for every outcome and adds them to `totals`. */
int sender_close(struct sender *sender, int result, struct outcome_counts *totals,
                 struct escrow_err *err);

/* Appends what became of `count` changes, for a person. */
void sender_describe(bool dry_run, uint64_t count, const struct outcome_counts *totals,
                     struct buf *out);

#endif
