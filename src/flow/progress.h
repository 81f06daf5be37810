/* What a flow keeps in the ledger's states. docs/formats.md has the byte layouts. */
#ifndef FLOW_PROGRESS_H
#define FLOW_PROGRESS_H

#include "base/buf.h"
#include "ledger/ledger.h"
#include "source/source.h"

enum {
    PROGRESS_MAX_GAPS = 16
};

/* One lane. Every record in [seen_from, next) was seen by this ledger, and has an outcome in it. */
struct progress {
    int64_t next, clock;      /* the first offset without an outcome; the version of next - 1 */
    int64_t read, read_clock; /* the same for the first offset that was never read */
    int64_t seen_from;
    int64_t low, high;    /* the source's extent, as last known */
    int64_t base;         /* the clock before offset 0; raised when the source is rebuilt */
    int64_t first_offset; /* a record by which to know the topic again, or -1 */
    uint64_t first_hash, group_hash, owner;
    int64_t lost;     /* offsets that retention removed unread */
    size_t gap_count; /* the latest of those */
    struct range gaps[PROGRESS_MAX_GAPS];
    str pending;                  /* packed ranges in [next, read) that have no outcome */
    str cursor;                   /* the source's own */
    struct source_held inherited; /* the last owner's held changes, until they are replayed */
    bool vouched; /* no held change below `seen_from` has a later one that this ledger missed */
};

/* The strings point into the ledger. False, with a zeroed result, for a lane that it does not know.
 */
bool progress_load(struct ledger *ledger, const char *flow, const char *lane,
                   struct progress *progress_out);
void progress_store(struct ledger *ledger, const char *flow, const char *lane,
                    const struct progress *progress);
void progress_each(struct ledger *ledger, const char *flow,
                   void (*visit)(void *arg, str lane, const struct progress *progress), void *arg);

/* One flow. What it has read is the sum of the five counts. */
struct totals {
    uint64_t acked, superseded, dropped, held, pending;
    int64_t oldest_pending_ms; /* when it was read, or 0 */
    int64_t unsafe_until_ms;   /* a write of unknown outcome may still be applied until then */
    bool running;              /* found set at a start, the last run did not end cleanly */
};

void totals_load(struct ledger *ledger, const char *flow, struct totals *totals_out);
void totals_store(struct ledger *ledger, const char *flow, const struct totals *totals);
/* Visits every flow that the ledger knows, in the config or not. */
void totals_each(struct ledger *ledger,
                 void (*visit)(void *arg, str flow, const struct totals *totals), void *arg);

#endif
