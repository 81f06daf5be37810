/* What the cluster said of a request, and of each item in it. */
#include "base/mem.h"
#include "elastic/classify.h"
#include "elastic/target.h"
#include "flow/core.h"

enum {
    RECHECK_MS = 60000,
    RECHECK_REFUSED_MS = 5000,
    CONFLICT_WAITS = 4,
    CONFLICT_WAIT_MS = 500,
    LEAST_BULK_BYTES = 1024,
    PREFETCH_ITEMS = 8,
    CACHE_LINE_BYTES = 64,
    WORTHWHILE_COLLAPSE = 100, /* one change in so many */
    READ_FAR_MS = 10000,
};

static void pause_sending(struct flow *flow)
{
    /* Requests that were in flight together count as one. */
    if (flow->now_ms >= flow->paused_until_ms)
        flow->paused_until_ms = flow->now_ms + flow_backoff_ms(flow, ++flow->pauses);
}

static void note_unknown(struct flow *flow)
{
    flow->totals.unsafe_until_ms = flow->now_ms + conf_deadline_ms(flow->elastic);
    flow->totals_dirty = true;
}

/* Nothing is known of any item, so they all stay pending and the rules are not asked. */
static void send_again(struct batch *batch, bool was_sent)
{
    struct flow *flow = batch->flow;
    if (was_sent && batch->kind == BATCH_BULK)
        note_unknown(flow);
    for (size_t i = 0; i < batch->count; i++) {
        batch->changes[i]->origin.attempts -= !was_sent && batch->kind == BATCH_BULK;
        order_release(flow, batch->changes[i]->slot, 0);
    }
    if (batch->kind == BATCH_CHECK)
        batch_check_target(flow, batch->target);
    pause_sending(flow);
}

/* A 409 is harmless only if a later change of the ID explains it. True if that deals with it. */
static bool explain_conflict(struct flow *flow, struct change *change)
{
    struct slot *slot = change->slot;
    struct lane *lane = change->origin.lane;
    struct ledger_entry ack;
    if (change->guarded)
        return false;
    enum order_verdict verdict = flow_find_ack(flow, change->key, &ack)
                                     ? order_against_ack(flow, change, &ack)
                                     : ORDER_UNEXPLAINED;
    int64_t delay_ms = 0;
    if (verdict == ORDER_SUPERSEDED || change_is(change, HELD_ECHO)) {
        outcome_supersede(flow, change);
    } else if (verdict == ORDER_UNEXPLAINED && (!change->newer || change->newer->unchanged.ptr)) {
        /* After a takeover, the last owner was ahead, and the explanation is yet to be read. */
        if (!lane || lane->next >= lane->progress.high || change->conflicts++ >= CONFLICT_WAITS)
            return false;
        delay_ms = CONFLICT_WAIT_MS;
    }
    order_release(flow, slot, delay_ms);
    return true;
}

static bool is_acked(const struct flow *flow, const struct change *change,
                     const struct bulk_item *item)
{
    /* The ID is a hash of the event, so a document that has it is that event. */
    if (item->status == 409)
        return change_creates(flow, change);
    if (item->status == 404 && change_is(change, HELD_DELETE))
        return !item->error.ptr || change_sent_version(change) < 0;
    return item->status >= 200 && item->status < 300 && !item->error.ptr && !item->diverted &&
           !item->noop;
}

enum item_result {
    ITEM_DONE,
    ITEM_OVERLOAD,
    ITEM_AMBIGUOUS
};

static enum item_result answer_failed_item(struct batch *batch, struct change *change,
                                           const struct bulk_item *item)
{
    struct flow *flow = batch->flow;
    struct failure failure = {0};
    bulk_failure(item, &failure);
    enum item_result result = failure.class == FAILURE_OVERLOAD ? ITEM_OVERLOAD : ITEM_DONE;
    /* A replica may have failed after the primary wrote it. */
    if (item->status >= 500 && failure.class != FAILURE_PIPELINE)
        note_unknown(flow);
    if (change->target->declared && !change->target->concrete &&
        target_check_refusal(change->target->text, failure.reason, &flow->fatal) < 0)
        order_release(flow, change->slot, 0);
    else if (batch->count > 1 && classify_is_shared(&failure))
        result = ITEM_AMBIGUOUS;
    else
        decide_failure(flow, change, &failure, false);
    failure_clear(&failure);
    return result;
}

static enum item_result answer_item(struct batch *batch, struct change *change,
                                    const struct bulk_item *item)
{
    struct flow *flow = batch->flow;
    struct slot *slot = change->slot;
    if (item->replicas_failed) {
        flow->replica_failures++;
        log_limited(&flow->replica_complaints,
                    "flow %s: a write to %s landed on its primary shard, but a replica failed; see "
                    "the cluster's health",
                    flow->options.flow->name, change->target->text.ptr);
    }
    if (is_acked(flow, change, item))
        outcome_ack(flow, change, item, batch->sent_ms);
    else if (item->noop && item->status < 300)
        outcome_drop(flow, change, STR("the ingest pipeline dropped it"));
    else if (item->status == 409 && explain_conflict(flow, change))
        return ITEM_DONE;
    else
        return answer_failed_item(batch, change, item);
    order_release(flow, slot, 0);
    return ITEM_DONE;
}

static void adapt_concurrency(struct flow *flow, bool overloaded)
{
    if (overloaded)
        flow->concurrency -= flow->concurrency / 2;
    else if (flow->concurrency < (size_t)flow->elastic->concurrency)
        flow->concurrency++;
}

/* All of the struct, and the ID after it. */
static inline void prefetch_change(const struct change *change)
{
    for (size_t at = 0; at <= sizeof *change; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)change + at);
}

static inline void prefetch_outcome(struct flow *flow, const struct change *change)
{
    ledger_prefetch(flow->ledger, change->key);
    table_prefetch(&flow->slots, change->key);
    __builtin_prefetch(change->slot);
}

static void answer_items(struct batch *batch)
{
    struct flow *flow = batch->flow;
    if (batch->count > flow->pairs_cap) {
        flow->pairs_cap = batch->cap;
        flow->pairs = mem_resize(flow->pairs, batch->cap, sizeof *flow->pairs);
    }
    for (size_t i = 0; i < batch->count; i++) {
        if (i + PREFETCH_ITEMS < batch->count)
            prefetch_change(batch->changes[i + PREFETCH_ITEMS]);
        flow->pairs[i] =
            (struct bulk_pair){change_sent_index(batch->changes[i]), batch->changes[i]->id, NULL};
    }
    bulk_match(&flow->answer, flow->pairs, batch->count);
    if (batch->count == 1 && !flow->pairs[0].item) {
        flow_complain(flow, "the cluster answered %zu items to a request of one",
                      flow->answer.count);
        send_again(batch, true);
        return;
    }

    size_t ambiguous = 0;
    bool overloaded = false;
    uint64_t superseded = flow->totals.superseded;
    for (size_t i = 0; i < batch->count; i++) {
        if (i + PREFETCH_ITEMS < batch->count)
            prefetch_outcome(flow, batch->changes[i + PREFETCH_ITEMS]);
        const struct bulk_item *item = flow->pairs[i].item;
        enum item_result result =
            item ? answer_item(batch, batch->changes[i], item) : ITEM_AMBIGUOUS;
        overloaded |= result == ITEM_OVERLOAD;
        if (result == ITEM_AMBIGUOUS)
            batch->changes[ambiguous++] = batch->changes[i];
    }
    if ((flow->totals.superseded - superseded) * WORTHWHILE_COLLAPSE > batch->count)
        flow->reads_far_until_ms = flow->now_ms + READ_FAR_MS;
    batch_split(batch, ambiguous);
    adapt_concurrency(flow, overloaded);
    flow->pauses = 0;
}

static void answer_refusal(struct batch *batch, const struct http_answer *answer)
{
    struct flow *flow = batch->flow;
    bool is_items_fault = answer->status == 400 || answer->status == 413;
    if (is_items_fault && batch->count > 1 && batch->kind == BATCH_BULK) {
        /* Unless one document made it so large, later requests had better be smaller too. */
        size_t largest = 0;
        for (size_t i = 0; i < batch->count; i++)
            largest = batch->changes[i]->body.len > largest ? batch->changes[i]->body.len : largest;
        size_t half = batch->body.len / 2;
        if (answer->status == 413 && largest < half / 2 && half < flow->bulk_bytes &&
            half >= LEAST_BULK_BYTES)
            flow->bulk_bytes = half;
        batch_split(batch, batch->count);
        return;
    }
    struct failure failure = {0};
    classify_request(&failure, answer->status, answer->body);
    if (answer->status >= 500)
        note_unknown(flow);
    if (!is_items_fault) {
        adapt_concurrency(flow, failure.class == FAILURE_OVERLOAD);
        pause_sending(flow);
    }
    for (size_t i = 0; i < batch->count; i++)
        decide_failure(flow, batch->changes[i], &failure, !is_items_fault);
    failure_clear(&failure);
}

/* A user without the right to look is let through: writing needs no such right. */
static void answer_check(struct batch *batch, const struct http_answer *answer)
{
    struct flow *flow = batch->flow;
    struct target *target = batch->target;
    struct escrow_err err;
    bool refused =
        answer->status == 200 && target_check_keyed(target->text, answer->body, &err) < 0;
    if (flow->watch && answer->status == 200)
        watch_note_names(flow, target, answer->body);
    if (refused && target->declared && !target->checked)
        flow->fatal = err;
    if (answer->status == 403 && !target->checked)
        log_warn("flow %s: cannot check that %s is a single index: that needs the "
                 "view_index_metadata privilege",
                 flow->options.flow->name, target->text.ptr);
    free(target->refusal);
    target->refusal = refused ? mem_text(str_of(err.text)) : NULL;
    target->check_due_ms = flow->now_ms + (refused                 ? RECHECK_REFUSED_MS
                                           : answer->status == 401 ? 0
                                                                   : RECHECK_MS);
    flow->unchecked -= !target->checked;
    target->checked = true;
}

static void answer_request(struct batch *batch, const struct http_answer *answer)
{
    struct flow *flow = batch->flow;
    struct escrow_err err;
    bool is_busy = answer->status == 429 || answer->status >= 500;
    if (answer->fate != HTTP_ANSWERED) {
        flow_complain(flow, "%s", answer->error);
        send_again(batch, answer->fate == HTTP_UNKNOWN);
    } else if (answer->status == 502 || answer->status == 504 ||
               (is_busy && batch->kind == BATCH_CHECK)) {
        flow_complain(flow, "the cluster answered HTTP %d", answer->status);
        send_again(batch, true);
    } else if (batch->kind == BATCH_CHECK) {
        answer_check(batch, answer);
        flow->pauses = 0;
    } else if (answer->status != 200) {
        answer_refusal(batch, answer);
    } else if (batch->kind == BATCH_FETCH) {
        if (merge_read_fetch(batch, answer->body))
            return;
        flow_complain(flow, "the answer to _mget does not list the documents");
        send_again(batch, true);
    } else if (bulk_read(&flow->answer, answer->body, &err) == 0) {
        answer_items(batch);
    } else {
        flow_complain(flow, "%s; does the URL lead to the cluster?", err.text);
        send_again(batch, true);
    }
}

void answer_batch(void *arg, const struct http_answer *answer)
{
    struct batch *batch = arg;
    struct flow *flow = batch->flow;
    struct batch **link = &flow->flying;
    while (*link != batch)
        link = &(*link)->next;
    *link = batch->next;
    flow->flying_count--;
    if (answer->repeated && batch->kind == BATCH_BULK)
        note_unknown(flow);
    answer_request(batch, answer);
    batch_recycle(flow, batch);
}
