#include "flow/slots.h"

#include <assert.h>

#include "base/mem.h"

/* About what an action line adds to a body. */
enum {
    ACTION_BYTES = 100
};

void slots_free(struct slots *slots)
{
    size_t at = 0;
    for (struct slot *slot; (slot = table_next(&slots->by_key, &at));) {
        assert(!slot_newest(slot));
        free(slot);
    }
    while (slots->spare) {
        struct slot *slot = slots->spare;
        slots->spare = slot->next;
        free(slot);
    }
    table_free(&slots->by_key);
    heap_free(&slots->timers);
    free(slots->queues);
}

static void set_bytes(struct slots *slots, struct queue *queue, size_t bytes)
{
    size_t full = (size_t)slots->context->elastic->bulk_bytes;
    slots->full_queues += (size_t)(bytes >= full) - (size_t)(queue->bytes >= full);
    queue->bytes = bytes;
}

static void enqueue(struct slot *slot, int64_t due_ms)
{
    struct slots *slots = slot->slots;
    const struct change *change = slot_newest(slot);
    size_t to = targets_destination(slots->targets, change->target, change->pipeline.ptr,
                                    change->routing.ptr ? change->routing : change->id);
    for (; slots->queue_count <= to; slots->queue_count++) {
        slots->queues = mem_resize(slots->queues, slots->queue_count + 1, sizeof *slots->queues);
        slots->queues[slots->queue_count] = (struct queue){0};
    }
    struct queue *queue = &slots->queues[to];
    slot->state = SLOT_READY;
    slot->next = NULL;
    slot->queued_bytes = (uint32_t)(ACTION_BYTES + change->body.len);
    set_bytes(slots, queue, queue->bytes + slot->queued_bytes);
    if (!queue->first || due_ms < queue->due_ms)
        queue->due_ms = due_ms;
    *(queue->first ? &queue->last->next : &queue->first) = slot;
    queue->last = slot;
}

/* After the last change that it is not older than. */
static void link_in_order(struct slot *slot, struct change *change)
{
    struct change *newer = NULL;
    for (struct change *each = slot_newest(slot); each; each = change_older(each)) {
        if (!position_same_log(&each->position, &change->position))
            slot->is_mixed = true;
        else if (position_is_newer(&each->position, &change->position, 0))
            newer = each;
        else
            break;
    }
    if (newer)
        TAILQ_INSERT_BEFORE(newer, change, in_slot);
    else
        TAILQ_INSERT_TAIL(&slot->changes, change, in_slot);
}

void slots_add(struct slots *slots, struct change *change)
{
    struct slot *slot = slots_find(slots, change->key);
    assert(!change->slot);
    change_set_state(change, slots->targets ? CHANGE_WAITING : CHANGE_WATCHED);
    slots->arrivals++;
    if (slot) {
        slots->repeats++;
        change->slot = slot;
        link_in_order(slot, change);
        return;
    }
    slot = slots->spare;
    if (slot)
        slots->spare = slot->next;
    else
        slot = mem_alloc(sizeof *slot);
    *slot = (struct slot){.key = change->key, .slots = slots};
    TAILQ_INIT(&slot->changes);
    TAILQ_INSERT_TAIL(&slot->changes, change, in_slot);
    table_put(&slots->by_key, change->key, slot);
    change->slot = slot;
    if (slots->targets)
        enqueue(slot, slots->context->now_ms + slots->context->elastic->bulk_wait_ms);
}

static void recycle(struct slot *slot)
{
    table_remove(&slot->slots->by_key, slot->key);
    slot->next = slot->slots->spare;
    slot->slots->spare = slot;
}

void slot_remove(struct change *change)
{
    struct slot *slot = change->slot;
    TAILQ_REMOVE(&slot->changes, change, in_slot);
    change->slot = NULL;
    if (slot->state == SLOT_IDLE && !slot_newest(slot))
        recycle(slot);
}

struct slot *slots_take(struct slots *slots, size_t to)
{
    struct queue *queue = &slots->queues[to];
    struct slot *slot = queue->first;
    if (!slot)
        return NULL;
    assert(slot->state == SLOT_READY);
    slot->state = SLOT_TAKEN;
    queue->first = slot->next;
    set_bytes(slots, queue, queue->bytes - slot->queued_bytes);
    const struct slot *soon = queue->first ? queue->first->next : NULL;
    if (soon) {
        __builtin_prefetch(soon->next);
        __builtin_prefetch(slot_oldest(soon));
    }
    return slot;
}

void slot_release(struct slot *slot, int64_t delay_ms)
{
    struct slots *slots = slot->slots;
    assert(slot->state == SLOT_TAKEN);
    if (TAILQ_EMPTY(&slot->changes)) {
        recycle(slot);
    } else if (delay_ms > 0) {
        slot->state = SLOT_DELAYED;
        heap_push(&slots->timers, slots->context->now_ms + delay_ms,
                  (union heap_value){.ptr = slot});
    } else {
        enqueue(slot, slots->context->now_ms);
    }
}

void slots_wake(struct slots *slots)
{
    while (heap_due_ms(&slots->timers) <= slots->context->now_ms) {
        struct slot *slot = heap_pop(&slots->timers).ptr;
        assert(slot->state == SLOT_DELAYED);
        slot->state = SLOT_TAKEN;
        slot_release(slot, 0);
    }
}
