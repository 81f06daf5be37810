#include "source/reader.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "source/kafka_client.h"

enum {
    POLL_MS = 5,
    SILENCE_MS = 30000
};

struct reader {
    struct kafka_client client;
    kafka_list *list;
    struct reader_partition *partitions; /* in the order of `list` */
};

/* Where one reading stands in one partition. */
struct place {
    int64_t next, clock;
};

int reader_refresh(struct reader *reader, struct escrow_err *err)
{
    struct source_start *starts = mem_zalloc((size_t)reader->list->cnt, sizeof *starts);
    int result = kafka_client_extents(&reader->client, reader->list, KAFKA_CALL_MS, starts, err);
    for (int i = 0; result == 0 && i < reader->list->cnt; i++) {
        reader->partitions[i].low = starts[i].low;
        reader->partitions[i].high = starts[i].high;
        reader->partitions[i].committed = starts[i].committed;
    }
    free(starts);
    return result;
}

struct reader *reader_open(const struct conf_kafka *conf, struct escrow_err *err)
{
    struct reader *reader = mem_zalloc(1, sizeof *reader);
    rd_kafka_conf_t *settings = kafka_client_settings(&reader->client, conf, err);
    if (!settings || kafka_client_open(&reader->client, &settings, err) < 0)
        goto failed;
    reader->list = kafka_client_partitions(&reader->client, true, KAFKA_CALL_MS / 2, err);
    if (!reader->list)
        goto failed;
    reader->partitions = mem_zalloc((size_t)reader->list->cnt, sizeof *reader->partitions);
    if (reader_refresh(reader, err) < 0)
        goto failed;
    for (int i = 0; i < reader->list->cnt; i++) {
        struct reader_partition *partition = &reader->partitions[i];
        partition->topic = reader->list->elems[i].topic;
        partition->partition = reader->list->elems[i].partition;
        partition->name = kafka_lane_name(partition->topic, partition->partition);
        partition->from = partition->low;
        partition->to = partition->high;
    }
    return reader;
failed:
    reader_close(&reader);
    return NULL;
}

void reader_close(struct reader **reader_inout)
{
    struct reader *reader = *reader_inout;
    if (!reader)
        return;
    if (reader->list) {
        for (int i = 0; i < reader->list->cnt; i++)
            free(reader->partitions[i].name);
        rd_kafka_topic_partition_list_destroy(reader->list);
    }
    kafka_client_close(&reader->client);
    free(reader->partitions);
    free(reader);
    *reader_inout = NULL;
}

struct reader_partition *reader_partitions(struct reader *reader, size_t *count_out)
{
    *count_out = (size_t)reader->list->cnt;
    return reader->partitions;
}

static int narrow_end(struct reader *reader, int64_t time_ms, bool is_start, struct escrow_err *err)
{
    if (time_ms < 0)
        return 0;
    kafka_list *times = rd_kafka_topic_partition_list_copy(reader->list);
    for (int i = 0; i < times->cnt; i++)
        times->elems[i].offset = time_ms;
    int result = kafka_client_offsets(&reader->client, times, KAFKA_CALL_MS, err);
    for (int i = 0; result == 0 && i < times->cnt; i++) {
        struct reader_partition *partition = &reader->partitions[i];
        int64_t offset = times->elems[i].offset < 0 ? partition->high : times->elems[i].offset;
        if (is_start && offset > partition->from)
            partition->from = offset;
        if (!is_start && offset < partition->to)
            partition->to = offset;
    }
    rd_kafka_topic_partition_list_destroy(times);
    return result;
}

int reader_narrow(struct reader *reader, int64_t since_ms, int64_t until_ms, struct escrow_err *err)
{
    return narrow_end(reader, since_ms, true, err) < 0 ? -1
                                                       : narrow_end(reader, until_ms, false, err);
}

/* Records come in runs of one partition, so the search starts at the last one found. */
static int find(const struct reader *reader, const rd_kafka_message_t *message, int last)
{
    for (int step = 0; message->rkt && step < reader->list->cnt; step++) {
        int i = (last + step) % reader->list->cnt;
        if (reader->partitions[i].partition == message->partition &&
            strcmp(reader->partitions[i].topic, rd_kafka_topic_name(message->rkt)) == 0)
            return i;
    }
    return -1;
}

static void stop_fetching(struct reader *reader, const struct reader_partition *partition)
{
    kafka_list *one = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(one, partition->topic, partition->partition);
    rd_kafka_error_destroy(rd_kafka_incremental_unassign(reader->client.handle, one));
    rd_kafka_topic_partition_list_destroy(one);
}

struct reading {
    struct reader *reader;
    struct place *places;
    int unfinished, last;
    struct buf headers;
    reader_visit *visit;
    void *arg;
};

static int take(struct reading *reading, const rd_kafka_message_t *message, struct escrow_err *err)
{
    struct reader *reader = reading->reader;
    int i = find(reader, message, reading->last);
    if (i < 0 || reading->places[i].next >= reader->partitions[i].to)
        return 0;
    reading->last = i;
    const struct reader_partition *partition = &reader->partitions[i];
    struct place *place = &reading->places[i];
    if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
        return err_set(err,
                       "%s no longer has offset %" PRId64
                       ": retention removed it, or the topic was rebuilt",
                       partition->name, place->next);
    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        return err_set(err, "cannot read %s: %s", partition->name,
                       rd_kafka_message_errstr(message));
    if (message->offset < place->next)
        return 0;

    int result = 0;
    if (!message->err && message->offset < partition->to) {
        struct record record;
        kafka_client_record(&reader->client, message, str_of(partition->topic), &reading->headers,
                            &record);
        place->clock = record_version(place->clock, message->offset + 1 - place->next, &record);
        place->next = message->offset + 1;
        result = reading->visit(reading->arg, partition, &record, place->clock);
    } else {
        place->clock += message->offset - place->next;
        place->next = message->offset;
    }
    if (place->next >= partition->to) {
        reading->unfinished--;
        stop_fetching(reader, partition);
    }
    return result;
}

int reader_read(struct reader *reader, reader_visit *visit, void *arg, struct escrow_err *err)
{
    struct reading reading = {.reader = reader, .visit = visit, .arg = arg};
    reading.places = mem_zalloc((size_t)reader->list->cnt, sizeof *reading.places);
    kafka_list *wanted = rd_kafka_topic_partition_list_new(reader->list->cnt);
    for (int i = 0; i < reader->list->cnt; i++) {
        const struct reader_partition *partition = &reader->partitions[i];
        reading.places[i] =
            (struct place){partition->from,
                           partition->clock > partition->from ? partition->clock : partition->from};
        if (partition->from < partition->to)
            rd_kafka_topic_partition_list_add(wanted, partition->topic, partition->partition)
                ->offset = partition->from;
    }
    reading.unfinished = wanted->cnt;
    rd_kafka_resp_err_t code = rd_kafka_assign(reader->client.handle, wanted);
    int result = code ? kafka_client_fail(&reader->client, "start reading", code, err) : 0;
    for (int silent_ms = 0; result == 0 && reading.unfinished;) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(reader->client.handle, POLL_MS);
        silent_ms = message ? 0 : silent_ms + POLL_MS;
        /* What was fetched before a seek fills the queue, and is dropped without being taken. */
        if (!message)
            kafka_client_nudge(&reader->client);
        if (message) {
            result = take(&reading, message, err);
            rd_kafka_message_destroy(message);
        } else if (silent_ms > SILENCE_MS) {
            result =
                kafka_client_fail(&reader->client, "read on", RD_KAFKA_RESP_ERR__TIMED_OUT, err);
        }
    }
    rd_kafka_assign(reader->client.handle, NULL);
    rd_kafka_topic_partition_list_destroy(wanted);
    buf_free(&reading.headers);
    free(reading.places);
    return result;
}
