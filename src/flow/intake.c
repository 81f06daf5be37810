/* Records become changes, which own their bytes. */
#include "base/err.h"
#include "base/mem.h"
#include "flow/core.h"

static inline str keep(char **to, str bytes)
{
    if (!bytes.ptr)
        return bytes;
    str kept = {memcpy(*to, bytes.ptr, bytes.len), bytes.len};
    *to += bytes.len;
    return kept;
}

/* Stands for a missing identity, so that reading the record again does not hold it twice. */
static struct hash position_key(const struct flow *flow, const struct record *record,
                                const struct origin *origin)
{
    int64_t position[] = {flow->name, origin->source, record->offset, origin->flags & HELD_SECOND};
    return hash_of((str){(const char *)position, sizeof position}, hash_of(record->value, 0).lo);
}

static struct change *change_new(struct flow *flow, const struct record *record,
                                 const struct origin *origin, const struct mapped *mapped)
{
    str why = mapped->verdict == ESCROW_DROP ? str_of(mapped->failure->reason) : STR_ABSENT;
    bool shares_body = str_contains(record->value, mapped->body);
    size_t bytes = sizeof(struct change) + record->topic.len + record->key.len + record->value.len +
                   record->headers.len + mapped->id.len + mapped->routing.len +
                   mapped->pipeline.len + mapped->unchanged.len + why.len +
                   (shares_body ? 0 : mapped->body.len);
    struct target *target = mapped->index.ptr ? flow_target(flow, mapped->index) : NULL;
    bool has_id = target && mapped->id.ptr;
    struct hash key =
        has_id ? ledger_key(target->name, mapped->id)
               : ledger_key_within(target ? target->name : 0, position_key(flow, record, origin));
    /* The copying hides the wait for the slot's cell. */
    table_prefetch(&flow->slots, key);
    struct change *change = mem_alloc(bytes);
    char *to = (char *)(change + 1);
    change->before = change->after = change->older = change->newer = NULL;
    change->slot = NULL;
    change->extra = NULL;
    change->resends = change->conflicts = 0;
    change->mended = change->watched = false;
    change->guarded = flow->watch && !flow->own_versions;
    change->origin = *origin;
    change->bytes = bytes + sizeof(struct slot) + 2 * sizeof(struct table_cell);
    change->version = flow->own_versions ? mapped->version : origin->clock;
    change->record = *record;
    change->id = keep(&to, mapped->id);
    change->routing = keep(&to, mapped->routing);
    change->pipeline = keep(&to, mapped->pipeline);
    change->unchanged = keep(&to, mapped->unchanged);
    change->dropped_why = keep(&to, why);
    change->record.topic = keep(&to, record->topic);
    change->record.key = keep(&to, record->key);
    change->record.headers = keep(&to, record->headers);
    change->record.value = keep(&to, record->value);
    change->body = shares_body
                       ? (str){change->record.value.ptr + (mapped->body.ptr - record->value.ptr),
                               mapped->body.len}
                       : keep(&to, mapped->body);
    change->target = target;
    change->key = key;
    change->origin.flags |= (mapped->is_delete ? HELD_DELETE : 0) | (has_id ? 0 : HELD_NO_ID);

    if (origin->lane)
        lane_track(origin->lane, change);
    if (origin->job)
        job_retain(origin->job);
    if (origin->held)
        ledger_held_get(flow->ledger, origin->held)->busy = true;
    flow->totals.pending += !origin->held;
    flow->totals_dirty = true;
    flow->changes++;
    flow->bytes += change->bytes;
    return change;
}

struct change_extra *change_extra(struct change *change)
{
    if (!change->extra)
        change->extra = mem_zalloc(1, sizeof *change->extra);
    return change->extra;
}

void change_set_body(struct flow *flow, struct change *change, str body)
{
    struct change_extra *extra = change_extra(change);
    struct buf copy = {0};
    buf_add(&copy, body);
    flow->bytes += copy.cap - extra->body.cap;
    buf_free(&extra->body);
    extra->body = copy;
    change->body = buf_str(&copy);
}

void change_discard(struct flow *flow, struct change *change)
{
    struct ledger_held *held =
        change->origin.held ? ledger_held_get(flow->ledger, change->origin.held) : NULL;
    if (held)
        held->busy = false;
    if (change->watched)
        watch_forget(flow, change);
    if (change->slot)
        order_remove(change);
    if (change->origin.lane)
        lane_untrack(change->origin.lane, change);
    if (change->origin.job)
        job_let_go(change->origin.job);
    if (change->extra) {
        flow->bytes -= change->extra->body.cap;
        buf_free(&change->extra->body);
        free(change->extra->index);
        free(change->extra->pipeline);
        failure_clear(&change->extra->failure);
        free(change->extra);
    }
    flow->totals.pending -= !change->origin.held;
    flow->changes--;
    flow->bytes -= change->bytes;
    free(change);
}

static void admit(struct flow *flow, struct change *change, const struct mapped *mapped)
{
    if (mapped->verdict == ESCROW_DROP && !mapped->is_delete)
        outcome_drop(flow, change, change->dropped_why);
    else if (flow->watch && (!change->origin.job || change->origin.floor == REPLAY_UNSENT))
        watch_add(flow, change);
    else
        order_add(flow, change);
}

/* The rules see a failure of the decoder or filters at once, while the map can still try again. */
static void intake_failed(struct flow *flow, const struct record *record, struct origin origin,
                          struct mapped *mapped, str index)
{
    struct rules_decision decision;
    uint8_t resends = 0;
    do {
        decide_ask(flow,
                   &(struct rules_case){
                       .failure = mapped->failure,
                       .is_delete = mapped->is_delete,
                       .index = mapped->index,
                       .id = mapped->id,
                       .attempts = ++origin.attempts,
                       .age_ms = flow->now_ms - origin.read_ms,
                       .record = record,
                       .body = mapped->body,
                   },
                   &decision);
        if (decision.verb != RULES_RESEND || !decision.body.ptr || resends++ == RULES_MAX_RESENDS)
            break;
        map_again(flow->map, decision.body, mapped);
        if (index.ptr)
            mapped->index = index;
    } while (mapped->verdict == ESCROW_FAIL);

    if (mapped->verdict == ESCROW_FAIL && mapped->failure->class == FAILURE_DECODE)
        origin.flags |= HELD_WHOLE;
    struct change *change = change_new(flow, record, &origin, mapped);
    if (mapped->verdict == ESCROW_FAIL) {
        decide_apply(flow, change, mapped->failure, &decision);
        return;
    }
    change->resends = resends;
    change->mended = true;
    decide_redirect(change, &decision);
    admit(flow, change, mapped);
}

static bool is_wanted(struct flow *flow, const struct mapped *mapped, const struct hash *only)
{
    return !only || !mapped->index.ptr || !mapped->id.ptr ||
           hash_equal(*only, ledger_key(ledger_name(flow->ledger, mapped->index), mapped->id));
}

/* What the record says is counted under the proxy's flow, and the record itself as acked here. */
static void intake_import(struct flow *flow, const struct record *record, struct origin origin)
{
    struct escrow_err err;
    struct failure failure = {0};
    if (!flow->importer) {
        err_format(&flow->fatal, "an import flow takes in records only in `escrow run`");
        return;
    }
    origin.flags = HELD_WHOLE;
    struct change *change = change_new(flow, record, &origin, &(struct mapped){0});
    str lane = ledger_name_text(flow->ledger, origin.source);
    if (flow->importer(flow->importer_arg, lane, record, &err) == 0) {
        outcome_witness(flow, change, JOB_ACKED);
        return;
    }
    failure_set(&failure, FAILURE_DECODE, "invalid_exchange", "%s", err.text);
    outcome_hold(flow, change, &failure, "it is not a recorded exchange", 0);
    failure_clear(&failure);
}

bool intake_record(struct flow *flow, const struct record *record, const struct origin *origin,
                   const struct hash *only, const char *index)
{
    if (flow->options.flow->imports) {
        intake_import(flow, record, *origin);
        return true;
    }
    size_t count = map_record(flow->map, record);
    size_t from = 0, to = count;
    if (origin->held && !(origin->flags & HELD_WHOLE) && count > 1) {
        from = origin->flags & HELD_SECOND ? 1 : 0;
        to = from + 1;
    }
    for (size_t i = from; i < to; i++) {
        struct mapped mapped;
        map_change(flow->map, i, &mapped);
        if (!is_wanted(flow, &mapped, only))
            continue;
        struct origin own = *origin;
        own.flags = (i ? HELD_SECOND : 0) | (index ? HELD_MOVED : 0);
        if (i > from)
            own.held = 0;
        if (index)
            mapped.index = str_of(index);
        if (mapped.verdict == ESCROW_FAIL)
            intake_failed(flow, record, own, &mapped, str_of(index));
        else
            admit(flow, change_new(flow, record, &own, &mapped), &mapped);
    }
    return count;
}

void intake_direct(struct flow *flow, const struct record *record, const struct origin *origin,
                   const struct mapped *mapped)
{
    struct change *change = change_new(flow, record, origin, mapped);
    change->origin.flags |= HELD_DIRECT;
    order_add(flow, change);
}

bool intake_held(struct flow *flow, struct ledger_held *held, struct job *job, int64_t stored)
{
    struct held_payload payload;
    struct buf copy = {0};
    if (held_load(flow->ledger, held, &copy, &payload, &flow->fatal) < 0) {
        buf_free(&copy);
        return false;
    }
    struct origin origin = {
        .job = job,
        .held = held->number,
        .source = held->source,
        .attempts = held->attempts,
        .flags = held->flags,
        .clock = payload.clock,
        .floor = flow->watch ? stored : payload.floor,
        .read_ms = held->time_ms,
    };
    str index = ledger_name_text(flow->ledger, held->index);
    bool taken = true;
    if (held->flags & HELD_DIRECT)
        intake_direct(flow, &payload.record, &origin,
                      &(struct mapped){
                          .is_delete = held->flags & HELD_DELETE,
                          .index = index,
                          .id = payload.id,
                          .routing = payload.routing,
                          .pipeline = payload.pipeline,
                          .version = held->version,
                          .body = payload.body,
                      });
    else
        taken = intake_record(flow, &payload.record, &origin, NULL,
                              held->flags & HELD_MOVED ? index.ptr : NULL);
    buf_free(&copy);
    return taken;
}
