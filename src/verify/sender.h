/* A command's end of the replay path, with its progress bar, its pace and its dry run. */
#ifndef VERIFY_SENDER_H
#define VERIFY_SENDER_H

#include "flow/replay.h"
#include "verify/verify.h"

struct sender {
    const struct verify_options *options;
    struct replay *replay; /* once there is something to send */
    uint64_t count;
    bool metered;
};

/* `total` is for the bar; with 0 the caller keeps one of its own. */
void sender_open(struct sender *sender, const struct verify_options *options, uint64_t total);
int sender_add(struct sender *sender, const struct replay_item *item, struct escrow_err *err);
/* Unless `result` is a failure, waits for every outcome and adds them to `totals`. */
int sender_close(struct sender *sender, int result, struct replay_totals *totals,
                 struct escrow_err *err);

/* Appends what became of `count` changes, for a person. */
void sender_describe(const struct verify_options *options, uint64_t count,
                     const struct replay_totals *totals, struct buf *out);

#endif
