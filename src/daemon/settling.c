#include "daemon/settling.h"

#include "base/log.h"
#include "daemon/control.h"
#include "daemon/identity.h"

static void record(struct ledger *ledger, const char *flow, const struct settlement *settlement,
                   bool accepts)
{
    settlement_store(ledger, flow, settlement);
    if (accepts)
        identity_forget(ledger, flow, str_of(settlement->why));
}

static int settle_here(const struct conf *conf, const char *flow,
                       const struct settlement *settlement, bool accepts, struct escrow_err *err)
{
    struct ledger *ledger =
        ledger_open(&conf->ledger, &(struct ledger_options){.mode = LEDGER_WRITE}, err);
    if (!ledger)
        return -1;
    progress_settle(ledger, flow, settlement);
    record(ledger, flow, settlement, accepts);
    enum ledger_result result = ledger_sync(ledger, err);
    ledger_close(&ledger);
    return result == LEDGER_OK ? 0 : -1;
}

int settling_ask(const struct conf *conf, const struct conf_flow *flow,
                 const struct settlement *settlement, bool accepts, struct escrow_err *err)
{
    json_t *answer;
    json_t *request =
        json_pack("{s:s, s:s, s:I, s:s*, s:I, s:o, s:b}", "op", "settle", "flow", flow->name,
                  "doubts", (json_int_t)settlement->doubts, "topic", settlement->topic, "since_ms",
                  (json_int_t)settlement->since_ms, "why",
                  failure_json_text(str_of(settlement->why)), "accepts", accepts);
    int result = control_call(conf, request, STR_ABSENT, &answer, err);
    json_decref(answer);
    if (result == 0)
        result = settle_here(conf, flow->name, settlement, accepts, err);
    return result < 0 ? -1 : 0;
}

void settling_serve(struct engine *engine, const char *flow, const json_t *request)
{
    const char *why = json_string_value(json_object_get(request, "why"));
    struct settlement settlement = {
        .doubts = (uint32_t)json_integer_value(json_object_get(request, "doubts")),
        .topic = json_string_value(json_object_get(request, "topic")),
        .since_ms = json_integer_value(json_object_get(request, "since_ms")),
        .why = why ? why : "",
    };
    log_info("flow %s: its doubts are settled: %s", flow, settlement.why);
    flow_settle(engine_flow(engine, flow), &settlement);
    flow_save(engine_flow(engine, flow));
    record(engine_ledger(engine), flow, &settlement,
           json_is_true(json_object_get(request, "accepts")));
}
