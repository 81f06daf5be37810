/*
 * The event loop's side of the Kafka source. Records come on a queue of their own, so back-pressure
 * is only not reading it: the group's thread goes on polling, and no partition is ever paused.
 */
#include "source/kafka/kafka.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/table.h"
#include "source/kafka/commit.h"
#include "source/kafka/group.h"

enum {
    RECORDS_A_CALL = 64,
    CALLS_A_POLL = 64,
    EXTENT_INTERVAL_MS = 100,
    SILENCE_MS = 5000,
    TRANSACTION_MS = SOURCE_HIDDEN_MS + 1000, /* by then the lane has its doubt */
    FENCE_MEMORY_MS = 30000,
    MOST_FENCES = 3,
    FAULT_PAUSE_MS = 1000,
};

struct partition {
    char *topic;
    size_t topic_len;
    int32_t number;
    bool assigned;
    struct lane *lane;          /* NULL until it is assigned and its offsets are known */
    int64_t high, end;          /* `end` is where --once stops */
    int64_t hidden_from;        /* for --once: where an open transaction began at the start */
    struct hash offered, taken; /* the last commit that was sent, and that the group took */
    /* Where its records have come from. */
    bool heard;
    int32_t broker; /* or -1 */
    uint64_t disconnects;
    uint64_t stale_round;   /* it has moved, and the rest of that round's messages are outdated */
    bool reopens;           /* the sink wants nothing more of it */
    int64_t rests_until_ms; /* its records wait in a queue of its own; or 0 */
    int64_t unreadable_offset; /* or -1 */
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
    uint64_t round;
    uint64_t disconnects; /* the client's, once the round's messages had been taken */
    int64_t now_ms;
    struct escrow_err fault; /* of the last partition that could not be read */
    bool was_assigned;
    bool left, stuck; /* the group is stopped; its thread would not end */
    int fences;
    int64_t fenced_ms;
    int64_t extent_due_ms, heard_ms;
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

/* `to` is NULL to keep them in the partition's own queue, which stops its fetching when it is full.
 */
static void forward(struct kafka_source *kafka, const struct partition *partition,
                    rd_kafka_queue_t *to)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_get_partition(kafka->group.client.handle,
                                                           partition->topic, partition->number);
    if (queue) {
        rd_kafka_queue_forward(queue, to);
        rd_kafka_queue_destroy(queue);
    }
}

static void rest(struct kafka_source *kafka, struct partition *partition, int64_t until_ms)
{
    partition->rests_until_ms = until_ms;
    forward(kafka, partition, NULL);
}

/* Does what the sink has said. */
static void obey(struct kafka_source *kafka, struct partition *partition, int64_t next)
{
    if (next == SOURCE_REOPEN) {
        partition->reopens = true;
        rest(kafka, partition, CLOCK_NEVER);
    } else if (next >= 0) {
        kafka_list *one = rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(one, partition->topic, partition->number)->offset = next;
        kafka_fetch_restart(&kafka->group.client.fetch);
        rd_kafka_error_destroy(rd_kafka_seek_partitions(kafka->group.client.handle, one, 0));
        rd_kafka_topic_partition_list_destroy(one);
        partition->stale_round = kafka->round;
    }
}

static void interrupt(struct kafka_source *kafka, struct partition *partition,
                      enum source_break what)
{
    partition->disconnects = kafka->group.client.disconnects;
    partition->broker = -1;
    obey(kafka, partition, kafka->sink->interrupt(partition->lane, what));
}

/* Gives the offset to start at. */
static int64_t open_lane(struct kafka_source *kafka, struct partition *partition,
                         struct source_start *start)
{
    char *name = kafka_lane_name(partition->topic, partition->number);
    enum source_mode mode = kafka->group.context->mode;
    struct source_reading reading;
    start->name = name;
    start->group = kafka->group.client.conf->group;
    start->from_latest = kafka->group.client.from_latest;
    *partition = (struct partition){
        .topic = partition->topic,
        .topic_len = partition->topic_len,
        .number = partition->number,
        .assigned = true,
        .lane = kafka->sink->open(kafka->sink->arg, start, &reading),
        .high = -1,
        .end = mode == SOURCE_ONCE ? start->end : INT64_MAX,
        .hidden_from = start->end > start->high ? start->high : INT64_MAX,
        .broker = -1,
        .disconnects = kafka->group.client.disconnects,
        .unreadable_offset = -1,
    };
    note_high(kafka, partition, max_i64(start->high, start->end));
    if (mode == SOURCE_FOLLOW && reading.not_before_ms > kafka->now_ms)
        rest(kafka, partition, reading.not_before_ms);
    free(name);
    return reading.offset;
}

/* A commit that the group has already is left out, unless it must be `always` there. */
static void add_commit(struct partition *partition, struct source_commit commit, bool always,
                       kafka_list *commits)
{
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
    if (partition->lane)
        add_commit(partition, kafka->sink->close(partition->lane), true, commits);
    partition->lane = NULL;
}

static void report(struct kafka_source *kafka, struct kafka_task *task)
{
    size_t at = 0;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));) {
        struct lane *lane = partition->lane;
        if (lane)
            add_commit(partition, kafka->sink->committable(lane), !task->out->cnt, task->out);
        if (lane && !partition->reopens && !hash_equal(partition->taken, (struct hash){0}))
            rd_kafka_topic_partition_list_add(task->taken, partition->topic, partition->number);
        if (lane ? partition->reopens && kafka->sink->may_reopen(lane) : partition->assigned)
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

static void take_news(struct kafka_source *kafka, const struct kafka_task *task)
{
    for (int i = 0; i < task->list->cnt; i++) {
        struct partition *partition =
            partition_of(kafka, task->list->elems[i].topic, task->list->elems[i].partition);
        if (partition->lane && task->kind == KAFKA_TASK_REPLACED) {
            interrupt(kafka, partition, SOURCE_REPLACED);
        } else if (partition->lane) {
            kafka->sink->trimmed(partition->lane, task->starts[i].low);
            note_high(kafka, partition, task->starts[i].high);
        }
    }
}

static void take_lease(struct kafka_source *kafka, int64_t until_ms)
{
    size_t at = 0;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));)
        partition->taken = partition->offered;
    kafka->sink->lease(kafka->sink->arg, until_ms);
}

static void rebalance(struct kafka_source *kafka, struct kafka_task *task)
{
    for (int i = 0; i < task->list->cnt; i++) {
        rd_kafka_topic_partition_t *entry = &task->list->elems[i];
        struct partition *partition = partition_of(kafka, entry->topic, entry->partition);
        if (task->kind == KAFKA_TASK_REVOKE)
            close_lane(kafka, partition, task->out);
        else if (task->starts)
            entry->offset = open_lane(kafka, partition, &task->starts[i]);
        else
            partition->assigned = true;
    }
    /* After a revoke, --once waits for the assignment that follows. */
    kafka->was_assigned = task->kind == KAFKA_TASK_ASSIGN;
    if (kafka->was_assigned)
        kafka->sink->assigned(kafka->sink->arg, task->partitions_in_all);
}

/* False when it must be tried again. */
static bool do_task(struct kafka_source *kafka, struct kafka_task *task)
{
    if (task->kind == KAFKA_TASK_REVOKE && has_lane_among(kafka, task->list) &&
        !kafka->sink->drain(kafka->sink->arg))
        return false;
    if (task->kind == KAFKA_TASK_REPORT)
        report(kafka, task);
    else if (task->kind == KAFKA_TASK_LEASE)
        take_lease(kafka, task->until_ms);
    else if (task->kind == KAFKA_TASK_EXTENTS || task->kind == KAFKA_TASK_REPLACED)
        take_news(kafka, task);
    else
        rebalance(kafka, task);
    return true;
}

/* librdkafka passes over a batch that it cannot read, so the partition goes back to it. */
static void on_fault(struct kafka_source *kafka, struct partition *partition,
                     const rd_kafka_message_t *message)
{
    partition->unreadable_offset = max_i64(message->offset, 0);
    err_format(&kafka->fault, "Kafka cannot give %s[%d] from offset %" PRId64 ": %s%s",
               partition->topic, (int)partition->number, partition->unreadable_offset,
               rd_kafka_message_errstr(message),
               message->err == RD_KAFKA_RESP_ERR__BAD_MSG
                   ? "; the broker's copy is damaged: make another replica the leader, or delete "
                     "the records up to the next batch"
                   : "");
    rest(kafka, partition, kafka->now_ms + FAULT_PAUSE_MS);
    interrupt(kafka, partition, SOURCE_RECONNECTED);
}

static bool comes_from_elsewhere(const struct kafka_source *kafka, struct partition *partition,
                                 const rd_kafka_message_t *message)
{
    int32_t before = partition->broker;
    if (!message->err)
        partition->broker = rd_kafka_message_broker_id(message);
    return partition->disconnects != kafka->disconnects ||
           (before >= 0 && before != partition->broker);
}

static void on_record_or_end(struct kafka_source *kafka, struct partition *partition,
                             const rd_kafka_message_t *message, const rd_kafka_message_t *next)
{
    if (message->offset >= partition->unreadable_offset)
        partition->unreadable_offset = -1;
    /* Compaction and transaction markers leave offsets without records, at the end too. */
    if (message->err || message->offset >= partition->end) {
        obey(kafka, partition,
             kafka->sink->reach_end(partition->lane, min_i64(message->offset, partition->end)));
        return;
    }
    struct record record;
    kafka_client_record(&kafka->group.client, message,
                        (str){partition->topic, partition->topic_len}, &kafka->headers, &record);
    bool is_followed = next && !next->err && next->rkt == message->rkt &&
                       next->partition == message->partition && next->offset < partition->end &&
                       rd_kafka_message_broker_id(next) == partition->broker;
    obey(kafka, partition, kafka->sink->record(partition->lane, &record, is_followed));
}

/* `next` is the message after it in this round, or NULL. */
static void on_message(struct kafka_source *kafka, const rd_kafka_message_t *message,
                       const rd_kafka_message_t *next)
{
    if (!message->rkt)
        return;
    if (message->rkt != kafka->last_topic || message->partition != kafka->last->number) {
        kafka->last = partition_of(kafka, rd_kafka_topic_name(message->rkt), message->partition);
        kafka->last_topic = message->rkt;
    }
    struct partition *partition = kafka->last;
    if (!partition->lane || partition->rests_until_ms || partition->stale_round == kafka->round)
        return;
    partition->heard = true;
    if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
        interrupt(kafka, partition, SOURCE_OUT_OF_RANGE);
    else if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        on_fault(kafka, partition, message);
    else if (comes_from_elsewhere(kafka, partition, message))
        interrupt(kafka, partition, SOURCE_RECONNECTED);
    else
        on_record_or_end(kafka, partition, message, next);
}

static void look_after(struct kafka_source *kafka, struct partition *partition)
{
    int64_t low, high;
    if (!rd_kafka_get_watermark_offsets(kafka->group.client.handle, partition->topic,
                                        partition->number, &low, &high))
        note_high(kafka, partition, high);
    if (partition->rests_until_ms && partition->rests_until_ms <= kafka->now_ms) {
        partition->rests_until_ms = 0;
        forward(kafka, partition, kafka->group.records);
    }
    if (partition->rests_until_ms)
        return;
    if (kafka->group.context->mode == SOURCE_CLAIM && kafka->sink->position(partition->lane) >= 0)
        rest(kafka, partition, CLOCK_NEVER);
    /* A log that was cut and filled to the same length sends nothing that would show it. */
    else if (partition->heard && partition->disconnects != kafka->group.client.disconnects)
        interrupt(kafka, partition, SOURCE_RECONNECTED);
}

static bool has_fault(const struct kafka_source *kafka)
{
    size_t at = 0;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));)
        if (partition->lane && partition->unreadable_offset >= 0)
            return true;
    return false;
}

static bool has_read_all(const struct kafka_source *kafka)
{
    size_t at = 0;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));)
        if (partition->assigned &&
            (!partition->lane || kafka->sink->position(partition->lane) < partition->end))
            return false;
    return kafka->was_assigned;
}

static const struct partition *find_hidden(const struct kafka_source *kafka)
{
    size_t at = 0;
    for (struct partition *partition; (partition = table_next(&kafka->partitions, &at));) {
        int64_t position = partition->lane ? kafka->sink->position(partition->lane) : -1;
        if (position >= partition->hidden_from && position < partition->end)
            return partition;
    }
    return NULL;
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
        kafka->round++;
        rd_kafka_message_t *messages[RECORDS_A_CALL];
        int count = 0;
        while (count < RECORDS_A_CALL &&
               (messages[count] = rd_kafka_consume_queue(kafka->group.records, 0)))
            count++;
        kafka->disconnects = kafka->group.client.disconnects;
        for (int i = 0; i < count; i++) {
            if (i + 2 < count)
                prefetch_payload(messages[i + 2]);
            on_message(kafka, messages[i], i + 1 < count ? messages[i + 1] : NULL);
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
    kafka->now_ms = now_ms;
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
            size_t at = 0;
            for (struct partition *each; (each = table_next(&kafka->partitions, &at));)
                if (each->lane)
                    look_after(kafka, each);
        }
        if (read_records(kafka, now_ms))
            return SOURCE_BUSY;
    }
    if (*kafka->fault.text && has_fault(kafka)) {
        *err = kafka->fault;
        return SOURCE_UNREACHABLE;
    }
    if (kafka->group.context->mode != SOURCE_ONCE)
        return health;
    if (has_read_all(kafka))
        return SOURCE_ENDED;
    const struct partition *hidden =
        now_ms - kafka->heard_ms > SILENCE_MS ? find_hidden(kafka) : NULL;
    if (hidden && health == SOURCE_IDLE) {
        err_format(err,
                   "records of %s[%d] wait behind a transaction that is still open; the next run "
                   "reads them once it has ended",
                   hidden->topic, (int)hidden->number);
        return now_ms - kafka->heard_ms > TRANSACTION_MS ? SOURCE_FAILED : SOURCE_UNREACHABLE;
    }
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

static struct source *kafka_open(const struct source_context *context, struct escrow_err *err)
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

const struct source_type source_kafka = {
    .name = "kafka",
    .kind = SOURCE_SHARED,
    .open = kafka_open,
    .check_settings = kafka_check_settings,
    .check_server = kafka_check_server,
    .open_reader = kafka_reader_open,
};
