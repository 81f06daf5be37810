/* A slot for each ID that has changes in memory, and whose turn it is. */
#ifndef FLOW_SLOTS_H
#define FLOW_SLOTS_H

#include "base/heap.h"
#include "flow/change.h"

enum slot_state {
    SLOT_IDLE,    /* a watch's, which never has a turn */
    SLOT_READY,   /* in a queue */
    SLOT_DELAYED, /* among the timers */
    SLOT_TAKEN,   /* by a request or an ask, which gives it back */
};

struct slot {
    struct hash key;
    struct change_list changes; /* those of one lane are in order, the oldest first */
    struct slots *slots;
    struct slot *next;
    uint32_t queued_bytes;
    uint8_t state;
    bool is_mixed; /* it may have changes of several lanes */
};

/* The slots that are ready for one destination, an http_request's `to`. */
struct queue {
    struct slot *first, *last;
    size_t bytes;
    int64_t due_ms;
};

struct slots {
    const struct context *context;
    const struct targets *targets; /* NULL in a watch's */
    struct table by_key;
    struct slot *spare;
    struct queue *queues;
    size_t queue_count, full_queues;
    struct heap timers;
    uint64_t arrivals, repeats; /* the second found their ID there; backlog.c resets both */
};

/* They hold no changes any more. */
void slots_free(struct slots *slots);

static inline struct slot *slots_find(const struct slots *slots, struct hash key)
{
    return table_get(&slots->by_key, key);
}

static inline struct change *slot_oldest(const struct slot *slot)
{
    return TAILQ_FIRST(&slot->changes);
}

static inline struct change *slot_newest(const struct slot *slot)
{
    return TAILQ_LAST(&slot->changes, change_list);
}

void slots_add(struct slots *slots, struct change *change);
/* A slot that is left empty goes when it next has a turn, or is given back. */
void slot_remove(struct change *change);
/* The next slot that is ready there, now taken; or NULL. */
struct slot *slots_take(struct slots *slots, size_t to);
/* Gives a slot back, to have its next turn after `delay_ms`. */
void slot_release(struct slot *slot, int64_t delay_ms);
/* Makes ready those whose delay is over. */
void slots_wake(struct slots *slots);

#endif
