#include "flow/settle.h"

#include <assert.h>

#include "base/mem.h"
#include "json/span.h"

/* A change that is held already is not counted as pending too. */
static bool counts_as_pending(const struct change *change)
{
    return !change->held || change->is_backed_up;
}

void settle_begin(struct parts *parts, struct change *change, const struct origin *origin)
{
    change->lane = origin->lane;
    change->is_read = origin->is_read;
    change->held = origin->held;
    change->attempts = change->attempts_before = origin->attempts;
    change->read_ms = origin->read_ms;
    if (origin->is_read)
        TAILQ_INSERT_TAIL(&origin->lane->pending, change, in_lane);
    if (origin->held)
        ledger_held_get(parts->context.ledger, origin->held)->busy = true;
    if (origin->counts) {
        change_extra(change)->counts = origin->counts;
        origin->counts->holders++;
    }
    if (origin->whole) {
        change_extra(change)->whole = origin->whole;
        origin->whole->holders++;
    }
    parts->recorder.totals.pending += counts_as_pending(change);
    parts->recorder.changed = true;
}

void settle_whole(struct parts *parts, struct whole_record *whole)
{
    if (--whole->holders > 0)
        return;
    struct ledger_held *held = ledger_held_get(parts->context.ledger, whole->held);
    held->busy = false;
    if (!whole->stays_held)
        recorder_release(&parts->recorder, held);
    else if (held->retry_ms)
        retries_schedule(&parts->retries, held, parts->context.now_ms + MOMENT_MS);
    free(whole);
}

static void discard(struct parts *parts, struct change *change)
{
    struct ledger_held *held =
        change->held ? ledger_held_get(parts->context.ledger, change->held) : NULL;
    if (held)
        held->busy = false;
    change_set_state(change, CHANGE_ENDED);
    if (change->slot)
        slot_remove(change);
    if (change->is_read) {
        TAILQ_REMOVE(&change->lane->pending, change, in_lane);
        change->lane->dirty = true;
    }
    if (change->extra && change->extra->counts)
        replay_counts_release(change->extra->counts);
    if (change->extra && change->extra->whole)
        settle_whole(parts, change->extra->whole);
    parts->recorder.totals.pending -= counts_as_pending(change);
    parts->recorder.changed = true;
    change_destroy(&parts->context, change);
}

/* From here on its entry in the ledger is a held change like any other. */
static void count_backup_as_held(struct parts *parts, struct change *change)
{
    if (!change->is_backed_up)
        return;
    change->is_backed_up = false;
    parts->recorder.totals.pending--;
    parts->recorder.totals.held++;
}

static void end(struct parts *parts, struct change *change, enum outcome outcome)
{
    bool leaves_hold = outcome <= OUTCOME_DROPPED || outcome == OUTCOME_HANDED_OVER;
    if (change->held) {
        count_backup_as_held(parts, change);
        if (change->target && change->attempts == change->attempts_before &&
            (leaves_hold || !ledger_held_get(parts->context.ledger, change->held)->retry_ms))
            retries_probe_again(&parts->retries, change->target->name);
        if (leaves_hold)
            recorder_release(&parts->recorder,
                             ledger_held_get(parts->context.ledger, change->held));
    }
    /* A request of it may still land, and after a restart nothing else would say with what version.
     */
    if (change->unanswered && outcome != OUTCOME_ACKED && parts->context.orders)
        lane_raise_ceiling(change->lane, change->version);
    recorder_count(&parts->recorder, outcome);
    if (change->extra && change->extra->counts) {
        outcome_count(&change->extra->counts->outcomes, outcome);
        change->extra->counts->moved_ms = parts->context.now_ms;
    }
    parts->context.moves++;
    discard(parts, change);
}

static void reschedule(struct parts *parts, const struct change *change)
{
    struct ledger_held *held =
        change->held ? ledger_held_get(parts->context.ledger, change->held) : NULL;
    if (held && held->retry_ms)
        retries_schedule(&parts->retries, held, parts->context.now_ms + MOMENT_MS);
}

void settle_leave(struct parts *parts, struct change *change)
{
    count_backup_as_held(parts, change);
    reschedule(parts, change);
    if (CHANGE_EXTRA(change, whole))
        change->extra->whole->stays_held = true;
    discard(parts, change);
}

void settle_unsent(struct parts *parts, struct change *change, enum outcome outcome)
{
    assert(!change->is_read && outcome > OUTCOME_HELD);
    if (outcome != OUTCOME_HANDED_OVER && CHANGE_EXTRA(change, whole))
        change->extra->whole->stays_held = true;
    if (outcome != OUTCOME_HANDED_OVER)
        reschedule(parts, change);
    end(parts, change, outcome);
}

static struct ledger_entry entry_of(const struct parts *parts, const struct change *change)
{
    const struct context *context = &parts->context;
    const struct position *position = &change->position;
    return (struct ledger_entry){
        .key = change->key,
        .flow = context->name,
        .source = position->lane,
        .index = change->target ? change->target->name : 0,
        .flags = (position->is_delete ? LEDGER_DELETED : 0) |
                 (context->keyed ? 0 : LEDGER_EXPIRES) | (change->mended ? LEDGER_MENDED : 0) |
                 (change->record.flags & RECORD_ROW ? LEDGER_FROM_ROW : 0) |
                 (context->orders && !context->by_field ? LEDGER_ORDERED : 0),
        .attempts = change->attempts,
        .epoch = position->epoch,
        .ordinal = position->ordinal,
        .offset = position->offset,
        .version = change->version,
        .own_version = position->own_version,
        .seq_no = -1,
        .concrete = 0,
        .primary_term = 0,
        .digest = 0,
        .reason = STR_ABSENT,
        .time_ms = context->now_ms,
        .id = change_has(change, HELD_NO_ID) ? STR_ABSENT : change->id,
        .routing = change->routing,
    };
}

/* As the ledger orders an ID's held changes. */
static int64_t held_version(const struct context *context, const struct position *position)
{
    if (!context->by_field)
        return position->own_version;
    return position->field_version < 0 && !position->is_delete ? INT64_MAX
                                                               : position->field_version;
}

static void record_drop(struct parts *parts, const struct change *change, str why)
{
    struct ledger_entry entry = entry_of(parts, change);
    entry.version = entry.own_version = held_version(&parts->context, &change->position);
    entry.reason = why;
    ledger_drop(parts->context.ledger, &entry);
}

bool settle_is_overtaken(const struct parts *parts, const struct change *change,
                         const struct ledger_entry *ack, int64_t top)
{
    const struct context *context = &parts->context;
    struct position acked = context_position_of(context, ack);
    bool needs_top = context->source_kind == SOURCE_SHARED && ack->flow == context->name;
    if (context->folds && !acked.is_delete)
        return false;
    if (!position_is_newer(&acked, &change->position, needs_top ? top : 0) ||
        (context->keeps_to_lane && !position_same_log(&acked, &change->position)))
        return false;
    /* After a truncate a version field may start again. */
    if (context->by_field && position_same_log(&acked, &change->position))
        return !truncates_between(&parts->truncates, NULL, acked, change->position);
    if (position_same_log(&acked, &change->position) || context->by_field)
        return true;
    if (ack->flow != context->name)
        return context->flow->shared_index && ack->flags & LEDGER_ORDERED;
    const struct lane *lane = lanes_find(&parts->lanes, ack->source);
    return context->source_kind != SOURCE_SHARED ||
           (ack->flags & LEDGER_ORDERED && lane && lane_is_open(lane) &&
            lane->state != LANE_BROKEN && lane->progress.epoch == ack->epoch);
}

bool settle_find_ack_apart(struct context *context, const struct change *change,
                           struct ledger_entry *ack_out)
{
    return change->position.routing && context_find_ack(context, change->key, ack_out) &&
           ack_out->routing.ptr && !str_equal(ack_out->routing, change->routing);
}

/* Ends those in its slot that are no newer than it, in its own lane. */
static void supersede_in_slot(struct parts *parts, const struct change *change)
{
    bool is_folded = CHANGE_EXTRA(change, is_folded);
    struct change *each = is_folded ? slot_newest(change->slot) : change_older(change), *older;
    for (; each; each = older) {
        older = change_older(each);
        /* A merge ends only those that it has taken along. The rest must leave out its fields. */
        if (parts->context.folds && !each->is_taken_along)
            each->must_ask = true;
        else if (each != change && position_same_log(&each->position, &change->position) &&
                 !position_is_newer(&each->position, &change->position, 0) &&
                 (each->state == CHANGE_WAITING || each->state == CHANGE_WATCHED))
            end(parts, each, OUTCOME_SUPERSEDED);
    }
}

static uint64_t held_routing(struct context *context, const struct ledger_held *held)
{
    struct buf bytes = {0};
    struct held_payload payload = {0};
    held_load(context->ledger, held, &bytes, &payload, &context->fatal);
    uint64_t routing = context_routing(context, payload.routing);
    buf_free(&bytes);
    return routing;
}

static void supersede_one_held(struct parts *parts, struct ledger_held *held,
                               const struct position *position)
{
    struct position older = held_position(held, parts->context.by_field);
    struct context *context = &parts->context;
    if (position->routing)
        older.routing = held_routing(context, held);
    if (held->busy || held->flow != context->name ||
        (context->keeps_to_lane && !position_same_log(position, &older)) ||
        !(position_is_newer(position, &older, 0) ||
          (position_same_change(position, &older) && !(held->flags & HELD_WHOLE))))
        return;
    if (position_same_log(position, &older) || context->source_kind != SOURCE_SHARED ||
        context->by_field || !context->orders)
        settle_held(parts, held, OUTCOME_SUPERSEDED, STR_ABSENT);
    else if (!held->retry_ms &&
             context->delivers) /* Only an ask shows its lane's earlier changes. */
        retries_schedule(&parts->retries, held, held->retry_ms = context->now_ms);
}

/* What it makes needless has an earlier offset, or else a lower version. */
static void supersede_held(struct parts *parts, struct hash key, const struct position *position)
{
    struct ledger *ledger = parts->context.ledger;
    int64_t version = held_version(&parts->context, position);
    struct ledger_held *held = ledger_held_next_of(ledger, key, NULL), *next;
    if (!held)
        return;
    for (; held && held->version <= version; held = next) {
        next = ledger_held_next_of(ledger, key, held);
        supersede_one_held(parts, held, position);
    }
    struct ledger_held passed = {.version = version, .number = UINT64_MAX};
    for (held = ledger_held_next_at(ledger, key, &passed, 0, position->offset); held; held = next) {
        next = ledger_held_next_at(ledger, key, held, 0, position->offset);
        supersede_one_held(parts, held, position);
    }
}

/* A merge supersedes the held ones of which it sets all the fields. A replay finds the rest. */
static void supersede_covered(struct parts *parts, const struct change *change)
{
    enum {
        MOST = 16
    };
    struct context *context = &parts->context;
    struct buf bytes = {0};
    struct field_walk walk = {0};
    struct ledger_held *next = ledger_held_next_of(context->ledger, change->key, NULL);
    for (int i = 0; next && i < MOST; i++) {
        struct ledger_held *held = next;
        struct held_payload payload;
        str cause[3];
        next = ledger_held_next_of(context->ledger, change->key, held);
        held_cause_parts(ledger_name_text(context->ledger, held->cause), cause);
        /* Before the filters, a document may have other fields. */
        bool is_covered = !(held->flags & HELD_DELETE) &&
                          str_is(cause[0], failure_class_name(FAILURE_MAPPING)) &&
                          held_load(context->ledger, held, &bytes, &payload, &context->fatal) == 0;
        for (field_walk_start(&walk, is_covered ? payload.body : STR_ABSENT);
             is_covered && field_walk_next(&walk);)
            is_covered = span_member(change->body, buf_str(&walk.name)).ptr;
        if (is_covered)
            supersede_one_held(parts, held, &change->position);
    }
    field_walk_clear(&walk);
    buf_free(&bytes);
}

void settle_ack(struct parts *parts, struct change *change, const struct bulk_item *item,
                uint32_t concrete)
{
    struct context *context = &parts->context;
    if (CHANGE_EXTRA(change, index)) {
        char *why = mem_printf("a rule sent it to index %s", change->extra->index);
        settle_drop(parts, change, str_of(why));
        free(why);
        return;
    }
    struct ledger_entry entry = entry_of(parts, change), known;
    if (!context->keyed)
        entry.version = entry.own_version;
    entry.concrete = concrete ? concrete : change->target->address_name;
    entry.seq_no = item->seq_no;
    entry.primary_term = item->primary_term;
    /* "It exists already" says less than the ack of the write that made it. */
    bool says_less =
        item->status == 409 && !context->keyed && context_find_ack(context, change->key, &known);
    /* So does the delete of a key that the document has left. */
    if (change->position.is_delete && settle_find_ack_apart(context, change, &known))
        says_less = !(known.flags & LEDGER_DELETED);
    if (!says_less)
        ledger_ack(context->ledger, &entry);
    const char *dropped_why = CHANGE_EXTRA(change, dropped_why);
    if (dropped_why)
        record_drop(parts, change, str_of(dropped_why));
    retries_open(&parts->retries, change->target->name);
    supersede_in_slot(parts, change);
    if (parts->recorder.totals.held && context->folds && !change->position.is_delete)
        supersede_covered(parts, change);
    else if (parts->recorder.totals.held)
        supersede_held(parts, change->key, &change->position);
    end(parts, change, dropped_why ? OUTCOME_DROPPED : OUTCOME_ACKED);
}

void settle_seen(struct parts *parts, struct change *change, enum outcome outcome)
{
    if (outcome != OUTCOME_DROPPED && change->slot)
        supersede_in_slot(parts, change);
    if (outcome != OUTCOME_DROPPED)
        supersede_held(parts, change->key, &change->position);
    end(parts, change, outcome);
}

void settle_supersede(struct parts *parts, struct change *change)
{
    if (change->slot)
        supersede_in_slot(parts, change);
    end(parts, change, OUTCOME_SUPERSEDED);
}

void settle_forgo(struct parts *parts, struct change *change)
{
    end(parts, change, OUTCOME_SUPERSEDED);
}

/* After a try without an answer it may be in the index, so no older change is sent in its place. */
static void step_aside(struct parts *parts, struct change *change)
{
    if (CHANGE_EXTRA(change, is_folded)) {
        change->position = change->extra->unfolded;
        change->extra->is_folded = false;
    }
    if (!change->unanswered || !change->slot || !parts->context.orders)
        return;
    /* It will need their columns again. An ask has them send what it would. */
    for (struct change *older = change; change->was_partial && (older = change_older(older));)
        older->must_ask = true;
    if (!change->was_partial && !parts->context.folds)
        supersede_in_slot(parts, change);
}

void settle_drop(struct parts *parts, struct change *change, str why)
{
    step_aside(parts, change);
    record_drop(parts, change, why);
    end(parts, change, OUTCOME_DROPPED);
}

static struct ledger_held *store(struct parts *parts, const struct change *change,
                                 const struct failure *failure, const char *why,
                                 struct ledger_held held)
{
    const struct position *position = &change->position;
    held.number = change->held;
    held.key = change->key;
    held.source = position->lane;
    held.index = change->target ? change->target->name : 0;
    held.flags = (change->flags & ~(uint32_t)HELD_DELETE) | (position->is_delete ? HELD_DELETE : 0);
    held.attempts = change->attempts;
    held.epoch = position->epoch;
    held.ordinal = position->ordinal;
    held.offset = position->offset;
    held.version = held_version(&parts->context, position);
    held.time_ms = change->read_ms;
    return recorder_hold(&parts->recorder, held,
                         (struct held_payload){
                             .record = change->record,
                             .own_version = position->own_version,
                             .id = change->id,
                             .routing = change->routing,
                             .pipeline = change->pipeline,
                             .body = position->is_delete ? STR_ABSENT : change->body,
                             .why = str_of(why),
                             .change_count = change->record_changes,
                             .alone = CHANGE_EXTRA(change, alone),
                             .overwrites = CHANGE_EXTRA(change, overwrites),
                         },
                         failure);
}

void settle_hold(struct parts *parts, struct change *change, const struct failure *failure,
                 const char *why, int64_t retry_ms)
{
    struct context *context = &parts->context;
    struct ledger_entry ack;
    step_aside(parts, change);
    if (context->orders && !change_has(change, HELD_NO_ID | HELD_WHOLE) &&
        context_find_ack(context, change->key, &ack) &&
        settle_is_overtaken(parts, change, &ack, TOP_UNKNOWN)) {
        settle_supersede(parts, change);
        return;
    }
    struct ledger_held *held =
        store(parts, change, failure, why, (struct ledger_held){.retry_ms = retry_ms});
    handover_note(&parts->handover, held);
    if (retry_ms)
        retries_schedule(&parts->retries, held, retry_ms);
    end(parts, change, OUTCOME_HELD);
}

void settle_back_up(struct parts *parts, struct change *change)
{
    static const struct failure unanswered = {FAILURE_UNAVAILABLE, .type = "stopped",
                                              .reason = "the cluster has not answered yet"};
    assert(!change->held);
    change->held = store(parts, change, &unanswered, "its source cannot be read again",
                         (struct ledger_held){.retry_ms = parts->context.now_ms, .busy = true})
                       ->number;
    change->is_backed_up = parts->context.wants_commit = true;
}

void settle_held(struct parts *parts, struct ledger_held *held, enum outcome outcome, str why)
{
    struct context *context = &parts->context;
    struct position position = held_position(held, context->by_field);
    struct hash key = held->key;
    position.routing = context->routes_by_key ? held_routing(context, held) : 0;
    assert(!held->busy && outcome <= OUTCOME_DROPPED);
    if (why.ptr && recorder_drop_held(&parts->recorder, held, context->keyed ? 0 : LEDGER_EXPIRES,
                                      context->now_ms, why, &context->fatal) < 0)
        return;
    recorder_count(&parts->recorder, outcome);
    recorder_release(&parts->recorder, held);
    context->moves++;
    if (outcome == OUTCOME_ACKED) {
        position.own_version = context->by_field ? 0 : position.own_version;
        supersede_held(parts, key, &position);
    }
}
