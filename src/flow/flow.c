/* Puts the parts together, and is the source's sink. */
#include "flow/flow.h"

#include <assert.h>

#include "base/err.h"
#include "base/mem.h"
#include "flow/backlog.h"
#include "flow/inbox.h"
#include "flow/jobs.h"
#include "flow/sender.h"
#include "flow/watch/internal.h"
#include "outcome/scope.h"

struct flow {
    struct parts parts; /* first, so that a lane leads to its flow */
    struct order order;
    struct sender sender;
    struct watch *watch; /* or NULL */
    struct intake intake;
    struct inbox inbox;
    struct jobs jobs;
    struct backlog backlog;
    struct source_sink sink;
    bool frozen, stopping;
    int64_t lanes_due_ms;
    int64_t owes_retry_until_ms; /* one was put off for a moment */
};

static struct flow *flow_of(const struct lane *lane)
{
    return (struct flow *)lane->lanes->context;
}

/* A long queue is slow to work through the CPU's caches, and is worth it only when it collapses. */
static bool has_room_within(const struct flow *flow, size_t bytes)
{
    const struct context *context = &flow->parts.context;
    if (flow->parts.slots.full_queues && context->now_ms >= flow->sender.reads_far_until_ms)
        return false;
    return context->bytes < bytes && !flow->frozen && !flow->stopping && !context_failed(context) &&
           !share_is_spent(context->share) && !flow->parts.lanes.draining;
}

static bool has_room(void *arg)
{
    const struct flow *flow = arg;
    return has_room_within(flow, (size_t)flow->parts.context.flow->memory_bytes);
}

static int64_t oldest_pending_ms(const struct flow *flow)
{
    int64_t oldest_ms = CLOCK_NEVER;
    for (const struct lane *lane = flow->parts.lanes.first; lane; lane = lane->next) {
        const struct change *change = TAILQ_FIRST(&lane->pending);
        /* One that was held has the time of its first reading. */
        if (change)
            oldest_ms = min_i64(oldest_ms, max_i64(change->read_ms, lane->opened_ms));
    }
    return oldest_ms == CLOCK_NEVER ? 0 : oldest_ms;
}

/* ---- The sink ---- */

static str sink_stored_cursor(void *arg, const char *name)
{
    const struct context *context = &((struct flow *)arg)->parts.context;
    struct progress progress;
    progress_load(context->ledger, context->flow->name, name, &progress);
    return progress.cursor;
}

static struct lane *sink_open(void *arg, const struct source_start *start,
                              struct source_reading *reading_out)
{
    return lanes_open(&((struct flow *)arg)->parts.lanes, start, reading_out);
}

static int64_t sink_record(struct lane *lane, const struct record *record, bool is_followed)
{
    enum lane_news news;
    int64_t next = lane_receive(lane, record, is_followed, &news);
    if (news == LANE_NEW && backlog_is_outdated(lane, record))
        recorder_count(&flow_of(lane)->parts.recorder, OUTCOME_SUPERSEDED);
    else
        inbox_receive(&flow_of(lane)->inbox, lane, record, news);
    return next;
}

/* What was read before the break may be in memory alone by now, so it lands first. */
static bool sink_may_reopen(struct lane *lane)
{
    return TAILQ_EMPTY(&lane->pending) && STAILQ_EMPTY(&lane->inbox) && !lane->joined.lines;
}

static int64_t sink_position(struct lane *lane)
{
    return lane->state == LANE_READING && !lane->seeks_key ? lane->taken : -1;
}

static void sink_extent(struct lane *lane, int64_t high)
{
    lane->dirty |= high != lane->progress.high;
    lane->progress.high = high;
}

static void sink_trimmed(struct lane *lane, int64_t low)
{
    lane->dirty |= low > lane->progress.low;
    lane->progress.low = max_i64(low, lane->progress.low);
}

/* Held changes are sent again only once their lane's anchor has been read. */
static bool is_within_budget(const struct flow *flow)
{
    if (!recorder_is_full(&flow->parts.recorder))
        return true;
    for (const struct lane *lane = flow->parts.lanes.first; lane; lane = lane->next)
        if (lane->state == LANE_CHECKING)
            return true;
    return false;
}

/* Replays that wait for an anchor may have taken all the room, so it is read beside them. */
static bool sink_has_room(void *arg)
{
    const struct flow *flow = arg;
    const struct context *context = &flow->parts.context;
    bool seeks_anchor =
        context->now_ms < flow->order.wants_anchor_until_ms && !oldest_pending_ms(flow);
    return has_room_within(flow, seeks_anchor ? SIZE_MAX : (size_t)context->flow->memory_bytes) &&
           inbox_has_room(&flow->inbox) && is_within_budget(flow) &&
           context->now_ms >= flow->backlog.waits_until_ms;
}

static void sink_lease(void *arg, int64_t until_ms)
{
    ((struct flow *)arg)->parts.lanes.lease_until_ms = until_ms;
}

static void sink_assigned(void *arg, size_t lanes_in_all)
{
    struct lanes *lanes = &((struct flow *)arg)->parts.lanes;
    lanes->is_assigned = lanes->seen_is_stale = true;
    lanes->in_all = lanes_in_all;
}

static bool sink_drain(void *arg)
{
    struct flow *flow = arg;
    flow->parts.lanes.draining = true;
    if (flow->sender.flying)
        return false;
    /* A full disk must not keep the partitions from the rest of the group. */
    if (flow->frozen || lanes_are_durable(&flow->parts.lanes))
        return true;
    flow->parts.context.wants_commit = true;
    return false;
}

static struct source_commit sink_close(struct lane *lane)
{
    struct flow *flow = flow_of(lane);
    sender_unplan(&flow->sender);
    lane_leave_unanswered(lane);
    lane_save(lane);
    while (!TAILQ_EMPTY(&lane->pending))
        settle_leave(&flow->parts, TAILQ_FIRST(&lane->pending));
    flow->parts.lanes.draining = false;
    return lane_close(lane);
}

/* ---- Opening and closing ---- */

/* An index that the config names is checked at the start, when a refusal is a mistake in it. */
static void declare_targets(struct flow *flow)
{
    const struct conf_flow *conf = flow->parts.context.flow;
    struct buf index = {0};
    const char *topic;
    for (size_t i = 0; (topic = conf_flow_topic(conf, i)); i++, index.len = 0)
        if (topic[0] != '^' && (conf->kafka || !strchr(conf->index, '{')) &&
            map_index_of(flow->intake.map, str_of(topic), &index) && index.len)
            targets_get(&flow->parts.targets, buf_str(&index))->declared = !flow->watch;
    buf_free(&index);
}

static void load_held(struct parts *parts)
{
    struct context *context = &parts->context;
    parts->recorder.totals.held = 0;
    for (struct ledger_held *held = ledger_held_next(context->ledger, NULL), *next; held;
         held = next) {
        next = ledger_held_next(context->ledger, held);
        if (held->flow != context->name)
            continue;
        if (held->flags & HELD_REDELETE) {
            ledger_release(context->ledger, held);
            continue;
        }
        parts->recorder.totals.held++;
        /* Whatever blocked an index may have been mended before this start. */
        if (held->retry_ms)
            retries_schedule(&parts->retries, held,
                             held->flags & HELD_GATED ? context->now_ms : held->retry_ms);
    }
}

static void open_parts(struct parts *parts, const struct flow_options *options, int64_t now_ms)
{
    const struct conf_flow *conf = options->flow;
    const struct source_type *source = source_type_of(conf);
    struct context *context = &parts->context;
    struct totals *totals = &parts->recorder.totals;
    bool keyed = conf_flow_keyed(conf) && !conf->imports;
    scope_choose(options->ledger, options->conf, conf);
    recorder_init(&parts->recorder, options->ledger, options->rules, conf->name);
    *context = (struct context){
        .conf = options->conf,
        .flow = conf,
        .elastic = conf_cluster_of(options->conf, conf),
        .ledger = options->ledger,
        .share = options->share,
        .source_kind = source->kind,
        .name = parts->recorder.flow,
        .seed = options->seed,
        .keyed = keyed,
        .by_field = conf->version_field,
        .orders = keyed && !conf->watch,
        .folds = conf->merges && source->kind != SOURCE_FRESH,
        .keeps_to_lane = conf->by_offset || (conf->merges && source->kind == SOURCE_SHARED),
        .may_move = conf->routed_by == CONF_ROUTED_BY_FIELD,
        .routes_by_key = conf->routed_by == CONF_ROUTED_BY_KEY,
        .deletes_follow = conf->version_field || conf->routed_by == CONF_ROUTED_BY_KEY,
        .can_ask = keyed && source->kind != SOURCE_FRESH,
        .delivers = options->delivers,
        .deadline_ms = conf_deadline_ms(conf_cluster_of(options->conf, conf)),
        .now_ms = now_ms,
    };
    parts->targets = (struct targets){.context = context, .topology = options->topology};
    parts->lanes = (struct lanes){.context = context, .targets = &parts->targets};
    parts->handover = (struct handover){.lanes = &parts->lanes, .recorder = &parts->recorder};
    parts->retries = (struct retries){.context = context, .due_ms = CLOCK_NEVER};
    parts->slots = (struct slots){.context = context, .targets = &parts->targets};
    lanes_load(&parts->lanes, totals->running, totals->unsafe_until_ms);
    parts->has_crashed = totals->running;
    totals->running = parts->recorder.changed = true;
    totals->pending = 0;
    load_held(parts);
    if (conf->merges)
        fields_load(&parts->fields, options->ledger, conf);
    truncates_load(options->ledger, conf->name, &parts->truncates);
}

struct flow *flow_open(const struct flow_options *options, int64_t now_ms, struct escrow_err *err)
{
    struct map *map = map_open(options->conf, options->flow, err);
    struct joiner *joiner = NULL;
    if (map && options->flow->multiline && !(joiner = joiner_new(options->flow->multiline, err))) {
        err_prepend(err, "%s: flow %s", options->conf->path, options->flow->name);
        map_close(&map);
    }
    if (!map)
        return NULL;
    struct flow *flow = mem_zalloc(1, sizeof *flow);
    struct parts *parts = &flow->parts;
    open_parts(parts, options, now_ms);
    order_init(&flow->order, parts);
    sender_init(&flow->sender, parts, &flow->order);
    if (options->flow->watch) {
        flow->sender.checked = watch_note_names;
        flow->sender.checked_arg = flow->watch = watch_open(parts);
    }
    flow->intake = (struct intake){.parts = parts,
                                   .map = map,
                                   .watch = flow->watch,
                                   .backs_up = source_type_of(options->flow) == &source_pipe};
    flow->inbox =
        (struct inbox){.intake = &flow->intake,
                       .workers = workers_new(options->conf, options->flow, map, options->threads),
                       .joiner = joiner};
    flow->backlog = (struct backlog){.parts = parts};
    flow->jobs = (struct jobs){.intake = &flow->intake, .has_room = has_room, .arg = flow};
    flow->sink = (struct source_sink){
        .arg = flow,
        .stored_cursor = sink_stored_cursor,
        .open = sink_open,
        .record = sink_record,
        .reach_end = lane_reach_end,
        .interrupt = lane_interrupt,
        .may_reopen = sink_may_reopen,
        .position = sink_position,
        .cursor = lane_set_cursor,
        .extent = sink_extent,
        .trimmed = sink_trimmed,
        .has_room = sink_has_room,
        .committable = lane_committable,
        .lease = sink_lease,
        .assigned = sink_assigned,
        .drain = sink_drain,
        .close = sink_close,
    };
    if (options->delivers && parts->context.keyed)
        declare_targets(flow);
    return flow;
}

static void leave_all(struct parts *parts, struct slots *slots)
{
    struct buf changes = {0};
    size_t at = 0;
    for (const struct slot *slot; (slot = table_next(&slots->by_key, &at));)
        for (struct change *change = slot_oldest(slot); change; change = change_newer(change))
            buf_add(&changes, (str){(const char *)&change, sizeof(struct change *)});
    for (size_t i = 0; i < changes.len / sizeof(struct change *); i++)
        settle_leave(parts, ((struct change **)(void *)changes.ptr)[i]);
    buf_free(&changes);
}

void flow_close(struct flow **flow_inout)
{
    struct flow *flow = *flow_inout;
    if (!flow)
        return;
    struct parts *parts = &flow->parts;
    assert(!flow->jobs.first);
    sender_abandon(&flow->sender);
    leave_all(parts, &parts->slots);
    if (flow->watch)
        leave_all(parts, &flow->watch->slots);
    watch_free(flow->watch);
    sender_free(&flow->sender);
    order_free(&flow->order);
    backlog_free(&flow->backlog);
    slots_free(&parts->slots);
    fields_clear(&parts->fields);
    truncates_clear(&parts->truncates);
    retries_free(&parts->retries);
    handover_free(&parts->handover);
    lanes_free(&parts->lanes);
    workers_free(&flow->inbox.workers);
    joiner_free(&flow->inbox.joiner);
    prepared_clear(&flow->intake.prepared);
    targets_free(&parts->targets);
    recorder_clear(&parts->recorder);
    buf_free(&flow->intake.payload);
    map_close(&flow->intake.map);
    free(flow);
    *flow_inout = NULL;
}

const struct source_sink *flow_sink(struct flow *flow)
{
    return &flow->sink;
}

uint64_t flow_fingerprint(const struct flow *flow)
{
    return map_fingerprint(flow->intake.map);
}

struct watch *flow_watch(const struct flow *flow)
{
    return flow->watch;
}

void flow_set_identity(struct flow *flow, uint64_t identity, bool takes_any)
{
    flow->parts.lanes.identity = identity;
    flow->parts.lanes.takes_any_identity = takes_any;
}

void flow_set_mappings(struct flow *flow, json_t *mappings)
{
    map_set_mappings(flow->intake.map, mappings);
    if (flow->inbox.workers)
        workers_set_mappings(flow->inbox.workers, mappings);
}

void flow_set_importer(struct flow *flow, flow_importer *importer, void *arg)
{
    flow->intake.importer = importer;
    flow->intake.importer_arg = arg;
}

struct job *job_start(struct flow *flow, struct buf *steps, const struct job_options *options)
{
    return jobs_start(&flow->jobs, steps, options);
}

/* ---- Turns ---- */

/* Only its lane's owner sends a held change, and it finds the change in the commit if it is
 * another. */
static bool feed_retry(void *arg, struct ledger_held *held)
{
    enum {
        LOOK_AGAIN_MS = 1000
    };
    struct flow *flow = arg;
    struct parts *parts = &flow->parts;
    const struct lane *lane = lanes_find(&parts->lanes, held->source);
    bool lacks_lane = parts->context.source_kind == SOURCE_SHARED && parts->context.keyed &&
                      !(held->flags & HELD_MOVED) && (!lane || lane->state != LANE_READING);
    if (!lacks_lane && intake_held(&flow->intake, held, (struct origin){0}))
        return true;
    bool is_elsewhere = lacks_lane && parts->lanes.is_assigned && !(lane && lane_is_open(lane));
    retries_schedule(&parts->retries, held,
                     parts->context.now_ms + (is_elsewhere ? LOOK_AGAIN_MS : MOMENT_MS));
    flow->owes_retry_until_ms =
        is_elsewhere ? flow->owes_retry_until_ms : parts->context.now_ms + MOMENT_MS;
    return false;
}

void flow_set_time(struct flow *flow, int64_t now_ms)
{
    flow->parts.context.now_ms = now_ms;
}

void flow_step(struct flow *flow, int64_t now_ms)
{
    enum {
        LANES_EVERY_MS = 100
    };
    struct parts *parts = &flow->parts;
    flow_set_time(flow, now_ms);
    slots_wake(&parts->slots);
    order_step(&flow->order);
    if (context_failed(&parts->context))
        return;
    if (now_ms >= flow->lanes_due_ms) {
        flow->lanes_due_ms = now_ms + LANES_EVERY_MS;
        lanes_step(&parts->lanes);
    }
    if (!flow->frozen && !parts->lanes.draining)
        inbox_step(&flow->inbox, sink_has_room(flow));
    retries_step(&parts->retries, has_room, feed_retry, flow);
    jobs_feed(&flow->jobs);
    if (flow->watch && !flow->frozen && !flow->stopping)
        watch_step(flow->watch);
}

int64_t flow_due_ms(const struct flow *flow)
{
    const struct parts *parts = &flow->parts;
    int64_t now_ms = parts->context.now_ms;
    int64_t due_ms = min_i64(heap_due_ms(&parts->slots.timers), sender_due_ms(&flow->sender));
    /* Workers, and a decoder that has just begun to wait, are asked each millisecond. */
    if (parts->lanes.waiting || share_is_spent(parts->context.share))
        due_ms =
            min_i64(due_ms, now_ms + (now_ms - flow->inbox.moved_ms < MOMENT_MS ? 1 : MOMENT_MS));
    if (has_room((struct flow *)flow))
        due_ms = min_i64(due_ms, min_i64(parts->retries.due_ms, jobs_due_ms(&flow->jobs)));
    return due_ms;
}

const struct http_request *flow_next_request(struct flow *flow)
{
    return sender_next(&flow->sender);
}

struct ask *flow_next_ask(struct flow *flow)
{
    if (flow->order.is_asking || backlog_is_asking(&flow->backlog))
        return NULL;
    struct ask *ask = flow->stopping ? NULL : backlog_next_ask(&flow->backlog);
    return ask ? ask : order_next_ask(&flow->order);
}

void flow_take_answers(struct flow *flow)
{
    if (backlog_is_asking(&flow->backlog))
        backlog_take_answer(&flow->backlog);
    else
        order_take_answers(&flow->order);
}

void flow_note_asking(struct flow *flow, const char *trouble)
{
    struct context *context = &flow->parts.context;
    if (trouble)
        context_complain(context, "cannot ask the source whether changes are the newest: %s",
                         trouble);
    else
        context->waits_until_ms = max_i64(context->waits_until_ms, context->now_ms);
}

void flow_save(struct flow *flow)
{
    struct parts *parts = &flow->parts;
    parts->context.wants_commit = false;
    inbox_save(&flow->inbox);
    handover_count(&parts->handover, flow->stopping);
    for (struct lane *lane = parts->lanes.first; lane; lane = lane->next)
        lane_save(lane);
    if (!parts->recorder.changed)
        return;
    parts->recorder.totals.oldest_pending_ms = oldest_pending_ms(flow);
    recorder_store_totals(&parts->recorder);
}

bool flow_wants_commit(const struct flow *flow)
{
    return flow->parts.context.wants_commit;
}

bool flow_wants_lanes(const struct flow *flow)
{
    return flow->order.wants_lanes;
}

void flow_freeze(struct flow *flow, bool frozen)
{
    flow->frozen = flow->sender.halted = frozen;
    flow->jobs.halted = frozen || flow->stopping;
}

void flow_hurry(struct flow *flow)
{
    flow->sender.hurried = true;
    if (!flow->stopping || flow->intake.backs_up)
        inbox_end_events(&flow->inbox);
}

void flow_stop_reading(struct flow *flow)
{
    flow->stopping = flow->jobs.halted = true;
    flow_hurry(flow);
}

void flow_end(struct flow *flow)
{
    struct parts *parts = &flow->parts;
    flow_stop_reading(flow);
    if (flow->intake.backs_up)
        inbox_flush(&flow->inbox);
    flow_freeze(flow, true);
    sender_abandon(&flow->sender);
    for (struct lane *lane = parts->lanes.first; lane; lane = lane->next) {
        lane_leave_unanswered(lane);
        while (flow->intake.backs_up && !TAILQ_EMPTY(&lane->pending))
            settle_leave(parts, TAILQ_FIRST(&lane->pending));
    }
    moves_end(&flow->order.moves);
    parts->recorder.totals.running = false;
    parts->recorder.changed = true;
    flow_save(flow);
}

/* ---- Reports ---- */

void flow_stats(const struct flow *flow, struct flow_stats *stats_out)
{
    const struct parts *parts = &flow->parts;
    const struct context *context = &parts->context;
    const struct lanes *lanes = &parts->lanes;
    bool awaits_decoder = lanes->waiting && flow->inbox.is_stuck && !share_is_spent(context->share);
    *stats_out = (struct flow_stats){
        .totals = parts->recorder.totals,
        .changes = context->changes + lanes->waiting -
                   (flow->stopping && flow->watch ? watch_waiting(flow->watch) : 0),
        .requests = flow->sender.flying_count,
        .moves = context->moves,
        .lost = lanes->lost,
        .replica_failures = flow->sender.replica_failures,
        .lanes_elsewhere =
            lanes->in_all > lanes->open_count ? lanes->in_all - lanes->open_count : 0,
        .waits_until_ms = context->waits_until_ms,
        .owes_retries = context->delivers && (retries_are_owed(&parts->retries) ||
                                              context->now_ms <= flow->owes_retry_until_ms),
        .paused = flow->sender.pauses || flow->frozen || context->now_ms >= lanes->lease_until_ms,
        .is_full = recorder_is_full(&parts->recorder),
        .held_cost = parts->recorder.held_cost,
        .held_budget = parts->recorder.held_budget,
        .trouble = awaits_decoder ? "the decoder is waiting for a schema" : context->trouble.text,
        .fatal = context_failed(context) ? context->fatal.text : NULL,
    };
    uint32_t index = 0;
    if (parts->recorder.totals.held &&
        (stats_out->blocked = retries_any_shut(&parts->retries, &index)))
        stats_out->blocked_index = scope_index(context->ledger, context->flow->name, index);
    stats_out->totals.oldest_pending_ms = oldest_pending_ms(flow);
    memcpy(stats_out->failures, parts->recorder.failures, sizeof stats_out->failures);
}

json_t *flow_filter_counters(const struct flow *flow)
{
    json_t *counters = map_filter_counters(flow->intake.map);
    if (flow->inbox.workers)
        workers_add_counters(flow->inbox.workers, counters);
    return counters;
}

bool flow_has_lane(const struct flow *flow, str name)
{
    const struct lane *lane =
        lanes_find(&flow->parts.lanes, ledger_name_find(flow->parts.context.ledger, name));
    return lane && lane_is_open(lane);
}

void flow_settle(struct flow *flow, const struct settlement *settlement)
{
    for (struct lane *lane = flow->parts.lanes.first; lane; lane = lane->next) {
        struct settlement own = *settlement;
        for (int doubt = 0; doubt < DOUBT_COUNT; doubt++)
            if (lane->doubted_ms[doubt] > settlement->since_ms)
                own.doubts &= ~doubt_bit((enum doubt)doubt);
        progress_settle_lane(&lane->progress, lane->name, &own);
        lane->dirty = true;
    }
}

void flow_note_trouble(struct flow *flow, const char *trouble)
{
    err_format(&flow->parts.context.trouble, "%s", trouble);
}

bool flow_find_pending(const struct flow *flow, struct hash key, struct flow_pending *pending_out)
{
    const struct slot *slot = slots_find(&flow->parts.slots, key);
    if (!slot && flow->watch)
        slot = slots_find(&flow->watch->slots, key);
    const struct change *change = slot ? slot_newest(slot) : NULL;
    if (!change || (change->held && !change->is_backed_up))
        return false;
    *pending_out = (struct flow_pending){
        .version = change->version,
        .offset = change->record.offset,
        .source = change->position.lane,
        .attempts = change->attempts,
        .is_delete = change->position.is_delete,
        .failure = change->extra && change->extra->failure.type ? &change->extra->failure : NULL,
    };
    return true;
}

void flow_check(const struct flow *flow)
{
    invariants_check(&flow->parts, flow->watch ? &flow->watch->slots : NULL);
}
