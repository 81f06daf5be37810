#include "sim.h"

/* Less than any change takes in memory. */
enum {
    LEAST_CHANGE_BYTES = 300
};

static struct event *held_event(struct world *world, const struct host *host,
                                const struct ledger_held *held)
{
    struct held_payload payload;
    struct buf bytes = {0};
    struct escrow_err err;
    REQUIRE(world, held_load(host->ledger, held, &bytes, &payload, &err) == 0, "%s", err.text);
    struct event *first = topic_event_of(world, &payload.record);
    struct record record = topic_record(world, first);
    REQUIRE(world,
            payload.record.flags & RECORD_EXCERPT ||
                (str_equal(record.key, payload.record.key) &&
                 str_equal(record.value, payload.record.value) &&
                 !record.value.ptr == !payload.record.value.ptr),
            "held n=%d is not as it was produced", first->serial);
    buf_free(&bytes);
    return first + held->ordinal;
}

/* A record that could not be decoded is held with all its changes. */
static bool holds_next(const struct world *world, const struct ledger_held *held,
                       const struct event *next)
{
    return held->flags & HELD_WHOLE && next < world->events + world->event_count && next->ordinal;
}

struct visit {
    struct world *world;
    struct host *host;
};

/* A delete has no body to tell it by. */
static struct event *delete_at(struct world *world, const struct document *document, int partition,
                               const struct ledger_entry *ack)
{
    for (int i = world->event_count - 1; i >= 0; i--) {
        struct event *event = &world->events[i];
        if (event->is_delete && event->offset == ack->offset &&
            event->ordinal == (int)ack->ordinal && event->partition == partition &&
            oracle_document(world, event->key) == document)
            return event;
    }
    return NULL;
}

static void note_outcome(struct event *event, const struct host *host)
{
    uint64_t frame = ledger_written(host->ledger);
    if (!event->frames[host->number])
        event->frames[host->number] = frame ? frame : 1;
}

static int visit_ack(void *arg, const struct ledger_entry *ack)
{
    struct world *world = ((struct visit *)arg)->world;
    struct host *host = ((struct visit *)arg)->host;
    const struct document *document =
        cluster_document(world, ledger_name_text(host->ledger, ack->index), ack->id);
    int partition = topic_partition_named(world, host, ack->source);
    bool is_delete = ack->flags & LEDGER_DELETED, was_cut = world->partitions[partition].was_cut;
    /* "It exists already" and "it is absent already" name no sequence number. */
    struct operation operation = {document, is_delete ? NULL : document->event,
                                  world->kind == BY_POSITION ||
                                      (is_delete && world->kind == BY_FIELD)};
    if (ack->seq_no >= 0 && (size_t)ack->seq_no < world->cluster.operation_count)
        operation = world->cluster.operations[ack->seq_no];
    struct event *event = operation.event ? &world->events[operation.event->serial]
                                          : delete_at(world, document, partition, ack);
    REQUIRE(
        world,
        operation.confirmed && operation.document == document && is_delete == !operation.event &&
            (was_cut || (event && event->partition == partition && event->offset == ack->offset)),
        "%.*s is acked, and the cluster never confirmed it", STR_ARG(ack->id));
    if (event) {
        event->is_acked = true;
        note_outcome(event, host);
    }
    return 0;
}

void promises_note_outcomes(struct world *world, struct host *host)
{
    struct escrow_err err;
    struct flow_stats stats;
    flow_stats(host->flow, &stats);
    if (stats.moves == host->noted_moves)
        return;
    host->noted_moves = stats.moves;
    REQUIRE(world, !ledger_each_ack(host->ledger, visit_ack, &(struct visit){world, host}, &err),
            "%s", err.text);
    for (struct ledger_held *held = NULL; (held = ledger_held_next(host->ledger, held));) {
        struct event *event = held_event(world, host, held);
        do
            note_outcome(event++, host);
        while (holds_next(world, held, event));
    }
}

void promises_note_durable(struct world *world, const struct host *host)
{
    uint64_t durable = ledger_durable(host->ledger);
    for (int i = 0; i < world->event_count; i++) {
        struct event *event = &world->events[i];
        event->durable |= event->frames[host->number] && event->frames[host->number] <= durable;
    }
}

/* One that may have been passed for a change in another partition is checked at the end. */
static bool has_rival(const struct world *world, const struct event *event)
{
    for (const struct event *each = world->keys[event->key].newest; each; each = each->previous)
        if (each->serial > event->serial || each->partition != event->partition)
            return world->kind != BY_POSITION;
    return false;
}

void promises_check_commit(const struct world *world, const struct partition *partition,
                           int64_t offset)
{
    for (int i = 0; !partition->was_cut && i < world->event_count; i++) {
        const struct event *event = &world->events[i];
        if (&world->partitions[event->partition] == partition && event->offset < offset)
            REQUIRE(world, event->durable || event->compacted || has_rival(world, event),
                    "the commit of %s@%" PRId64 " passes n=%d, which has no durable outcome",
                    partition->name, offset, i);
    }
}

/* Once a partition has moved on, its new owner may have deleted the document. */
void promises_check_sender(const struct world *world, const struct host *host,
                           const struct event *event)
{
    const struct reading *reading = &host->readings[event->partition];
    if (world->host_count > 1 && world->kind != BY_POSITION)
        REQUIRE(world, reading->lane && !reading->lost,
                "n=%d is sent by a host without its partition", event->serial);
}

void promises_check_memory(const struct world *world, const struct host *host)
{
    struct flow_stats stats;
    flow_stats(host->flow, &stats);
    REQUIRE(world, !stats.fatal, "the flow ends: %s", stats.fatal);
    REQUIRE(world,
            stats.changes <= (uint64_t)world->conf->flows->memory_bytes / LEAST_CHANGE_BYTES +
                                 2 * RECORDS_A_POLL * MOST_ROWS,
            "%" PRIu64 " changes are in memory", stats.changes);
}

/* Where the records do not say what is right, holding is. */
static bool may_stay_held(const struct world *world, const struct event *event)
{
    if (!event->lands || event->vanished ||
        (world->cluster.blocked && world->keys[event->key].index == 1))
        return true;
    if (event->compacted && world->partitions[event->partition].was_cut)
        return true;
    /* Once offsets have changed, only times can show that a later record is later. */
    if ((world->partitions[event->partition].was_cut || world->was_reset) &&
        oracle_is_superseded(world, event))
        return true;
    bool goes_by_others = world->kind == BY_FIELD || world->kind == WITH_UNCHANGED;
    for (const struct event *each = world->keys[event->key].newest; goes_by_others && each;
         each = each->previous)
        if (each->vanished || each->partition != event->partition ||
            (each->compacted && world->kind == WITH_UNCHANGED) ||
            (event->is_partial && world->partitions[event->partition].was_cut) ||
            (event->is_partial && world->was_reset && (!each->lands || world->host_count > 1)) ||
            (each->is_partial && !each->lands && each->serial > event->serial))
            return true;
    return false;
}

static void check_ledger(struct world *world, const struct host *host, bool *is_held)
{
    struct flow_stats stats;
    uint64_t count = 0;
    for (struct ledger_held *held = NULL; (held = ledger_held_next(host->ledger, held));) {
        const struct event *event = held_event(world, host, held);
        str cause = ledger_name_text(host->ledger, held->cause);
        trace(world, "host %d holds n=%d: %s", host->number, event->serial, cause.ptr);
        /* A commit of another log cannot say that its host has taken it over. */
        bool is_stranded =
            (world->was_reset || world->partitions[event->partition].was_cut || event->compacted) &&
            !host->readings[event->partition].lane;
        REQUIRE(world, is_stranded || may_stay_held(world, event), "n=%d is good, and held: %s",
                event->serial, cause.ptr);
        do
            is_held[event++->serial] = true;
        while (holds_next(world, held, event));
        count++;
    }
    flow_stats(host->flow, &stats);
    const struct totals *totals = &stats.totals;
    uint64_t read = totals->acked + totals->superseded + totals->dropped + totals->held;
    REQUIRE(world, totals->held == count && !totals->pending,
            "%" PRIu64 " are held, and the totals say %" PRIu64 " held, %" PRIu64
            " pending, %" PRIu64 " dropped",
            count, totals->held, totals->pending, totals->dropped);
    /* A record that is read again, for one change without an outcome, counts all of its changes. */
    bool is_exact = world->kind != WITH_ROWS;
    REQUIRE(world,
            world->host_count > 1 || world->rereads || read == (uint64_t)world->event_count ||
                (!is_exact && read > (uint64_t)world->event_count),
            "%d were produced, and %" PRIu64 " counted", world->event_count, read);
}

void promises_check_end(struct world *world)
{
    bool is_held[MOST_EVENTS] = {0};
    for (int i = 0; i < world->host_count; i++)
        check_ledger(world, &world->hosts[i], is_held);
    oracle_check_end(world, is_held);
}
