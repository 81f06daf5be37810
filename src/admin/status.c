#include "admin/report.h"
#include "base/clock.h"
#include "base/mem.h"
#include "daemon/health.h"
#include "outcome/doubt.h"
#include "proxy/exchange.h"
#include "verify/schedule.h"

struct tally {
    const struct conf *conf;
    struct ledger *ledger;
    json_t *flows;
    struct totals sum;
    bool has_trouble;
};

struct lanes {
    const struct conf_flow *flow; /* or NULL */
    const struct flow *running;   /* or NULL */
    json_t *list, *doubts;
    int64_t lag, lost;
};

static void set_number(json_t *object, const char *name, int64_t value)
{
    json_object_set_new(object, name, json_integer(value));
}

static void set_counts(json_t *object, const struct totals *totals)
{
    set_number(object, "read",
               (int64_t)(totals->acked + totals->superseded + totals->dropped + totals->held +
                         totals->pending));
    set_number(object, "acked", (int64_t)totals->acked);
    set_number(object, "superseded", (int64_t)totals->superseded);
    set_number(object, "dropped", (int64_t)totals->dropped);
    set_number(object, "held", (int64_t)totals->held);
    set_number(object, "pending", (int64_t)totals->pending);
}

static void add_doubt(struct lanes *lanes, str lane, enum doubt doubt)
{
    struct buf remedy = {0};
    if (lanes->flow)
        doubt_add_remedy(doubt, lanes->flow, &remedy);
    json_array_append_new(lanes->doubts,
                          json_pack("{s:o, s:s, s:s, s:s}", "source", failure_json_text(lane),
                                    "doubt", doubt_name(doubt), "text", doubt_text(doubt), "remedy",
                                    buf_text(&remedy)));
    buf_free(&remedy);
}

static void add_lane(void *arg, str name, const struct progress *progress)
{
    struct lanes *lanes = arg;
    bool elsewhere = lanes->running && progress->group_hash && !flow_has_lane(lanes->running, name);
    int64_t lag =
        !elsewhere && progress->high > progress->read ? progress->high - progress->read : 0;
    json_t *gaps = json_array();
    for (size_t i = 0; i < progress->gap_count; i++)
        json_array_append_new(gaps,
                              json_pack("{s:I, s:I}", "first", (json_int_t)progress->gaps[i].from,
                                        "last", (json_int_t)progress->gaps[i].to - 1));
    json_array_append_new(
        lanes->list,
        json_pack("{s:o, s:I, s:I, s:b, s:b, s:I, s:I, s:I, s:I, s:I, s:o}", "name",
                  failure_json_text(name), "low", (json_int_t)progress->low, "high",
                  (json_int_t)progress->high, "elsewhere", elsewhere, "seen_whole",
                  progress->seen_from <= progress->low, "inherited",
                  (json_int_t)progress_inherited(progress), "next", (json_int_t)progress->next,
                  "lag", (json_int_t)lag, "seen_from", (json_int_t)progress->seen_from, "lost",
                  (json_int_t)progress->lost, "gaps", gaps));
    for (int doubt = 0; doubt < DOUBT_COUNT; doubt++)
        if (progress->doubts & doubt_bit((enum doubt)doubt))
            add_doubt(lanes, name, (enum doubt)doubt);
    lanes->lag += lag;
    lanes->lost += progress->lost;
}

static json_t *add_flow(struct tally *tally, const char *name, const struct flow *running,
                        const char *state, const struct totals *totals)
{
    struct escrow_err ignored;
    struct lanes lanes = {.flow = conf_flow_named(tally->conf, name, &ignored),
                          .running = running,
                          .list = json_array(),
                          .doubts = json_array()};
    json_t *flow = json_pack("{s:s, s:s}", "name", name, "state", state);
    progress_each(tally->ledger, name, add_lane, &lanes);
    set_counts(flow, totals);
    set_number(flow, "lag", lanes.lag);
    set_number(flow, "lost", lanes.lost);
    json_object_set_new(flow, "oldest_pending",
                        totals->oldest_pending_ms
                            ? json_real((double)(clock_now_ms() - totals->oldest_pending_ms) / 1000)
                            : json_null());
    set_number(flow, "doubt_count", (int64_t)json_array_size(lanes.doubts));
    json_object_set_new(flow, "doubts", lanes.doubts);
    json_object_set_new(flow, "settled", settlement_load(tally->ledger, name));
    json_object_set_new(flow, "sources", lanes.list);
    json_array_append_new(tally->flows, flow);
    tally->sum.acked += totals->acked;
    tally->sum.superseded += totals->superseded;
    tally->sum.dropped += totals->dropped;
    tally->sum.held += totals->held;
    tally->sum.pending += totals->pending;
    return flow;
}

static void set_attempts(json_t *flow, const uint64_t counts[FAILURE_CLASS_COUNT], json_t *filters)
{
    json_t *failures = json_object();
    for (int class = 0; class < FAILURE_CLASS_COUNT; class ++)
        if (counts[class])
            set_number(failures, failure_class_name((enum failure_class) class),
                       (int64_t)counts[class]);
    json_object_set_new(flow, "failures", failures);
    json_object_set_new(flow, "filters", filters);
}

static json_t *add_running_flow(struct tally *tally, const struct flow *running, const char *name,
                                const char *state)
{
    struct flow_stats stats;
    flow_stats(running, &stats);
    json_t *flow = add_flow(tally, name, running, state, &stats.totals);
    set_number(flow, "replica_failures", (int64_t)stats.replica_failures);
    set_number(flow, "partitions_elsewhere", (int64_t)stats.lanes_elsewhere);
    set_number(flow, "held_bytes", (int64_t)stats.held_cost);
    set_number(flow, "held_budget", (int64_t)stats.held_budget);
    set_attempts(flow, stats.failures, flow_filter_counters(running));
    return flow;
}

/* Consumes the troubles, and adds one for each kind of doubt. */
static void set_health(struct tally *tally, json_t *flow, json_t *troubles)
{
    const json_t *doubts = json_object_get(flow, "doubts");
    if (json_array_size(troubles))
        json_object_set(flow, "trouble", json_object_get(json_array_get(troubles, 0), "text"));
    for (int kind = 0; kind < DOUBT_COUNT; kind++) {
        const char *name, *source, *remedy, *first = NULL, *first_remedy = NULL;
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(doubts); i++)
            if (json_unpack(json_array_get(doubts, i), "{s:s, s:s, s:s}", "doubt", &name, "source",
                            &source, "remedy", &remedy) == 0 &&
                strcmp(name, doubt_name((enum doubt)kind)) == 0 && !count++) {
                first = source;
                first_remedy = remedy;
            }
        if (count)
            health_add(troubles, TROUBLE_DOUBT, "doubt about %s%s: %s; %s", first,
                       count > 1 ? " and others" : "", doubt_text((enum doubt)kind), first_remedy);
    }
    tally->has_trouble |= json_array_size(troubles) > 0;
    json_object_set_new(flow, "healthy", json_boolean(!json_array_size(troubles)));
    json_object_set_new(flow, "troubles", troubles);
}

/* A flow that has left the config still shows while it holds changes. */
static void add_if_forgotten(void *arg, str name, const struct totals *totals)
{
    struct tally *tally = arg;
    struct escrow_err ignored;
    char *text = mem_text(name);
    if (totals->held && !str_is(name, PROXY_FLOW) && !conf_flow_named(tally->conf, text, &ignored))
        json_object_set_new(add_flow(tally, text, NULL, "not in the config", totals), "troubles",
                            json_array());
    free(text);
}

json_t *report_status(const struct conf *conf, struct ledger *ledger, const struct engine *engine,
                      const struct scribe *scribe)
{
    struct tally tally = {conf, ledger, .flows = json_array()};
    for (size_t i = 0; i < conf->flow_count; i++) {
        const char *name = conf->flows[i].name;
        struct totals totals;
        totals_load(ledger, name, &totals);
        json_t *troubles = json_array();
        const char *state = engine ? engine_flow_health(engine, name, troubles) : "stopped";
        json_t *flow = engine && engine_flow(engine, name)
                           ? add_running_flow(&tally, engine_flow(engine, name), name, state)
                           : add_flow(&tally, name, NULL, state, &totals);
        set_health(&tally, flow, troubles);
        if (conf->flows[i].original)
            json_object_set_new(flow, "rebuilds", json_string(conf->flows[i].original->name));
        const struct conf_sql *sql = conf->flows[i].sql;
        if (engine && engine_flow(engine, name) && sql && sql->changes && sql->changes->slot)
            set_number(flow, "slot_bytes", engine_slot_bytes(engine, name));
        json_t *verified = schedule_last_result(conf, &conf->flows[i]);
        if (verified)
            json_object_set_new(flow, "verify", verified);
    }
    struct totals proxy;
    totals_load(ledger, PROXY_FLOW, &proxy);
    if (conf->proxy || proxy.acked || proxy.superseded || proxy.dropped || proxy.held) {
        json_t *flow = add_flow(&tally, PROXY_FLOW, NULL,
                                engine && conf->proxy ? "running" : "stopped", &proxy);
        json_t *troubles = json_array();
        if (scribe)
            set_attempts(flow, scribe_failures(scribe), scribe_filter_counters(scribe));
        if (scribe && scribe_is_full(scribe))
            health_add(troubles, TROUBLE_FULL, HEALTH_FULL);
        set_health(&tally, flow, troubles);
    }
    totals_each(ledger, add_if_forgotten, &tally);
    json_t *status =
        json_pack("{s:b, s:b}", "running", engine != NULL, "healthy", !tally.has_trouble);
    set_counts(status, &tally.sum);
    json_object_set_new(status, "flows", tally.flows);
    return status;
}
