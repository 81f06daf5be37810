/* Makes up the requests, and says when the next is due. */
#include "base/mem.h"
#include "elastic/target.h"
#include "flow/core.h"

enum {
    MAX_FETCH_DOCS = 128,
    MAX_BULK_ITEMS = 20000
};

struct batch *batch_new(struct flow *flow, enum batch_kind kind)
{
    struct batch *batch = flow->spare_batches ? flow->spare_batches : mem_zalloc(1, sizeof *batch);
    flow->spare_batches = batch->next;
    batch->next = NULL;
    batch->flow = flow;
    batch->kind = kind;
    batch->to = batch->count = batch->path.len = batch->body.len = 0;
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
void batch_recycle(struct flow *flow, struct batch *batch)
{
    size_t spares = 0;
    for (const struct batch *spare = flow->spare_batches; spare; spare = spare->next)
        spares++;
    if (spares > (size_t)flow->elastic->concurrency ||
        batch->body.cap > 4 * (size_t)flow->elastic->bulk_bytes) {
        batch_free(batch);
        return;
    }
    batch->next = flow->spare_batches;
    flow->spare_batches = batch;
}

void batch_add(struct batch *batch, struct change *change)
{
    if (batch->count == batch->cap) {
        batch->cap = batch->cap ? batch->cap * 2 : 16;
        batch->changes = mem_resize(batch->changes, batch->cap, sizeof(struct change *));
    }
    batch->changes[batch->count++] = change;
}

static struct batch *new_part(struct flow *flow, enum batch_kind kind)
{
    struct batch *part = batch_new(flow, kind);
    part->next = flow->parts;
    return flow->parts = part;
}

void batch_split(const struct batch *batch, size_t count)
{
    struct flow *flow = batch->flow;
    size_t bounds[] = {count, count / 2, 0};
    for (int half = 0; half < 2; half++) {
        if (bounds[half] == bounds[half + 1])
            continue;
        struct batch *part = new_part(flow, BATCH_BULK);
        part->to = batch->to;
        for (size_t i = bounds[half + 1]; i < bounds[half]; i++)
            batch_add(part, batch->changes[i]);
    }
}

void batch_dissolve_parts(struct flow *flow)
{
    while (flow->parts) {
        struct batch *part = flow->parts;
        flow->parts = part->next;
        for (size_t i = 0; i < part->count; i++)
            order_release(flow, part->changes[i]->slot, 0);
        batch_recycle(flow, part);
    }
}

void batch_free_all(struct flow *flow)
{
    struct batch **lists[] = {&flow->flying, &flow->parts, &flow->spare_batches};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        while (*lists[i]) {
            struct batch *batch = *lists[i];
            *lists[i] = batch->next;
            batch_free(batch);
        }
    }
    flow->flying_count = 0;
}

void batch_check_target(struct flow *flow, struct target *target)
{
    target->check_due_ms = CLOCK_NEVER;
    target->next_to_check = flow->to_check;
    flow->to_check = target;
}

static void write_change(struct flow *flow, struct batch *batch, struct change *change)
{
    const struct change_extra *extra = change->extra;
    struct bulk_action action = {
        .op = change_is(change, HELD_DELETE) ? BULK_DELETE : BULK_INDEX,
        .index = change_sent_index(change),
        .id = change->id,
        .routing = change->routing,
        .pipeline = extra && extra->pipeline ? str_of(extra->pipeline) : change->pipeline,
        .version = flow->keyed ? change_sent_version(change) : -1,
        .body = change->body,
    };
    if (change_creates(flow, change))
        action.op = BULK_CREATE;
    bulk_add(&batch->body, &action);
    change->origin.attempts++;
}

static void fill_from_queue(struct flow *flow, struct batch *batch)
{
    buf_reserve(&batch->body, flow->queues[batch->to].bytes < flow->bulk_bytes
                                  ? 0
                                  : flow->bulk_bytes + flow->bulk_bytes / 8);
    for (struct change *change; batch->body.len < flow->bulk_bytes &&
                                batch->count < MAX_BULK_ITEMS &&
                                (change = order_next(flow, batch->to));) {
        if (change->unchanged.ptr) {
            struct batch *fetch = flow->parts;
            if (!fetch || fetch->kind != BATCH_FETCH || fetch->count == MAX_FETCH_DOCS)
                fetch = new_part(flow, BATCH_FETCH);
            batch_add(fetch, change);
            continue;
        }
        batch_add(batch, change);
        write_change(flow, batch, change);
    }
    /* What is left over from a full batch may wait for company. */
    flow->queues[batch->to].due_ms = flow->now_ms + flow->elastic->bulk_wait_ms;
}

/* Gives when the most pressing queue is due, and which it is. */
static int64_t first_queue(const struct flow *flow, size_t *to_out)
{
    /* With its memory used up, the flow can get no company for a small batch. */
    bool waits = !flow->hurried && flow->bytes < (size_t)flow->options.flow->memory_bytes;
    int64_t first_ms = CLOCK_NEVER;
    for (size_t to = 0; to < flow->queue_count; to++) {
        const struct queue *queue = &flow->queues[to];
        bool may_wait = waits && queue->bytes < flow->bulk_bytes;
        int64_t due_ms = queue->due_ms - (may_wait ? 0 : flow->elastic->bulk_wait_ms);
        if (queue->first && due_ms < first_ms) {
            first_ms = due_ms;
            *to_out = to;
        }
    }
    return first_ms;
}

static struct batch *next_batch(struct flow *flow)
{
    struct batch *batch = flow->parts;
    if (flow->to_check) {
        batch = batch_new(flow, BATCH_CHECK);
        batch->target = flow->to_check;
        flow->to_check = batch->target->next_to_check;
    } else if (batch) {
        flow->parts = batch->next;
        for (size_t i = 0; batch->kind == BATCH_BULK && i < batch->count; i++)
            write_change(flow, batch, batch->changes[i]);
    } else {
        batch = batch_new(flow, BATCH_BULK);
        first_queue(flow, &batch->to);
        fill_from_queue(flow, batch);
    }
    return batch;
}

int64_t batch_due_ms(const struct flow *flow)
{
    size_t most = flow->pauses ? 1 : flow->concurrency;
    if (flow->flying_count >= most || flow->frozen || flow->draining || *flow->fatal.text)
        return CLOCK_NEVER;
    int64_t due_ms = 0;
    if (!flow->to_check) {
        if (flow->unchecked || flow->now_ms >= flow->lease_until_ms)
            return CLOCK_NEVER;
        if (!flow->parts)
            due_ms = first_queue(flow, &(size_t){0});
    }
    return due_ms > flow->paused_until_ms ? due_ms : flow->paused_until_ms;
}

const struct http_request *flow_next_request(struct flow *flow)
{
    struct batch *batch = NULL;
    while (!batch && batch_due_ms(flow) <= flow->now_ms) {
        batch = next_batch(flow);
        if (batch->kind == BATCH_BULK && !batch->count) {
            batch_recycle(flow, batch);
            batch = NULL;
        }
    }
    if (!batch)
        return NULL;

    if (batch->kind == BATCH_BULK)
        bulk_path(&batch->path, flow->elastic->timeout_ms, flow->own_versions);
    else if (batch->kind == BATCH_FETCH)
        merge_write_fetch(batch);
    else
        target_path(&batch->path, batch->target->text);
    batch->request = (struct http_request){
        .method = batch->kind == BATCH_CHECK ? "GET" : "POST",
        .path = buf_text(&batch->path),
        .body = batch->kind == BATCH_CHECK ? STR_ABSENT : buf_str(&batch->body),
        .ndjson = batch->kind == BATCH_BULK,
        .to = batch->to,
        .done = answer_batch,
        .arg = batch,
    };
    batch->sent_ms = flow->now_ms;
    batch->next = flow->flying;
    flow->flying = batch;
    flow->flying_count++;
    return &batch->request;
}
