#include "admin/report.h"
#include "base/clock.h"
#include "base/mem.h"
#include "outcome/held.h"
#include "outcome/scope.h"
#include "proxy/exchange.h"
#include "json/failure_text.h"

static json_t *name_text(struct ledger *ledger, uint32_t name)
{
    return failure_json_text(ledger_name_text(ledger, name));
}

static json_t *time_text(int64_t time_ms)
{
    struct buf text = {0};
    clock_format(&text, time_ms);
    json_t *value = json_string(buf_text(&text));
    buf_free(&text);
    return value;
}

/* A partition's lane is named TOPIC[NUMBER]. */
static json_t *position_of(str lane, int64_t offset)
{
    const char *bracket =
        lane.len && lane.ptr[lane.len - 1] == ']' ? memrchr(lane.ptr, '[', lane.len) : NULL;
    str topic = bracket ? (str){lane.ptr, (size_t)(bracket - lane.ptr)} : lane;
    json_int_t partition = bracket ? strtol(bracket + 1, NULL, 10) : 0;
    return json_pack("{s:o, s:I, s:I}", "topic", failure_json_text(topic), "partition", partition,
                     "offset", (json_int_t)offset);
}

/* What every state has. */
static json_t *describe(struct ledger *ledger, const char *state, const struct ledger_entry *entry)
{
    bool has_version = entry->version >= 0 && entry->version < INT64_MAX;
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:I, s:n}", "state", state, "op",
                     entry->flags & LEDGER_DELETED ? "delete" : "index", "flow",
                     name_text(ledger, entry->flow), "version",
                     has_version ? json_integer(entry->version) : json_null(), "position",
                     position_of(ledger_name_text(ledger, entry->source), entry->offset),
                     "attempts", (json_int_t)entry->attempts, "error");
}

static void set_routing(json_t *state, str routing)
{
    if (routing.ptr)
        json_object_set_new(state, "routing", failure_json_text(routing));
}

static json_t *describe_ack(struct ledger *ledger, const struct ledger_entry *ack)
{
    json_t *state = describe(ledger, "acked", ack);
    json_object_set_new(state, "time", time_text(ack->time_ms));
    json_object_set_new(state, "concrete_index", name_text(ledger, ack->concrete));
    set_routing(state, ack->routing);
    if (ack->seq_no >= 0) {
        json_object_set_new(state, "seq_no", json_integer(ack->seq_no));
        json_object_set_new(state, "primary_term", json_integer(ack->primary_term));
    }
    if (ack->flags & LEDGER_MENDED)
        json_object_set_new(state, "mended", json_true());
    return state;
}

static json_t *describe_held(struct ledger *ledger, const struct ledger_held *held,
                             struct escrow_err *err)
{
    struct held_payload payload;
    struct buf bytes = {0};
    json_t *state = NULL;
    if (held_load(ledger, held, &bytes, &payload, err) == 0) {
        state = describe(ledger, "held",
                         &(struct ledger_entry){
                             .flow = held->flow,
                             .source = held->source,
                             .flags = held->flags & HELD_DELETE ? LEDGER_DELETED : 0,
                             .attempts = held->attempts,
                             .offset = held->offset,
                             .version = held->version,
                         });
        json_object_set_new(state, "error",
                            json_loadb(payload.error.ptr, payload.error.len, 0, NULL));
        struct buf cause = {0};
        failure_add_cause(payload.error, &cause);
        json_object_set_new(state, "cause", failure_json_text(buf_str(&cause)));
        buf_free(&cause);
        set_routing(state, payload.routing);
        json_object_set_new(state, "why", failure_json_text(payload.why));
        json_object_set_new(state, "number", json_integer((json_int_t)held->number));
        if (held->retry_ms)
            json_object_set_new(state, "retry", time_text(held->retry_ms));
    }
    buf_free(&bytes);
    return state;
}

static json_t *describe_pending(const struct conf *conf, struct ledger *ledger,
                                const struct engine *engine, struct hash key)
{
    for (size_t i = 0; engine && i < conf->flow_count; i++) {
        const struct flow *flow = engine_flow(engine, conf->flows[i].name);
        struct flow_pending pending;
        if (!flow || !flow_find_pending(flow, key, &pending))
            continue;
        json_t *state = describe(ledger, "pending",
                                 &(struct ledger_entry){
                                     .flow = ledger_name_find(ledger, str_of(conf->flows[i].name)),
                                     .source = pending.source,
                                     .flags = pending.is_delete ? LEDGER_DELETED : 0,
                                     .attempts = pending.attempts,
                                     .offset = pending.offset,
                                     .version = pending.version,
                                 });
        if (pending.failure)
            json_object_set_new(state, "error", failure_to_json(pending.failure));
        return state;
    }
    return NULL;
}

/* One of an ID's outcomes, as far as telling the latest needs. */
struct outcome_at {
    struct position position;
    int64_t time_ms;
};

/* What has no order by its records has one by its time. */
static bool is_later(struct outcome_at a, struct outcome_at b)
{
    if (position_is_newer(&a.position, &b.position, 0))
        return true;
    return !position_is_newer(&b.position, &a.position, 0) && a.time_ms >= b.time_ms;
}

static bool is_ordered_by_field(const struct conf *conf, struct ledger *ledger, uint32_t name)
{
    struct escrow_err ignored;
    const struct conf_flow *flow =
        conf_flow_named(conf, ledger_name_text(ledger, name).ptr, &ignored);
    return flow && flow->version_field;
}

/* The proxy's offsets count items in a request, and say nothing of their order. */
static struct outcome_at with_order(struct ledger *ledger, uint32_t flow, struct position position,
                                    int64_t time_ms)
{
    if (str_is(ledger_name_text(ledger, flow), PROXY_FLOW))
        position.offset = -1;
    return (struct outcome_at){position, time_ms};
}

/* Sets the state of the ID's newest change, where that is not its ack, which may be NULL. */
static int describe_unacked(const struct conf *conf, struct ledger *ledger, struct hash key,
                            const struct ledger_entry *ack, json_t **state_out,
                            struct escrow_err *err)
{
    struct ledger_entry drop;
    int dropped = ledger_find_drop(ledger, key, &drop, err);
    if (dropped < 0)
        return -1;
    const struct ledger_held *newest = NULL;
    struct outcome_at held_at = {0}, drop_at = {0};
    for (struct ledger_held *held = NULL; (held = ledger_held_next_of(ledger, key, held));) {
        struct outcome_at at = with_order(
            ledger, held->flow, held_position(held, is_ordered_by_field(conf, ledger, held->flow)),
            held->time_ms);
        if (!(held->flags & HELD_REDELETE) && (!newest || is_later(at, held_at))) {
            newest = held;
            held_at = at;
        }
    }
    bool by_field = dropped && is_ordered_by_field(conf, ledger, drop.flow);
    if (dropped)
        drop_at = with_order(ledger, drop.flow, entry_position(&drop, by_field), drop.time_ms);
    if (newest && !(dropped && position_is_newer(&drop_at.position, &held_at.position, 0)))
        return (*state_out = describe_held(ledger, newest, err)) ? 0 : -1;
    if (dropped &&
        (!ack || is_later(drop_at, with_order(ledger, ack->flow, entry_position(ack, by_field),
                                              ack->time_ms)))) {
        json_t *why = failure_json_text(drop.reason);
        *state_out = describe(ledger, "dropped", &drop);
        json_object_set_new(*state_out, "time", time_text(drop.time_ms));
        json_object_set_new(*state_out, "why", why);
    }
    return 0;
}

/* An index that only another cluster has is found without its scope. */
static uint32_t find_index(const struct conf *conf, struct ledger *ledger, str index, str id)
{
    struct escrow_err ignored;
    struct ledger_entry entry;
    uint32_t plain = ledger_name_find(ledger, index);
    for (size_t i = 0; i <= conf->flow_count; i++) {
        uint32_t name = i ? scope_find(ledger, conf->flows[i - 1].name, index) : plain;
        struct hash key = ledger_key(name, id);
        if (name && (!i || name != plain) &&
            (ledger_held_next_of(ledger, key, NULL) ||
             ledger_find_ack(ledger, key, &entry, &ignored) ||
             ledger_find_drop(ledger, key, &entry, &ignored)))
            return name;
    }
    return plain;
}

json_t *report_show(const struct conf *conf, struct ledger *ledger, const struct engine *engine,
                    str index, str id, struct escrow_err *err)
{
    struct hash key = ledger_key(find_index(conf, ledger, index, id), id);
    struct ledger_entry ack = {0};
    int acked = ledger_find_ack(ledger, key, &ack, err);
    if (acked < 0)
        return NULL;
    json_t *last_ack = acked ? describe_ack(ledger, &ack) : NULL;
    json_t *state = describe_pending(conf, ledger, engine, key);
    if (!state && describe_unacked(conf, ledger, key, acked ? &ack : NULL, &state, err) < 0) {
        json_decref(last_ack);
        return NULL;
    }
    if (state && last_ack)
        json_object_set_new(state, "last_ack", last_ack);
    if (!state)
        state = last_ack ? last_ack : json_pack("{s:s}", "state", "unknown");
    json_t *shown =
        json_pack("{s:o, s:o}", "index", failure_json_text(index), "id", failure_json_text(id));
    json_object_update_new(shown, state);
    return shown;
}
