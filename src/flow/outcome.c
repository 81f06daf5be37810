/* The four ways in which a change ends: acked, superseded, dropped, held. */
#include "base/mem.h"
#include "flow/core.h"
#include "json/failure_text.h"
#include "json/span.h"

static void release(struct flow *flow, struct ledger_held *held)
{
    if (held->flags & HELD_ECHO)
        flow->echoes--;
    else
        flow->totals.held--;
    flow->held_is_stale |= !(held->flags & HELD_ECHO);
    ledger_release(flow->ledger, held);
}

static void count(struct flow *flow, enum job_outcome outcome)
{
    flow->totals.acked += outcome == JOB_ACKED;
    flow->totals.superseded += outcome == JOB_SUPERSEDED;
    flow->totals.dropped += outcome == JOB_DROPPED;
}

static void end(struct flow *flow, struct change *change, enum job_outcome outcome)
{
    if (change->origin.held && outcome != JOB_STILL_HELD)
        release(flow, ledger_held_get(flow->ledger, change->origin.held));
    if (!change_is(change, HELD_ECHO))
        count(flow, outcome);
    if (change->origin.job)
        job_count(change->origin.job, outcome);
    flow->totals_dirty = true;
    flow->moves++;
    change_discard(flow, change);
}

static struct ledger_entry entry_of(const struct flow *flow, const struct change *change)
{
    return (struct ledger_entry){
        .key = change->key,
        .flow = flow->name,
        .source = change->origin.source,
        .index = change->target ? change->target->name : 0,
        .flags = (change_is(change, HELD_DELETE) ? LEDGER_DELETED : 0) |
                 (flow->keyed ? 0 : LEDGER_EXPIRES) | (change->mended ? LEDGER_MENDED : 0),
        .attempts = change->origin.attempts,
        .offset = change->record.offset,
        .version = change_sent_version(change),
        .seq_no = -1,
        .time_ms = flow->now_ms,
        .id = change_is(change, HELD_NO_ID) ? STR_ABSENT : change->id,
        .routing = change->routing,
    };
}

static struct ledger_held *store_held(struct flow *flow, const struct change *change,
                                      struct ledger_held held, struct held_payload payload)
{
    held.key = change->key;
    held.flow = flow->name;
    held.source = change->origin.source;
    held.index = change->target ? change->target->name : 0;
    held.attempts = change->origin.attempts;
    held.offset = change->record.offset;
    held.time_ms = change->origin.read_ms;
    payload.clock = flow->own_versions ? change->origin.clock : change->version;
    payload.floor = change->origin.floor;
    payload.id = change->id;
    payload.routing = change->routing;
    flow->scratch.len = 0;
    held_pack(&flow->scratch, &payload);
    return ledger_hold(flow->ledger, &held, buf_str(&flow->scratch));
}

/* A write of unknown outcome may land after the cluster has forgotten this delete. */
static void schedule_echo(struct flow *flow, const struct change *change, int64_t version)
{
    struct ledger_held echo = {
        .flags = HELD_ECHO | HELD_DELETE | HELD_DIRECT,
        .version = flow->own_versions ? version : change->version,
        .retry_ms = flow->totals.unsafe_until_ms,
    };
    struct held_payload payload = {.record = {.offset = change->record.offset}};
    retry_schedule(flow, store_held(flow, change, echo, payload), echo.retry_ms);
    flow->echoes++;
}

static uint32_t concrete_name(struct flow *flow, struct target *target, str raw)
{
    if (!raw.ptr)
        return target->name;
    if (!target->concrete || !span_name_is(raw, target->concrete_text)) {
        flow->scratch.len = 0;
        span_text(span_of_name(raw), &flow->scratch);
        target->concrete = ledger_name(flow->ledger, buf_str(&flow->scratch));
        target->concrete_text = ledger_name_text(flow->ledger, target->concrete);
    }
    return target->concrete;
}

static void supersede_older_in_memory(struct flow *flow, const struct change *change,
                                      struct stamp stamp)
{
    for (struct change *older = change->older, *next; older; older = next) {
        next = older->older;
        if (order_supersedes(flow, stamp, stamp_of(older)))
            end(flow, older, JOB_SUPERSEDED);
    }
}

static void supersede_older(struct flow *flow, const struct change *change, struct stamp stamp)
{
    supersede_older_in_memory(flow, change, stamp);
    struct ledger_held *next;
    for (struct ledger_held *held = ledger_held_next_of(flow->ledger, change->key, NULL);
         held && held->version <= stamp.version; held = next) {
        next = ledger_held_next_of(flow->ledger, change->key, held);
        if (!held->busy && held->flow == flow->name &&
            order_supersedes(flow, stamp, stamp_of_held(held)))
            outcome_release(flow, held, STR_ABSENT);
    }
}

static void record_drop(struct flow *flow, const struct change *change, str why)
{
    struct ledger_entry entry = entry_of(flow, change);
    entry.version = change->version;
    entry.reason = why;
    ledger_drop(flow->ledger, &entry);
}

/* A tombstone finds its version by offsets, and must not take one of the old topic's for new. */
static bool outlived_its_offset(struct flow *flow, const struct change *change)
{
    struct progress progress;
    const char *lane = ledger_name_text(flow->ledger, change->origin.source).ptr;
    return flow->own_versions && change->origin.held && lane &&
           progress_load(flow->ledger, flow->options.flow->name, lane, &progress) &&
           change->origin.read_ms < progress.base >> 20;
}

void outcome_ack(struct flow *flow, struct change *change, const struct bulk_item *item,
                 int64_t sent_ms)
{
    if (change->extra && change->extra->index) {
        char *why = mem_printf("a rule sent it to index %s", change->extra->index);
        outcome_drop(flow, change, str_of(why));
        free(why);
        return;
    }
    struct ledger_entry entry = entry_of(flow, change), known;
    struct stamp stamp = stamp_of(change);
    if (entry.version < 0)
        stamp.version = entry.version = item->version > 0 ? item->version : 0;
    if (outlived_its_offset(flow, change))
        entry.offset = -1;
    entry.concrete = concrete_name(flow, change->target, item->index);
    entry.seq_no = item->seq_no;
    entry.primary_term = item->primary_term;
    /* "It exists already" says less than the ack of the write that made it. */
    if (item->status != 409 || !flow_find_ack(flow, change->key, &known))
        ledger_ack(flow->ledger, &entry);
    if (change->dropped_why.ptr)
        record_drop(flow, change, change->dropped_why);
    if (change->target->blocked_tries)
        retry_note_target(flow, change->target, false);
    supersede_older(flow, change, stamp);
    if (stamp.is_delete && sent_ms < flow->totals.unsafe_until_ms &&
        !change_is(change, HELD_ECHO) && !flow->watch)
        schedule_echo(flow, change, entry.version);
    end(flow, change, change->dropped_why.ptr ? JOB_DROPPED : JOB_ACKED);
}

void outcome_witness(struct flow *flow, struct change *change, enum job_outcome outcome)
{
    if (outcome != JOB_DROPPED)
        supersede_older(flow, change, stamp_of(change));
    end(flow, change, outcome);
}

void outcome_witness_held(struct flow *flow, struct ledger_held *held, enum job_outcome outcome)
{
    struct change stand_in = {.key = held->key};
    struct stamp stamp = stamp_of_held(held);
    count(flow, outcome);
    release(flow, held);
    if (outcome != JOB_DROPPED && stamp.version < INT64_MAX)
        supersede_older(flow, &stand_in, stamp);
    flow->totals_dirty = true;
}

void outcome_supersede(struct flow *flow, struct change *change)
{
    /* Left behind, an older one would lend its columns to the next change that lacks them. */
    supersede_older_in_memory(flow, change, stamp_of(change));
    end(flow, change, JOB_SUPERSEDED);
}

void outcome_drop(struct flow *flow, struct change *change, str why)
{
    record_drop(flow, change, why);
    end(flow, change, JOB_DROPPED);
}

/* A record's version may differ from one reading to the next; a rebuilt topic's offsets repeat. */
static bool is_same_record(const struct flow *flow, const struct change *change, int64_t version,
                           const struct ledger_held *held)
{
    const struct lane *lane = change->origin.lane;
    if (held->offset != change->record.offset || held->source != change->origin.source ||
        held->flow != flow->name || held->flags & HELD_ECHO)
        return false;
    if (!lane)
        return held->version == version;
    return flow->own_versions ? held->time_ms >= lane->progress.base >> 20
                              : held->version > lane->progress.base;
}

/* The same record, held by an earlier reading of it. */
static struct ledger_held *find_twin(struct flow *flow, const struct change *change,
                                     int64_t version)
{
    /* Records come in order, so looking is needed only for one that the lane has read before. */
    if (change->origin.lane && change->record.offset >= change->origin.lane->settled_below)
        return NULL;
    int64_t offset = change->record.offset;
    for (struct ledger_held *held = NULL;
         (held = ledger_held_next_at(flow->ledger, change->key, held, offset, offset));)
        if (is_same_record(flow, change, version, held))
            return held;
    return NULL;
}

static bool is_superseded(struct flow *flow, struct change *change)
{
    struct ledger_entry ack;
    if (!flow->keyed || change->guarded || change->version < 0 || change_is(change, HELD_NO_ID) ||
        !flow_find_ack(flow, change->key, &ack) || ack.version <= change->version)
        return false;
    return (ack.source != change->origin.source || ack.offset != change->record.offset) &&
           order_against_ack(flow, change, &ack) == ORDER_SUPERSEDED;
}

void outcome_hold(struct flow *flow, struct change *change, const struct failure *failure,
                  const char *why, int64_t retry_ms)
{
    if (is_superseded(flow, change)) {
        outcome_supersede(flow, change);
        return;
    }
    /* Where the version field could not be read, no version is known to be later. */
    int64_t version =
        change->version < 0 && !change_is(change, HELD_DELETE) ? INT64_MAX : change->version;
    struct ledger_held *twin = change->origin.held ? NULL : find_twin(flow, change, version);
    if (twin && twin->busy) {
        end(flow, change, JOB_STILL_HELD);
        return;
    }
    struct ledger_held held = {
        .number = twin ? twin->number : change->origin.held,
        .cause = held_cause(flow->ledger, failure),
        .flags = change->origin.flags,
        .version = version,
        .retry_ms = retry_ms,
    };
    struct buf error = {0};
    failure_add_json(failure, &error);
    struct held_payload payload = {
        .record = change->record,
        .pipeline = change->pipeline,
        .body = change->body,
        .error = buf_str(&error),
        .why = str_of(why),
    };
    struct ledger_held *stored = store_held(flow, change, held, payload);
    buf_free(&error);
    handover_note_held(flow, stored);
    if (retry_ms)
        retry_schedule(flow, stored, retry_ms);
    if (!held.number) {
        flow->totals.held++;
        /* Not the reason, which may quote the document. */
        log_limited(&flow->holds, "flow %s: held %.*s%s%.*s (%s): %s%s%s; see `escrow held`",
                    flow->options.flow->name,
                    STR_ARG(change->target ? change->target->text : STR("a change")),
                    change->id.ptr ? "/" : "", STR_ARG(change->id),
                    failure_class_name(failure->class), failure->type,
                    failure->field ? " in field " : "", failure->field ? failure->field : "");
    }
    end(flow, change, JOB_STILL_HELD);
}

void outcome_release(struct flow *flow, struct ledger_held *held, str dropped_why)
{
    struct held_payload payload;
    struct buf bytes = {0};
    if (dropped_why.ptr && held_load(flow->ledger, held, &bytes, &payload, &flow->fatal) == 0)
        ledger_drop(flow->ledger, &(struct ledger_entry){
                                      .key = held->key,
                                      .flow = held->flow,
                                      .source = held->source,
                                      .index = held->index,
                                      .flags = flow->keyed ? 0 : LEDGER_EXPIRES,
                                      .attempts = held->attempts,
                                      .offset = held->offset,
                                      .version = held->version,
                                      .seq_no = -1,
                                      .time_ms = flow->now_ms,
                                      .id = held->flags & HELD_NO_ID ? STR_ABSENT : payload.id,
                                      .reason = dropped_why,
                                  });
    buf_free(&bytes);
    if (!(held->flags & HELD_ECHO))
        count(flow, dropped_why.ptr ? JOB_DROPPED : JOB_SUPERSEDED);
    release(flow, held);
    flow->totals_dirty = true;
    flow->moves++;
}
