/* What the cluster said of a request, and of each item in it. */
#include "base/mem.h"
#include "elastic/classify.h"
#include "elastic/target.h"
#include "flow/events.h"
#include "flow/merge.h"
#include "flow/sender.h"
#include "json/scan.h"
#include "json/span.h"

#define PIPELINE_DROPPED "the ingest pipeline dropped it"

enum {
    LEAST_BULK_BYTES = 1024,
    PREFETCH_ITEMS = 8,
    CACHE_LINE_BYTES = 64,
    WORTHWHILE_COLLAPSE = 100, /* one change in so many */
    READ_FAR_MS = 10000,
    PATIENCE_MS = 60000,
};

static void pause_sending(struct sender *sender)
{
    const struct context *context = &sender->parts->context;
    /* Requests that were in flight together count as one. */
    if (context->now_ms >= sender->paused_until_ms)
        sender->paused_until_ms = context->now_ms + context_backoff_ms(context, ++sender->pauses);
}

static void adapt_concurrency(struct sender *sender, bool overloaded)
{
    if (overloaded)
        sender->concurrency -= sender->concurrency / 2;
    else if (sender->concurrency < (size_t)sender->parts->context.elastic->concurrency)
        sender->concurrency++;
}

static void note_all_unanswered(const struct batch *batch)
{
    for (size_t i = 0; batch_writes(batch) && i < batch->count; i++)
        order_note_unanswered(batch->sender->order, batch->changes[i]);
}

static void fail(struct parts *parts, struct change *change, const struct failure *failure,
                 enum failure_scope scope)
{
    struct slot *slot = change->slot;
    bool is_apart = parts->context.folds && (scope == FAILED_ALONE || !classify_passes(failure)) &&
                    merge_take_apart(change);
    slot_release(slot, is_apart ? 0 : decide_failure(parts, change, failure, scope));
}

/* ---- Items ---- */

static bool is_acked(const struct context *context, const struct change *change,
                     const struct bulk_item *item)
{
    /* The ID is a hash of the event, so a document that has it is that event. */
    if (item->status == 409)
        return change_creates(context, change) && bulk_is_version_conflict(item) &&
               (!change->is_nameless || events_may_have_landed(change));
    if (item->status == 404 && change->position.is_delete)
        return !item->error.ptr || bulk_lacks_document(item);
    return item->status >= 200 && item->status < 300 && !item->error.ptr && !item->diverted &&
           !item->noop;
}

/* After a rollover the old copy lives on in another index, so a write there is no ack. */
static void take_ack(struct sender *sender, struct change *change, const struct bulk_item *item)
{
    struct parts *parts = sender->parts;
    uint32_t concrete = recorder_concrete(&parts->recorder, item->index);
    if (parts->context.keyed && concrete && !CHANGE_EXTRA(change, index) &&
        !targets_accept(&parts->targets, change->target, concrete))
        order_note_unanswered(sender->order, change);
    else if (parts->context.may_move)
        moves_take_ack(&sender->order->moves, change, item, concrete);
    else
        settle_ack(parts, change, item, concrete);
}

/* As when a filter drops it, a keyed change then takes the stored document with it. */
static void take_drop(struct parts *parts, struct change *change)
{
    const struct conf_flow *flow = parts->context.flow;
    if (!parts->context.keyed || strcmp(flow->on_drop, "delete") != 0 ||
        CHANGE_EXTRA(change, index) || change->position.is_delete) {
        settle_drop(parts, change, STR(PIPELINE_DROPPED));
        return;
    }
    change->position.is_delete = true;
    change_extra(change)->dropped_why = mem_text(STR(PIPELINE_DROPPED));
}

enum item_result {
    ITEM_DONE,
    ITEM_OVERLOAD,
    ITEM_AMBIGUOUS
};

static enum item_result take_failure(struct batch *batch, struct change *change,
                                     const struct bulk_item *item)
{
    struct sender *sender = batch->sender;
    struct parts *parts = sender->parts;
    struct target *target = change->target;
    struct failure failure = {0};
    bulk_failure(item, &failure);
    enum item_result result = failure.class == FAILURE_OVERLOAD ? ITEM_OVERLOAD : ITEM_DONE;
    /* A replica may have failed after the primary wrote it. */
    if (item->status >= 500 && failure.class != FAILURE_PIPELINE)
        order_note_unanswered(sender->order, change);
    if (failure.class == FAILURE_UNAVAILABLE && !bulk_lacks_shard(&failure))
        sender->patient_until_ms = parts->context.now_ms + PATIENCE_MS;
    if (target->declared && !target->concretes.len &&
        target_check_refusal(target->text, failure.reason, &parts->context.fatal) < 0)
        slot_release(change->slot, 0);
    else if (batch->count > 1 && batch->kind == BATCH_BULK && classify_is_shared(&failure))
        result = ITEM_AMBIGUOUS;
    else if (item->status == 409 && bulk_is_version_conflict(item))
        order_take_conflict(sender->order, change, &failure);
    else
        fail(parts, change, &failure, FAILED_ITEM);
    failure_clear(&failure);
    return result;
}

static enum item_result take_item(struct batch *batch, struct change *change,
                                  const struct bulk_item *item)
{
    struct sender *sender = batch->sender;
    struct context *context = &sender->parts->context;
    struct slot *slot = change->slot;
    if (item->replicas_failed) {
        sender->replica_failures++;
        log_limited(&sender->replica_complaints,
                    "flow %s: a write to %s landed on its primary shard, but a replica failed; see "
                    "the cluster's health",
                    context->flow->name, change->target->text.ptr);
    }
    if (change->extra)
        change->extra->most_together = 0;
    if (is_acked(context, change, item))
        take_ack(sender, change, item);
    else if (context->flow->merges && bulk_lacks_document(item))
        settle_supersede(sender->parts, change);
    else if (item->noop && item->status < 300)
        take_drop(sender->parts, change);
    else if (!context->keyed && !change->is_nameless && !CHANGE_EXTRA(change, index) &&
             bulk_refuses_id(item))
        change->target->names_itself = true;
    else
        return take_failure(batch, change, item);
    slot_release(slot, 0);
    return ITEM_DONE;
}

/* All of the struct, and the ID after it. */
static inline void prefetch_change(const struct change *change)
{
    for (size_t at = 0; at <= sizeof *change; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)change + at);
}

static inline void prefetch_outcome(struct parts *parts, const struct change *change)
{
    ledger_prefetch(parts->context.ledger, change->key);
    table_prefetch(&parts->slots.by_key, change->key);
    __builtin_prefetch(change->slot);
}

/* Its changes are waiting again from here on, though their slots are still the batch's. */
static void receive(const struct batch *batch, struct bulk_pair *pairs)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct change *change = batch->changes[i];
        if (i + PREFETCH_ITEMS < batch->count)
            prefetch_change(batch->changes[i + PREFETCH_ITEMS]);
        change_set_state(change, CHANGE_WAITING);
        pairs[i] = (struct bulk_pair){change_sent_index(change), change_sent_id(change), NULL};
    }
}

static size_t take_items(struct batch *batch)
{
    struct sender *sender = batch->sender;
    struct parts *parts = sender->parts;
    size_t ambiguous = 0;
    bool overloaded = false;
    uint64_t superseded = parts->recorder.totals.superseded;
    for (size_t i = 0; i < batch->count; i++) {
        if (i + 2 * (size_t)PREFETCH_ITEMS < batch->count)
            prefetch_change(batch->changes[i + 2 * (size_t)PREFETCH_ITEMS]);
        if (i + PREFETCH_ITEMS < batch->count)
            prefetch_outcome(parts, batch->changes[i + PREFETCH_ITEMS]);
        const struct bulk_item *item = sender->pairs[i].item;
        if (!item)
            order_note_unanswered(sender->order, batch->changes[i]);
        enum item_result result = item ? take_item(batch, batch->changes[i], item) : ITEM_AMBIGUOUS;
        overloaded |= result == ITEM_OVERLOAD;
        if (result == ITEM_AMBIGUOUS)
            batch->changes[ambiguous++] = batch->changes[i];
    }
    if ((parts->recorder.totals.superseded - superseded) * WORTHWHILE_COLLAPSE > batch->count)
        sender->reads_far_until_ms = parts->context.now_ms + READ_FAR_MS;
    adapt_concurrency(sender, overloaded);
    sender->pauses = 0;
    sender->passed_ms = max_i64(sender->passed_ms, batch->sent_ms);
    return ambiguous;
}

/* ---- Whole requests ---- */

/* With no other change to send, only a probe shows that other requests pass. */
static bool is_refused_again(const struct batch *batch)
{
    return batch->count == 1 && batch->kind == BATCH_BULK &&
           CHANGE_EXTRA(batch->changes[0], first_refused_ms) &&
           !CHANGE_EXTRA(batch->changes[0], alone) &&
           batch->sender->passed_ms < batch->changes[0]->extra->first_refused_ms;
}

/* Whether other requests have passed between two failures of the one that has only this change. */
static bool fails_alone(const struct batch *batch)
{
    const struct change *change = batch->changes[0];
    int64_t first_ms = CHANGE_EXTRA(change, first_refused_ms);
    return batch->count == 1 && batch->kind == BATCH_BULK &&
           (CHANGE_EXTRA(change, alone) || (first_ms && batch->sender->passed_ms >= first_ms));
}

/*
 * The cluster may be at fault, or one change that something on the way chokes on. So the flow
 * pauses, and a request that fails again goes on in halves. `for_rules`: the failure is the
 * cluster's own word, or one that passes; otherwise nothing is known, and the changes only wait.
 */
static size_t take_refusal(struct batch *batch, const struct failure *failure, bool for_rules)
{
    struct sender *sender = batch->sender;
    struct parts *parts = sender->parts;
    if (fails_alone(batch)) {
        change_extra(batch->changes[0])->alone = true;
        fail(parts, batch->changes[0], failure, FAILED_ALONE);
        return 0;
    }
    if (!for_rules && failure->status)
        context_complain(&parts->context, "a whole request got HTTP %d: %s", failure->status,
                         failure->reason);
    else if (!for_rules)
        context_complain(&parts->context, "%s", failure->reason);
    pause_sending(sender);
    bool splits = batch->kind == BATCH_BULK && batch->count > 1 &&
                  CHANGE_EXTRA(batch->changes[0], first_refused_ms);
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct change *change = batch->changes[i];
        struct slot *slot = change->slot;
        if (!change_extra(change)->first_refused_ms)
            change->extra->first_refused_ms = parts->context.now_ms;
        int64_t delay_ms = for_rules || (decide_is_large(parts, change) && change->attempts > 1)
                               ? decide_failure(parts, change, failure, FAILED_REQUEST)
                               : 0;
        if (splits && delay_ms != DECIDE_ENDED && !change->extra->has_own_pause)
            batch->changes[kept++] = change;
        else
            slot_release(slot, delay_ms);
    }
    return kept;
}

/* No item has an answer, and each may have been applied. */
__attribute__((format(printf, 2, 3))) static size_t take_silence(struct batch *batch,
                                                                 const char *format, ...)
{
    struct failure failure = {0};
    struct escrow_err why;
    va_list args;
    va_start(args, format);
    vsnprintf(why.text, sizeof why.text, format, args);
    va_end(args);
    failure_set(&failure, FAILURE_UNAVAILABLE, "no_answer", "%s", why.text);
    note_all_unanswered(batch);
    size_t kept = take_refusal(batch, &failure, false);
    failure_clear(&failure);
    return kept;
}

static void take_unsent(struct batch *batch, const char *why)
{
    context_complain(&batch->sender->parts->context, "%s", why);
    for (size_t i = 0; i < batch->count; i++) {
        batch->changes[i]->attempts -= batch_writes(batch);
        slot_release(batch->changes[i]->slot, 0);
    }
    pause_sending(batch->sender);
}

/* Unless one document made it so large, later requests had better be smaller too. */
static void learn_size_limit(const struct batch *batch)
{
    size_t largest = 0, half = batch->body.len / 2;
    for (size_t i = 0; i < batch->count; i++)
        largest = batch->changes[i]->body.len > largest ? batch->changes[i]->body.len : largest;
    if (largest < half / 2 && half < batch->sender->bulk_bytes && half >= LEAST_BULK_BYTES)
        batch->sender->bulk_bytes = half;
}

static size_t take_status(struct batch *batch, const struct http_answer *answer)
{
    struct sender *sender = batch->sender;
    bool is_clusters = classify_is_clusters(answer->body);
    bool is_items_fault = answer->status == 413 || (answer->status == 400 && is_clusters);
    if (is_items_fault && batch->count > 1 && batch->kind == BATCH_BULK) {
        if (answer->status == 413)
            learn_size_limit(batch);
        return batch->count;
    }
    if (answer->status == 413 && batch->count > 1 && batch->kind == BATCH_SWEEP) {
        sender->bulk_bytes = batch->body.len / 2;
        take_unsent(batch, "a request was too large");
        return 0;
    }
    struct failure failure = {0};
    size_t kept = 0;
    classify_request(&failure, answer->status, answer->body);
    if (answer->status >= 500)
        note_all_unanswered(batch);
    for (size_t i = 0; is_items_fault && i < batch->count; i++)
        fail(sender->parts, batch->changes[i], &failure, FAILED_ITEM);
    if (!is_items_fault) {
        adapt_concurrency(sender, failure.class == FAILURE_OVERLOAD);
        sender->needs_probe = !is_clusters && !classify_passes(&failure) && is_refused_again(batch);
        kept = take_refusal(batch, &failure, is_clusters || classify_passes(&failure));
    }
    failure_clear(&failure);
    return kept;
}

static size_t count_elements(str array)
{
    struct scan scan;
    size_t count = 0;
    scan_init(&scan, array);
    for (bool is_list = scan_enter(&scan, '['); is_list && scan_element(&scan); count++)
        scan_value(&scan);
    return count;
}

static size_t take_documents(struct batch *batch, str answer)
{
    struct scan scan;
    struct escrow_err ignored;
    scan_init(&scan, answer);
    str whole = scan_value(&scan);
    str docs = scan_end(&scan, &ignored) == 0 ? span_member(whole, STR("docs")) : STR_ABSENT;
    if (count_elements(docs) != batch->count)
        return take_silence(batch, "the answer to _mget does not list the documents");
    scan_init(&scan, docs);
    scan_enter(&scan, '[');
    for (size_t i = 0; scan_element(&scan); i++)
        order_take_stored(batch->sender->order, batch->changes[i], scan_value(&scan));
    batch->sender->pauses = 0;
    return 0;
}

/* Deletes pass no ingest pipeline, so their items come in order. */
static size_t take_sweeps(struct batch *batch)
{
    struct sender *sender = batch->sender;
    const struct bulk_item *items = sender->answer.items;
    size_t at = 0;
    for (size_t i = 0; i < batch->count; i++)
        for (size_t left = moves_shards_left(batch->changes[i]); left; left--, at++)
            if (at == sender->answer.count || !span_name_is(items[at].id, batch->changes[i]->id))
                return take_silence(batch, "the answer does not list the deletes that were sent");
    for (size_t i = 0; i < batch->count; i++) {
        struct change *change = batch->changes[i];
        struct slot *slot = change->slot;
        size_t count = moves_shards_left(change);
        for (at = 0; at < count; at++)
            if (items[at].status >= 500)
                order_note_unanswered(sender->order, change);
        const struct bulk_item *failed = moves_take_sweep(&sender->order->moves, change, items);
        if (failed)
            take_failure(batch, change, failed);
        else
            slot_release(slot, 0);
        items += count;
    }
    sender->pauses = 0;
    return 0;
}

static void take_check(struct batch *batch, const struct http_answer *answer)
{
    struct sender *sender = batch->sender;
    struct target *target = batch->target;
    bool is_answered =
        answer->fate == HTTP_ANSWERED && answer->status != 429 && answer->status < 500;
    if (is_answered && answer->status == 200 && sender->checked && !target->asks_for_hidden)
        sender->checked(sender->checked_arg, target, answer->body);
    targets_take_check(&sender->parts->targets, target, is_answered ? answer->status : 0,
                       answer->body);
    /* A check may pass where writes do not, so it ends no pause that they have caused. */
    if (is_answered) {
        if (!sender->parts->context.changes)
            sender->pauses = 0;
        return;
    }
    if (answer->fate == HTTP_ANSWERED)
        context_complain(&sender->parts->context, "the cluster answered HTTP %d", answer->status);
    else
        context_complain(&sender->parts->context, "%s", answer->error);
    pause_sending(sender);
}

size_t answers_take(struct batch *batch, const struct http_answer *answer)
{
    struct sender *sender = batch->sender;
    struct escrow_err err;
    if (batch->kind == BATCH_CHECK) {
        take_check(batch, answer);
        return 0;
    }
    if (batch->kind == BATCH_PROBE) {
        if (answer->fate == HTTP_ANSWERED && answer->status == 400 &&
            classify_is_clusters(answer->body))
            sender->passed_ms = batch->sent_ms;
        return 0;
    }
    if (batch->count > sender->pairs_cap) {
        sender->pairs_cap = batch->cap;
        sender->pairs = mem_resize(sender->pairs, batch->cap, sizeof *sender->pairs);
    }
    receive(batch, sender->pairs);
    if (answer->repeated)
        note_all_unanswered(batch);
    if (answer->fate == HTTP_UNSENT) {
        take_unsent(batch, answer->error);
        return 0;
    }
    if (answer->fate == HTTP_UNKNOWN)
        return take_silence(batch, "%s", answer->error);
    if (answer->status == 502)
        sender->needs_probe = is_refused_again(batch);
    if (answer->status == 502 || answer->status == 504)
        return take_silence(batch, "the cluster answered HTTP %d", answer->status);
    if (answer->status != 200)
        return take_status(batch, answer);
    if (batch->kind == BATCH_FETCH)
        return take_documents(batch, answer->body);
    if (bulk_read(&sender->answer, answer->body, &err) < 0)
        return take_silence(batch, "%s; does the URL lead to the cluster?", err.text);
    if (batch->kind == BATCH_SWEEP)
        return take_sweeps(batch);
    bulk_match(&sender->answer, sender->pairs, batch->count);
    if (batch->count == 1 && !sender->pairs[0].item)
        return take_silence(batch, "the cluster answered %zu items to a request of one",
                            sender->answer.count);
    return take_items(batch);
}
