/*
 * The size of a consumer's fetches. librdkafka inflates a whole fetch at once, and some records
 * compress a thousandfold. So fetches start small and grow, and shrink when one has inflated to
 * more than a few megabytes. A broker always sends at least one batch.
 */
#ifndef SOURCE_KAFKA_FETCH_H
#define SOURCE_KAFKA_FETCH_H

#include <librdkafka/rdkafka.h>
#include <pthread.h>
#include <stdatomic.h>

/* It must not move. */
struct kafka_fetch {
    rd_kafka_t *handle;
    int64_t most;             /* the configured fetch.max.bytes */
    _Atomic uint64_t answers; /* fetches that have come */
    /* The consuming thread's: what it has taken since it last saw an answer come. */
    uint64_t answers_seen;
    size_t taken, shrink_at;
    pthread_mutex_t lock; /* for the rest */
    int64_t wanted, in_force;
};

/* For the consumer that is about to be made from `settings`. */
void kafka_fetch_attach(struct kafka_fetch *fetch, rd_kafka_conf_t *settings);
/* Before reading from another place, whose records may be of another kind. */
void kafka_fetch_restart(struct kafka_fetch *fetch);
/* `bytes` is the memory of a record that was taken. */
void kafka_fetch_count(struct kafka_fetch *fetch, size_t bytes);

#endif
