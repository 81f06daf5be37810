/* How often the monitor may repeat a piece of work, however often it is asked. */
#ifndef MONITOR_PACE_H
#define MONITOR_PACE_H

#include <stdint.h>

enum {
    PACE_REST_FACTOR = 20
};

/* The time before which work that just ended, and cost `spent_ms`, is not done again. */
static inline int64_t pace_next_ms(int64_t now_ms, int64_t spent_ms, int64_t least_ms)
{
    return now_ms +
           (spent_ms * PACE_REST_FACTOR > least_ms ? spent_ms * PACE_REST_FACTOR : least_ms);
}

#endif
