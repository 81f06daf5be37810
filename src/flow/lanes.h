/*
 * A flow's lanes: how far each has been read, what of it is pending, and what may be committed.
 * takeover.c works out where a lane starts, and lanes.c does the rest.
 */
#ifndef FLOW_LANES_H
#define FLOW_LANES_H

#include "ask/ask.h"
#include "flow/change.h"
#include "map/workers.h"
#include "outcome/doubt.h"
#include "outcome/progress.h"
#include "source/joiner.h"

enum lane_state {
    LANE_CLOSED,   /* known from the ledger, or from a replay */
    LANE_CHECKING, /* it waits for its anchor, and takes no other record */
    LANE_READING,
    LANE_BROKEN, /* it takes nothing more, and is opened again once what it has read has ended */
};

/* What is in the ledger once `frame` is durable. */
struct lane_save {
    struct source_commit commit;
    int64_t ceiling, ceiling_until_ms;
    uint64_t frame;
};

/* A record that waits for the decoder, or a cursor that waits for the records before it. */
struct lane_item {
    STAILQ_ENTRY(lane_item) link;
    int64_t offset;
    struct buf bytes;
    struct work *work; /* a record's, if the workers have it */
};

STAILQ_HEAD(lane_items, lane_item);

struct lane {
    struct lanes *lanes;
    struct lane *next;
    char *name;
    uint32_t source; /* that name in the ledger */
    enum lane_state state;
    struct progress progress; /* its strings are not used */
    bool is_known;            /* the ledger had it before it was last opened */
    bool dirty;
    int64_t opened_ms, closed_ms;
    int64_t doubted_ms[DOUBT_COUNT]; /* when each last came up in this process */

    int64_t taken; /* the next offset to come */
    struct change_list pending;
    struct lane_items inbox, cursors;
    struct buf cursor;
    struct joined joined; /* lines that come after all of those */
    int64_t joined_ms;    /* since when it has been waiting for more */
    /* Below `settled_below`, only these ranges lack outcomes. */
    struct range *unsettled;
    size_t unsettled_count, unsettled_at;
    int64_t settled_below;
    int64_t least_commit; /* pending changes below it were the last owner's held ones */
    int64_t reread_below; /* this ledger may hold a record below it already */

    struct stretch stretch; /* see backlog.h */
    bool awaits_stretch;

    struct anchor expected; /* while it is checking */
    /* The check decides only whether `progress.epoch` - 1 still holds, and the lane reads on
     * anyway. */
    bool checks_old_epoch;
    bool keeps_new_epoch, forgets_anchor;
    /* Its anchor is missing, which is compaction's doing only if a later record has its key. */
    bool seeks_key;
    int64_t old_seen_from;
    int64_t refused;   /* an offset that the server did not have, or -1 */
    int64_t sought;    /* an offset beyond the end that the source has been asked for, or 0 */
    bool is_cut;       /* its anchor has gone, and it has not been opened since */
    bool is_new;       /* nobody has read it before, as far as Kafka and the ledger say */
    bool lacks_anchor; /* it follows a commit without one, and it is not known yet whether that
                          matters */
    bool had_old_gap;  /* the same for a gap in which a tombstone may have expired */
    bool compacted;
    int64_t top; /* if so, the highest own version that this process has read */
    int64_t keeps_deletes_ms;
    int64_t ended_ms,
        hidden_below; /* since when records below that are there, and cannot be read */

    int64_t unanswered_until_ms;               /* of this process's requests */
    int64_t old_ceiling, old_ceiling_until_ms; /* as they were when it was opened */

    struct ranges held;              /* for the commit; see handover.h */
    struct source_commit taken_over; /* another host's, until handover.c has gone through it */
    struct lane_save durable, syncing, saved;
};

struct lanes {
    struct context *context;
    const struct targets *targets;
    struct lane *first;
    struct table by_source;
    size_t open_count, in_all; /* the second counts other hosts' too, and is 0 while unknown */
    bool is_assigned;
    bool draining;
    int64_t lease_until_ms;
    uint64_t identity; /* for the commits */
    bool takes_any_identity;
    uint64_t tokens;       /* drawn so far */
    uint64_t logs;         /* rises whenever a log may have been cut */
    uint64_t lost;         /* offsets that this run found removed by retention */
    size_t waiting;        /* records in the inboxes */
    int64_t seen_since_ms; /* see lanes_have_seen() */
    bool seen_is_stale;
    bool held_is_stale; /* a lane's list of held offsets */
    struct buf scratch;
};

/* Loads those that the ledger knows. The arguments are the totals' `running` and `unsafe_until_ms`.
 */
void lanes_load(struct lanes *lanes, bool crashed, int64_t unsafe_until_ms);
/* They have no pending changes any more. */
void lanes_free(struct lanes *lanes);
struct lane *lanes_get(struct lanes *lanes, uint32_t source);
/* NULL for one that it has never met. */
struct lane *lanes_find(const struct lanes *lanes, uint32_t source);
/* Raises the doubts that only time shows. */
void lanes_step(struct lanes *lanes);
/* Whether this ledger would know of any delete, in any lane, that is dated `time_ms` or later. */
bool lanes_have_seen(struct lanes *lanes, int64_t time_ms);
/* Whether nothing is left to save or to sync. */
bool lanes_are_durable(struct lanes *lanes);

/* takeover.c */
struct lane *lanes_open(struct lanes *lanes, const struct source_start *start,
                        struct source_reading *reading_out);
/* It has no pending changes any more, and was saved while it had. Gives the last commit. */
struct source_commit lane_close(struct lane *lane);
/* Before its pending changes are given up: whoever reads it next must reckon with their requests.
 */
void lane_leave_unanswered(struct lane *lane);

enum lane_news {
    LANE_PASSED,  /* the lane has been there */
    LANE_SETTLED, /* it has an outcome, unless it is a later line of an event that has none */
    LANE_NEW,
};

/* The sink's calls. */
int64_t lane_receive(struct lane *lane, const struct record *record, bool is_followed,
                     enum lane_news *news_out);
int64_t lane_reach_end(struct lane *lane, int64_t offset);
int64_t lane_interrupt(struct lane *lane, enum source_break what);
void lane_set_cursor(struct lane *lane, str cursor);
void lane_forget_cursors(struct lane *lane);
/* Also one that is being read. */
void lane_forget_stretch(struct lane *lane);
struct source_commit lane_committable(struct lane *lane);
/* The first offset that has not become changes. */
int64_t lane_next(const struct lane *lane);
/* The first such offset from `offset` on that lacks an outcome. */
int64_t lane_next_unsettled(struct lane *lane, int64_t offset);

/* Keeps a received record until the decoder can take it, or its `work` is done. */
void lane_postpone(struct lane *lane, const struct record *record, struct work *work);
/* The first such record, which points into the inbox; false when there is none. */
bool lane_peek(const struct lane *lane, struct record *record_out);
void lane_pop(struct lane *lane);

void lane_save(struct lane *lane);
void lane_doubt(struct lane *lane, enum doubt doubt);
/* The record at that offset leaves out unchanged columns. */
void lane_note_partial(struct lane *lane, int64_t offset);
/* The offset below which a change may be older than one that has been sent. */
int64_t lane_ask_below(const struct lane *lane);
int64_t lane_seen_since_ms(const struct lane *lane);
/* Notes that a change at that offset is sent ahead of its turn. */
void lane_send_ahead(struct lane *lane, int64_t offset);
/* Notes that a request with that version may be applied until a deadline from now. */
void lane_raise_ceiling(struct lane *lane, int64_t version);
/* The same, and whether that is durable, so that the request may be sent. */
bool lane_is_under_ceiling(struct lane *lane, int64_t version);

static inline bool lane_is_open(const struct lane *lane)
{
    return lane->state != LANE_CLOSED;
}

static inline int64_t lane_own_version(const struct lane *lane, const struct record *record)
{
    return lane->lanes->context->source_kind == SOURCE_LOCAL
               ? lane->progress.base + record->offset + 1
               : record_own_version(record);
}

#endif
