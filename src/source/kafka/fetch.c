#include "source/kafka/fetch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/str.h"

enum {
    FETCH_API = 1,
    FIRST_BYTES = 4096,
    GROWTH = 4,
    INFLATED_BYTES = 4 << 20
};

static const char property[] = "fetch.max.bytes";

/*
 * With the lock. librdkafka has no call for this, but reads the property anew for each request. One
 * that did not would go on fetching `most`.
 */
static void want(struct kafka_fetch *fetch, int64_t bytes)
{
    char text[24];
    fetch->wanted = max_i64(bytes, 1);
    bytes = min_i64(fetch->wanted, fetch->most);
    if (bytes == fetch->in_force)
        return;
    fetch->in_force = bytes;
    snprintf(text, sizeof text, "%" PRId64, bytes);
    rd_kafka_conf_set((rd_kafka_conf_t *)rd_kafka_conf(fetch->handle), property, text, NULL, 0);
}

/* On a broker's thread, before the answer is inflated. */
static rd_kafka_resp_err_t on_answer(rd_kafka_t *handle, int fd, const char *broker,
                                     int32_t broker_id, int16_t api, int16_t version,
                                     int32_t request, size_t size, int64_t time_us,
                                     rd_kafka_resp_err_t code, void *arg)
{
    struct kafka_fetch *fetch = arg;
    (void)handle, (void)fd, (void)broker, (void)broker_id, (void)version, (void)request;
    (void)time_us;
    if (api == FETCH_API && !code) {
        pthread_mutex_lock(&fetch->lock);
        want(fetch, max_i64((int64_t)size * GROWTH, max_i64(fetch->wanted / 2, FIRST_BYTES)));
        fetch->answers++;
        pthread_mutex_unlock(&fetch->lock);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is librdkafka's. */
static rd_kafka_resp_err_t on_new(rd_kafka_t *handle, const rd_kafka_conf_t *settings, void *arg,
                                  char *error, size_t error_size)
{
    (void)settings, (void)error, (void)error_size;
    ((struct kafka_fetch *)arg)->handle = handle;
    return rd_kafka_interceptor_add_on_response_received(handle, property, on_answer, arg);
}

void kafka_fetch_attach(struct kafka_fetch *fetch, rd_kafka_conf_t *settings)
{
    char text[24] = "";
    rd_kafka_conf_get(settings, property, text, &(size_t){sizeof text});
    int64_t most = strtoll(text, NULL, 10);
    *fetch = (struct kafka_fetch){.most = most,
                                  .in_force = most,
                                  .shrink_at = INFLATED_BYTES,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    rd_kafka_conf_interceptor_add_on_new(settings, property, on_new, fetch);
}

void kafka_fetch_restart(struct kafka_fetch *fetch)
{
    pthread_mutex_lock(&fetch->lock);
    want(fetch, FIRST_BYTES);
    pthread_mutex_unlock(&fetch->lock);
}

/* No fetch goes out while the prefetch queue is full, so this has seen most of a large one by then.
 */
void kafka_fetch_count(struct kafka_fetch *fetch, size_t bytes)
{
    uint64_t answers = fetch->answers;
    if (answers != fetch->answers_seen) {
        fetch->answers_seen = answers;
        fetch->taken = 0;
        fetch->shrink_at = INFLATED_BYTES;
    }
    for (fetch->taken += bytes; fetch->taken >= fetch->shrink_at; fetch->shrink_at *= 2) {
        pthread_mutex_lock(&fetch->lock);
        want(fetch, fetch->wanted / 2);
        pthread_mutex_unlock(&fetch->lock);
    }
}
