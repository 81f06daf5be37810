#include "flow/order.h"

#include <assert.h>

#include "ask/fold.h"
#include "base/mem.h"
#include "elastic/classify.h"
#include "flow/columns.h"
#include "flow/events.h"
#include "flow/merge.h"
#include "json/span.h"

enum {
    MOST_CONFLICTS = 100,       /* in a row, before another writer is taken to be in the way */
    REBALANCE_MS = 3000,        /* a lane that was closed this lately may be about to come back */
    MOST_TRIES_IN_THE_WAY = 20, /* for the delete of another key that has its ID */
    MANY_QUESTIONS = 4096,      /* an ask of so many is one of a run */
    RUN_MS = 10000,             /* and so is one this soon after an answer */
};

void order_init(struct order *order, struct parts *parts)
{
    *order = (struct order){.parts = parts};
    TAILQ_INIT(&order->by_time);
    moves_open(&order->moves, parts);
}

static void forget_first(struct order *order)
{
    struct unanswered *first = TAILQ_FIRST(&order->by_time);
    TAILQ_REMOVE(&order->by_time, first, link);
    table_remove(&order->unanswered, first->key);
    free(first);
}

void order_free(struct order *order)
{
    while (!TAILQ_EMPTY(&order->by_time))
        forget_first(order);
    table_free(&order->unanswered);
    moves_free(&order->moves);
    ask_free_answers(&order->ask);
    free(order->ask.questions);
    buf_free(&order->to_ask);
    buf_free(&order->asked);
}

void order_step(struct order *order)
{
    while (!TAILQ_EMPTY(&order->by_time) &&
           TAILQ_FIRST(&order->by_time)->until_ms < order->parts->context.now_ms)
        forget_first(order);
}

/* A repair's that no record stands behind: a database's row, or a delete of what is extra. */
static bool lacks_record(const struct change *change)
{
    return change_has(change, HELD_DIRECT) &&
           (change->position.is_delete || change->position.offset < 0);
}

/* With a version field a write may tie: with itself, and with the delete before it. */
bool order_is_strict(const struct context *context, const struct change *change)
{
    return context->orders && !CHANGE_EXTRA(change, index) &&
           (!context->by_field || change->position.is_delete);
}

/* ---- Whose turn it is ---- */

/* A replay waits for its lane to be read, which may in turn wait for what was read before. */
static bool gives_way(const struct change *change, bool to_reads)
{
    return to_reads && !change->is_read;
}

/* Of the lanes' last changes the lowest goes first, so that the next is not refused. */
static struct change *choose_lane(const struct slot *slot, bool reads_only)
{
    struct change *last = slot_newest(slot);
    while (last && gives_way(last, reads_only))
        last = change_older(last);
    for (struct change *each = slot->is_mixed ? last : NULL; each; each = change_older(each)) {
        if (gives_way(each, reads_only) || position_same_log(&each->position, &last->position) ||
            !(position_is_apart(&each->position, &last->position)
                  ? last->position.own_version > each->position.own_version
                  : position_is_newer(&last->position, &each->position, 0)))
            continue;
        const struct change *later = change_newer(each);
        while (later && (gives_way(later, reads_only) ||
                         !position_same_log(&later->position, &each->position)))
            later = change_newer(later);
        if (!later)
            last = each;
    }
    return last;
}

static struct change *choose(const struct slot *slot, bool reads_only)
{
    const struct context *context = slot->slots->context;
    if (context->folds) {
        struct change *oldest = slot_oldest(slot);
        while (oldest && gives_way(oldest, reads_only))
            oldest = change_newer(oldest);
        return merge_choose(context, oldest);
    }
    struct change *change = choose_lane(slot, reads_only);
    /* One that lacks columns needs the one before it, so those go in order. */
    for (struct change *older = change; older && change->unchanged.ptr; older = change_older(older))
        if (!gives_way(older, reads_only) &&
            (position_same_log(&older->position, &change->position) || older->position.offset < 0))
            change = older;
    return change;
}

struct change *order_choose(const struct slot *slot)
{
    struct change *change = choose(slot, false);
    struct change *read = change && !change->is_read && lane_is_open(change->lane) &&
                                  change->lane->state != LANE_READING
                              ? choose(slot, true)
                              : NULL;
    return read ? read : change;
}

/* ---- Rule 1 ---- */

static bool is_replayed(const struct change *change)
{
    return !change->is_read;
}

static bool needs_owner(const struct context *context, const struct change *change)
{
    return is_replayed(change) && context->orders && context->source_kind == SOURCE_SHARED &&
           !change_has(change, HELD_MOVED) && !CHANGE_EXTRA(change, unchecked) &&
           change->position.offset >= 0;
}

static bool can_ask(const struct context *context, const struct change *change)
{
    return context->can_ask && !lacks_record(change) && !CHANGE_EXTRA(change, unchecked) &&
           !CHANGE_EXTRA(change, index);
}

/* Where nobody can ask, the change itself is all that is known of its lane. */
static int64_t top_unasked(const struct context *context, const struct change *change)
{
    return can_ask(context, change) ? TOP_UNKNOWN : 0;
}

static bool is_delete_elsewhere(const struct position *each, const struct change *change)
{
    return each->is_delete && !position_same_log(each, &change->position);
}

/* One that this host has read, and that may have landed without an ack. */
static bool has_unacked_delete_elsewhere(const struct parts *parts, const struct change *change)
{
    const struct context *context = &parts->context;
    for (const struct change *each = slot_newest(change->slot); each && change->slot->is_mixed;
         each = change_older(each))
        if (is_delete_elsewhere(&each->position, change))
            return true;
    for (struct ledger_held *held = NULL;
         parts->recorder.totals.held &&
         (held = ledger_held_next_of(context->ledger, change->key, held));) {
        struct position position = held_position(held, context->by_field);
        if (is_delete_elsewhere(&position, change))
            return true;
    }
    return false;
}

/* Whether a delete from another lane may have overtaken it so long ago that it is forgotten. */
static bool may_be_overtaken(struct parts *parts, const struct change *change)
{
    const struct context *context = &parts->context;
    int64_t time_ms = record_time(&change->record);
    if (context->now_ms - max_i64(time_ms, change->asked_ms) <= FRESH_MS ||
        change->position.is_delete)
        return false;
    if (change_has(change, HELD_MOVED))
        return true;
    return context->source_kind == SOURCE_SHARED && parts->lanes.in_all != 1 &&
           (!lanes_have_seen(&parts->lanes, max_i64(time_ms, 1)) ||
            has_unacked_delete_elsewhere(parts, change));
}

static bool is_after_crash(const struct context *context, const struct lane *lane)
{
    return context->now_ms < lane->progress.unsafe_until_ms;
}

/* The tombstone that Debezium sends with a delete. */
static bool is_twin_of_delete(const struct change *change)
{
    const struct change *older = change_older(change);
    return older && older->position.is_delete && older->position.field_version >= 0 &&
           position_same_log(&older->position, &change->position) &&
           older->position.offset + 1 == change->position.offset &&
           record_time(&change->record) - record_time(&older->record) < MOMENT_MS;
}

/* It must go above the write that another host may be about to send from another lane. */
static bool is_bare_tombstone(const struct parts *parts, const struct change *change)
{
    return parts->context.deletes_follow && change->position.is_delete &&
           change->position.field_version < 0 && parts->lanes.open_count != parts->lanes.in_all &&
           parts->context.source_kind == SOURCE_SHARED && !is_twin_of_delete(change);
}

/* What would refuse it may be on another shard. */
static bool may_pass_newer(struct order *order, const struct change *change)
{
    struct context *context = &order->parts->context;
    struct ledger_entry ack;
    return !change->position.is_delete &&
           (context->may_move ? moves_may_be_older(&order->moves, change)
                              : settle_find_ack_apart(context, change, &ack));
}

static bool needs_ask(struct order *order, const struct change *change)
{
    struct parts *parts = order->parts;
    const struct context *context = &parts->context;
    const struct lane *lane = change->lane;
    if (change->must_ask)
        return true;
    bool was_asked = change->asked_ms && change->asked_ms >= lane->opened_ms;
    if (!context->orders)
        return !was_asked && CHANGE_EXTRA(change, counts);
    if (!was_asked &&
        (is_replayed(change) || (context->folds && change->may_be_passed) ||
         is_bare_tombstone(parts, change) || change->record.offset < lane_ask_below(lane) ||
         (context->source_kind == SOURCE_SHARED && is_after_crash(context, lane)) ||
         may_pass_newer(order, change)))
        return true;
    return may_be_overtaken(parts, change);
}

static enum order_step ask(struct order *order, struct change *change)
{
    change_set_state(change, CHANGE_ASKED);
    buf_add(&order->to_ask, (str){(const char *)&change->slot, sizeof(struct slot *)});
    return ORDER_TAKEN;
}

/* ---- Rule 3 ---- */

void order_note_unanswered(struct order *order, struct change *change)
{
    const struct context *context = &order->parts->context;
    if (!context->keyed)
        events_note_unanswered(change);
    if (!context->orders)
        return;
    moves_note_stray(&order->moves, change);
    /* If one of them is ever sent without it, it must leave out what this one may have set. */
    for (struct change *older = change; context->folds && (older = change_older(older));) {
        older->may_be_passed = true;
        older->asked_ms = 0;
    }
    struct unanswered *unanswered = table_get(&order->unanswered, change->key);
    if (unanswered) {
        TAILQ_REMOVE(&order->by_time, unanswered, link);
    } else {
        unanswered = mem_alloc(sizeof *unanswered);
        *unanswered = (struct unanswered){.key = change->key, .version = -1};
        table_put(&order->unanswered, change->key, unanswered);
    }
    if (change->version >= unanswered->version) {
        unanswered->version = change->version;
        unanswered->position = change->position;
    }
    unanswered->until_ms = change->lane->unanswered_until_ms =
        context->now_ms + context->deadline_ms;
    TAILQ_INSERT_TAIL(&order->by_time, unanswered, link);
    change->unanswered = true;
}

/* Until when another change's request could land on top of this one. */
static int64_t unsafe_until_ms(const struct order *order, const struct change *change)
{
    const struct context *context = &order->parts->context;
    const struct lane *lane = change->lane;
    const struct unanswered *unanswered =
        order->unanswered.count ? table_get(&order->unanswered, change->key) : NULL;
    int64_t until_ms = 0;
    if (unanswered && (change->version <= unanswered->version || context->flow->merges) &&
        !(position_same_change(&unanswered->position, &change->position) &&
          unanswered->position.is_delete == change->position.is_delete))
        until_ms = unanswered->until_ms + 1;
    if (!is_after_crash(context, lane))
        return until_ms;
    /* The ledger may lack the last write, above which a delete goes. */
    if (change->may_be_passed || context->flow->merges ||
        (context->deletes_follow && change->position.is_delete))
        return max_i64(until_ms, lane->progress.unsafe_until_ms + 1);
    if (change->version <= lane->old_ceiling)
        return max_i64(until_ms,
                       min_i64(lane->old_ceiling_until_ms, lane->progress.unsafe_until_ms) + 1);
    return until_ms;
}

static enum order_step wait_until(struct order *order, struct change *change, int64_t until_ms)
{
    struct context *context = &order->parts->context;
    context->waits_until_ms = max_i64(context->waits_until_ms, until_ms);
    slot_release(change->slot, until_ms - context->now_ms);
    return ORDER_TAKEN;
}

/* ---- Versions ---- */

/* With a version field, or beside another key's document, a delete goes just above its write. */
static void find_delete_version(const struct order *order, struct change *change)
{
    struct context *context = &order->parts->context;
    const struct unanswered *unanswered = table_get(&order->unanswered, change->key);
    struct ledger_entry ack;
    struct position before;
    int64_t version = max_i64(change->position.field_version, 0);
    if (context_find_ack(context, change->key, &ack) &&
        (before = context_position_of(context, &ack),
         position_same_log(&before, &change->position)))
        version = max_i64(version, ack.version + !before.is_delete);
    for (const struct change *older = change_older(change); older; older = change_older(older))
        if (position_same_log(&older->position, &change->position))
            version = max_i64(version, older->position.field_version + !older->position.is_delete);
    for (struct ledger_held *held = NULL;
         context->by_field && (held = ledger_held_next_at(context->ledger, change->key, held, 0,
                                                          change->position.offset));)
        if (before = held_position(held, true), position_same_log(&before, &change->position))
            version = max_i64(version, before.field_version + !before.is_delete);
    if (unanswered && position_same_log(&unanswered->position, &change->position))
        version = max_i64(version, unanswered->version + !unanswered->position.is_delete);
    change->version = version;
}

static enum order_step end_turn(struct slot *slot, int64_t delay_ms)
{
    slot_release(slot, delay_ms);
    return ORDER_TAKEN;
}

static enum order_step supersede(struct parts *parts, struct change *change)
{
    struct slot *slot = change->slot;
    settle_supersede(parts, change);
    return end_turn(slot, 0);
}

static enum order_step fail(struct parts *parts, struct change *change, enum failure_class class,
                            const char *type, const char *reason)
{
    struct slot *slot = change->slot;
    return end_turn(slot, decide_unsent(parts, change, class, type, reason));
}

/* Nothing is newer than the change, so it goes above the version that stands in its way, if it may.
 */
static bool raise_version(const struct context *context, struct change *change)
{
    struct change_extra *extra = change->extra;
    int64_t stored = extra->stored;
    extra->stored = -1;
    bool is_strict = order_is_strict(context, change);
    if ((!is_strict && !extra->overwrites) || (is_strict && stored == INT64_MAX))
        return stored <= change->version && !is_strict;
    change->version = max_i64(change->version, stored + is_strict);
    return true;
}

static const char *lane_remedy(const struct context *context)
{
    return context->flow->merges
               ? "the ID has a change in another partition, and nothing orders those; once that "
                 "one has landed, `escrow replay --held --unchecked` sends this"
               : "the ID has a change in another partition, or in a log that was cut, and offsets "
                 "do not order those; remove `version`, run `escrow accept`, and replay";
}

static bool has_left_lane(struct context *context, const struct change *change)
{
    struct ledger_entry ack;
    return context->keeps_to_lane && !CHANGE_EXTRA(change, unchecked) &&
           context_find_ack(context, change->key, &ack) && ack.offset >= 0 &&
           (ack.source != change->position.lane ||
            (ack.epoch != change->position.epoch && context->by_field));
}

/* The cluster soon forgets a delete, so the ledger answers in its place. False if that ends the
 * turn. */
static bool passes_acked_delete(struct parts *parts, struct change *change)
{
    struct context *context = &parts->context;
    struct ledger_entry ack;
    if (!ledger_is_deleted(context->ledger, change->key) ||
        !context_find_ack(context, change->key, &ack) || CHANGE_EXTRA(change, index))
        return true;
    struct position deleted = context_position_of(context, &ack);
    if (settle_is_overtaken(parts, change, &ack, top_unasked(context, change))) {
        supersede(parts, change);
        return false;
    }
    if (position_is_apart(&deleted, &change->position))
        return true;
    if (context->by_field && !change->position.is_delete && ack.version > change->version &&
        deleted.offset >= 0 && !CHANGE_EXTRA(change, overwrites)) {
        fail(parts, change, FAILURE_CONFLICT, "version_below_delete",
             "the document was deleted at a higher version than this later write has; "
             "versions must go on rising after a delete");
        return false;
    }
    change->must_ask |= !position_same_log(&deleted, &change->position) && deleted.offset >= 0 &&
                        (context->deletes_follow || ack.version >= change->position.own_version) &&
                        ack.time_ms >= change->asked_ms;
    return true;
}

/* An ack from before the lane was opened may be of an index that has been emptied since. */
static bool is_needless(struct parts *parts, const struct change *change)
{
    struct context *context = &parts->context;
    struct ledger_entry ack;
    return context->orders && context_find_ack(context, change->key, &ack) &&
           (!can_ask(context, change) ||
            (!CHANGE_EXTRA(change, counts) && ack.time_ms > change->lane->opened_ms)) &&
           settle_is_overtaken(parts, change, &ack, top_unasked(context, change));
}

/* How long a replay must wait until it is known whether this host has its lane; or 0. */
static int64_t owner_wait_ms(struct order *order, const struct change *change)
{
    const struct lanes *lanes = &order->parts->lanes;
    const struct lane *lane = change->lane;
    order->wants_lanes = true;
    if (lane->state == LANE_READING)
        return 0;
    if (lane->state == LANE_CHECKING)
        order->wants_anchor_until_ms = lanes->context->now_ms + 10 * (int64_t)MOMENT_MS;
    return lane_is_open(lane) || !lanes->is_assigned ||
                   (lane->closed_ms && lanes->context->now_ms < lane->closed_ms + REBALANCE_MS)
               ? MOMENT_MS
               : 0;
}

/* Rule 1, for a change that may be old. False if that ends the turn. */
static bool passes_ask(struct order *order, struct change *change)
{
    struct parts *parts = order->parts;
    const struct context *context = &parts->context;
    struct slot *slot = change->slot;
    bool lacks_owner = needs_owner(context, change) && !lane_is_open(change->lane);
    bool is_doubtful = lacks_owner || needs_ask(order, change);
    if (!is_doubtful)
        return true;
    if (is_needless(parts, change)) {
        supersede(parts, change);
    } else if (can_ask(context, change)) {
        ask(order, change);
    } else if (lacks_owner) {
        settle_unsent(parts, change, OUTCOME_ELSEWHERE);
        end_turn(slot, 0);
    } else {
        change->must_ask = false;
        return true;
    }
    return false;
}

/* A version that the change's record does not show is put in the ledger before it is sent. */
static bool needs_ceiling(const struct context *context, const struct change *change)
{
    if (context->flow->merges)
        return false;
    return context->by_field ? change->position.is_delete || CHANGE_EXTRA(change, overwrites)
                             : is_replayed(change) || CHANGE_EXTRA(change, is_folded) ||
                                   change->version != change->position.own_version;
}

/* Unchanged columns come from the stored document, if its index gives them back. */
static enum order_step fetch_columns(struct parts *parts, struct change *change)
{
    return targets_know_hidden(&parts->targets, change->target) ? ORDER_FETCH
                                                                : end_turn(change->slot, 1);
}

/* Of two keys with one ID the later has it. The delete of either is usually about to follow. */
static enum order_step hold_for_other_key(struct parts *parts, struct change *change)
{
    struct slot *slot = change->slot;
    struct context *context = &parts->context;
    struct failure failure = {0};
    failure_set(&failure, FAILURE_CONFLICT, "other_routing",
                "the ID is stored under another key's routing, by a later record; delete that "
                "key, or make the routing part of the ID");
    change->attempts++;
    settle_hold(parts, change, &failure, "sending it could undo a newer change",
                change->attempts < MOST_TRIES_IN_THE_WAY
                    ? context->now_ms + context_backoff_ms(context, change->attempts)
                    : 0);
    failure_clear(&failure);
    return end_turn(slot, 0);
}

static bool has_later_key(struct context *context, const struct change *change)
{
    struct ledger_entry ack;
    return !change->position.is_delete && settle_find_ack_apart(context, change, &ack) &&
           !(ack.flags & LEDGER_DELETED) && !CHANGE_EXTRA(change, overwrites) &&
           (context->by_field ? ack.version > change->version
                              : ack.own_version > change->position.own_version);
}

static enum order_step prepare_sweep(struct order *order, struct change *change)
{
    struct parts *parts = order->parts;
    struct slot *slot = change->slot;
    if (!targets_know_routings(&parts->targets, change->target))
        return end_turn(slot, 1);
    if (change->target->no_routings)
        return fail(parts, change, FAILURE_BLOCKED, "unsafe_target", change->target->no_routings);
    if (moves_begin_sweep(change))
        return ORDER_SWEEP;
    moves_take_sweep(&order->moves, change, NULL);
    return end_turn(slot, 0);
}

/* A replay that has given way may have a raised version, which this change's would not refuse. */
static void pass_replays(const struct change *change)
{
    for (struct change *each = slot_newest(change->slot); each; each = change_older(each))
        each->must_ask |= is_replayed(each) && each->asked_ms;
}

static enum order_step prepare_ordered(struct order *order, struct change *change)
{
    struct parts *parts = order->parts;
    struct context *context = &parts->context;
    struct lane *lane = change->lane;
    int64_t wait_ms = needs_owner(context, change) ? owner_wait_ms(order, change) : 0;
    if (wait_ms)
        return end_turn(change->slot, wait_ms);
    if (context->now_ms < lane->progress.wait_until_ms && !change_has(change, HELD_MOVED) &&
        (lane_is_open(lane) || !needs_owner(context, change)))
        return wait_until(order, change, lane->progress.wait_until_ms);
    if (has_left_lane(context, change))
        return fail(parts, change, FAILURE_CONFLICT, "other_partition", lane_remedy(context));
    if (change->version < 0)
        find_delete_version(order, change);
    if (!passes_acked_delete(parts, change))
        return ORDER_TAKEN;
    /* The stored version is learned before the ask, so that a later write is refused or seen. */
    if (CHANGE_EXTRA(change, needs_stored))
        return ORDER_FETCH;
    if (!passes_ask(order, change))
        return ORDER_TAKEN;
    if (has_later_key(context, change))
        return hold_for_other_key(parts, change);
    if (change->extra && change->extra->stored >= 0 && !raise_version(context, change))
        return fail(
            parts, change, FAILURE_CONFLICT, "version_conflict_engine_exception",
            "the document has a higher version, and the source has no change that explains it");
    int64_t until_ms = unsafe_until_ms(order, change);
    if (until_ms > context->now_ms)
        return wait_until(order, change, until_ms);
    if (change->unchanged.ptr)
        return fetch_columns(parts, change);
    if (context->flow->merges && !targets_know_hidden(&parts->targets, change->target))
        return end_turn(change->slot, 1);
    const char *refusal = context->flow->merges ? merge_refusal(parts, change) : NULL;
    if (refusal)
        return merge_take_apart(change)
                   ? end_turn(change->slot, 0)
                   : fail(parts, change, FAILURE_INVALID, "unsafe_merge", refusal);
    if (change_has(change, HELD_MOVED))
        return ORDER_SEND;
    lane_send_ahead(lane, change->position.offset);
    if (needs_ceiling(context, change) && !lane_is_under_ceiling(lane, change->version))
        return end_turn(change->slot, MOMENT_MS / 5);
    if (change->is_read && change->slot->is_mixed)
        pass_replays(change);
    return ORDER_SEND;
}

enum order_step order_prepare(struct order *order, struct change *change)
{
    struct parts *parts = order->parts;
    const struct context *context = &parts->context;
    struct slot *slot = change->slot;
    assert(change->state == CHANGE_WAITING && slot->state == SLOT_TAKEN);
    if (CHANGE_EXTRA(change, undecided))
        return end_turn(slot, decide_resume(parts, change));
    targets_recheck(&parts->targets, change->target);
    if (change->target->refusal)
        return fail(parts, change, FAILURE_BLOCKED, "unsafe_target", change->target->refusal);
    /* The cluster would keep a whole request waiting for it, with the other indices' changes. */
    const struct failure *outage = retries_why_shut(&parts->retries, change->target->name);
    if (outage && bulk_lacks_shard(outage) && change->is_read && !CHANGE_EXTRA(change, index))
        return end_turn(slot, decide_failure(parts, change, outage, FAILED_ITEM));
    if (CHANGE_EXTRA(change, sweep.is_due) && needs_owner(context, change) &&
        (change->lane->state != LANE_READING || change->asked_ms < change->lane->opened_ms))
        moves_give_up_sweep(change);
    if (CHANGE_EXTRA(change, sweep.is_due))
        return prepare_sweep(order, change);
    if (context->orders)
        return prepare_ordered(order, change);
    if (CHANGE_EXTRA(change, needs_stored))
        return ORDER_FETCH;
    if (context->keyed && !passes_ask(order, change))
        return ORDER_TAKEN;
    enum events_step step = context->keyed ? EVENTS_SEND : events_prepare(parts, change);
    if (step != EVENTS_SEND)
        return step == EVENTS_ASK ? ask(order, change) : end_turn(slot, 1);
    return change->unchanged.ptr ? fetch_columns(parts, change) : ORDER_SEND;
}

/* ---- Rule 2 ---- */

/* In an index that flows share, what the source does not explain may be another flow's newer write.
 */
static bool may_raise(const struct context *context, const struct change *change, int64_t stored,
                      bool is_acked)
{
    return stored >= 0 && !lacks_record(change) && !CHANGE_EXTRA(change, index) &&
           CHANGE_EXTRA(change, conflicts) < MOST_CONFLICTS &&
           (!context->flow->shared_index || is_acked || stored == change->version ||
            CHANGE_EXTRA(change, overwrites));
}

void order_take_conflict(struct order *order, struct change *change, const struct failure *failure)
{
    struct parts *parts = order->parts;
    struct context *context = &parts->context;
    struct slot *slot = change->slot;
    struct ledger_entry ack;
    int64_t stored = bulk_stored_version(failure);
    /* Another writer came between the cluster's read and its write. */
    if (context->flow->merges && !CHANGE_EXTRA(change, index)) {
        end_turn(slot, context_backoff_ms(context, ++change_extra(change)->conflicts));
        return;
    }
    bool has_ack = context->orders && context_find_ack(context, change->key, &ack);
    bool is_acked = has_ack && ack.version == stored;
    if (has_ack && (is_acked || context->by_field) &&
        settle_is_overtaken(parts, change, &ack, top_unasked(context, change))) {
        supersede(parts, change);
        return;
    }
    struct position acked = is_acked ? context_position_of(context, &ack) : (struct position){0};
    /* It met its own tombstone. To go above that could take a later write with it. */
    if (is_acked && acked.is_delete && change->position.is_delete &&
        acked.own_version == change->position.own_version && acked.lane == change->position.lane &&
        !position_is_apart(&acked, &change->position) && !context->may_move) {
        change->version = stored;
        settle_ack(parts, change,
                   &(struct bulk_item){
                       .status = 404, .seq_no = ack.seq_no, .primary_term = ack.primary_term},
                   0);
        end_turn(slot, 0);
        return;
    }
    /* Beside another shipper, a repair may go above only a delete that the cluster remembers. */
    if (context->flow->watch && CHANGE_EXTRA(change, overwrites) && !change->position.is_delete &&
        stored >= 0 && !change->extra->conflicts++) {
        change->extra->stored = stored;
        change->extra->needs_stored = true;
        end_turn(slot, 0);
        return;
    }
    if (lacks_record(change) && !change->position.is_delete) {
        settle_unsent(parts, change, change->held ? OUTCOME_HANDED_OVER : OUTCOME_UNKNOWN);
        end_turn(slot, 0);
        return;
    }
    if (!context->orders || !may_raise(context, change, stored, is_acked)) {
        end_turn(slot, decide_failure(parts, change, failure, FAILED_ITEM));
        return;
    }
    struct change_extra *extra = change_extra(change);
    extra->conflicts++;
    extra->stored = stored;
    extra->needs_stored = change->position.is_delete
                              ? context->deletes_follow
                              : context->routes_by_key && !is_acked && !extra->overwrites;
    change->must_ask = !is_acked || !(ack.flags & LEDGER_ORDERED) || ack.flow != context->name ||
                       !position_same_log(&acked, &change->position);
    end_turn(slot, 0);
}

/* A document that is absent needs no delete, and the version that refused this one is a delete's.
 */
static void take_stored_version(struct parts *parts, struct change *change, str doc)
{
    struct change_extra *extra = change->extra;
    struct slot *slot = change->slot;
    extra->needs_stored = false;
    struct buf routing = {0};
    span_text(span_member(doc, STR("_routing")), &routing);
    bool is_others =
        change->position.routing && routing.len && !str_equal(buf_str(&routing), change->routing);
    buf_free(&routing);
    if (is_others && !change->position.is_delete) {
        hold_for_other_key(parts, change);
        return;
    }
    if (is_others || !span_int(span_member(doc, STR("_version")), &extra->stored)) {
        change->version = max_i64(change->version, extra->stored);
        change->must_ask = true;
        if (change->position.is_delete)
            settle_ack(parts, change, &(struct bulk_item){.status = 404, .seq_no = -1}, 0);
    }
    end_turn(slot, 0);
}

void order_take_stored(struct order *order, struct change *change, str doc)
{
    struct parts *parts = order->parts;
    struct slot *slot = change->slot;
    struct ledger_entry ack;
    struct failure failure = {0};
    str error = span_member(doc, STR("error"));
    if (error.ptr &&
        !str_equal(span_member(error, STR("type")), STR("\"index_not_found_exception\""))) {
        classify_item(&failure, 503, error);
    } else if (CHANGE_EXTRA(change, needs_stored)) {
        take_stored_version(parts, change, doc);
        return;
    } else if (context_find_ack(&parts->context, change->key, &ack) &&
               settle_is_overtaken(parts, change, &ack, TOP_UNKNOWN) &&
               !CHANGE_EXTRA(change, counts)) {
        supersede(parts, change);
        return;
    } else if (change->unchanged.ptr && order_choose(slot) == change) {
        /* Otherwise an older change has arrived meanwhile, and goes first. */
        columns_take_from_stored(parts, change, doc, &failure);
    }
    change->attempts += failure.type != NULL;
    end_turn(slot, failure.type ? decide_failure(parts, change, &failure, FAILED_ITEM) : 0);
    failure_clear(&failure);
}

/* ---- Asks ---- */

static struct change *asked_change(const struct slot *slot)
{
    struct change *change = slot_newest(slot);
    while (change && change->state != CHANGE_ASKED)
        change = change_older(change);
    return change;
}

/* On another shard it would land before its sweep is refused. */
static bool is_below_ack(struct context *context, const struct change *change)
{
    struct ledger_entry ack;
    return context->may_move && context_find_ack(context, change->key, &ack) &&
           ack.version >= change->version;
}

static struct question question_of(struct context *context, const struct change *change)
{
    const struct lane *lane = change->lane;
    const struct change_extra *extra = change->extra;
    assert(extra || !change_has(change, HELD_MOVED));
    /* With a version field, what explains a 409 may lie anywhere before it too. */
    bool reads_all =
        context->by_field && extra && extra->stored >= 0 && !change->position.is_delete;
    int64_t looks_back_ms =
        context->deletes_follow && change->position.is_delete ? FRESH_MS + context->deadline_ms : 0;
    struct question question = {
        .key = change_has(change, HELD_MOVED)
                   ? extra->ask_key
                   : ask_key(context->flow, change->target->text, change->id, change->routing),
        .lane = lane->name,
        .position = extra && extra->is_folded ? extra->unfolded : change->position,
        .other_epoch = change->position.epoch != lane->progress.epoch || lane->is_cut ||
                       lane->refused > lane->progress.high,
        .was_refused = (extra && extra->stored >= 0) || is_below_ack(context, change),
        .time_ms = reads_all ? 0 : max_i64(record_time(&change->record) - looks_back_ms, 0),
        .record_hash = record_hash(&change->record),
        .owner = lane->progress.owner,
        .log = lane->progress.log,
        .read = lane->progress.read,
    };
    question.position.own_version = record_own_version(&change->record);
    /* The ledger remembers a change, and a tombstone, for longer than the source does. */
    struct ledger_entry ack;
    if (context->by_field ||
        !(lane->compacted || ledger_is_deleted(context->ledger, change->key)) ||
        settle_find_ack_apart(context, change, &ack) ||
        !context_find_ack(context, change->key, &ack))
        return question;
    if (ack.source == change->position.lane && ack.epoch == change->position.epoch &&
        ack.flags & LEDGER_ORDERED && lane->compacted)
        question.top = ack.own_version;
    const struct lane *acked_in = lanes_find(lane->lanes, ack.source);
    if (ack.flags & LEDGER_DELETED)
        question.deleted_in = acked_in ? acked_in->name : "";
    return question;
}

struct ask *order_next_ask(struct order *order)
{
    struct context *context = &order->parts->context;
    struct slot **slots = (struct slot **)(void *)order->to_ask.ptr;
    size_t count = order->to_ask.len / sizeof(struct slot *);
    struct ask *ask = &order->ask;
    if (order->is_asking || !count)
        return NULL;
    *ask = (struct ask){.questions = mem_resize(ask->questions, count, sizeof *ask->questions),
                        .follows = context->now_ms - order->answered_ms < RUN_MS,
                        .now_ms = context->now_ms,
                        .logs = order->parts->lanes.logs};
    for (size_t i = 0; i < count; i++) {
        struct change *change = asked_change(slots[i]);
        if (!change) {
            slot_release(slots[i], 0);
            continue;
        }
        ask->more |=
            change->is_read && lane_ask_below(change->lane) - change->lane->taken > MANY_QUESTIONS;
        ask->questions[ask->count++] =
            context->keyed ? question_of(context, change) : events_question(order->parts, change);
        if (context->folds) {
            change_extra(change)->later.len = 0;
            merge_list_fields(order->parts, change, &ask->questions[ask->count - 1].fields);
        }
        buf_add(&order->asked, (str){(const char *)&slots[i], sizeof(struct slot *)});
    }
    order->to_ask.len = 0;
    order->is_asking = ask->count;
    return order->is_asking ? ask : NULL;
}

static void take_folded(struct parts *parts, struct change *change, const struct folded *folded)
{
    struct change_extra *extra = change_extra(change);
    struct position *position = &change->position;
    if (!extra->is_folded)
        extra->unfolded = *position;
    extra->is_folded = true;
    position->offset = folded->offset;
    position->ordinal = folded->ordinal;
    position->field_version = folded->field_version;
    position->own_version =
        parts->context.source_kind == SOURCE_LOCAL
            ? extra->unfolded.own_version + folded->offset - extra->unfolded.offset
            : folded->own_version;
    change->version = max_i64(change->version, parts->context.by_field ? position->field_version
                                                                       : position->own_version);
    /* It may have got the columns that the records lack from an earlier change by now. */
    struct buf whole = {0};
    if (folded->unchanged.len && !change->unchanged.ptr &&
        fold_row(buf_str(&folded->body), buf_str(&folded->unchanged), change->body, &whole))
        change_set_body(&parts->context, change, buf_str(&whole), STR_ABSENT);
    else
        change_set_body(&parts->context, change, buf_str(&folded->body),
                        buf_str(&folded->unchanged));
    buf_free(&whole);
}

/* Whether the ledger has seen all that the source has no more, and would know of a newer change. */
static bool ledger_vouches(struct context *context, const struct change *change,
                           const struct question *question)
{
    const struct progress *progress = &change->lane->progress;
    struct ledger_entry ack;
    if (context->folds &&
        (question->answer == ANSWER_PARTLY ||
         (context_find_ack(context, change->key, &ack) &&
          (ack.epoch != change->position.epoch || ack.offset > change->position.offset))))
        return false;
    if (context->source_kind == SOURCE_LOCAL)
        return true;
    return question->answer == ANSWER_TRIMMED && change->position.offset >= progress->seen_from &&
           max_i64(progress->read, change->lane->taken) >= question->low;
}

static void keep_back(struct parts *parts, struct change *change, const struct question *question)
{
    struct failure failure = {0};
    /* One that tries again by itself would only meet the same answer. */
    if (change->held && is_replayed(change) &&
        !ledger_held_get(parts->context.ledger, change->held)->retry_ms) {
        settle_unsent(parts, change, OUTCOME_UNKNOWN);
        return;
    }
    if (question->answer == ANSWER_SPANS)
        failure_set(&failure, FAILURE_CONFLICT, "other_partition", "%s",
                    lane_remedy(&parts->context));
    else if (question->answer == ANSWER_UNFOLDABLE)
        failure_set(&failure, FAILURE_CONFLICT, "unchanged_column",
                    "a later change of the ID lacks unchanged columns, and cannot be joined with "
                    "this one: it fails its filters, or is in another partition");
    else
        failure_set(&failure, FAILURE_CONFLICT, "record_gone",
                    "the source no longer has this record, so nothing shows that it is its ID's "
                    "newest change");
    settle_hold(parts, change, &failure, "sending it could undo a newer change", 0);
    failure_clear(&failure);
}

/* A repair from the database has written what the row was after this record. */
static bool is_older_than_row(struct context *context, const struct change *change)
{
    struct ledger_entry ack;
    return is_replayed(change) && context->orders && context_find_ack(context, change->key, &ack) &&
           ack.offset < 0 && ack.flags & LEDGER_FROM_ROW &&
           ack.time_ms > record_time(&change->record);
}

/* It will not be sent, so the index lacks columns that the changes after it may count on. */
static void ask_about_later(const struct change *change, int64_t below)
{
    for (struct change *later = change_newer(change); later; later = change_newer(later))
        later->must_ask |= later->unchanged.ptr != NULL;
    if (change->lane->lanes->context->source_kind == SOURCE_SHARED)
        lane_send_ahead(change->lane, below - 1);
}

/* False when later changes have left nothing of a merge. */
static bool take_later_fields(struct parts *parts, struct change *change,
                              const struct question *question)
{
    struct change_extra *extra = change_extra(change);
    extra->has_later = question->answer == ANSWER_PARTLY;
    buf_add(&extra->later, buf_str(&question->fields));
    return merge_list_fields(parts, change, NULL) || !extra->has_later;
}

/* Compaction and retention take the changes in between as well, and what they set is not known. */
static bool sees_all_later(const struct change *change, const struct question *question)
{
    return question->answer == ANSWER_PARTLY && question->offset >= question->low &&
           !(change->held && is_replayed(change) && change->lane->compacted);
}

/* Its record has been found in a log other than the one that it was read from. */
static bool may_take_new_offset(const struct context *context, const struct change *change)
{
    return context->source_kind == SOURCE_SHARED && is_replayed(change) && !change->lane->is_cut;
}

static void take_answer(struct order *order, struct change *change, const struct question *question)
{
    struct parts *parts = order->parts;
    struct context *context = &parts->context;
    struct ledger_entry ack;
    if (question->event) {
        events_take_answer(parts, change, question);
        return;
    }
    bool is_there = question->answer == ANSWER_NEWEST ||
                    (question->answer == ANSWER_FOLDED &&
                     (!question->other_epoch || may_take_new_offset(context, change))) ||
                    sees_all_later(change, question);
    bool ledger_counts = !is_there || question->deleted_in;
    if ((context->folds && !take_later_fields(parts, change, question)) ||
        question->answer == ANSWER_SUPERSEDED || is_older_than_row(context, change) ||
        (ledger_counts && context->orders && context_find_ack(context, change->key, &ack) &&
         settle_is_overtaken(parts, change, &ack, question->top))) {
        if (question->partials_below)
            ask_about_later(change, question->partials_below);
        settle_supersede(parts, change);
        return;
    }
    if (needs_owner(context, change) && !lane_is_open(change->lane)) {
        uint64_t held = CHANGE_EXTRA(change, whole) ? change->extra->whole->held : change->held;
        bool is_taken_over =
            question->taken_over && !change_has(change, HELD_DIRECT) && held &&
            ledger_held_get(context->ledger, held)->epoch == change->lane->progress.epoch;
        settle_unsent(parts, change, is_taken_over ? OUTCOME_HANDED_OVER : OUTCOME_ELSEWHERE);
        return;
    }
    if (!is_there &&
        (question->answer == ANSWER_UNFOLDABLE || question->folded ||
         question->answer == ANSWER_SPANS || !ledger_vouches(context, change, question))) {
        keep_back(parts, change, question);
        return;
    }
    if (question->other_epoch && is_there && may_take_new_offset(context, change)) {
        if (CHANGE_EXTRA(change, is_folded))
            change->position = change->extra->unfolded;
        change->position.epoch = change->lane->progress.epoch;
        change->position.offset = change->record.offset = question->offset;
        change->slot->is_mixed = true;
        change_extra(change)->is_folded = false;
    }
    if (question->folded)
        take_folded(parts, change, question->folded);
    if (context->deletes_follow && change->position.is_delete && change->position.field_version < 0)
        change->version = max_i64(change->version, question->version_elsewhere + 1);
    change->asked_ms = order->ask.now_ms;
    change->must_ask = false;
    change->may_be_passed |= !context->by_field && context->source_kind == SOURCE_SHARED &&
                             question->top > change->position.own_version;
}

void order_take_answers(struct order *order)
{
    struct slot **slots = (struct slot **)(void *)order->asked.ptr;
    assert(order->is_asking);
    for (size_t i = 0; i < order->ask.count; i++) {
        struct change *change = asked_change(slots[i]);
        if (change) {
            change_set_state(change, CHANGE_WAITING);
            /* A log that was found cut meanwhile may have been read half before and half after. */
            if (order->ask.logs == order->parts->lanes.logs)
                take_answer(order, change, &order->ask.questions[i]);
        }
        slot_release(slots[i], 0);
    }
    ask_free_answers(&order->ask);
    order->asked.len = order->ask.count = 0;
    order->is_asking = false;
    order->answered_ms = order->parts->context.now_ms;
    order->parts->context.moves++;
}
