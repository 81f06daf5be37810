/* The events that a decoder gives for one record. A zeroed list is empty. */
#ifndef PLUGIN_EMITTED_H
#define PLUGIN_EMITTED_H

#include "base/buf.h"

struct emitted_event {
    struct escrow_event event;
    uint32_t writes_before; /* in its record */
};

struct emitted {
    struct escrow_decoded decoded; /* first, so that emit() finds the list from it */
    str value;                     /* the record's, which outlives the events and is not copied */
    struct emitted_event *events;
    size_t count, cap;
    uint32_t writes;
    struct emitted_block *copies;
};

void emitted_free(struct emitted *emitted);
void emitted_free_copies(struct emitted *emitted);
void emitted_grow(struct emitted *emitted);

static inline void emitted_clear(struct emitted *emitted)
{
    emitted->count = emitted->writes = 0;
    if (emitted->copies)
        emitted_free_copies(emitted);
}

/* Adds an event whose bytes stay where they are. */
static inline void emitted_borrow(struct emitted *emitted, const struct escrow_event *event)
{
    if (emitted->count == emitted->cap)
        emitted_grow(emitted);
    emitted->events[emitted->count++] = (struct emitted_event){*event, emitted->writes};
    emitted->writes += !event->is_delete;
}

/* What to hand to the plugin's decode(). */
struct escrow_decoded *emitted_begin(struct emitted *emitted, const struct escrow_record *record);
/* The host table's emit(). */
void emitted_add(struct escrow_decoded *out, const struct escrow_event *event);
/* After ESCROW_KEEP: takes in `out`'s own events, and fails for none or more than `most`. */
int emitted_end(struct emitted *emitted, size_t most, struct escrow_err *err);

#endif
