#include "flow/decide.h"

#include <assert.h>

#include "base/mem.h"

/* A change that must wait longer than this, or has failed this often, waits on disk. */
enum {
    LONGEST_WAIT_IN_MEMORY_MS = 5000,
    MOST_TRIES_IN_MEMORY = 5,
    MOST_TRIES_WITHOUT_SHARD = 2,
};

void decide_ask(struct parts *parts, struct rules_case subject, struct rules_decision *decision_out)
{
    const struct conf_flow *flow = parts->context.flow;
    parts->recorder.failures[subject.failure->class]++;
    /* Rules are written for the flow and its alias, and know nothing of a rebuild. */
    subject.flow = flow->original ? flow->original->name : flow->name;
    if (flow->original ? str_is(subject.index, flow->index)
                       : flow->pinned && str_is(subject.index, flow->pinned))
        subject.index = str_of(conf_flow_index(flow->original ? flow->original : flow));
    if (!parts->context.is_filtering)
        share_begin(parts->context.share);
    recorder_decide(&parts->recorder, subject, decision_out);
    share_end(parts->context.share);
}

void decide_ask_about(struct parts *parts, const struct change *change,
                      const struct failure *failure, struct rules_decision *decision_out)
{
    decide_ask(parts,
               (struct rules_case){
                   .failure = failure,
                   .is_delete = change->position.is_delete,
                   .index = change_sent_index(change),
                   .id = change->id,
                   .pipeline = change_sent_pipeline(change),
                   .attempts = change->attempts,
                   .age_ms = parts->context.now_ms - change->read_ms,
                   .record = &change->record,
                   .body = change->body,
               },
               decision_out);
}

static int64_t retry_delay_ms(const struct parts *parts, const struct change *change,
                              const struct rules_decision *decision)
{
    return decision->after_ms < 0 ? context_backoff_ms(&parts->context, change->attempts)
                                  : max_i64(decision->after_ms, 1);
}

void decide_apply(struct parts *parts, struct change *change, const struct failure *failure,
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
        settle_drop(parts, change, buf_str(&why));
    else
        settle_hold(parts, change, failure, buf_text(&why),
                    decision->verb == RULES_RETRY
                        ? parts->context.now_ms + retry_delay_ms(parts, change, decision)
                        : 0);
    buf_free(&why);
}

static void replace_text(char **text, const char *with)
{
    free(*text);
    *text = with ? mem_text(str_of(with)) : NULL;
}

void decide_resend(struct parts *parts, struct change *change,
                   const struct rules_decision *decision)
{
    if (decision->body.ptr)
        change_set_body(&parts->context, change, decision->body, change->unchanged);
    if (decision->index)
        replace_text(&change_extra(change)->index,
                     str_is(change->target->text, decision->index) ? NULL : decision->index);
    if (decision->pipeline)
        replace_text(&change_extra(change)->pipeline, decision->pipeline);
    change->mended |= decision->pipeline || decision->body.ptr;
}

/* Whether the fault lies with the change's index, so that the index's other changes share it. */
static bool is_targets_fault(const struct parts *parts, const struct change *change,
                             const struct failure *failure)
{
    if (failure->class != FAILURE_UNAVAILABLE)
        return failure->class == FAILURE_BLOCKED || failure->class == FAILURE_AUTH;
    return change_has(change, HELD_GATED) ||
           retries_why_shut(&parts->retries, change->target->name) ||
           change->attempts >=
               (bulk_lacks_shard(failure) ? MOST_TRIES_WITHOUT_SHARD : MOST_TRIES_IN_MEMORY);
}

static void keep_failure(struct change *change, const struct failure *failure)
{
    struct failure *kept = &change_extra(change)->failure;
    if (kept->type && kept->status == failure->status && strcmp(kept->type, failure->type) == 0)
        return;
    failure_set(kept, failure->class, failure->type, "%.200s", failure->reason);
    kept->status = failure->status;
}

static int64_t retry(struct parts *parts, struct change *change, const struct failure *failure,
                     const struct rules_decision *decision, enum failure_scope scope)
{
    int64_t delay_ms = retry_delay_ms(parts, change, decision);
    bool gated = scope == FAILED_ITEM && is_targets_fault(parts, change, failure);
    /* When the whole cluster is at fault, the disk would only take in the whole topic. */
    bool clusters_fault =
        scope == FAILED_REQUEST || (scope == FAILED_ITEM && failure->class == FAILURE_OVERLOAD);
    bool stays = decide_is_large(parts, change)
                     ? change->attempts < 2
                     : clusters_fault || change->attempts < MOST_TRIES_IN_MEMORY;
    if (!gated && stays && delay_ms <= LONGEST_WAIT_IN_MEMORY_MS) {
        context_complain(&parts->context, "%s (HTTP %d): %s", failure->type, failure->status,
                         failure->reason);
        keep_failure(change, failure);
        change->extra->has_own_pause = decision->after_ms >= 0;
        return delay_ms;
    }
    change->flags &= (uint8_t)~HELD_GATED;
    if (gated && decision->after_ms < 0) {
        retries_shut(&parts->retries, change->target->name, failure);
        /* The ID's older changes would only meet the same fault, one request each. */
        for (struct change *older;
             !change->unanswered && (older = slot_oldest(change->slot)) != change;) {
            older->flags |= HELD_GATED;
            decide_apply(parts, older, failure, decision);
        }
        change->flags |= HELD_GATED;
    }
    decide_apply(parts, change, failure, decision);
    return DECIDE_ENDED;
}

int64_t decide_failure(struct parts *parts, struct change *change, const struct failure *failure,
                       enum failure_scope scope)
{
    struct rules_decision decision;
    assert(change->state == CHANGE_WAITING && change->slot->state == SLOT_TAKEN);
    if (share_is_spent(parts->context.share)) {
        failure_copy(&change_extra(change)->failure, failure);
        change->extra->undecided = true;
        change->extra->undecided_scope = (uint8_t)scope;
        return 1;
    }
    decide_ask_about(parts, change, failure, &decision);
    if (scope == FAILED_ITEM && failure->class != FAILURE_UNAVAILABLE &&
        !is_targets_fault(parts, change, failure))
        retries_open(&parts->retries, change->target->name);
    if (decision.verb == RULES_RETRY)
        return retry(parts, change, failure, &decision, scope);
    if (decision.verb == RULES_RESEND && change->resends++ < RULES_MAX_RESENDS) {
        decide_resend(parts, change, &decision);
        return 0;
    }
    decide_apply(parts, change, failure, &decision);
    return DECIDE_ENDED;
}

int64_t decide_resume(struct parts *parts, struct change *change)
{
    if (share_is_spent(parts->context.share))
        return MOMENT_MS;
    struct failure failure = change->extra->failure;
    change->extra->failure = (struct failure){0};
    change->extra->undecided = false;
    int64_t delay_ms = decide_failure(parts, change, &failure, change->extra->undecided_scope);
    failure_clear(&failure);
    return delay_ms;
}

int64_t decide_unsent(struct parts *parts, struct change *change, enum failure_class class,
                      const char *type, const char *reason)
{
    struct failure failure = {0};
    failure_set(&failure, class, type, "%s", reason);
    change->attempts++;
    int64_t delay_ms = decide_failure(parts, change, &failure, FAILED_ITEM);
    failure_clear(&failure);
    return delay_ms;
}
