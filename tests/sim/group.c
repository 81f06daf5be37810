#include "sim.h"
#include "source/kafka/commit.h"

enum {
    COMMIT_INTERVAL_MS = 300
};

struct source_commit group_committed(const struct partition *partition)
{
    return kafka_commit_parse(partition->committed, buf_str(&partition->metadata));
}

/* Whatever a lane offers must be safe, whether or not the commit then arrives. */
static void commit(struct world *world, struct host *host, int number, struct source_commit offered,
                   bool arrives)
{
    struct partition *partition = &world->partitions[number];
    struct buf metadata = {0};
    promises_check_commit(world, partition, offered.offset);
    if (!arrives || host->readings[number].lost)
        return;
    kafka_commit_format(&offered, &metadata);
    if (!str_equal(buf_str(&metadata), buf_str(&partition->metadata)))
        trace(world, "host %d commits %s: %s", host->number, partition->name, buf_text(&metadata));
    partition->committed = offered.offset;
    buf_free(&partition->metadata);
    partition->metadata = metadata;
}

static bool reaches_kafka(struct world *world, const struct host *host)
{
    return world->now_ms >= host->cut_off_until_ms && !chance(world, world->weather.bad_requests);
}

static void close_lane(struct world *world, struct host *host, int number)
{
    struct partition *partition = &world->partitions[number];
    trace(world, "host %d closes %s", host->number, partition->name);
    commit(world, host, number, flow_sink(host->flow)->close(host->readings[number].lane),
           reaches_kafka(world, host));
    host->readings[number].lane = NULL;
    if (partition->holder == host->number)
        partition->holder = NOBODY;
}

static void open_lane(struct world *world, struct host *host, int number)
{
    struct partition *partition = &world->partitions[number];
    struct reading *reading = &host->readings[number];
    const struct source_sink *sink = flow_sink(host->flow);
    struct source_start start = {
        .name = partition->name,
        .group = "group",
        .cluster = world->kafka_cluster,
        .committed = group_committed(partition),
        .high = partition->high,
        .compacted = world->compacts,
    };
    struct source_reading from;
    /* A lane that was read and has no commit is as one whose topic was made anew. */
    if (partition->was_opened && partition->committed < 0)
        world->was_reset = world->rereads = true;
    partition->was_opened = true;
    *reading = (struct reading){.lane = sink->open(sink->arg, &start, &from)};
    reading->offset = from.offset;
    trace(world, "host %d opens %s@%" PRId64, host->number, partition->name, from.offset);
    sink->extent(reading->lane, partition->high);
    partition->holder = host->number;
    host->commit_due_ms = 0;
}

/* False while it waits for a drain. */
static bool rebalance(struct world *world, struct host *host)
{
    const struct source_sink *sink = flow_sink(host->flow);
    for (int i = 0; i < world->partition_count; i++) {
        struct reading *reading = &host->readings[i];
        reading->revoked |=
            reading->lost ||
            (reading->lane && reading->reopens && sink->may_reopen(reading->lane)) ||
            world->partitions[i].wanted != host->number;
        if (!reading->lane || !reading->revoked)
            continue;
        if (!sink->drain(sink->arg))
            return false;
        close_lane(world, host, i);
    }
    for (int i = 0; i < world->partition_count; i++) {
        struct partition *partition = &world->partitions[i];
        if (host->readings[i].lane)
            continue;
        if (partition->holder == host->number)
            partition->holder = NOBODY;
        if (partition->holder == NOBODY && partition->wanted == host->number)
            open_lane(world, host, i);
    }
    if (host->partitions_known != world->partition_count)
        sink->assigned(sink->arg, (size_t)(host->partitions_known = world->partition_count));
    return true;
}

static void commit_and_renew(struct world *world, struct host *host)
{
    const struct source_sink *sink = flow_sink(host->flow);
    bool arrives = reaches_kafka(world, host);
    host->commit_due_ms = world->now_ms + COMMIT_INTERVAL_MS;
    for (int i = 0; i < world->partition_count; i++)
        if (host->readings[i].lane)
            commit(world, host, i, sink->committable(host->readings[i].lane), arrives);
    if (arrives && reaches_kafka(world, host))
        sink->lease(sink->arg, world->now_ms + SESSION_MS / 2);
}

/* True when the sink has sent the reading elsewhere. */
static bool obey(struct reading *reading, int64_t next)
{
    reading->reopens |= next == SOURCE_REOPEN;
    reading->offset = next >= 0 ? next : reading->offset;
    return next != SOURCE_READ_ON;
}

static void read_records(struct world *world, struct host *host, int number)
{
    const struct partition *partition = &world->partitions[number];
    struct reading *reading = &host->readings[number];
    const struct source_sink *sink = flow_sink(host->flow);
    if (!reading->lane || reading->reopens)
        return;
    if (reading->reconnected || reading->offset > partition->high ||
        chance(world, world->weather.bad_requests / 20)) {
        enum source_break what = reading->replaced                   ? SOURCE_REPLACED
                                 : reading->offset > partition->high ? SOURCE_OUT_OF_RANGE
                                                                     : SOURCE_RECONNECTED;
        trace(world, "host %d's reading of %s breaks: %d", host->number, partition->name,
              (int)what);
        reading->reconnected = reading->replaced = false;
        obey(reading, sink->interrupt(reading->lane, what));
        return;
    }
    if (!sink->has_room(sink->arg))
        return;
    sink->extent(reading->lane, partition->high);
    size_t at = topic_seek(partition, reading->offset);
    for (int left = pick(world, RECORDS_A_POLL + 1); left && at < partition->count; left--) {
        const struct event *event = partition->records[at++];
        struct record record = topic_record(world, event);
        trace(world, "host %d reads n=%d", host->number, event->serial);
        reading->offset = event->offset + 1;
        if (obey(reading, sink->record(reading->lane, &record, left > 1 && at < partition->count)))
            return;
    }
    if (at == partition->count)
        obey(reading, sink->reach_end(reading->lane, reading->offset = partition->high));
}

/* A host that is cut off from the coordinator still gets records from the brokers. */
void group_poll(struct world *world, struct host *host)
{
    if (world->now_ms >= host->cut_off_until_ms) {
        host->heard_ms = world->now_ms;
        if (!rebalance(world, host))
            return;
    }
    if (world->now_ms >= host->commit_due_ms && chance(world, 700))
        commit_and_renew(world, host);
    int first = pick(world, world->partition_count);
    for (int i = 0; i < world->partition_count; i++)
        read_records(world, host, (first + i) % world->partition_count);
}

void group_leave(struct world *world, struct host *host)
{
    for (int i = 0; i < world->partition_count; i++)
        if (host->readings[i].lane)
            close_lane(world, host, i);
}

void group_expire_sessions(struct world *world)
{
    for (int i = 0; i < world->partition_count; i++) {
        struct partition *partition = &world->partitions[i];
        struct host *host = partition->holder == NOBODY ? NULL : &world->hosts[partition->holder];
        if (!host || world->now_ms - host->heard_ms < SESSION_MS)
            continue;
        trace(world, "host %d loses %s", host->number, partition->name);
        host->readings[i].lost = true;
        partition->holder = NOBODY;
        partition->wanted = (host->number + 1) % world->host_count;
    }
}

/* As a tool does it, or expiry: the metadata is gone. The group has no members meanwhile. */
void group_reset_offsets(struct world *world)
{
    for (int i = 0; i < world->partition_count; i++) {
        struct partition *partition = &world->partitions[i];
        partition->committed =
            partition->was_cut ? -1 : pick(world, (int)topic_true_commit(partition) + 2) - 1;
        partition->metadata.len = 0;
        trace(world, "%s is reset to %" PRId64, partition->name, partition->committed);
    }
    world->rereads = world->was_reset = true;
}
