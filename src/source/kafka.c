/*
 * The event loop's side of the Kafka source. Records come on a queue of their own, so back-pressure
 * is only not reading it: the group's thread goes on polling, and no partition is ever paused.
 */
#include "source/kafka.h"

#include <sys/eventfd.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/table.h"
#include "source/kafka_commit.h"
#include "source/kafka_group.h"
#include "source/reader.h"

enum {
    RECORDS_A_CALL = 64,
    CALLS_A_POLL = 64,
    EXTENT_INTERVAL_MS = 100,
    SILENCE_MS = 5000,
    FENCE_MEMORY_MS = 30000,
    MOST_FENCES = 3,
};

struct partition {
    char *topic;
    size_t topic_len;
    int32_t number;
    bool assigned;
    struct lane *lane;          /* NULL until it is assigned and its offsets are known */
    int64_t next, high, end;    /* `end` is where --once stops */
    struct hash offered, taken; /* the last commit that was sent, and that the group took */
    bool out_of_range;          /* the broker refused `next` */
};

struct kafka_source {
    struct source source;
    struct kafka_group group;
    const struct source_sink *sink;
    struct table partitions;
    /* Records come in runs of one partition. */
    const rd_kafka_topic_t *last_topic;
    struct partition *last;
    struct buf headers;
    bool was_assigned;
    bool left, stuck; /* the group is stopped; its thread would not end */
    int fences;
    int64_t fenced_ms;
    int64_t extent_due_ms, heard_ms;
    struct log_limit complaints;
};

static struct partition *partition_of(struct kafka_source *kafka, const char *topic, int32_t number)
{
    struct hash key = hash_pair(str_of(topic), (uint64_t)number);
    struct partition *partition = table_get(&kafka->partitions, key);
    if (!partition) {
        partition = mem_zalloc(1, sizeof *partition);
        *partition = (struct partition){
            .topic = mem_text(str_of(topic)), .topic_len = strlen(topic), .number = number};
        table_put(&kafka->partitions, key, partition);
    }
    return partition;
}

static void note_high(struct kafka_source *kafka, struct partition *partition, int64_t high)
{
    if (high > partition->high)
        kafka->sink->extent(partition->lane, partition->high = high);
}

static void open_lane(struct kafka_source *kafka, struct partition *partition,
                      struct source_start *start)
{
    char *name = kafka_lane_name(partition->topic, partition->number);
    start->name = name;
    start->kind = SOURCE_SHARED;
    start->group = kafka->group.client.conf->group;
    /* The log's start only rises, so an offset that was refused and is not below it was past its
     * end. */
    start->replaced = partition->out_of_range && partition->next >= start->low &&
                      start->committed.offset == partition->next;
    if (start->committed.offset < 0 && kafka->group.client.from_latest)
        start->committed.offset = start->high;
    partition->lane = kafka->sink->open(kafka->sink->arg, start, &partition->next);
    partition->end = kafka->group.context->once ? start->high : INT64_MAX;
    partition->out_of_range = false;
    partition->taken = (struct hash){0};
    partition->high = -1;
    note_high(kafka, partition, start->high);
    free(name);
}

/* A commit that the group has already is left out, unless it must be `always` there. */
static void add_commit(struct kafka_source *kafka, struct partition *partition, bool always,
                       kafka_list *commits)
{
    struct source_commit commit = kafka->sink->committable(partition->lane);
    struct buf metadata = {0};
    kafka_commit_format(&commit, &metadata);
    partition->offered = hash_pair(buf_str(&metadata), (uint64_t)commit.offset);
    if (!always && hash_equal(partition->offered, partition->taken)) {
        buf_free(&metadata);
        return;
    }
    rd_kafka_topic_partition_t *entry =
        rd_kafka_topic_partition_list_add(commits, partition->topic, partition->number);
    entry->offset = commit.offset;
    entry->metadata = metadata.ptr; /* the list frees it */
    entry->metadata_size = metadata.len;
}

static void close_lane(struct kafka_source *kafka, struct partition *partition, kafka_list *commits)
{
    partition->assigned = false;
    if (!partition->lane)
        return;
    add_commit(kafka, partition, true, commits);
    kafka->sink->close(partition->lane);
    partition->lane = NULL;
}

static void report(struct kafka_source *kafka, struct kafka_task *task)
{
    size_t at = 0;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));) {
        if (partition->lane)
            add_commit(kafka, partition, !task->out->cnt, task->out);
        /* What was read before the refusal may be in memory alone by now, so it lands first. */
        bool restarts = partition->lane ? partition->out_of_range &&
                                              kafka->sink->committable(partition->lane).offset >=
                                                  partition->next
                                        : partition->assigned;
        if (restarts)
            rd_kafka_topic_partition_list_add(task->list, partition->topic, partition->number);
    }
}

static bool has_lane_among(struct kafka_source *kafka, const kafka_list *list)
{
    for (int i = 0; i < list->cnt; i++)
        if (partition_of(kafka, list->elems[i].topic, list->elems[i].partition)->lane)
            return true;
    return false;
}

static void take_extents(struct kafka_source *kafka, const struct kafka_task *task)
{
    for (int i = 0; i < task->list->cnt; i++) {
        struct partition *partition =
            partition_of(kafka, task->list->elems[i].topic, task->list->elems[i].partition);
        if (partition->lane) {
            kafka->sink->trimmed(partition->lane, task->starts[i].low);
            note_high(kafka, partition, task->starts[i].high);
        }
    }
}

/* False when it must be tried again. */
static bool do_task(struct kafka_source *kafka, struct kafka_task *task)
{
    if (task->kind == KAFKA_TASK_REPORT) {
        report(kafka, task);
        return true;
    }
    if (task->kind == KAFKA_TASK_EXTENTS) {
        take_extents(kafka, task);
        return true;
    }
    if (task->kind == KAFKA_TASK_LEASE) {
        size_t at = 0;
        for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));)
            partition->taken = partition->offered;
        kafka->sink->lease(kafka->sink->arg, task->until_ms);
        return true;
    }
    if (task->kind == KAFKA_TASK_REVOKE && has_lane_among(kafka, task->list) &&
        !kafka->sink->drain(kafka->sink->arg))
        return false;
    for (int i = 0; i < task->list->cnt; i++) {
        rd_kafka_topic_partition_t *entry = &task->list->elems[i];
        struct partition *partition = partition_of(kafka, entry->topic, entry->partition);
        if (task->kind == KAFKA_TASK_REVOKE) {
            close_lane(kafka, partition, task->out);
            continue;
        }
        partition->assigned = true;
        if (task->starts) {
            open_lane(kafka, partition, &task->starts[i]);
            entry->offset = partition->next;
        }
    }
    size_t at = 0, elsewhere = task->partitions_in_all;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));)
        elsewhere -= elsewhere && partition->assigned;
    if (task->partitions_in_all)
        kafka->source.lanes_elsewhere = elsewhere;
    /* After a revoke, --once waits for the assignment that follows. */
    kafka->was_assigned = task->kind == KAFKA_TASK_ASSIGN;
    return true;
}

static void on_message(rd_kafka_message_t *message, void *arg)
{
    struct kafka_source *kafka = arg;
    if (!message->rkt)
        return;
    if (message->rkt != kafka->last_topic || message->partition != kafka->last->number) {
        kafka->last = partition_of(kafka, rd_kafka_topic_name(message->rkt), message->partition);
        kafka->last_topic = message->rkt;
    }
    struct partition *partition = kafka->last;
    if (!partition->lane || partition->out_of_range)
        return;
    if (!message->err && message->offset < partition->end) {
        struct record record;
        kafka_client_record(&kafka->group.client, message,
                            (str){partition->topic, partition->topic_len}, &kafka->headers,
                            &record);
        kafka->sink->record(partition->lane, &record);
        if (message->offset >= partition->next)
            partition->next = message->offset + 1;
    } else if (!message->err || message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        /* Compaction and transaction markers leave offsets without records, at the end too. */
        int64_t reached = message->offset < partition->end ? message->offset : partition->end;
        if (reached > partition->next)
            kafka->sink->advance(partition->lane, partition->next = reached);
    } else if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
        partition->out_of_range = true;
    } else {
        log_limited(&kafka->complaints, "kafka: %s[%d]: %s", partition->topic,
                    (int)partition->number, rd_kafka_message_errstr(message));
    }
}

static void note_extents(struct kafka_source *kafka)
{
    size_t at = 0;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));) {
        int64_t low, high;
        if (partition->lane &&
            !rd_kafka_get_watermark_offsets(kafka->group.client.handle, partition->topic,
                                            partition->number, &low, &high))
            note_high(kafka, partition, high);
    }
}

static bool has_read_all(const struct kafka_source *kafka)
{
    size_t at = 0;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));)
        if (partition->assigned && (!partition->lane || partition->next < partition->end))
            return false;
    return kafka->was_assigned;
}

/* Another thread received it, so it is in no cache of this one. */
static void prefetch_payload(const rd_kafka_message_t *message)
{
    enum {
        LINE_BYTES = 64,
        MOST_BYTES = 1024
    };
    for (size_t at = 0; at < message->len && at < MOST_BYTES; at += LINE_BYTES)
        __builtin_prefetch((const char *)message->payload + at);
}

/* True when more may be waiting. */
static bool read_records(struct kafka_source *kafka, int64_t now_ms)
{
    for (int call = 0; call < CALLS_A_POLL; call++) {
        if (!kafka->sink->has_room(kafka->sink->arg)) {
            kafka->heard_ms = now_ms;
            return false;
        }
        /* Only a message keeps its topic's handle, and so its address, from being reused. */
        kafka->last_topic = NULL;
        rd_kafka_message_t *messages[RECORDS_A_CALL];
        int count = 0;
        while (count < RECORDS_A_CALL &&
               (messages[count] = rd_kafka_consume_queue(kafka->group.records, 0)))
            count++;
        for (int i = 0; i < count; i++) {
            if (i + 2 < count)
                prefetch_payload(messages[i + 2]);
            on_message(messages[i], kafka);
            rd_kafka_message_destroy(messages[i]);
        }
        if (count)
            kafka->heard_ms = now_ms;
        if (count < RECORDS_A_CALL)
            return false;
    }
    return true;
}

static void leave_group(struct kafka_source *kafka)
{
    kafka_list *commits = rd_kafka_topic_partition_list_new(16);
    size_t at = 0;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));) {
        close_lane(kafka, partition, commits);
        free(partition->topic);
        free(partition);
    }
    table_free(&kafka->partitions);
    kafka->left = true;
    kafka->stuck = !kafka_group_stop(&kafka->group, &commits);
}

static bool has_lane(const struct kafka_source *kafka)
{
    size_t at = 0;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));)
        if (partition->lane)
            return true;
    return false;
}

/*
 * A coordinator that has restarted may remember an earlier member of this name, and fence this one.
 * Joining anew mends that. Only a real twin fences it again and again.
 */
static enum source_state rejoin(struct kafka_source *kafka, int64_t now_ms, struct escrow_err *err)
{
    const struct source_context *context = kafka->group.context;
    if (has_lane(kafka) && !kafka->sink->drain(kafka->sink->arg))
        return SOURCE_IDLE;
    kafka->fences = now_ms - kafka->fenced_ms < FENCE_MEMORY_MS ? kafka->fences + 1 : 1;
    kafka->fenced_ms = now_ms;
    if (kafka->fences > MOST_FENCES)
        return SOURCE_FAILED;
    log_warn("flow %s: Kafka has fenced this member; joining again", context->flow->name);
    leave_group(kafka);
    kafka->source.fd = -1;
    if (kafka->stuck || kafka_group_start(&kafka->group, context, err) < 0)
        return SOURCE_FAILED;
    kafka->source.fd = kafka->group.wake_fd;
    kafka->left = kafka->was_assigned = false;
    return SOURCE_IDLE;
}

static enum source_state kafka_poll(struct source *source, int64_t now_ms, struct escrow_err *err)
{
    struct kafka_source *kafka = (struct kafka_source *)source;
    enum source_state health;
    eventfd_t ignored;
    eventfd_read(source->fd, &ignored);
    struct kafka_task *task = kafka_group_task(&kafka->group, &health, err);
    if (health == SOURCE_FAILED && kafka->group.fenced)
        return rejoin(kafka, now_ms, err);
    bool is_draining = task && !do_task(kafka, task);
    if (task && !is_draining)
        kafka_group_task_done(&kafka->group);
    if (health == SOURCE_FAILED || is_draining)
        return health;
    if (!kafka->heard_ms)
        kafka->heard_ms = now_ms;
    if (kafka->partitions.count) {
        if (now_ms >= kafka->extent_due_ms) {
            kafka->extent_due_ms = now_ms + EXTENT_INTERVAL_MS;
            note_extents(kafka);
        }
        if (read_records(kafka, now_ms))
            return SOURCE_BUSY;
    }
    if (!kafka->group.context->once)
        return health;
    if (has_read_all(kafka))
        return SOURCE_ENDED;
    if (health == SOURCE_IDLE && now_ms - kafka->heard_ms > SILENCE_MS) {
        err_format(err, kafka->was_assigned ? "Kafka sends no records, though some are left"
                                            : "Kafka's group has not assigned the partitions yet");
        return SOURCE_UNREACHABLE;
    }
    return health;
}

static void kafka_close(struct source *source)
{
    struct kafka_source *kafka = (struct kafka_source *)source;
    if (!kafka->left)
        leave_group(kafka);
    buf_free(&kafka->headers);
    if (!kafka->stuck)
        free(kafka);
}

struct source *kafka_source_open(const struct source_context *context, struct escrow_err *err)
{
    struct kafka_source *kafka = mem_zalloc(1, sizeof *kafka);
    if (kafka_group_start(&kafka->group, context, err) < 0) {
        free(kafka);
        return NULL;
    }
    kafka->source =
        (struct source){.fd = kafka->group.wake_fd, .poll = kafka_poll, .close = kafka_close};
    kafka->sink = context->sink;
    return &kafka->source;
}

int kafka_source_check(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err)
{
    struct reader *reader = reader_open(flow->kafka, err);
    if (!reader)
        return -1;
    size_t count;
    long long unread = 0;
    bool has_offsets = false;
    const struct reader_partition *partitions = reader_partitions(reader, &count);
    for (size_t i = 0; i < count; i++) {
        int64_t committed = partitions[i].committed.offset;
        has_offsets |= committed >= 0;
        unread +=
            partitions[i].high - (committed > partitions[i].low ? committed : partitions[i].low);
    }
    buf_printf(found_out, "Kafka at %s: %zu partition%s, %lld records unread by group %s",
               flow->kafka->brokers, count, count == 1 ? "" : "s", unread, flow->kafka->group);
    const char *start =
        json_string_value(json_object_get(flow->kafka->properties, "auto.offset.reset"));
    if (!has_offsets)
        buf_printf(found_out, ", which has no offsets yet and starts at the %s",
                   start ? start : "earliest");
    reader_close(&reader);
    return 0;
}

int kafka_source_check_settings(const struct conf_flow *flow, struct escrow_err *err)
{
    struct kafka_client client;
    rd_kafka_conf_t *settings = kafka_client_settings(&client, flow->kafka, err);
    if (!settings)
        return -1;
    rd_kafka_conf_destroy(settings);
    return 0;
}
