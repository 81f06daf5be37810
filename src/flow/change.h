/* One write or delete of one document, from its record to its outcome. */
#ifndef FLOW_CHANGE_H
#define FLOW_CHANGE_H

#include <sys/queue.h>

#include "flow/targets.h"
#include "map/map.h"
#include "outcome/counts.h"
#include "outcome/held.h"

/*
 *            ┌──► WATCHED ─┐           ┌──► ASKED ────┐
 *     NEW ───┴─────────────┴► WAITING ─┼──► FETCHING ─┼──► WAITING ...
 *                                      ├──► SENT ─────┤
 *                                      └──► SWEEPING ─┘
 * Any of them may end. Only change_set_state() moves it.
 */
enum change_state {
    CHANGE_NEW,
    CHANGE_WATCHED,  /* it waits for another shipper's ack */
    CHANGE_WAITING,  /* in its ID's slot */
    CHANGE_ASKED,    /* the source is being asked about it */
    CHANGE_FETCHING, /* the stored document is being read for it */
    CHANGE_SENT,     /* it is in a bulk request */
    CHANGE_SWEEPING, /* its ID is being deleted on the other shards */
    CHANGE_ENDED,
};

/* A replay's counts, which live as long as any of its changes. */
struct replay_counts {
    struct outcome_counts outcomes;
    size_t holders;
    int64_t moved_ms;
};

/* A held record that is replayed as several changes. It is released with the last of them. */
struct whole_record {
    uint64_t held;
    size_t holders;
    bool stays_held; /* one of them has left without an outcome */
};

/* Where a change comes from. */
struct origin {
    struct lane *lane;
    bool is_read;  /* from its lane, which commits nothing past it; otherwise it is replayed */
    uint64_t held; /* the held change that it is, or 0 */
    uint32_t epoch, attempts;
    int64_t read_ms;
    /* The rest is for a replay. */
    int64_t own_version;          /* where its record does not show it; or 0 */
    struct replay_counts *counts; /* or NULL */
    struct whole_record *whole;   /* or NULL */
    const char *index;            /* in place of the flow's; or NULL */
    int64_t stored;               /* the version that it is to replace, or 0 */
    bool overwrites;              /* as a repair does: also an event, or a higher version field */
    bool unchecked;               /* the operator answers for it being the newest */
    bool alone;
};

/* A change that has landed on its own shard, and is acked once the others have lost its ID. */
struct sweep {
    int64_t seq_no, primary_term;
    uint32_t concrete;
    uint32_t ties;   /* shards that had its version already; its own is one */
    struct buf left; /* a u32 routing for each shard that is still to do */
    bool is_due;
};

/* What few changes need. */
struct change_extra {
    struct buf body, unchanged;
    struct buf later; /* a merge: the hashes of the fields that later changes set */
    bool has_later;
    char *index, *pipeline; /* a rule's */
    char *dropped_why;      /* it is a delete that stands for a change that was dropped */
    struct failure failure; /* the last one */
    bool undecided;         /* the rules have yet to see that failure */
    uint8_t undecided_scope;
    struct replay_counts *counts;
    struct whole_record *whole;
    struct sweep sweep;
    struct hash ask_key;      /* with HELD_MOVED */
    struct position unfolded; /* with `is_folded`: its own record's */
    int64_t stored;           /* a version that the cluster has, and that it must go above; or -1 */
    int64_t not_before_ms;    /* watched: an ack from before then is not its own */
    int64_t first_refused_ms; /* when a whole request with it first failed, or 0 */
    uint32_t most_together;   /* the size of the part that such a request was split into, or 0 */
    uint16_t conflicts;
    bool has_own_pause; /* a rule has said how long it is to wait */
    bool is_folded, overwrites, unchecked, alone;
    bool needs_stored; /* it was refused, and must see the stored document */
};

/* One allocation, with its strings after it. */
struct change {
    TAILQ_ENTRY(change) in_lane, in_slot;
    struct slot *slot;     /* NULL while it is new */
    struct target *target; /* NULL when it has no index */
    struct lane *lane;
    struct change_extra *extra;
    struct hash key;
    struct position position;
    int64_t version; /* to send; -1 for none, or until a delete's has been worked out */
    int64_t read_ms;
    int64_t asked_ms; /* when the source last said that it is the newest, or 0 */
    uint64_t held;
    size_t bytes;
    uint32_t attempts, attempts_before, record_changes; /* the second: when it came into memory */
    uint8_t state, flags;                               /* change_state, held_flag */
    uint8_t resends;
    bool is_read, mended;
    bool is_backed_up; /* `held` is only its copy; see settle_back_up() */
    bool was_partial;  /* its record lacks columns, though it may have got them since */
    bool must_ask;
    bool is_taken_along; /* a merge: the next change of its ID was last sent with its fields */
    bool goes_singly;    /* a merge that takes no other along, nor is taken */
    bool is_nameless;    /* it was last sent without its ID */
    bool unanswered;     /* a try of it may yet be applied */
    bool may_be_passed;  /* an earlier change of its ID has a version as high */
    str id, routing, pipeline, body, unchanged;
    struct record record;
};

TAILQ_HEAD(change_list, change);

/* Copies what it needs. `key` is its document's, or stands in for one. */
struct change *change_new(struct context *context, const struct record *record,
                          const struct mapped *mapped, struct hash key);
/* It has ended, and is on no list. */
void change_destroy(struct context *context, struct change *change);
void change_set_state(struct change *change, enum change_state to);
struct change_extra *change_extra(struct change *change);
/* Copies both. */
void change_set_body(struct context *context, struct change *change, str body, str unchanged);

static inline bool change_has(const struct change *change, unsigned flags)
{
    return change->flags & flags;
}

/* A field of its extra, or zero where it has none. */
#define CHANGE_EXTRA(change, field) ((change)->extra ? (change)->extra->field : 0)

static inline str change_sent_index(const struct change *change)
{
    return CHANGE_EXTRA(change, index) ? str_of(change->extra->index) : change->target->address;
}

static inline str change_sent_id(const struct change *change)
{
    return change->is_nameless ? STR_ABSENT : change->id;
}

static inline str change_sent_pipeline(const struct change *change)
{
    return CHANGE_EXTRA(change, pipeline) ? str_of(change->extra->pipeline) : change->pipeline;
}

/* An event is written once, which data streams require; only a repair writes over one. */
static inline bool change_creates(const struct context *context, const struct change *change)
{
    return !context->keyed && !CHANGE_EXTRA(change, overwrites) && !change->position.is_delete;
}

static inline struct change *change_older(const struct change *change)
{
    return TAILQ_PREV(change, change_list, in_slot);
}

static inline struct change *change_newer(const struct change *change)
{
    return TAILQ_NEXT(change, in_slot);
}

#endif
