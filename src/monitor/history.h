/* The latest samples of the daemon's totals, for the page's plots. A zeroed one is empty. */
#ifndef MONITOR_HISTORY_H
#define MONITOR_HISTORY_H

#include <jansson.h>

#include "base/buf.h"

enum {
    HISTORY_SAMPLES = 720
};

struct history {
    size_t taken;
    struct history_sample {
        int64_t time_ms, read, acked, lag, pending, failures, held;
    } ring[HISTORY_SAMPLES];
};

void history_add(struct history *history, const json_t *snapshot, int64_t time_ms);
/* Appends an array of {time, read, acked, lag, pending, failures, held}, the oldest first. */
void history_write(const struct history *history, struct buf *out);

#endif
