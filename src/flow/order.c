/* One slot for each ID with pending changes: one of them is in flight at most, the newest first. */
#include "base/mem.h"
#include "flow/core.h"

/* About what an action line adds to a body. */
enum {
    ACTION_BYTES = 100
};

enum {
    WIDEST_SKEW_MS = 3600 * 1000
};

/* A delete's own version is one above the write before it, so a write that ties came after. */
static bool precedes(const struct flow *flow, struct stamp one, struct stamp other)
{
    if (one.version != other.version || !flow->own_versions)
        return one.version < other.version;
    if (one.is_delete != other.is_delete)
        return one.is_delete;
    return one.source == other.source && one.offset < other.offset;
}

/* A repair's delete of a foreign document has that document's version, and no record. */
static bool is_foreign_delete(struct stamp stamp)
{
    return stamp.is_delete && stamp.offset < 0;
}

/* Whether the change is of the ack's record, or of a later one in its lane. */
static bool follows_ack(const struct change *change, const struct ledger_entry *ack)
{
    return is_foreign_delete(stamp_of_ack(ack)) ||
           (ack->source == change->origin.source && ack->offset <= change->record.offset);
}

bool order_supersedes(const struct flow *flow, struct stamp later, struct stamp earlier)
{
    if (precedes(flow, later, earlier))
        return false;
    bool same_lane = later.source == earlier.source;
    /* The source's own versions may restart after a delete, so a delete settles only what it
     * follows. */
    if (flow->own_versions)
        return !later.is_delete || earlier.is_delete ||
               (same_lane && later.offset >= earlier.offset);
    return !is_foreign_delete(later) || is_foreign_delete(earlier);
}

static size_t destination(const struct flow *flow, const struct change *change)
{
    if (change->pipeline.ptr)
        return flow->elastic->ingest_urls.count || flow->options.topology ? HTTP_TO_INGEST
                                                                          : HTTP_TO_POOL;
    struct placement *placement = change->target->placement;
    return placement ? topology_route(placement, change->routing.ptr ? change->routing : change->id)
                     : HTTP_TO_POOL;
}

static void set_bytes(struct flow *flow, struct queue *queue, size_t bytes)
{
    size_t full = (size_t)flow->elastic->bulk_bytes;
    flow->full_queues += (size_t)(bytes >= full) - (size_t)(queue->bytes >= full);
    queue->bytes = bytes;
}

/* The slot is not empty. */
static void enqueue(struct flow *flow, struct slot *slot, int64_t due_ms)
{
    size_t to = destination(flow, slot->newest);
    for (; flow->queue_count <= to; flow->queue_count++) {
        flow->queues = mem_resize(flow->queues, flow->queue_count + 1, sizeof *flow->queues);
        flow->queues[flow->queue_count] = (struct queue){0};
    }
    struct queue *queue = &flow->queues[to];
    slot->next = NULL;
    slot->queued_bytes = ACTION_BYTES + slot->newest->body.len;
    set_bytes(flow, queue, queue->bytes + slot->queued_bytes);
    if (!queue->first || due_ms < queue->due_ms)
        queue->due_ms = due_ms;
    *(queue->first ? &queue->last->next : &queue->first) = slot;
    queue->last = slot;
}

static struct slot *dequeue(struct flow *flow, struct queue *queue)
{
    struct slot *slot = queue->first;
    queue->first = slot->next;
    set_bytes(flow, queue, queue->bytes - slot->queued_bytes);
    const struct slot *soon = queue->first ? queue->first->next : NULL;
    if (soon) {
        __builtin_prefetch(soon->next);
        __builtin_prefetch(soon->newest);
    }
    return slot;
}

/*
 * Whether a record, known here since `known_ms`, comes after the change in its lane. Offsets from
 * before a rebuild, which the lane's base dates, say nothing.
 */
static bool is_past(const struct change *change, struct stamp known, int64_t known_ms)
{
    const struct lane *lane = change->origin.lane;
    if (lane &&
        (change->record.offset >= lane->settled_below || known_ms < lane->progress.base >> 20))
        return false;
    return known.source == change->origin.source && known.offset > change->record.offset;
}

/* A tombstone has no version field. It goes one above the last write before it, if that is known.
 */
static void version_delete(struct flow *flow, const struct slot *slot, struct change *change)
{
    struct ledger_entry ack;
    struct stamp last = {.version = -1};
    const struct ledger_held *self = ledger_held_get(flow->ledger, change->origin.held);
    if (self && self->flags & HELD_DELETE) {
        change->version = self->version;
        return;
    }
    if (flow_find_ack(flow, change->key, &ack))
        last = stamp_of_ack(&ack);
    if (last.version >= 0 && is_past(change, last, ack.time_ms)) {
        change->version = change->version < 0 ? 0 : change->version;
        return;
    }
    const struct ledger_held unversioned = {.version = INT64_MAX};
    for (const struct ledger_held *held = &unversioned;
         (held = ledger_held_previous_of(flow->ledger, change->key, held)) &&
         held->version >= last.version;)
        if (precedes(flow, last, stamp_of_held(held)) &&
            !is_past(change, stamp_of_held(held), held->time_ms))
            last = stamp_of_held(held);
    const struct change *older = slot ? slot->newest : NULL;
    while (older && is_past(change, stamp_of(older), older->origin.read_ms))
        older = older->older;
    if (older && precedes(flow, last, stamp_of(older)))
        last = stamp_of(older);
    if (last.version >= change->version && last.version >= 0)
        change->version = last.version + !last.is_delete;
}

void order_link(const struct flow *flow, struct slot *slot, struct change *change)
{
    struct change *older = slot->newest;
    while (older && precedes(flow, stamp_of(change), stamp_of(older)))
        older = older->older;
    change->slot = slot;
    change->older = older;
    change->newer = older ? older->newer : slot->oldest;
    *(older ? &older->newer : &slot->oldest) = change;
    *(change->newer ? &change->newer->older : &slot->newest) = change;
}

void order_add(struct flow *flow, struct change *change)
{
    struct slot *slot = table_get(&flow->slots, change->key);
    bool is_new = !slot;
    if (flow->own_versions && change_is(change, HELD_DELETE) && !change_is(change, HELD_DIRECT))
        version_delete(flow, slot, change);
    if (is_new) {
        slot = flow->spare_slots ? flow->spare_slots : mem_zalloc(1, sizeof *slot);
        flow->spare_slots = slot->next;
        slot->key = change->key;
        table_put(&flow->slots, change->key, slot);
    }
    order_link(flow, slot, change);
    if (change->unchanged.ptr)
        merge_from_older(flow, change);
    if (is_new)
        enqueue(flow, slot, flow->now_ms + flow->elastic->bulk_wait_ms);
}

void order_remove(struct change *change)
{
    struct slot *slot = change->slot;
    *(change->older ? &change->older->newer : &slot->oldest) = change->newer;
    *(change->newer ? &change->newer->older : &slot->newest) = change->older;
}

void order_release(struct flow *flow, struct slot *slot, int64_t delay_ms)
{
    if (!slot->newest) {
        table_remove(&flow->slots, slot->key);
        slot->next = flow->spare_slots;
        flow->spare_slots = slot;
    } else if (delay_ms > 0) {
        heap_push(&flow->timers, flow->now_ms + delay_ms, (union heap_value){.ptr = slot});
    } else {
        enqueue(flow, slot, flow->now_ms);
    }
}

void order_wake(struct flow *flow)
{
    while (heap_due_ms(&flow->timers) <= flow->now_ms)
        order_release(flow, heap_pop(&flow->timers).ptr, 0);
}

/* With the source's own versions, a delete may tie with the next write, or have no version. */
static bool fears_late_deletes(const struct flow *flow)
{
    return flow->own_versions && flow->now_ms < flow->totals.unsafe_until_ms;
}

/* How long a write must wait until no copy of a delete before it can land on top of it. */
static int64_t late_delete_wait_ms(struct flow *flow, const struct change *change)
{
    struct ledger_entry ack;
    int64_t until_ms = 0;
    if (!fears_late_deletes(flow) || change_is(change, HELD_DELETE))
        return 0;
    if (ledger_is_deleted(flow->ledger, change->key) && flow_find_ack(flow, change->key, &ack))
        until_ms = ack.time_ms + conf_deadline_ms(flow->elastic);
    for (struct ledger_held *held = NULL;
         until_ms != CLOCK_NEVER && (held = ledger_held_next_of(flow->ledger, change->key, held)) &&
         held->version <= change->version;)
        if (held->flags & HELD_DELETE)
            until_ms = CLOCK_NEVER;
    if (change->slot->oldest->version < 0)
        until_ms = CLOCK_NEVER;
    return clock_earlier(until_ms, flow->totals.unsafe_until_ms) - flow->now_ms;
}

/* The newest whole document. Changes that lack columns need the one before them, so go in order. */
static struct change *choose(const struct flow *flow, const struct slot *slot)
{
    struct change *change = slot->newest;
    /* A delete that may be on its way is seen through, so that its ack dates the last copy. */
    for (struct change *older = fears_late_deletes(flow) ? change : NULL; older;
         older = older->older)
        if (change_is(older, HELD_DELETE) && older->version >= 0)
            return older;
    while (change && change->unchanged.ptr && change->older)
        change = change->older;
    return change;
}

/* As when a repair wrote over a foreign version, or a producer's clock was wrong. */
static bool is_far_ahead(const struct ledger_entry *ack)
{
    return (ack->version >> 20) - ack->time_ms > WIDEST_SKEW_MS;
}

enum order_verdict order_against_ack(const struct flow *flow, struct change *change,
                                     const struct ledger_entry *ack)
{
    int64_t sent = change_sent_version(change);
    bool follows = follows_ack(change, ack);
    /*
     * The ack is of an earlier record, or of this one, and yet its version is higher: a repair
     * raised it, or the clock was counted from another offset. The position is the better witness.
     */
    if (!flow->own_versions && follows && ack->version > sent) {
        change->origin.floor = ack->version + (ack->offset < change->record.offset);
        return ORDER_RAISED;
    }
    if (!flow->own_versions && follows && ack->offset < change->record.offset)
        return ORDER_UNEXPLAINED;
    /* Such a version says nothing of when the ack's record was made, so it settles no other lane's.
     */
    if (!flow->own_versions && ack->source != change->origin.source && is_far_ahead(ack))
        return ORDER_UNEXPLAINED;
    return order_supersedes(flow, stamp_of_ack(ack), stamp_of(change)) ? ORDER_SUPERSEDED
                                                                       : ORDER_UNEXPLAINED;
}

static void fail_unsent(struct flow *flow, struct change *change, enum failure_class class,
                        const char *type, const char *reason)
{
    struct failure failure = {0};
    failure_set(&failure, class, type, "%s", reason);
    change->origin.attempts++;
    decide_failure(flow, change, &failure, false);
    failure_clear(&failure);
}

/* The cluster soon forgets a delete, so the ledger answers in its place. True if that ends the try.
 */
static bool meets_delete(struct flow *flow, struct change *change)
{
    struct ledger_entry ack;
    struct slot *slot = change->slot;
    if (!ledger_is_deleted(flow->ledger, change->key) || change->version < 0 ||
        !flow_find_ack(flow, change->key, &ack) || ack.version <= change->version)
        return false;
    if (!flow->own_versions && follows_ack(change, &ack)) {
        order_against_ack(flow, change, &ack);
        return false;
    }
    if (order_against_ack(flow, change, &ack) == ORDER_SUPERSEDED) {
        outcome_supersede(flow, change);
        order_release(flow, slot, 0);
    } else {
        fail_unsent(flow, change, FAILURE_CONFLICT, "version_below_delete",
                    "the document was deleted at a higher version than this later write has; "
                    "versions must go on rising after a delete");
    }
    return true;
}

struct change *order_next(struct flow *flow, size_t to)
{
    while (flow->queues[to].first) {
        struct slot *slot = dequeue(flow, &flow->queues[to]);
        struct change *change = choose(flow, slot);
        int64_t wait_ms = change ? late_delete_wait_ms(flow, change) : 0;
        if (!change || wait_ms > 0) {
            order_release(flow, slot, wait_ms);
            continue;
        }
        if (flow->now_ms >= change->target->check_due_ms)
            batch_check_target(flow, change->target);
        if (change->target->refusal) {
            fail_unsent(flow, change, FAILURE_BLOCKED, "unsafe_target", change->target->refusal);
        } else if (!flow->keyed || !meets_delete(flow, change)) {
            return change;
        }
    }
    return NULL;
}

void order_free_all(struct flow *flow)
{
    size_t at = 0;
    for (struct slot *slot; (slot = table_next(&flow->slots, &at));) {
        while (slot->newest)
            change_discard(flow, slot->newest);
        free(slot);
    }
    while (flow->spare_slots) {
        struct slot *slot = flow->spare_slots;
        flow->spare_slots = slot->next;
        free(slot);
    }
    table_free(&flow->slots);
    heap_free(&flow->timers);
    free(flow->queues);
}
