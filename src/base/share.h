/* A flow's share of the event loop, which its filters and rules use up. Zero it at first. */
#ifndef BASE_SHARE_H
#define BASE_SHARE_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum {
    SHARE_TURN_MS = 20,
    SHARE_LONGEST_REST_MS = 1000
};

struct share {
    int64_t began_ms, spent_ms, longest_ms; /* in this turn */
    int64_t rests_until_ms;
};

/* It ticks every few milliseconds, and costs next to nothing to read. */
static inline int64_t share_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* These two go around a call that may be slow; a pair within a pair counts once. NULL has no limit.
 */
static inline void share_begin(struct share *share)
{
    if (share)
        share->began_ms = share_clock_ms();
}

static inline void share_end(struct share *share)
{
    int64_t took_ms = share ? share_clock_ms() - share->began_ms : 0;
    if (!took_ms)
        return;
    share->began_ms += took_ms;
    share->spent_ms += took_ms;
    if (took_ms > share->longest_ms)
        share->longest_ms = took_ms;
}

static inline bool share_is_spent(const struct share *share)
{
    return share && share->spent_ms >= SHARE_TURN_MS;
}

/* After one call that took a whole turn, the others get as long to themselves. */
static inline void share_renew(struct share *share, int64_t now_ms)
{
    if (share->longest_ms >= SHARE_TURN_MS)
        share->rests_until_ms =
            now_ms +
            (share->longest_ms < SHARE_LONGEST_REST_MS ? share->longest_ms : SHARE_LONGEST_REST_MS);
    share->longest_ms = 0;
    share->spent_ms = now_ms < share->rests_until_ms ? SHARE_TURN_MS : 0;
}

#endif
