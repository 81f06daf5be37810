/* Reads a flow's topics outside its consumer group. */
#include <inttypes.h>

#include "base/err.h"
#include "base/mem.h"
#include "source/kafka/admin.h"
#include "source/kafka/client.h"
#include "source/kafka/kafka.h"

enum {
    POLL_MS = 5,
    SILENCE_MS = 30000
};

struct kafka_reader {
    struct reader reader;
    struct kafka_client client;
    kafka_list *list; /* in the order of the lanes */
};

struct reading {
    struct kafka_reader *kafka;
    int64_t *next; /* by lane */
    int unfinished, last;
    struct buf headers;
    reader_visit *visit;
    void *arg;
};

/* A partition that has gone keeps its lane, which is then empty. */
static int find_partitions(struct kafka_reader *kafka, kafka_list **found_out,
                           struct escrow_err *err)
{
    kafka_list *found = *found_out =
        kafka_client_partitions(&kafka->client, true, KAFKA_CALL_MS / 2, err);
    for (int i = 0; found && i < found->cnt; i++) {
        const rd_kafka_topic_partition_t *entry = &found->elems[i];
        if (kafka_list_find(kafka->list, entry, i))
            continue;
        char *name = kafka_lane_name(entry->topic, entry->partition);
        rd_kafka_topic_partition_list_add(kafka->list, entry->topic, entry->partition);
        reader_add_lane(&kafka->reader, name, entry->topic)->partition = entry->partition;
        free(name);
    }
    return found ? 0 : -1;
}

static int refresh(struct reader *reader, struct escrow_err *err)
{
    struct kafka_reader *kafka = (struct kafka_reader *)reader;
    kafka_list *found;
    reader->breaks = kafka->client.disconnects;
    if (find_partitions(kafka, &found, err) < 0)
        return -1;
    struct source_start *starts = mem_zalloc((size_t)found->cnt, sizeof *starts);
    int result = kafka_client_extents(&kafka->client, found, KAFKA_CALL_MS, starts, err);
    for (int i = 0; result == 0 && i < kafka->list->cnt; i++) {
        const rd_kafka_topic_partition_t *entry = kafka_list_find(found, &kafka->list->elems[i], i);
        const struct source_start *start = entry ? &starts[entry - found->elems] : NULL;
        reader->lanes[i].low = start ? start->low : 0;
        reader->lanes[i].high = start ? start->high : 0;
        if (start)
            reader->lanes[i].committed = start->committed;
    }
    free(starts);
    rd_kafka_topic_partition_list_destroy(found);
    return result;
}

static int offsets_at(struct reader *reader, int64_t time_ms, int64_t *offsets_out,
                      struct escrow_err *err)
{
    struct kafka_reader *kafka = (struct kafka_reader *)reader;
    kafka_list *times = rd_kafka_topic_partition_list_new(kafka->list->cnt);
    for (size_t i = 0; i < reader->count; i++)
        if (reader->lanes[i].high > 0)
            rd_kafka_topic_partition_list_add(times, reader->lanes[i].topic,
                                              reader->lanes[i].partition)
                ->offset = time_ms;
    int result = kafka_client_offsets(&kafka->client, times, KAFKA_CALL_MS, err);
    for (size_t i = 0, at = 0; result == 0 && i < reader->count; i++) {
        int64_t offset = reader->lanes[i].high > 0 ? times->elems[at++].offset : -1;
        offsets_out[i] = offset < 0 ? reader->lanes[i].high : offset;
    }
    rd_kafka_topic_partition_list_destroy(times);
    return result;
}

static int ends(struct reader *reader, int64_t *offsets_out, struct escrow_err *err)
{
    struct kafka_reader *kafka = (struct kafka_reader *)reader;
    int result = kafka_client_ends(kafka->client.conf, kafka->list, err);
    for (size_t i = 0; i < reader->count; i++)
        offsets_out[i] = kafka->list->elems[i].offset;
    return result;
}

static int64_t keeps_deletes_ms(struct reader *reader)
{
    enum {
        KAFKAS_DEFAULT_MS = 86400000
    };
    struct kafka_reader *kafka = (struct kafka_reader *)reader;
    struct source_start *starts = mem_zalloc(reader->count, sizeof *starts);
    int64_t least_ms = INT64_MAX;
    kafka_admin_compaction(&kafka->client, kafka->list, starts);
    for (size_t i = 0; i < reader->count; i++)
        if (starts[i].compacted)
            least_ms = min_i64(least_ms, starts[i].keeps_deletes_ms ? starts[i].keeps_deletes_ms
                                                                    : KAFKAS_DEFAULT_MS);
    free(starts);
    return least_ms;
}

/* Records come in runs of one partition, so the search starts at the last one found. */
static int lane_of(const struct reader *reader, const rd_kafka_message_t *message, int last)
{
    for (size_t step = 0; message->rkt && step < reader->count; step++) {
        size_t i = ((size_t)last + step) % reader->count;
        if (reader->lanes[i].partition == message->partition &&
            strcmp(reader->lanes[i].topic, rd_kafka_topic_name(message->rkt)) == 0)
            return (int)i;
    }
    return -1;
}

static void stop_fetching(struct kafka_reader *kafka, const struct reader_lane *lane)
{
    kafka_list *one = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(one, lane->topic, lane->partition);
    rd_kafka_error_destroy(rd_kafka_incremental_unassign(kafka->client.handle, one));
    rd_kafka_topic_partition_list_destroy(one);
}

static int take(struct reading *reading, const rd_kafka_message_t *message, struct escrow_err *err)
{
    struct kafka_reader *kafka = reading->kafka;
    int i = lane_of(&kafka->reader, message, reading->last);
    if (i < 0 || reading->next[i] >= kafka->reader.lanes[i].to)
        return 0;
    reading->last = i;
    const struct reader_lane *lane = &kafka->reader.lanes[i];
    int64_t *next = &reading->next[i];
    if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
        return err_set(err,
                       "%s no longer has offset %" PRId64
                       ": retention removed it, or the topic was rebuilt",
                       lane->name, *next);
    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        return err_set(err, "cannot read %s: %s", lane->name, rd_kafka_message_errstr(message));
    if (message->offset < *next)
        return 0;

    int result = 0;
    *next = message->offset + !message->err;
    if (!message->err && message->offset < lane->to) {
        struct record record;
        kafka_client_record(&kafka->client, message, str_of(lane->topic), &reading->headers,
                            &record);
        result = reading->visit(reading->arg, (size_t)i, &record);
    }
    if (*next >= lane->to) {
        reading->unfinished--;
        stop_fetching(kafka, lane);
    }
    return result;
}

static int read_until_done(struct reading *reading, struct escrow_err *err)
{
    struct kafka_client *client = &reading->kafka->client;
    const atomic_bool *stop = reading->kafka->reader.stop;
    int result = 0;
    for (int silent_ms = 0; result == 0 && reading->unfinished;) {
        if (stop && *stop)
            return err_set(err, "it was stopped");
        rd_kafka_message_t *message = rd_kafka_consumer_poll(client->handle, POLL_MS);
        silent_ms = message ? 0 : silent_ms + POLL_MS;
        if (message) {
            result = take(reading, message, err);
            rd_kafka_message_destroy(message);
        } else if (silent_ms > SILENCE_MS) {
            result = kafka_client_fail(client, "read on", RD_KAFKA_RESP_ERR__TIMED_OUT, err);
        } else {
            /* What was fetched before a seek fills the queue, and is dropped without being taken.
             */
            kafka_client_nudge(client);
        }
    }
    return result;
}

static int read_lanes(struct reader *reader, reader_visit *visit, void *arg, struct escrow_err *err)
{
    struct kafka_reader *kafka = (struct kafka_reader *)reader;
    struct reading reading = {.kafka = kafka, .visit = visit, .arg = arg};
    reading.next = mem_zalloc(reader->count, sizeof *reading.next);
    kafka_list *wanted = rd_kafka_topic_partition_list_new(kafka->list->cnt);
    for (size_t i = 0; i < reader->count; i++) {
        const struct reader_lane *lane = &reader->lanes[i];
        reading.next[i] = lane->from;
        if (lane->from < lane->to)
            rd_kafka_topic_partition_list_add(wanted, lane->topic, lane->partition)->offset =
                lane->from;
    }
    reading.unfinished = wanted->cnt;
    kafka_fetch_restart(&kafka->client.fetch);
    rd_kafka_resp_err_t code = rd_kafka_assign(kafka->client.handle, wanted);
    int result = code ? kafka_client_fail(&kafka->client, "start reading", code, err)
                      : read_until_done(&reading, err);
    rd_kafka_assign(kafka->client.handle, NULL);
    rd_kafka_topic_partition_list_destroy(wanted);
    buf_free(&reading.headers);
    free(reading.next);
    return result;
}

static void close_reader(struct reader *reader)
{
    struct kafka_reader *kafka = (struct kafka_reader *)reader;
    rd_kafka_topic_partition_list_destroy(kafka->list);
    kafka_client_close(&kafka->client);
    free(kafka);
}

struct reader *kafka_reader_open(const struct conf_flow *flow, struct escrow_err *err)
{
    static const struct reader_ops ops = {refresh,    offsets_at,   ends,
                                          read_lanes, close_reader, keeps_deletes_ms};
    struct kafka_reader *kafka = mem_zalloc(1, sizeof *kafka);
    kafka->reader.ops = &ops;
    kafka->list = rd_kafka_topic_partition_list_new(16);
    rd_kafka_conf_t *settings = kafka_client_settings(&kafka->client, flow->kafka, err);
    /* It never waits for new records, and a fetch that does would hold up its next question. */
    if (settings)
        rd_kafka_conf_set(settings, "fetch.wait.max.ms", "2", NULL, 0);
    if (settings && kafka_client_open(&kafka->client, &settings, err) == 0)
        return &kafka->reader;
    close_reader(&kafka->reader);
    return NULL;
}
