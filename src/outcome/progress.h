/* What a flow keeps in the ledger's states. docs/formats.md has the byte layouts. */
#ifndef OUTCOME_PROGRESS_H
#define OUTCOME_PROGRESS_H

#include "base/buf.h"
#include "ledger/ledger.h"
#include "outcome/doubt.h"
#include "source/source.h"

enum {
    PROGRESS_MAX_GAPS = 16
};

/* One lane. Every record in [seen_from, next) was seen by this ledger, and has an outcome in it. */
struct progress {
    int64_t
        next; /* what may be committed: the first offset without an outcome, but see `pending` */
    int64_t read; /* the first offset that was never read */
    int64_t seen_from;
    int64_t seen_since_ms; /* it has seen the deletes of all records that were produced since */
    int64_t caught_up_ms;  /* every record from before then has been read */
    int64_t thinned_below; /* a record below it may stand for one that was compacted unread */
    int64_t low, high;     /* the source's extent, as last known */
    /* Packed ranges below `read` that have no outcome. Those below `next` are the last owner's. */
    str pending;
    str cursor; /* the source's own */

    /* Which log the offsets are of. */
    uint32_t epoch;
    int64_t base; /* a file's own versions count on from here */
    struct anchor anchor;
    uint64_t group_hash, owner, log; /* `log` is 0 only in format 1 */

    /* What may have been sent, and so what must wait or ask the source before it is. */
    int64_t ask_below;       /* INT64_MAX: all that is there when the lane is next opened */
    int64_t wait_until_ms;   /* another host's request may be applied until then */
    int64_t unsafe_until_ms; /* the same for this ledger's, of which it has lost the details */
    int64_t ceiling, ceiling_until_ms; /* no version that its record does not show is above it */

    uint32_t doubts; /* a bit for each enum doubt */
    int64_t
        settled_from; /* what `seen_from` was when the index was last shown or said to be right */
    int64_t lost;     /* offsets that retention removed unread */
    size_t gap_count; /* the latest of those */
    struct range gaps[PROGRESS_MAX_GAPS];
};

/* Reads a list such as `pending`. */
size_t progress_unpack_ranges(str bytes, struct range *items_out, size_t room);
/* How many of the last owner's held offsets are still to be read again. */
int64_t progress_inherited(const struct progress *progress);
/* The strings point into the ledger. False, with a zeroed result, for a lane that it does not know.
 */
bool progress_load(struct ledger *ledger, const char *flow, const char *lane,
                   struct progress *progress_out);
void progress_store(struct ledger *ledger, const char *flow, const char *lane,
                    const struct progress *progress);
void progress_each(struct ledger *ledger, const char *flow,
                   void (*visit)(void *arg, str lane, const struct progress *progress), void *arg);
/* Appends each lane's name, by pack_str(). */
void progress_list(struct ledger *ledger, const char *flow, struct buf *names_out);
/* Of every lane, while the flow is not open. */
void progress_raise_doubt(struct ledger *ledger, const char *flow, enum doubt doubt);
void progress_settle(struct ledger *ledger, const char *flow, const struct settlement *settlement);
/* Of one lane. */
void progress_settle_lane(struct progress *progress, const char *lane,
                          const struct settlement *settlement);

/* One flow. What it has read is the sum of the five counts. */
struct totals {
    uint64_t acked, superseded, dropped, held, pending;
    int64_t oldest_pending_ms; /* when it was read, or 0 */
    int64_t unsafe_until_ms;   /* format 1 only: a write of unknown outcome may land until then */
    bool running;              /* found set at a start, the last run did not end cleanly */
};

void totals_load(struct ledger *ledger, const char *flow, struct totals *totals_out);
void totals_store(struct ledger *ledger, const char *flow, const struct totals *totals);
/* Visits every flow that the ledger knows, in the config or not. */
void totals_each(struct ledger *ledger,
                 void (*visit)(void *arg, str flow, const struct totals *totals), void *arg);

#endif
