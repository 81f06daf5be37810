/* Replaying a part of the source. */
#ifndef REPLAY_RANGE_H
#define REPLAY_RANGE_H

#include "replay/sender.h"

/* -1 leaves an end open. */
struct replay_range {
    int64_t since_ms, until_ms;
    int64_t from_offset;
    int64_t partition;
    const char *topic; /* or NULL */
};

struct range_result {
    struct outcome_counts outcomes;
    uint64_t nameless; /* records that name no document */
    bool trimmed;      /* retention has removed a part of the range */
};

/* Sends the newest change of each ID that has one in the range, and closes the sender. */
int range_replay(struct sender *sender, const struct replay_range *range,
                 struct range_result *result_out, struct escrow_err *err);

#endif
