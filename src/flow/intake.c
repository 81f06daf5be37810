#include "flow/intake.h"

#include <assert.h>

#include "ask/ask.h"
#include "base/err.h"
#include "base/mem.h"
#include "flow/columns.h"
#include "flow/watch/internal.h"
#include "outcome/scope.h"

/* One change on its way in. */
struct arrival {
    const struct record *record; /* as it is kept with the change */
    struct origin origin;
    struct mapped mapped;
    uint32_t record_changes;
    uint8_t flags;
    /* Worked out from those. */
    struct target *target;
    struct hash key;
};

/* Stands for a missing identity, so that reading the record again does not hold it twice. */
static struct hash position_key(const struct context *context, const struct arrival *arrival)
{
    const struct record *record = arrival->record;
    int64_t position[] = {context->name, arrival->origin.lane->source, record->offset,
                          2 * (int64_t)arrival->mapped.ordinal};
    return hash_of((str){(const char *)position, sizeof position}, hash_of(record->value, 0).lo);
}

static inline void find_place(struct parts *parts, struct arrival *arrival)
{
    const struct mapped *mapped = &arrival->mapped;
    str index = arrival->origin.index ? str_of(arrival->origin.index) : mapped->index;
    struct target *target = arrival->target =
        index.ptr ? targets_get(&parts->targets, index) : NULL;
    arrival->flags &= (uint8_t)~HELD_NO_ID;
    if (target && mapped->id.ptr) {
        arrival->key = ledger_key(target->name, mapped->id);
    } else {
        arrival->key =
            ledger_key_within(target ? target->name : 0, position_key(&parts->context, arrival));
        arrival->flags |= HELD_NO_ID;
    }
    /* The copying hides the wait for the slot's cell. */
    table_prefetch(&parts->slots.by_key, arrival->key);
}

static bool is_same_record(struct intake *intake, const struct arrival *arrival,
                           const struct ledger_held *held)
{
    struct context *context = &intake->parts->context;
    struct position position = held_position(held, context->by_field);
    struct held_payload payload;
    struct buf bytes = {0};
    if (held->flow != context->name || position.lane != arrival->origin.lane->source ||
        position.ordinal != arrival->mapped.ordinal || held->flags & HELD_DIRECT ||
        (arrival->origin.whole && held->number == arrival->origin.whole->held))
        return false;
    bool is_same = position.epoch == arrival->origin.epoch && position.epoch != POSITION_NO_EPOCH;
    if (!is_same && held_load(context->ledger, held, &bytes, &payload, &context->fatal) == 0)
        is_same = record_hash(&payload.record) == record_hash(arrival->record);
    buf_free(&bytes);
    return is_same;
}

/* A change that is read again and is held here already is a retry of that. False if one is under
 * way. */
static bool adopt_twin(struct intake *intake, struct arrival *arrival)
{
    struct parts *parts = intake->parts;
    struct origin *origin = &arrival->origin;
    int64_t offset = arrival->record->offset;
    if (!parts->recorder.totals.held || origin->held ||
        (origin->is_read && offset >= origin->lane->reread_below))
        return true;
    for (struct ledger_held *held = NULL;
         (held = ledger_held_next_at(parts->context.ledger, arrival->key, held, offset, offset));) {
        if (!is_same_record(intake, arrival, held))
            continue;
        if (held->busy && origin->counts)
            outcome_count(&origin->counts->outcomes, OUTCOME_HELD);
        origin->held = held->number;
        origin->read_ms = held->time_ms;
        return !held->busy;
    }
    return true;
}

static void take_replay_options(const struct context *context, struct change *change,
                                const struct arrival *arrival)
{
    const struct origin *origin = &arrival->origin;
    struct change_extra *extra = change_extra(change);
    extra->overwrites = origin->overwrites;
    extra->unchecked = origin->unchecked;
    extra->alone = origin->alone;
    if (origin->stored > 0 && context->orders)
        extra->stored = origin->stored;
    if (origin->index) {
        extra->ask_key = ask_key(context->flow, arrival->mapped.index, arrival->mapped.id,
                                 arrival->mapped.routing);
        change->flags |= HELD_MOVED;
    }
}

static inline struct change *make_change(struct parts *parts, const struct arrival *arrival)
{
    struct context *context = &parts->context;
    const struct origin *origin = &arrival->origin;
    const struct mapped *mapped = &arrival->mapped;
    struct change *change = change_new(context, arrival->record, mapped, arrival->key);
    change->target = arrival->target;
    change->flags = arrival->flags;
    change->was_partial = mapped->unchanged.ptr;
    if (change->was_partial && origin->is_read)
        lane_note_partial(origin->lane, arrival->record->offset);
    change->record_changes = arrival->record_changes;
    change->position = (struct position){
        .lane = origin->lane->source,
        .epoch = origin->epoch,
        .ordinal = mapped->ordinal,
        .is_delete = mapped->is_delete,
        .routing = context_routing(context, mapped->routing),
        .offset = arrival->record->offset,
        .own_version = origin->own_version ? origin->own_version
                                           : lane_own_version(origin->lane, arrival->record),
        .field_version = context->by_field ? mapped->version : -1,
    };
    /* Beside a shipper that sends no versions, it may replace only the one that was seen stored. */
    if (mapped->is_delete && context->orders && context->deletes_follow)
        change->version = -1;
    else if (context->by_field)
        change->version = mapped->version;
    else
        change->version = context->flow->watch ? origin->stored : change->position.own_version;
    /* Any will do, since it goes on to the other shards; but a mapping may require one. */
    if (context->may_move && mapped->is_delete && !mapped->routing.ptr &&
        !change_has(change, HELD_DIRECT))
        change->routing = STR("0");
    settle_begin(parts, change, origin);
    /* Compaction may take an earlier change with a higher version before an ask can see it. */
    if (origin->is_read && origin->lane->compacted) {
        change->may_be_passed =
            !context->by_field && change->position.own_version < origin->lane->top;
        origin->lane->top = max_i64(origin->lane->top, change->position.own_version);
    }
    if (!origin->is_read)
        take_replay_options(context, change, arrival);
    if (mapped->verdict == ESCROW_DROP && mapped->is_delete)
        change_extra(change)->dropped_why = mem_text(str_of(mapped->failure->reason));
    return change;
}

/*
 * A record is one step: where it deletes a document and writes it again, as when a key changes and
 * the ID does not, the delete must not land by itself if the write fails.
 */
static void supersede_same_record(struct parts *parts, const struct change *change)
{
    const struct slot *slot = change->position.ordinal && !parts->context.folds
                                  ? slots_find(&parts->slots, change->key)
                                  : NULL;
    for (struct change *each = slot ? slot_newest(slot) : NULL; each; each = change_older(each)) {
        if (!position_same_log(&each->position, &change->position) ||
            each->position.offset > change->position.offset)
            continue;
        if (each->position.offset == change->position.offset && each->state == CHANGE_WAITING &&
            each->position.ordinal < change->position.ordinal && each->position.is_delete)
            settle_forgo(parts, each);
        return;
    }
}

static inline void admit(struct intake *intake, struct change *change, const struct mapped *mapped)
{
    struct parts *parts = intake->parts;
    if (mapped->verdict == ESCROW_DROP && !mapped->is_delete) {
        settle_drop(parts, change, str_of(mapped->failure->reason));
    } else if (!change->is_read && !mapped->is_delete &&
               truncates_after(&parts->truncates, &(uint32_t){map_table(intake->map)},
                               change->position)) {
        settle_forgo(parts, change);
    } else if (intake->watch && !CHANGE_EXTRA(change, counts)) {
        watch_add(intake->watch, change);
    } else {
        slots_add(&parts->slots, change);
        if (parts->context.flow->merges)
            fields_learn(&parts->fields, parts->context.ledger, parts->context.flow->name,
                         change->body);
        if (change->unchanged.ptr)
            columns_take_from_older(parts, change);
        if (intake->backs_up && !change->held && change->is_read)
            settle_back_up(parts, change);
    }
}

/* The rules see a failure of the decoder or filters at once, while the map can still try again. */
static uint8_t mend(struct intake *intake, struct arrival *arrival, struct rules_decision *decision)
{
    struct parts *parts = intake->parts;
    struct mapped *mapped = &arrival->mapped;
    uint8_t resends = 0;
    while (mapped->verdict == ESCROW_FAIL) {
        decide_ask(
            parts,
            (struct rules_case){
                .failure = mapped->failure,
                .is_delete = mapped->is_delete,
                .index = arrival->origin.index ? str_of(arrival->origin.index) : mapped->index,
                .id = mapped->id,
                .attempts = ++arrival->origin.attempts,
                .age_ms = parts->context.now_ms - arrival->origin.read_ms,
                .record = arrival->record,
                .body = mapped->body,
            },
            decision);
        if (decision->verb != RULES_RESEND || !decision->body.ptr || resends++ == RULES_MAX_RESENDS)
            break;
        if (intake->is_prepared && !intake->prepared.has_excerpt)
            continue; /* it was not decoded, so there is nothing to mend */
        if (intake->is_prepared)
            map_resume(intake->map, &intake->prepared.excerpt);
        map_again(intake->map, decision->body, mapped);
    }
    return resends;
}

static void note_truncate(struct intake *intake, const struct arrival *arrival)
{
    struct parts *parts = intake->parts;
    struct lane *lane = arrival->origin.lane;
    lane_doubt(lane, DOUBT_TRUNCATE);
    truncates_note(&parts->truncates,
                   intake->is_prepared ? intake->prepared.table : map_table(intake->map),
                   (struct position){.lane = lane->source,
                                     .epoch = arrival->origin.epoch,
                                     .offset = arrival->record->offset,
                                     .own_version = lane_own_version(lane, arrival->record)});
    truncates_store(parts->context.ledger, parts->context.flow->name, &parts->truncates);
}

static void take_failed(struct intake *intake, struct arrival *arrival)
{
    struct parts *parts = intake->parts;
    const struct mapped *mapped = &arrival->mapped;
    struct rules_decision decision;
    if (mapped_is_truncate(mapped) && arrival->origin.is_read && parts->context.keyed)
        note_truncate(intake, arrival);
    uint8_t resends = mend(intake, arrival, &decision);
    if (mapped->verdict == ESCROW_FAIL && mapped->failure->class == FAILURE_DECODE)
        arrival->flags |= HELD_WHOLE;
    find_place(parts, arrival);
    if (!adopt_twin(intake, arrival))
        return;
    struct change *change = make_change(parts, arrival);
    supersede_same_record(parts, change);
    if (mapped->verdict == ESCROW_FAIL) {
        decide_apply(parts, change, mapped->failure, &decision);
        return;
    }
    change->resends = resends;
    change->mended = true;
    decision.body = STR_ABSENT; /* the filters have had it */
    if (change->target)
        decide_resend(parts, change, &decision);
    admit(intake, change, mapped);
}

static inline void take_arrival(struct intake *intake, struct arrival *arrival)
{
    struct parts *parts = intake->parts;
    if (arrival->mapped.verdict == ESCROW_FAIL) {
        take_failed(intake, arrival);
        return;
    }
    find_place(parts, arrival);
    if (!adopt_twin(intake, arrival))
        return;
    struct change *change = make_change(parts, arrival);
    if (arrival->mapped.verdict == ESCROW_KEEP)
        supersede_same_record(parts, change);
    admit(intake, change, &arrival->mapped);
}

static inline void take_change(struct intake *intake, const struct origin *origin, size_t which,
                               size_t count)
{
    struct arrival arrival;
    arrival.origin = *origin;
    arrival.flags = 0;
    arrival.record_changes = (uint32_t)count;
    map_change(intake->map, which, &arrival.mapped);
    arrival.record = map_kept_record(intake->map);
    take_arrival(intake, &arrival);
}

/* What the record says is counted under the proxy's flow, and the record itself as acked here. */
static void take_import(struct intake *intake, const struct record *record,
                        const struct origin *origin)
{
    struct parts *parts = intake->parts;
    struct escrow_err err;
    struct failure failure = {0};
    struct arrival arrival = {record, *origin, .flags = HELD_WHOLE};
    if (!intake->importer) {
        err_format(&parts->context.fatal, "an import flow takes in records only in `escrow run`");
        return;
    }
    find_place(parts, &arrival);
    if (!adopt_twin(intake, &arrival))
        return;
    struct change *change = make_change(parts, &arrival);
    if (intake->importer(intake->importer_arg, str_of(origin->lane->name), record, &err) == 0) {
        settle_seen(parts, change, OUTCOME_ACKED);
        return;
    }
    failure_set(&failure, FAILURE_DECODE, "invalid_exchange", "%s", err.text);
    settle_hold(parts, change, &failure, "it is not a recorded exchange", 0);
    failure_clear(&failure);
}

/* A held record of several changes stays held until each has an outcome of its own. */
static void take_whole(struct intake *intake, struct origin origin, size_t count)
{
    struct whole_record *whole = origin.whole = mem_alloc(sizeof *whole);
    *whole = (struct whole_record){.held = origin.held, .holders = 1};
    ledger_held_get(intake->parts->context.ledger, origin.held)->busy = true;
    origin.held = 0;
    for (size_t i = 0; i < count; i++)
        take_change(intake, &origin, i, count);
    settle_whole(intake->parts, whole);
}

bool intake_record(struct intake *intake, const struct record *record, const struct origin *origin,
                   int64_t ordinal)
{
    struct context *context = &intake->parts->context;
    if (context->flow->imports) {
        take_import(intake, record, origin);
        return true;
    }
    size_t count = map_record(intake->map, record);
    /* Without filters nothing here is slow, but for the rules, which mind their own time. */
    struct share *share = context->flow->filters ? context->share : NULL;
    share_begin(share);
    context->is_filtering = share;
    if (count > 1 && ordinal != INTAKE_EVERY_CHANGE && (size_t)ordinal < count)
        take_change(intake, origin, (size_t)ordinal, count);
    else if (count > 1 && origin->held)
        take_whole(intake, *origin, count);
    else
        for (size_t i = 0; i < count; i++)
            take_change(intake, origin, i, count);
    context->is_filtering = false;
    share_end(share);
    return count;
}

void intake_prepared(struct intake *intake, const struct record *record,
                     const struct origin *origin, str packed)
{
    struct prepared *prepared = &intake->prepared;
    intake->is_prepared = true;
    for (size_t count = prepared_open(prepared, packed), i = 0; i < count; i++) {
        struct arrival arrival = {.origin = *origin, .record_changes = (uint32_t)count};
        prepared_next(prepared, &arrival.mapped);
        arrival.record = prepared->keeps_excerpt ? &prepared->excerpt : record;
        take_arrival(intake, &arrival);
    }
    intake->is_prepared = false;
}

void intake_direct(struct intake *intake, const struct record *record, const struct origin *origin,
                   const struct mapped *mapped)
{
    struct parts *parts = intake->parts;
    struct arrival arrival = {record, *origin, *mapped, .flags = HELD_DIRECT};
    find_place(parts, &arrival);
    struct change *change = make_change(parts, &arrival);
    /* Nothing is asked about it, so it replaces only the version that was seen stored. */
    if (mapped->is_delete) {
        change->version = min_i64(origin->stored, INT64_MAX - 1) + parts->context.orders;
        change->extra->stored = -1;
        change->position.field_version = parts->context.by_field ? change->version : -1;
        change->position.own_version = change->version;
    }
    slots_add(&parts->slots, change);
}

/* Under another `format` or `id`, the record may have other changes than the one that was held. */
static int64_t ordinal_now(struct intake *intake, const struct ledger_held *held,
                           const struct held_payload *payload)
{
    struct position position = held_position(held, false);
    struct mapped mapped;
    size_t count =
        intake->parts->context.flow->imports ? 1 : map_record(intake->map, &payload->record);
    if (count <= 1 || held->flags & HELD_WHOLE || position.ordinal >= count)
        return INTAKE_EVERY_CHANGE;
    if (payload->change_count)
        return payload->change_count == count ? (int64_t)position.ordinal : INTAKE_EVERY_CHANGE;
    map_name(intake->map, position.ordinal, &mapped);
    return str_equal(mapped.id, payload->id) && mapped.is_delete == position.is_delete
               ? (int64_t)position.ordinal
               : INTAKE_EVERY_CHANGE;
}

bool intake_held(struct intake *intake, struct ledger_held *held, struct origin origin)
{
    struct parts *parts = intake->parts;
    struct context *context = &parts->context;
    struct held_payload payload;
    assert(!held->busy && held->flow == context->name);
    if (held_load(context->ledger, held, &intake->payload, &payload, &context->fatal) < 0)
        return false;
    str index = scope_index(context->ledger, context->flow->name, held->index);
    origin.lane = lanes_get(&parts->lanes, held->source);
    origin.held = held->number;
    origin.epoch = held->epoch;
    origin.attempts = held->attempts;
    origin.read_ms = held->time_ms;
    origin.index = held->flags & HELD_MOVED ? index.ptr : NULL;
    origin.overwrites = payload.overwrites;
    origin.alone = payload.alone;
    origin.own_version = context->source_kind == SOURCE_LOCAL ? payload.own_version : 0;
    if (!(held->flags & HELD_DIRECT))
        return intake_record(intake, &payload.record, &origin, ordinal_now(intake, held, &payload));
    if (held->flags & HELD_DELETE)
        origin.stored = held->version - context->orders;
    intake_direct(intake, &payload.record, &origin,
                  &(struct mapped){
                      .ordinal = held->ordinal,
                      .is_delete = held->flags & HELD_DELETE,
                      .index = index,
                      .id = payload.id,
                      .routing = payload.routing,
                      .pipeline = payload.pipeline,
                      .version = held->version,
                      .body = payload.body,
                  });
    return true;
}
