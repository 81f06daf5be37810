/* Puts a failure to the rules, and carries out their decision. */
#include "base/mem.h"
#include "flow/core.h"

/* A change that must wait longer than this, or has failed this often, waits on disk. */
enum {
    LONGEST_WAIT_IN_MEMORY_MS = 5000,
    MOST_TRIES_IN_MEMORY = 5
};

void decide_ask(struct flow *flow, const struct rules_case *subject,
                struct rules_decision *decision_out)
{
    struct rules_case full = *subject;
    full.flow = flow->options.flow->name;
    full.doc = flow->doc;
    flow->failures[subject->failure->class]++;
    rules_decide(flow->options.rules, &full, decision_out);
    if (decision_out->broken)
        log_limited(&flow->broken_rules, "flow %s: rule \"%s\" broke, so the change is held: %s",
                    full.flow, decision_out->rule, decision_out->why);
}

static int64_t retry_delay_ms(struct flow *flow, const struct change *change,
                              const struct rules_decision *decision)
{
    return decision->after_ms < 0   ? flow_backoff_ms(flow, change->origin.attempts)
           : decision->after_ms > 0 ? decision->after_ms
                                    : 1;
}

void decide_apply(struct flow *flow, struct change *change, const struct failure *failure,
                  const struct rules_decision *decision)
{
    struct buf why = {0};
    if (decision->verb == RULES_RESEND)
        buf_printf(&why, "rule \"%s\" resent it, and that did not mend it", decision->rule);
    else if (decision->verb == RULES_RETRY)
        buf_printf(&why, "rule \"%s\" tries it again", decision->rule);
    else if (decision->why)
        buf_add(&why, str_of(decision->why));
    if (decision->verb == RULES_DROP)
        outcome_drop(flow, change, buf_str(&why));
    else
        outcome_hold(flow, change, failure, buf_text(&why),
                     decision->verb == RULES_RETRY
                         ? flow->now_ms + retry_delay_ms(flow, change, decision)
                         : 0);
    buf_free(&why);
}

static void replace_text(char **text, const char *with)
{
    free(*text);
    *text = with ? mem_text(str_of(with)) : NULL;
}

void decide_redirect(struct change *change, const struct rules_decision *decision)
{
    if (decision->index)
        replace_text(&change_extra(change)->index,
                     str_is(change->target->text, decision->index) ? NULL : decision->index);
    if (decision->pipeline)
        replace_text(&change_extra(change)->pipeline, decision->pipeline);
    change->mended |= decision->pipeline || decision->body.ptr;
}

/* Whether the fault lies with the change's index, so that the index's other changes share it. */
static bool is_targets_fault(const struct change *change, const struct failure *failure)
{
    return failure->class == FAILURE_BLOCKED || failure->class == FAILURE_AUTH ||
           (failure->class == FAILURE_UNAVAILABLE &&
            (change->origin.attempts >= MOST_TRIES_IN_MEMORY || change_is(change, HELD_GATED)));
}

static void keep_failure(struct change *change, const struct failure *failure)
{
    struct failure *kept = &change_extra(change)->failure;
    if (kept->type && kept->status == failure->status && strcmp(kept->type, failure->type) == 0)
        return;
    failure_set(kept, failure->class, failure->type, "%.200s", failure->reason);
    kept->status = failure->status;
}

/* Gives the slot's delay. */
static int64_t retry(struct flow *flow, struct change *change, const struct failure *failure,
                     const struct rules_decision *decision, bool whole)
{
    int64_t delay_ms = retry_delay_ms(flow, change, decision);
    bool gated = !whole && is_targets_fault(change, failure);
    /* When the whole cluster is at fault, the disk would only take in the whole topic. */
    bool clusters_fault = whole || failure->class == FAILURE_OVERLOAD;
    if (!gated && delay_ms <= LONGEST_WAIT_IN_MEMORY_MS &&
        (clusters_fault || change->origin.attempts < MOST_TRIES_IN_MEMORY)) {
        flow_complain(flow, "%s (HTTP %d): %s", failure->type, failure->status, failure->reason);
        keep_failure(change, failure);
        return delay_ms;
    }
    if (gated && decision->after_ms < 0) {
        retry_note_target(flow, change->target, true);
        /* The ID's older changes would only meet the same fault, one request each. */
        while (change->older) {
            change->older->origin.flags |= HELD_GATED;
            decide_apply(flow, change->older, failure, decision);
        }
        change->origin.flags |= HELD_GATED;
    } else {
        change->origin.flags &= ~(uint32_t)HELD_GATED;
    }
    decide_apply(flow, change, failure, decision);
    return 0;
}

void decide_failure(struct flow *flow, struct change *change, const struct failure *failure,
                    bool whole)
{
    struct slot *slot = change->slot;
    const struct change_extra *extra = change->extra;
    struct rules_decision decision = {.verb = RULES_RETRY, .rule = "", .after_ms = -1};
    if (!change_is(change, HELD_ECHO))
        decide_ask(
            flow,
            &(struct rules_case){
                .failure = failure,
                .is_delete = change_is(change, HELD_DELETE),
                .index = change_sent_index(change),
                .id = change->id,
                .pipeline = extra && extra->pipeline ? str_of(extra->pipeline) : change->pipeline,
                .attempts = change->origin.attempts,
                .age_ms = flow->now_ms - change->origin.read_ms,
                .record = &change->record,
                .body = change->body,
            },
            &decision);
    if (!whole && !is_targets_fault(change, failure) && failure->class != FAILURE_UNAVAILABLE)
        retry_note_target(flow, change->target, false);

    int64_t delay_ms = 0;
    if (decision.verb == RULES_RETRY) {
        delay_ms = retry(flow, change, failure, &decision, whole);
    } else if (decision.verb == RULES_RESEND && change->resends++ < RULES_MAX_RESENDS) {
        if (decision.body.ptr)
            change_set_body(flow, change, decision.body);
        decide_redirect(change, &decision);
    } else {
        decide_apply(flow, change, failure, &decision);
    }
    order_release(flow, slot, delay_ms);
}
