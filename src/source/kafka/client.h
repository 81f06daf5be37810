/* What the group's consumer and the reader share: settings, look-ups and records. */
#ifndef SOURCE_KAFKA_CLIENT_H
#define SOURCE_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/log.h"
#include "source/kafka/fetch.h"
#include "source/source.h"

enum {
    KAFKA_CALL_MS = 10000
};

typedef rd_kafka_topic_partition_list_t kafka_list;

/* It is the handle's opaque, and must not move. */
struct kafka_client {
    const struct conf_kafka *conf;
    rd_kafka_t *handle;
    bool unanswered;          /* kafka_client_partitions() last failed for want of an answer */
    bool from_latest;         /* where a new group starts */
    size_t taken_since_nudge; /* the consuming thread's */
    struct kafka_fetch fetch;
    /* Rises before any record comes over the connection that takes a lost one's place. */
    _Atomic uint64_t disconnects;
    pthread_mutex_t lock; /* for the rest */
    struct escrow_err last_trouble;
    struct log_limit complaints;
};

/* escrow's defaults, then the user's properties. The caller may add to it before it opens. */
rd_kafka_conf_t *kafka_client_settings(struct kafka_client *client, const struct conf_kafka *conf,
                                       struct escrow_err *err);
/* Consumes the settings. */
int kafka_client_open(struct kafka_client *client, rd_kafka_conf_t **settings,
                      struct escrow_err *err);
void kafka_client_close(struct kafka_client *client);
/* Wakes the fetchers that sleep on a prefetch queue which is no longer full. */
void kafka_client_nudge(struct kafka_client *client);
/* Sets `err` from a failed call, with the last complaint of the connection if there was one. */
int kafka_client_fail(struct kafka_client *client, const char *doing, rd_kafka_resp_err_t code,
                      struct escrow_err *err);

/* These block. The partitions of the configured topics, sorted; with `strict`, named ones must
 * exist. */
kafka_list *kafka_client_partitions(struct kafka_client *client, bool strict, int patience_ms,
                                    struct escrow_err *err);
/* Replaces each offset, a record time or RD_KAFKA_OFFSET_BEGINNING or _END, with the offset there.
 */
int kafka_client_offsets(struct kafka_client *client, kafka_list *list, int timeout_ms,
                         struct escrow_err *err);
/* Fills `committed`, `low` and `high` of one start for each of the list. */
int kafka_client_extents(struct kafka_client *client, const kafka_list *list, int timeout_ms,
                         struct source_start *starts_out, struct escrow_err *err);

/*
 * Sets each offset to the partition's end, counting the records behind open transactions. A
 * consumer's own connection does not see those, so this makes another.
 */
int kafka_client_ends(const struct conf_kafka *conf, kafka_list *list, struct escrow_err *err);

/* The record borrows the message and `headers`. */
void kafka_client_record(struct kafka_client *client, const rd_kafka_message_t *message, str topic,
                         struct buf *headers, struct record *record_out);
/* The entry of `list` for the same partition, or NULL. It is first looked for at `likely`. */
const rd_kafka_topic_partition_t *
kafka_list_find(const kafka_list *list, const rd_kafka_topic_partition_t *like, int likely);
/* The lane's name; free it. */
char *kafka_lane_name(const char *topic, int32_t partition);

#endif
