#include <inttypes.h>
#include <stdarg.h>

#include "base/backoff.h"
#include "base/err.h"
#include "base/mem.h"
#include "flow/core.h"

enum {
    BACKOFF_FIRST_MS = 100,
    BACKOFF_MOST_MS = 5000
};

struct target *flow_target(struct flow *flow, str index)
{
    if (flow->last_target && str_equal(flow->last_target->text, index))
        return flow->last_target;
    struct hash key = hash_of(index, 0);
    struct target *target = table_get(&flow->targets, key);
    if (!target) {
        target = mem_zalloc(1, sizeof *target);
        target->name = ledger_name(flow->ledger, index);
        target->text = ledger_name_text(flow->ledger, target->name);
        if (flow->options.topology)
            target->placement = topology_placement(flow->options.topology, index);
        target->checked = !flow->keyed;
        target->check_due_ms = CLOCK_NEVER;
        table_put(&flow->targets, key, target);
        if (flow->keyed) {
            flow->unchecked++;
            batch_check_target(flow, target);
        }
    }
    return flow->last_target = target;
}

int64_t flow_backoff_ms(struct flow *flow, uint32_t tries)
{
    int64_t full_ms = backoff_ms(tries, BACKOFF_FIRST_MS, BACKOFF_MOST_MS);
    /* The same within one turn, so that the items of a request come back as one. */
    uint64_t jitter = hash_of(STR(""), flow->options.seed + (uint64_t)flow->now_ms).lo;
    return full_ms - (int64_t)(jitter % (uint64_t)(full_ms / 2));
}

bool flow_find_ack(struct flow *flow, struct hash key, struct ledger_entry *ack_out)
{
    struct escrow_err err;
    int found = ledger_find_ack(flow->ledger, key, ack_out, &err);
    if (found < 0)
        flow->fatal = err;
    return found > 0;
}

void flow_complain(struct flow *flow, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(flow->trouble.text, sizeof flow->trouble.text, format, args);
    va_end(args);
    log_limited(&flow->complaints, "flow %s: %s; trying again", flow->options.flow->name,
                flow->trouble.text);
}

/* An index that the config names is checked at the start, when a refusal is a mistake in it. */
static void declare_target(struct flow *flow, const char *topic)
{
    flow->scratch.len = 0;
    if (flow->keyed && topic[0] != '^' && map_index_of(flow->map, str_of(topic), &flow->scratch) &&
        flow->scratch.len)
        flow_target(flow, buf_str(&flow->scratch))->declared = !flow->watch;
}

struct flow *flow_open(const struct flow_options *options, int64_t now_ms, struct escrow_err *err)
{
    const struct conf_flow *conf = options->flow;
    struct map *map = map_open(options->conf, conf, err);
    if (!map)
        return NULL;
    struct flow *flow = mem_zalloc(1, sizeof *flow);
    flow->options = *options;
    flow->elastic = &options->conf->elastic;
    flow->ledger = options->ledger;
    flow->map = map;
    flow->doc = doc_new();
    flow->name = ledger_name(flow->ledger, str_of(conf->name));
    flow->keyed = conf_flow_keyed(conf);
    flow->own_versions = conf->version_field;
    flow->now_ms = flow->opened_ms = now_ms;
    flow->inbox_end = &flow->inbox;
    flow->concurrency = (size_t)flow->elastic->concurrency;
    flow->bulk_bytes = (size_t)flow->elastic->bulk_bytes;
    flow->lease_until_ms = flow->retries_due_ms = CLOCK_NEVER;
    lane_set_up_sink(flow);
    if (conf->watch)
        watch_open(flow);

    totals_load(flow->ledger, conf->name, &flow->totals);
    if (flow->totals.running)
        flow->totals.unsafe_until_ms = now_ms + conf_deadline_ms(flow->elastic);
    flow->totals.running = flow->totals_dirty = true;
    flow->totals.pending = 0;
    if (options->has_source && conf->kafka)
        for (size_t i = 0; i < conf->kafka->topics.count; i++)
            declare_target(flow, conf->kafka->topics.items[i]);
    else if (options->has_source && !strchr(conf->index, '{'))
        declare_target(flow, "");
    retry_load(flow);
    return flow;
}

void flow_close(struct flow **flow_inout)
{
    struct flow *flow = *flow_inout;
    if (!flow)
        return;
    batch_free_all(flow);
    order_free_all(flow);
    while (flow->lanes)
        lane_free(flow->lanes);
    watch_free(flow->watch);
    size_t at = 0;
    for (struct target *target; (target = table_next(&flow->targets, &at));) {
        heap_free(&target->retries);
        free(target->refusal);
        free(target);
    }
    table_free(&flow->targets);
    heap_free(&flow->retries);
    bulk_answer_free(&flow->answer);
    free(flow->pairs);
    buf_free(&flow->scratch);
    doc_free(&flow->doc);
    map_close(&flow->map);
    free(flow);
    *flow_inout = NULL;
}

const struct source_sink *flow_sink(struct flow *flow)
{
    return &flow->sink;
}

void flow_set_importer(struct flow *flow, flow_importer *importer, void *arg)
{
    flow->importer = importer;
    flow->importer_arg = arg;
}

void flow_step(struct flow *flow, int64_t now_ms)
{
    flow->now_ms = now_ms;
    order_wake(flow);
    if (*flow->fatal.text)
        return;
    lane_empty_inbox(flow);
    if (now_ms >= flow->retries_due_ms)
        retry_feed(flow);
    job_feed(flow);
    if (flow->watch)
        watch_step(flow);
}

int64_t flow_due_ms(const struct flow *flow)
{
    int64_t due_ms = clock_earlier(heap_due_ms(&flow->timers), batch_due_ms(flow));
    bool is_fresh = flow->now_ms - flow->inbox_moved_ms < DECODER_WAIT_MS;
    if (flow->inbox)
        due_ms = clock_earlier(due_ms, flow->now_ms + (is_fresh ? 1 : DECODER_WAIT_MS));
    if (flow_has_room(flow))
        due_ms = clock_earlier(due_ms, clock_earlier(flow->retries_due_ms, job_due_ms(flow)));
    return due_ms;
}

static int64_t oldest_pending_ms(const struct flow *flow)
{
    int64_t oldest_ms = CLOCK_NEVER;
    for (const struct lane *lane = flow->lanes; lane; lane = lane->next_lane)
        if (lane->first)
            oldest_ms = clock_earlier(oldest_ms, lane->first->origin.read_ms);
    return oldest_ms == CLOCK_NEVER ? 0 : oldest_ms;
}

void flow_save(struct flow *flow)
{
    handover_recount(flow);
    for (struct lane *lane = flow->lanes; lane; lane = lane->next_lane)
        lane_save(lane);
    if (!flow->totals_dirty)
        return;
    flow->totals_dirty = false;
    flow->totals.oldest_pending_ms = oldest_pending_ms(flow);
    totals_store(flow->ledger, flow->options.flow->name, &flow->totals);
}

void flow_freeze(struct flow *flow, bool frozen)
{
    flow->frozen = frozen;
}

void flow_hurry(struct flow *flow)
{
    flow->hurried = true;
}

void flow_stop_reading(struct flow *flow)
{
    flow->stopping = flow->hurried = true;
}

/* Nobody can read a pipe again, so what it gave is held, and sent by the next run. */
static void hold_unrepeatable(struct flow *flow, struct lane *lane)
{
    struct failure failure = {0};
    failure_set(&failure, FAILURE_UNAVAILABLE, "stopped",
                "escrow stopped before the cluster answered%s%s", *flow->trouble.text ? ": " : "",
                flow->trouble.text);
    while (lane->first)
        outcome_hold(flow, lane->first, &failure, "its source cannot be read again", flow->now_ms);
    failure_clear(&failure);
}

void flow_end(struct flow *flow)
{
    if (flow->flying)
        flow->totals.unsafe_until_ms = flow->now_ms + conf_deadline_ms(flow->elastic);
    flow->stopping = flow->frozen = true;
    batch_free_all(flow);
    for (struct lane *lane = flow->lanes; lane; lane = lane->next_lane)
        if (lane->kind == SOURCE_FRESH && flow->options.flow->file)
            hold_unrepeatable(flow, lane);
    flow->totals.running = false;
    flow->totals_dirty = true;
    flow_save(flow);
}

void flow_stats(const struct flow *flow, struct flow_stats *stats_out)
{
    *stats_out = (struct flow_stats){
        .totals = flow->totals,
        .changes =
            flow->changes + (flow->inbox != NULL) - (flow->stopping ? watch_waiting(flow) : 0),
        .requests = flow->flying_count,
        .moves = flow->moves,
        .lost = flow->lost,
        .replica_failures = flow->replica_failures,
        .owes_retries = retry_is_owed(flow),
        .paused = flow->pauses || flow->frozen || flow->now_ms >= flow->lease_until_ms,
        .trouble = flow->inbox ? "the decoder is waiting for a schema" : flow->trouble.text,
        .fatal = *flow->fatal.text ? flow->fatal.text : NULL,
    };
    stats_out->totals.oldest_pending_ms = oldest_pending_ms(flow);
    memcpy(stats_out->failures, flow->failures, sizeof flow->failures);
}

json_t *flow_filter_counters(const struct flow *flow)
{
    return map_filter_counters(flow->map);
}

bool flow_has_lane(const struct flow *flow, str name)
{
    return lane_named(flow, ledger_name_find(flow->ledger, name));
}

bool flow_find_pending(const struct flow *flow, struct hash key, struct flow_pending *pending_out)
{
    const struct slot *slot = table_get(&flow->slots, key);
    if (!slot)
        slot = watch_slot(flow, key);
    const struct change *change = slot ? slot->newest : NULL;
    if (!change || change->origin.held)
        return false;
    *pending_out = (struct flow_pending){
        .version = change->version,
        .offset = change->record.offset,
        .source = change->origin.source,
        .attempts = change->origin.attempts,
        .is_delete = change_is(change, HELD_DELETE),
        .failure = change->extra && change->extra->failure.type ? &change->extra->failure : NULL,
    };
    return true;
}
