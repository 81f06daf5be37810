/* What passes between an SQL source's own thread and the event loop: one batch at a time. */
#ifndef SOURCE_SQL_HANDOFF_H
#define SOURCE_SQL_HANDOFF_H

#include "source/source.h"

struct handoff;

struct handoff_batch {
    size_t table;
    size_t count;
    struct buf records; /* each by record_pack(), without its topic and offset */
    struct buf cursor;  /* where the table stands after them */
};

struct handoff *handoff_new(void);
void handoff_free(struct handoff **handoff);
void handoff_batch_clear(struct handoff_batch *batch);

/* For the source's thread. Times are on clock_now_ms(). */

/* Swaps the batch for an empty one. False if there was no room by `until_ms`, or it must stop. */
bool handoff_give(struct handoff *handoff, struct handoff_batch *batch, int64_t until_ms);
/* How the source is, after the batches so far. `why` is needed for the two kinds of trouble. */
void handoff_report(struct handoff *handoff, enum source_state state, const char *why);
/* Waits; false when it must stop. */
bool handoff_rest(struct handoff *handoff, int64_t until_ms);

/* Ends that rest, or the next one, early. Any thread. */
void handoff_wake(struct handoff *handoff);

/* For the event loop. */

/* Readable when there is a batch or a new state. */
int handoff_fd(const struct handoff *handoff);
void handoff_drain_fd(struct handoff *handoff);
/* Swaps a used batch for the next: SOURCE_BUSY. Without one, gives the source's last report. */
enum source_state handoff_take(struct handoff *handoff, struct handoff_batch *batch,
                               struct escrow_err *err);
void handoff_stop(struct handoff *handoff);

#endif
