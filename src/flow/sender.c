#include "flow/sender.h"

#include <assert.h>

#include "base/mem.h"
#include "elastic/address.h"
#include "flow/merge.h"

enum {
    MAX_FETCH_DOCS = 128,
    MAX_BULK_ITEMS = 20000,
    /* How long the cluster keeps a request waiting for one index's shard, with all the others. */
    SHARD_WAIT_MS = 2000,
};

void sender_init(struct sender *sender, struct parts *parts, struct order *order)
{
    const struct conf_elastic *elastic = parts->context.elastic;
    *sender = (struct sender){.parts = parts,
                              .order = order,
                              .concurrency = (size_t)elastic->concurrency,
                              .bulk_bytes = (size_t)elastic->bulk_bytes};
}

static struct batch *batch_new(struct sender *sender, enum batch_kind kind, size_t to)
{
    struct batch *batch = sender->spare ? sender->spare : mem_zalloc(1, sizeof *batch);
    sender->spare = batch->next;
    batch->next = NULL;
    batch->sender = sender;
    batch->kind = kind;
    batch->to = to;
    batch->most = MAX_BULK_ITEMS;
    batch->count = batch->path.len = batch->body.len = 0;
    return batch;
}

static void batch_free(struct batch *batch)
{
    buf_free(&batch->path);
    buf_free(&batch->body);
    free(batch->changes);
    free(batch);
}

/* One is kept for each request that may be in flight, so that its pages are touched only once. */
static void recycle(struct batch *batch)
{
    struct sender *sender = batch->sender;
    const struct conf_elastic *elastic = sender->parts->context.elastic;
    size_t spares = 0;
    for (const struct batch *spare = sender->spare; spare; spare = spare->next)
        spares++;
    if (spares > (size_t)elastic->concurrency ||
        batch->body.cap > 4 * (size_t)elastic->bulk_bytes) {
        batch_free(batch);
        return;
    }
    batch->next = sender->spare;
    sender->spare = batch;
}

static void add(struct batch *batch, struct change *change)
{
    if (batch->count == batch->cap) {
        batch->cap = batch->cap ? batch->cap * 2 : 16;
        batch->changes = mem_resize(batch->changes, batch->cap, sizeof(struct change *));
    }
    batch->changes[batch->count++] = change;
}

/* The last to be planned goes first. */
static struct batch *plan(struct sender *sender, enum batch_kind kind, size_t to)
{
    struct batch *batch = batch_new(sender, kind, to);
    batch->next = sender->planned;
    return sender->planned = batch;
}

/* While a change is planned, it stays as it was sent, so that no other change ends it. */
static void split(const struct batch *batch, size_t count)
{
    size_t bounds[] = {count, count / 2, 0};
    for (int half = 0; half < 2; half++) {
        if (bounds[half] == bounds[half + 1])
            continue;
        struct batch *part = plan(batch->sender, BATCH_BULK, batch->to);
        for (size_t i = bounds[half + 1]; i < bounds[half]; i++) {
            change_set_state(batch->changes[i], CHANGE_SENT);
            change_extra(batch->changes[i])->most_together =
                (uint32_t)(bounds[half] - bounds[half + 1]);
            add(part, batch->changes[i]);
        }
    }
}

static void dissolve(struct batch **list)
{
    while (*list) {
        struct batch *batch = *list;
        *list = batch->next;
        for (size_t i = 0; i < batch->count; i++) {
            change_set_state(batch->changes[i], CHANGE_WAITING);
            slot_release(batch->changes[i]->slot, 0);
        }
        batch_free(batch);
    }
}

void sender_unplan(struct sender *sender)
{
    dissolve(&sender->planned);
}

void sender_abandon(struct sender *sender)
{
    for (const struct batch *batch = sender->flying; batch; batch = batch->next)
        for (size_t i = 0; batch_writes(batch) && i < batch->count; i++)
            order_note_unanswered(sender->order, batch->changes[i]);
    dissolve(&sender->flying);
    dissolve(&sender->planned);
    sender->flying_count = 0;
}

void sender_free(struct sender *sender)
{
    assert(!sender->flying && !sender->planned);
    while (sender->spare) {
        struct batch *batch = sender->spare;
        sender->spare = batch->next;
        batch_free(batch);
    }
    bulk_answer_free(&sender->answer);
    buf_free(&sender->merged);
    free(sender->pairs);
}

static void write_change(struct batch *batch, struct change *change)
{
    const struct context *context = &batch->sender->parts->context;
    change->is_nameless = change->target->names_itself && !CHANGE_EXTRA(change, index);
    struct bulk_action action = {
        .op = change->position.is_delete        ? BULK_DELETE
              : change_creates(context, change) ? BULK_CREATE
                                                : BULK_INDEX,
        .index = change_sent_index(change),
        .id = change_sent_id(change),
        .routing = change->routing,
        .pipeline = change_sent_pipeline(change),
        .version = context->keyed ? change->version : -1,
        .strict = order_is_strict(context, change),
        .body = change->body,
    };
    if (context->flow->merges && !CHANGE_EXTRA(change, index)) {
        batch->sender->merged.len = 0;
        action.op = merge_write(batch->sender->parts, change, &batch->sender->merged);
        action.body = buf_str(&batch->sender->merged);
        action.version = -1;
    }
    bulk_add(&batch->body, &action);
    change->attempts++;
    change_set_state(change, CHANGE_SENT);
    add(batch, change);
}

static void plan_fetch(struct sender *sender, struct change *change)
{
    struct batch *fetch = sender->planned;
    if (!fetch || fetch->kind != BATCH_FETCH || fetch->count == MAX_FETCH_DOCS)
        fetch = plan(sender, BATCH_FETCH, HTTP_TO_POOL);
    change_set_state(change, CHANGE_FETCHING);
    add(fetch, change);
}

static void plan_sweep(struct sender *sender, struct change *change)
{
    struct batch *sweep = sender->planned;
    if (!sweep || sweep->kind != BATCH_SWEEP || sweep->body.len >= sender->bulk_bytes / 2)
        sweep = plan(sender, BATCH_SWEEP, HTTP_TO_POOL);
    moves_write_sweep(change, &sweep->body);
    change->attempts++;
    change_set_state(change, CHANGE_SWEEPING);
    add(sweep, change);
}

/* One that has left its part of a split request, to be asked about, must not undo the split. */
static bool needs_own_batch(struct batch *batch, const struct change *change)
{
    if (!change->extra)
        return false;
    if (change->extra->most_together && change->extra->most_together < batch->most &&
        !change->extra->alone)
        batch->most = change->extra->most_together;
    return change->extra->alone || batch->count >= batch->most;
}

/* `is_planned`: the batch was made up for it. */
static void offer(struct batch *batch, struct change *change, bool is_planned)
{
    struct sender *sender = batch->sender;
    enum order_step step = order_prepare(sender->order, change);
    if (step == ORDER_FETCH) {
        plan_fetch(sender, change);
    } else if (step == ORDER_SWEEP) {
        plan_sweep(sender, change);
    } else if (step == ORDER_SEND && !is_planned && needs_own_batch(batch, change)) {
        change_set_state(change, CHANGE_SENT);
        add(plan(sender, BATCH_BULK, batch->to), change);
    } else if (step == ORDER_SEND) {
        write_change(batch, change);
    }
}

static void fill_from_queue(struct batch *batch)
{
    struct sender *sender = batch->sender;
    struct parts *parts = sender->parts;
    struct slots *slots = &parts->slots;
    if (slots->queues[batch->to].bytes >= sender->bulk_bytes)
        buf_reserve(&batch->body, sender->bulk_bytes + sender->bulk_bytes / 8);
    for (struct slot *slot; batch->body.len < sender->bulk_bytes && batch->count < batch->most &&
                            (slot = slots_take(slots, batch->to));) {
        struct change *change = order_choose(slot);
        if (change)
            offer(batch, change, false);
        else
            slot_release(slot, 0);
    }
    /* What is left over from a full batch may wait for company. */
    slots->queues[batch->to].due_ms = parts->context.now_ms + parts->context.elastic->bulk_wait_ms;
}

/* Time has passed since it was planned, so each change is looked at again. */
static void fill_from_plan(struct batch *batch)
{
    size_t count = batch->count;
    batch->count = 0;
    for (size_t i = 0; i < count; i++) {
        change_set_state(batch->changes[i], CHANGE_WAITING);
        offer(batch, batch->changes[i], true);
    }
}

static void write_fetch(struct batch *batch)
{
    struct context *context = &batch->sender->parts->context;
    /* Without _source, OpenSearch leaves _routing out unless it is asked for. */
    buf_add(&batch->path,
            context->routes_by_key ? STR("/_mget?stored_fields=_routing") : STR("/_mget"));
    buf_add(&batch->body, STR("{\"docs\":["));
    for (size_t i = 0; i < batch->count; i++) {
        const struct change *change = batch->changes[i];
        buf_add(&batch->body, i ? STR(",{") : STR("{"));
        struct ledger_entry ack;
        bool has_ack = context->may_move && context_find_ack(context, change->key, &ack);
        address_add(&batch->body, change->target->address, change->id,
                    has_ack ? ack.routing : change->routing);
        buf_add(&batch->body,
                change->unchanged.ptr ? STR(",\"_source\":true}") : STR(",\"_source\":false}"));
    }
    buf_add(&batch->body, STR("]}"));
}

/* Gives when the most pressing queue is due, and which it is. */
static int64_t first_queue(const struct sender *sender, size_t *to_out)
{
    const struct context *context = &sender->parts->context;
    const struct slots *slots = &sender->parts->slots;
    /* With its memory used up, the flow can get no company for a small batch. */
    bool waits = !sender->hurried && context->bytes < (size_t)context->flow->memory_bytes;
    int64_t first_ms = CLOCK_NEVER;
    for (size_t to = 0; to < slots->queue_count; to++) {
        const struct queue *queue = &slots->queues[to];
        bool may_wait = waits && queue->bytes < sender->bulk_bytes;
        int64_t due_ms = queue->due_ms - (may_wait ? 0 : context->elastic->bulk_wait_ms);
        if (queue->first && due_ms < first_ms) {
            first_ms = due_ms;
            *to_out = to;
        }
    }
    return first_ms;
}

static struct batch *next_batch(struct sender *sender)
{
    const struct context *context = &sender->parts->context;
    struct batch *batch = sender->planned;
    if (sender->parts->targets.to_check) {
        batch = batch_new(sender, BATCH_CHECK, HTTP_TO_POOL);
        batch->target = targets_next_check(&sender->parts->targets, &batch->path);
        return batch;
    }
    if (sender->needs_probe) {
        sender->needs_probe = false;
        batch = batch_new(sender, BATCH_PROBE, HTTP_TO_POOL);
        buf_add_char(&batch->body, '\n');
    } else if (!batch) {
        batch = batch_new(sender, BATCH_BULK, HTTP_TO_POOL);
        first_queue(sender, &batch->to);
        fill_from_queue(batch);
    } else {
        sender->planned = batch->next;
        if (batch->kind != BATCH_SWEEP)
            (batch->kind == BATCH_BULK ? fill_from_plan : write_fetch)(batch);
    }
    int64_t timeout_ms = context->elastic->timeout_ms;
    if (batch->kind != BATCH_FETCH)
        bulk_path(&batch->path,
                  context->now_ms < sender->patient_until_ms ? timeout_ms
                                                             : min_i64(timeout_ms, SHARD_WAIT_MS),
                  false);
    return batch;
}

int64_t sender_due_ms(const struct sender *sender)
{
    const struct parts *parts = sender->parts;
    size_t most = sender->pauses ? 1 : sender->concurrency;
    if (sender->flying_count >= most || sender->halted || parts->lanes.draining ||
        context_failed(&parts->context))
        return CLOCK_NEVER;
    int64_t due_ms = 0;
    if (!parts->targets.to_check) {
        if (parts->targets.unchecked || parts->context.now_ms >= parts->lanes.lease_until_ms)
            return CLOCK_NEVER;
        if (!sender->planned)
            due_ms = first_queue(sender, &(size_t){0});
    }
    return max_i64(due_ms, sender->paused_until_ms);
}

static void take_answer(void *arg, const struct http_answer *answer)
{
    struct batch *batch = arg;
    struct sender *sender = batch->sender;
    struct batch **link = &sender->flying;
    while (*link != batch)
        link = &(*link)->next;
    *link = batch->next;
    sender->flying_count--;
    split(batch, answers_take(batch, answer));
    recycle(batch);
}

const struct http_request *sender_next(struct sender *sender)
{
    const struct context *context = &sender->parts->context;
    struct batch *batch = NULL;
    while (!batch && sender_due_ms(sender) <= context->now_ms) {
        batch = next_batch(sender);
        /* A ledger that could not be read has not said whether one of them is deleted. */
        if (context_failed(context) && batch->kind == BATCH_BULK) {
            batch->next = NULL;
            dissolve(&batch);
        } else if (batch->kind == BATCH_BULK && !batch->count) {
            recycle(batch);
            batch = NULL;
        }
    }
    if (!batch)
        return NULL;
    batch->request = (struct http_request){
        .method = batch->kind == BATCH_CHECK ? "GET" : "POST",
        .path = buf_text(&batch->path),
        .body = batch->kind == BATCH_CHECK ? STR_ABSENT : buf_str(&batch->body),
        .ndjson = batch_writes(batch) || batch->kind == BATCH_PROBE,
        .once = batch->kind == BATCH_BULK && !batch->sender->parts->context.keyed,
        .to = batch->to,
        .done = take_answer,
        .arg = batch,
    };
    batch->sent_ms = context->now_ms;
    batch->next = sender->flying;
    sender->flying = batch;
    sender->flying_count++;
    return &batch->request;
}
