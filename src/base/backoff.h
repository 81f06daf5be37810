/* How long to wait before trying again. */
#ifndef BASE_BACKOFF_H
#define BASE_BACKOFF_H

#include <stdint.h>

/* `first_ms` after the first failure, twice as long after each further one, at most `most_ms`. */
static inline int64_t backoff_ms(uint32_t failures, int64_t first_ms, int64_t most_ms)
{
    int64_t pause_ms = first_ms;
    for (; failures > 1 && pause_ms < most_ms; failures--)
        pause_ms *= 2;
    return pause_ms < most_ms ? pause_ms : most_ms;
}

#endif
