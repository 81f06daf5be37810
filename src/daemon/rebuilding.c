#include "daemon/rebuilding.h"

#include <stdio.h>
#include <unistd.h>

#include "base/err.h"
#include "base/fs.h"
#include "base/mem.h"
#include "conf/rebuild.h"
#include "outcome/scope.h"
#include "json/failure_text.h"

enum {
    ORDER_MS = 30000
};

static bool is_set(const json_t *request, const char *name)
{
    return json_is_true(json_object_get(request, name));
}

static json_t *overtake(struct engine *engine, const struct conf_flow *flow, int64_t order,
                        const json_t *request)
{
    const char *ahead = is_set(request, "back") ? flow->twin->name : flow->name;
    const char *behind = is_set(request, "back") ? flow->name : flow->twin->name;
    bool may_run = !is_set(request, "halts") || engine_order(engine, ahead, order, true, ORDER_MS);
    bool done = may_run && engine_order(engine, behind, order, false, ORDER_MS);
    json_t *troubles = json_array();
    const char *state = engine_flow_health(engine, behind, troubles);
    json_t *trouble = failure_json_text(
        str_of(json_string_value(json_object_get(json_array_get(troubles, 0), "text"))));
    json_decref(troubles);
    struct flow_stats stats = {0};
    if (engine_flow(engine, behind))
        flow_stats(engine_flow(engine, behind), &stats);
    return json_pack("{s:b, s:s, s:o, s:I, s:I}", "done", done, "state", state, "trouble", trouble,
                     "acked", (json_int_t)stats.totals.acked, "held",
                     (json_int_t)stats.totals.held);
}

void rebuilding_pack(struct buf *payload, struct hash key)
{
    pack_u64(payload, key.lo);
    pack_u64(payload, key.hi);
}

/* A table's offsets are each flow's own count, so there it comes after all that the flow has read.
 */
static void make_own(struct ledger *ledger, const struct conf_flow *flow, struct ledger_entry *ack)
{
    struct progress progress;
    progress_load(ledger, flow->name, ledger_name_text(ledger, ack->source).ptr, &progress);
    ack->flow = ledger_name(ledger, str_of(flow->name));
    ack->index = scope_name(ledger, flow->name, str_of(conf_flow_index(flow)));
    ack->key = ledger_key(ack->index, ack->id);
    ack->epoch = progress.epoch;
    if (source_type_of(flow)->kind == SOURCE_FRESH) {
        ack->offset = progress.read - 1;
        ack->ordinal++;
    }
}

/* With `heir`, each ack becomes that flow's. Without, it becomes a delete, which the ledger forgets
 * in time. */
static int pass_on(struct ledger *ledger, const struct conf_flow *heir, str payload,
                   struct escrow_err *err)
{
    struct buf texts = {0};
    int found = 0;
    for (struct unpack in = {.rest = payload}; found >= 0 && in.rest.len && !in.broken;
         texts.len = 0) {
        struct ledger_entry ack;
        struct hash key;
        key.lo = unpack_u64(&in);
        key.hi = unpack_u64(&in);
        if ((found = ledger_find_ack(ledger, key, &ack, err)) <= 0)
            continue;
        buf_add(&texts, ack.id);
        buf_add(&texts, ack.routing);
        ack.id.ptr = texts.ptr;
        ack.routing.ptr = ack.routing.ptr ? texts.ptr + ack.id.len : NULL;
        if (heir)
            make_own(ledger, heir, &ack);
        else
            ack.flags = LEDGER_DELETED;
        ledger_ack(ledger, &ack);
    }
    buf_free(&texts);
    return found < 0 ? -1 : 0;
}

static void release_held(struct ledger *ledger, const char *name)
{
    uint32_t flow = ledger_name_find(ledger, str_of(name));
    for (struct ledger_held *held = ledger_held_next(ledger, NULL), *next; held; held = next) {
        next = ledger_held_next(ledger, held);
        if (held->flow == flow)
            ledger_release(ledger, held);
    }
    totals_store(ledger, name, &(struct totals){0});
}

/* Both flows stand still, so a crash at any point leaves one of them whole. */
static int end(struct engine *engine, const struct conf_flow *flow, bool keeps,
               struct escrow_err *err)
{
    struct conf *conf = conf_hold(engine_conf(engine));
    const struct source_type *source = source_type_of(flow);
    char *path = rebuild_path(conf, flow), *aside = mem_printf("%s.ended", path);
    int result = engine_sync(engine, err);
    if (result == 0 && rename(path, aside) < 0)
        result = err_set(err, "%s: %m", path);
    if (result == 0 && (result = engine_reload(engine, err)) < 0)
        rename(aside, path);
    if (result == 0) {
        unlink(aside);
        *strrchr(path, '/') = '\0';
        fs_real.sync_dir(NULL, path);
        if (source->bequeath)
            source->bequeath(conf, flow->twin, keeps ? flow : NULL);
        release_held(engine_ledger(engine), flow->twin->name);
        engine_order(engine, flow->name, 0, false, 0);
    }
    free(aside);
    free(path);
    conf_free(&conf);
    return result;
}

static json_t *wind_up(struct engine *engine, const struct conf_flow *flow, int64_t order,
                       const json_t *request, str payload, struct escrow_err *err)
{
    bool keeps = is_set(request, "keeps"), ends = !payload.len;
    if (keeps && !engine_order(engine, flow->name, order, true, ORDER_MS)) {
        err_format(err, "flow %s has gone on meanwhile; run this again", flow->name);
        return NULL;
    }
    bool stands = engine_order(engine, flow->twin->name, -order, true, ORDER_MS);
    if (stands && (ends ? end(engine, flow, keeps, err)
                        : pass_on(engine_ledger(engine), flow, payload, err)) < 0)
        return NULL;
    return json_pack("{s:b}", "done", stands);
}

json_t *rebuilding_serve(struct engine *engine, const json_t *request, str payload,
                         struct escrow_err *err)
{
    str step = str_of(json_string_value(json_object_get(request, "step")));
    int64_t order = json_integer_value(json_object_get(request, "order"));
    if (str_is(step, "forget"))
        return pass_on(engine_ledger(engine), NULL, payload, err) < 0
                   ? NULL
                   : json_pack("{s:b}", "done", true);
    if (str_is(step, "reload") && engine_reload(engine, err) < 0)
        return NULL;
    const struct conf_flow *flow = conf_flow_named(
        engine_conf(engine), json_string_value(json_object_get(request, "flow")), err);
    if (flow && !flow->twin)
        err_format(err, "the daemon knows of no rebuild of flow %s; does it run with this config?",
                   flow->name);
    if (!flow || !flow->twin)
        return NULL;
    if (str_is(step, "overtake"))
        return overtake(engine, flow, order, request);
    if (str_is(step, "adopt") || str_is(step, "end"))
        return wind_up(engine, flow, order, request, payload, err);
    engine_order(engine, flow->name, 0, false, 0);
    engine_order(engine, flow->twin->name, 0, false, 0);
    return json_pack("{s:b}", "done", true);
}
