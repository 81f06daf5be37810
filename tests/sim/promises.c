#include "sim.h"

/* Less than any change takes in memory. */
enum {
    LEAST_CHANGE_BYTES = 300
};

struct event *promises_held_event(struct world *world, const struct host *host,
                                  const struct ledger_held *held)
{
    struct held_payload payload;
    struct buf bytes = {0};
    struct escrow_err err;
    REQUIRE(world, held_load(host->ledger, held, &bytes, &payload, &err) == 0, "%s", err.text);
    struct event *event = topic_event_of(world, &payload.record);
    struct record record = topic_record(world, event);
    REQUIRE(world,
            str_equal(record.key, payload.record.key) &&
                str_equal(record.value, payload.record.value) &&
                !record.value.ptr == !payload.record.value.ptr && record.offset == held->offset,
            "held n=%d is not as it was produced", event->serial);
    buf_free(&bytes);
    return event;
}

/* The document that a key's events go to. */
static struct document *document_of(struct world *world, int number)
{
    const struct key *key = &world->keys[number];
    char *joined = mem_printf("%d:%d", key->index, number);
    struct document *document =
        cluster_document(world, key->index ? STR("index1") : STR("index0"),
                         world->kind == WITH_UNCHANGED ? str_of(joined) : buf_str(&key->bytes));
    free(joined);
    return document;
}

struct visit {
    struct world *world;
    struct host *host;
};

/* A delete has no body to tell it by. */
static struct event *delete_at(struct world *world, const struct document *document, int partition,
                               int64_t offset)
{
    for (int i = world->event_count - 1; i >= 0; i--) {
        struct event *event = &world->events[i];
        if (event->is_delete &&
            (offset < 0 ? event->durable || event->vanished : event->offset == offset) &&
            event->partition == partition && document_of(world, event->key) == document)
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
    /* "It exists already" confirms an event, and names no sequence number. */
    struct operation operation = {document, document->event, world->kind == BY_POSITION};
    if (ack->seq_no >= 0 && (size_t)ack->seq_no < world->cluster.operation_count)
        operation = world->cluster.operations[ack->seq_no];
    /* With a version field, a held change from a topic that is gone is acked without an offset. */
    bool is_placeless = ack->offset < 0 && world->kind == BY_FIELD && world->rereads;
    struct event *event = operation.event ? &world->events[operation.event->serial]
                                          : delete_at(world, document, partition, ack->offset);
    REQUIRE(world,
            operation.confirmed && operation.document == document && event &&
                event->partition == partition && (event->offset == ack->offset || is_placeless) &&
                event->is_delete == !!(ack->flags & LEDGER_DELETED),
            "%.*s is acked, and the cluster never confirmed it", STR_ARG(ack->id));
    /* With a version field, deletes in a row are one and the same, whatever their offsets were. */
    bool deletes_merge = world->kind == BY_FIELD && world->rereads && event->is_delete;
    for (struct event *next = event->next;
         deletes_merge && next && (next->is_delete || next->flaw == NOT_JSON); next = next->next)
        event = next->is_delete ? next : event;
    for (; event; event = event->previous)
        note_outcome(event, host);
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
    for (struct ledger_held *held = NULL; (held = ledger_held_next(host->ledger, held));)
        if (!(held->flags & HELD_ECHO))
            note_outcome(promises_held_event(world, host, held), host);
}

void promises_note_durable(struct world *world, const struct host *host)
{
    uint64_t durable = ledger_durable(host->ledger);
    for (int i = 0; i < world->event_count; i++) {
        struct event *event = &world->events[i];
        event->durable |= event->frames[host->number] && event->frames[host->number] <= durable;
    }
}

void promises_check_commit(const struct world *world, const struct partition *partition,
                           int64_t offset)
{
    for (size_t i = 0; i < partition->count && partition->events[i]->offset < offset; i++)
        REQUIRE(world, partition->events[i]->durable,
                "the commit of %s@%" PRId64 " passes n=%d, which has no durable outcome",
                partition->name, offset, partition->events[i]->serial);
}

/* Once a partition has moved on, its new owner may have deleted the document. */
void promises_check_sender(const struct world *world, const struct host *host,
                           const struct event *event)
{
    const struct reading *reading = &host->readings[event->partition];
    if (world->host_count > 1 && world->kind != BY_POSITION && !host->job)
        REQUIRE(world, reading->lane && !reading->lost,
                "n=%d is sent by a host without its partition", event->serial);
}

void promises_check_memory(const struct world *world, const struct host *host)
{
    struct flow_stats stats;
    flow_stats(host->flow, &stats);
    REQUIRE(world, !stats.fatal, "the flow ends: %s", stats.fatal);
    REQUIRE(world,
            stats.changes <=
                (uint64_t)world->conf->flows->memory_bytes / LEAST_CHANGE_BYTES + RECORDS_A_POLL,
            "%" PRIu64 " changes are in memory", stats.changes);
}

static bool is_blocked(const struct world *world, int key)
{
    return world->cluster.blocked && world->keys[key].index == 1;
}

/* The index has a key's newest event that can land, and each one after it is held. */
static void check_key(struct world *world, int number, const bool *is_held)
{
    const struct document *document = document_of(world, number);
    const struct event *event = world->keys[number].newest;
    REQUIRE(world,
            !document->event ||
                str_equal(buf_str(&document->body), buf_str(&document->event->body)),
            "n=%d is stored as %.*s", document->event->serial, STR_ARG(buf_str(&document->body)));
    for (; event; event = event->previous) {
        if (event->is_delete ? !document->event : event == document->event)
            return;
        /* It may have cleared the way for older records, which a reset then brought back. */
        if (event->vanished && event->is_delete && world->resets)
            return;
        if (event->vanished)
            continue;
        if (event->lands && !event->conflicts)
            break;
        REQUIRE(world, is_held[event->serial], "n=%d is neither stored nor held", event->serial);
    }
    REQUIRE(world, !event && !document->event, "%s has n=%d, and should have n=%d%s",
            buf_text(&world->keys[number].bytes), document->event ? document->event->serial : -1,
            event ? event->serial : -1, event && event->is_delete ? ", a delete" : "");
}

static void check_events(struct world *world, const bool *is_held)
{
    int copies[MOST_EVENTS] = {0};
    size_t at = 0;
    for (const struct document *document; (document = table_next(&world->cluster.documents, &at));)
        if (document->event)
            copies[document->event->serial]++;
    for (int i = 0; i < world->event_count; i++) {
        const struct event *event = &world->events[i];
        if (!event->vanished && !is_blocked(world, event->key))
            REQUIRE(world, event->lands ? copies[i] == 1 : is_held[i],
                    "n=%d is stored %d times and not held", i, copies[i]);
    }
}

static void check_ledger(struct world *world, const struct host *host, bool *is_held)
{
    struct flow_stats stats;
    uint64_t count = 0;
    for (struct ledger_held *held = NULL; (held = ledger_held_next(host->ledger, held));) {
        if (held->flags & HELD_ECHO)
            continue;
        struct event *event = promises_held_event(world, host, held);
        str cause = ledger_name_text(host->ledger, held->cause);
        trace(world, "host %d holds n=%d: %s", host->number, event->serial, cause.ptr);
        /* An offset reset loses the clock, and then a crash the ack that would explain a 409. */
        event->conflicts = world->resets && str_starts(cause, STR("conflict"));
        /* Nothing explains what another host wrote, or a delete's version in a rebuilt topic. */
        bool may_conflict = event->conflicts || world->host_count > 1 ||
                            (world->kind == BY_FIELD && world->rereads);
        REQUIRE(world, may_conflict || !event->lands || is_blocked(world, event->key),
                "n=%d is good, and held: %s", event->serial, cause.ptr);
        REQUIRE(world, world->host_count > 1 || !is_held[event->serial], "n=%d is held twice",
                event->serial);
        is_held[event->serial] = true;
        count++;
    }
    flow_stats(host->flow, &stats);
    const struct totals *totals = &stats.totals;
    uint64_t read = totals->acked + totals->superseded + totals->held;
    REQUIRE(world, totals->held == count && !totals->pending && !totals->dropped,
            "%" PRIu64 " are held, and the totals say %" PRIu64 " held, %" PRIu64
            " pending, %" PRIu64 " dropped",
            count, totals->held, totals->pending, totals->dropped);
    REQUIRE(world, world->host_count > 1 || world->rereads || read == (uint64_t)world->event_count,
            "%d were produced, and %" PRIu64 " counted", world->event_count, read);
}

void promises_check_end(struct world *world)
{
    bool is_held[MOST_EVENTS] = {0};
    for (int i = 0; i < world->host_count; i++)
        check_ledger(world, &world->hosts[i], is_held);
    if (world->kind == BY_POSITION)
        check_events(world, is_held);
    for (int i = 0; world->kind != BY_POSITION && i < world->key_count; i++)
        if (!is_blocked(world, i))
            check_key(world, i, is_held);
}
