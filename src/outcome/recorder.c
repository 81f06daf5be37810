#include "outcome/recorder.h"

#include <assert.h>

#include "outcome/purge.h"
#include "json/failure_text.h"
#include "json/span.h"

/* So the budget bounds their number too, and with it their memory. */
static uint64_t cost_of(const struct ledger_held *held)
{
    enum {
        LEAST_BYTES = 1024
    };
    return held->bytes > LEAST_BYTES ? held->bytes : LEAST_BYTES;
}

void recorder_init(struct recorder *recorder, struct ledger *ledger, struct rules *rules,
                   const char *name)
{
    *recorder = (struct recorder){.ledger = ledger,
                                  .rules = rules,
                                  .name = name,
                                  .flow = ledger_name(ledger, str_of(name)),
                                  .doc = doc_new()};
    totals_load(ledger, name, &recorder->totals);
    recorder->held_budget = ledger_held_budget(ledger);
    for (const struct ledger_held *held = NULL; (held = ledger_held_next(ledger, held));)
        if (held->flow == recorder->flow && !(held->flags & HELD_REDELETE))
            recorder->held_cost += cost_of(held);
}

void recorder_clear(struct recorder *recorder)
{
    doc_free(&recorder->doc);
    buf_free(&recorder->payload);
    buf_free(&recorder->text);
}

void recorder_store_totals(struct recorder *recorder)
{
    recorder->changed = false;
    totals_store(recorder->ledger, recorder->name, &recorder->totals);
}

void recorder_decide(struct recorder *recorder, struct rules_case subject,
                     struct rules_decision *decision_out)
{
    subject.flow = subject.flow ? subject.flow : recorder->name;
    subject.doc = recorder->doc;
    rules_decide(recorder->rules, &subject, decision_out);
    if (decision_out->broken)
        log_limited(&recorder->broken_rules,
                    "flow %s: rule \"%s\" broke, so the change is held: %s", recorder->name,
                    decision_out->rule, decision_out->why);
}

uint32_t recorder_concrete(struct recorder *recorder, str raw)
{
    if (!raw.len)
        return 0;
    if (!recorder->concrete ||
        !span_name_is(raw, ledger_name_text(recorder->ledger, recorder->concrete))) {
        recorder->text.len = 0;
        span_text(span_of_name(raw), &recorder->text);
        recorder->concrete = ledger_name(recorder->ledger, buf_str(&recorder->text));
    }
    return recorder->concrete;
}

/* Not the reason, which may quote the document. */
static void log_held(struct recorder *recorder, uint32_t index, str id,
                     const struct failure *failure)
{
    log_limited(&recorder->holds, "flow %s: held %.*s%s%.*s (%s): %s%s%s; see `escrow held`",
                recorder->name,
                STR_ARG(index ? ledger_name_text(recorder->ledger, index) : STR("a change")),
                id.ptr ? "/" : "", STR_ARG(id), failure_class_name(failure->class), failure->type,
                failure->field ? " in field " : "", failure->field ? failure->field : "");
}

struct ledger_held *recorder_hold(struct recorder *recorder, struct ledger_held held,
                                  struct held_payload payload, const struct failure *failure)
{
    recorder->text.len = recorder->payload.len = 0;
    failure_add_json(failure, &recorder->text);
    payload.error = buf_str(&recorder->text);
    held_pack(&recorder->payload, &payload);
    held.flow = recorder->flow;
    held.cause = held_cause(recorder->ledger, failure);
    if (!held.number && !held.busy) {
        recorder->totals.held++;
        recorder->changed = true;
        log_held(recorder, held.index, payload.id, failure);
    }
    if (held.number)
        recorder->held_cost -= cost_of(ledger_held_get(recorder->ledger, held.number));
    struct ledger_held *stored = ledger_hold(recorder->ledger, &held, buf_str(&recorder->payload));
    recorder->held_cost += cost_of(stored);
    return stored;
}

void recorder_release(struct recorder *recorder, struct ledger_held *held)
{
    assert(held->flow == recorder->flow);
    recorder->totals.held--;
    recorder->released++;
    recorder->changed = true;
    recorder->held_cost -= cost_of(held);
    purge_note_release(recorder->ledger);
    ledger_release(recorder->ledger, held);
}

int recorder_drop_held(struct recorder *recorder, const struct ledger_held *held, uint32_t flags,
                       int64_t now_ms, str why, struct escrow_err *err)
{
    struct held_payload payload;
    if (held_load(recorder->ledger, held, &recorder->payload, &payload, err) < 0)
        return -1;
    ledger_drop(recorder->ledger, &(struct ledger_entry){
                                      .key = held->key,
                                      .flow = held->flow,
                                      .source = held->source,
                                      .index = held->index,
                                      .flags = flags,
                                      .attempts = held->attempts,
                                      .epoch = held->epoch,
                                      .ordinal = held->ordinal,
                                      .offset = held->offset,
                                      .version = held->version,
                                      .own_version = held->version,
                                      .seq_no = -1,
                                      .time_ms = now_ms,
                                      .id = held->flags & HELD_NO_ID ? STR_ABSENT : payload.id,
                                      .reason = why,
                                  });
    return 0;
}
