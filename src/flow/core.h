/*
 * The inside of a flow, shared by its files and by nothing else:
 *
 *   lane.c     positions, the partition clock, what may be committed
 *   intake.c   records become changes
 *   order.c    one change per ID at a time; the newest first
 *   batch.c    requests
 *   answer.c   what the cluster said
 *   merge.c    unchanged columns
 *   decide.c   failures go to the rules
 *   outcome.c  the only place where a change ends
 *   retry.c    held changes that try again by themselves
 *   job.c      replays
 *   handover.c held changes that travel with their partition
 *   watch*.c   changes that another shipper sends (watching.h)
 */
#ifndef FLOW_CORE_H
#define FLOW_CORE_H

#include "base/heap.h"
#include "base/log.h"
#include "elastic/bulk.h"
#include "flow/flow.h"
#include "flow/held.h"
#include "flow/job.h"
#include "map/map.h"

/* How soon a decoder that waits for a schema is asked again; at first, each millisecond. */
enum {
    DECODER_WAIT_MS = 10
};

/* An index as changes address it. */
struct target {
    uint32_t name;
    str text;
    uint32_t concrete; /* the index that last answered for it */
    str concrete_text;
    struct placement *placement; /* with discovery */

    /* A keyed flow asks what the name stands for: before it first sends, and then now and then. */
    bool declared, checked;
    int64_t check_due_ms;
    char *refusal;
    struct target *next_to_check;

    /* Its held changes that wait for it. While it is blocked, they go one at a time. */
    struct heap retries;
    uint32_t blocked_tries;
    int64_t probe_ms;
};

/* Where a change comes from. */
struct origin {
    struct lane *lane; /* NULL when it is replayed */
    struct job *job;
    uint64_t held; /* the held change that it is, or 0 */
    uint32_t source, attempts;
    uint32_t flags; /* held_flag */
    int64_t clock;  /* the record's version by the partition clock */
    int64_t floor;
    int64_t read_ms;
};

/* What few changes need. */
struct change_extra {
    struct buf body;
    char *index, *pipeline; /* a rule's */
    struct failure failure; /* the last one */
};

/* One allocation, with its strings after it. */
struct change {
    struct change *before, *after; /* among the lane's pending changes */
    struct change *older, *newer;  /* among its ID's */
    struct slot *slot;             /* NULL until it is ordered */
    struct target *target;         /* NULL when it has no index */
    struct change_extra *extra;
    struct origin origin;
    struct hash key;
    int64_t version; /* orders it; -1 for a delete whose version nobody knows */
    size_t bytes;
    uint8_t resends, conflicts;
    bool mended;
    bool guarded; /* it replaces only version `floor` or below: another shipper has no versions */
    bool watched; /* its slot is the watch's, and it waits for another shipper's ack */
    int64_t not_before_ms; /* such an ack from before then is not its own */
    str id, routing, pipeline, body, unchanged;
    str dropped_why; /* a delete that stands for a change that a filter dropped */
    struct record record;
};

/* An ID with pending changes. It is in just one of: the ready queue, the timers, a batch. */
struct slot {
    struct hash key;
    struct change *oldest, *newest;
    struct slot *next;
    size_t queued_bytes;
};

/* The slots that are ready for one destination, an http_request's `to`. */
struct queue {
    struct slot *first, *last;
    size_t bytes;
    int64_t due_ms;
};

enum batch_kind {
    BATCH_BULK,
    BATCH_FETCH,
    BATCH_CHECK
};

struct batch {
    struct batch *next;
    struct flow *flow;
    enum batch_kind kind;
    struct http_request request;
    struct buf path, body;
    struct change **changes;
    size_t count, cap;
    struct target *target; /* of a check */
    size_t to;
    int64_t sent_ms;
};

struct lane_mark {
    struct lane_mark *next;
    int64_t offset;
    struct buf cursor;
};

struct lane {
    struct lane *next_lane;
    struct flow *flow;
    char *name;
    uint32_t source;
    enum source_kind kind;
    struct progress progress; /* as last saved; its strings are not used */
    int64_t next, clock;      /* the next offset to come, and the version of next - 1 */
    int64_t taken;            /* as `next`, with the records that wait in the inbox */
    struct change *first, *last;
    /* Below `progress.read` at the start, only these ranges lack outcomes. */
    struct range *unsettled;
    size_t unsettled_count, unsettled_at;
    int64_t settled_below;
    struct source_held held;      /* this ledger's */
    struct source_held recounted; /* what will replace it, while `recounting` */
    bool recounting;
    struct buf cursor;
    struct lane_mark *marks, **marks_end;
    bool dirty, checks_first;
    /* A save may be committed once its frame is durable. */
    struct source_commit durable, syncing, saved;
    uint64_t syncing_frame, saved_frame;
};

/* A record that waits for the decoder. */
struct inbox_item {
    struct inbox_item *next;
    struct lane *lane;
    struct buf record; /* empty for a lane's advance to `offset` */
    int64_t offset;
};

struct flow {
    struct flow_options options;
    const struct conf_elastic *elastic;
    struct ledger *ledger;
    struct source_sink sink;
    struct map *map;
    struct doc *doc;
    uint32_t name;
    bool keyed, own_versions;
    int64_t now_ms, opened_ms;
    uint64_t random;

    struct lane *lanes;
    struct inbox_item *inbox, **inbox_end;
    int64_t inbox_moved_ms; /* when its first item became that */
    struct job *jobs;
    struct watch *watch; /* or NULL */
    flow_importer *importer;
    void *importer_arg;

    struct table targets;
    struct target *last_target, *to_check;
    size_t unchecked;

    struct table slots;
    struct slot *spare_slots;
    struct queue *queues;
    size_t queue_count, full_queues;
    int64_t reads_far_until_ms;
    struct heap timers;

    struct batch *flying, *spare_batches;
    struct batch *parts; /* made up already: halves of a refused request, and fetches */
    size_t flying_count, concurrency, bulk_bytes;
    uint32_t pauses; /* requests in a row that came to nothing */
    int64_t paused_until_ms, lease_until_ms;
    bool frozen, draining, hurried, stopping;
    struct bulk_answer answer;
    struct bulk_pair *pairs;
    size_t pairs_cap;

    struct heap retries; /* of held changes that are not gated */
    int64_t retries_due_ms;
    uint64_t echoes;
    bool held_is_stale; /* the lanes may list held changes that are gone */
    bool recounting;
    uint64_t recounted; /* the last held change that the recount has passed */

    struct totals totals;
    bool totals_dirty;
    uint64_t changes, moves, lost, replica_failures, failures[FAILURE_CLASS_COUNT];
    size_t bytes;
    struct buf scratch;
    struct escrow_err trouble, fatal;
    struct log_limit replica_complaints, complaints, holds, broken_rules;
};

/* A change or an ack, as far as order goes. */
struct stamp {
    int64_t version, offset;
    uint32_t source;
    bool is_delete;
};

static inline bool change_is(const struct change *change, enum held_flag flag)
{
    return change->origin.flags & flag;
}

static inline int64_t change_sent_version(const struct change *change)
{
    if (change->guarded)
        return change->origin.floor;
    return change->origin.floor > 0 && change->origin.floor > change->version ? change->origin.floor
                                                                              : change->version;
}

static inline str change_sent_index(const struct change *change)
{
    return change->extra && change->extra->index ? str_of(change->extra->index)
                                                 : change->target->text;
}

/* An event is written once, which data streams require; only a repair writes over one. */
static inline bool change_creates(const struct flow *flow, const struct change *change)
{
    return !flow->keyed && !change->origin.floor && !change_is(change, HELD_DELETE);
}

static inline struct stamp stamp_of(const struct change *change)
{
    return (struct stamp){change->version, change->record.offset, change->origin.source,
                          change_is(change, HELD_DELETE)};
}

static inline struct stamp stamp_of_ack(const struct ledger_entry *ack)
{
    return (struct stamp){ack->version, ack->offset, ack->source, ack->flags & LEDGER_DELETED};
}

static inline struct stamp stamp_of_held(const struct ledger_held *held)
{
    return (struct stamp){held->version, held->offset, held->source, held->flags & HELD_DELETE};
}

/* A long queue is slow to work through the CPU's caches, and is worth it only when it collapses. */
static inline bool flow_has_room(const struct flow *flow)
{
    if (flow->full_queues && flow->now_ms >= flow->reads_far_until_ms)
        return false;
    return flow->bytes < (size_t)flow->options.flow->memory_bytes && !flow->frozen &&
           !flow->stopping;
}

/* flow.c */
struct target *flow_target(struct flow *flow, str index);
/* Doubles with each try up to a cap, less up to half at random. */
int64_t flow_backoff_ms(struct flow *flow, uint32_t tries);
/* False also when the ledger cannot be read, which ends the flow. */
bool flow_find_ack(struct flow *flow, struct hash key, struct ledger_entry *ack_out);
__attribute__((format(printf, 2, 3))) void flow_complain(struct flow *flow, const char *format,
                                                         ...);

/* lane.c */
void lane_set_up_sink(struct flow *flow);
/* The open lane with that name, or NULL. */
struct lane *lane_named(const struct flow *flow, uint32_t source);
void lane_track(struct lane *lane, struct change *change);
void lane_untrack(struct lane *lane, struct change *change);
void lane_save(struct lane *lane);
void lane_free(struct lane *lane);
/* Offers the waiting records to the decoder again. */
void lane_empty_inbox(struct flow *flow);

/* intake.c. `only` and `index` may be NULL. False when the decoder must wait. */
bool intake_record(struct flow *flow, const struct record *record, const struct origin *origin,
                   const struct hash *only, const char *index);
/* A change that needs no decoding. */
void intake_direct(struct flow *flow, const struct record *record, const struct origin *origin,
                   const struct mapped *mapped);
/* `stored`: for a guarded change, the version that it may replace; otherwise 0. */
bool intake_held(struct flow *flow, struct ledger_held *held, struct job *job, int64_t stored);
struct change_extra *change_extra(struct change *change);
void change_set_body(struct flow *flow, struct change *change, str body);
/* Unlinks it from its slot and lane, and records nothing. */
void change_discard(struct flow *flow, struct change *change);

/* order.c */
/* Whether `later` makes `earlier` needless. */
bool order_supersedes(const struct flow *flow, struct stamp later, struct stamp earlier);
enum order_verdict {
    ORDER_SUPERSEDED,
    ORDER_RAISED,
    ORDER_UNEXPLAINED
};
/* Whether an ID's ack explains a higher stored version. RAISED: send the change again, as it now
 * is. */
enum order_verdict order_against_ack(const struct flow *flow, struct change *change,
                                     const struct ledger_entry *ack);
void order_add(struct flow *flow, struct change *change);
void order_link(const struct flow *flow, struct slot *slot, struct change *change);
void order_remove(struct change *change);
/* The next change to send there, its slot now the caller's; or NULL. */
struct change *order_next(struct flow *flow, size_t to);
/* Gives a slot back, to be sent from again after `delay_ms`. */
void order_release(struct flow *flow, struct slot *slot, int64_t delay_ms);
void order_wake(struct flow *flow);
void order_free_all(struct flow *flow);

/* batch.c */
struct batch *batch_new(struct flow *flow, enum batch_kind kind);
void batch_add(struct batch *batch, struct change *change);
/* Sends its first `count` changes again, in two halves. */
void batch_split(const struct batch *batch, size_t count);
/* Gives back the slots of the batches that are made up and not sent. */
void batch_dissolve_parts(struct flow *flow);
void batch_recycle(struct flow *flow, struct batch *batch);
void batch_free_all(struct flow *flow);
int64_t batch_due_ms(const struct flow *flow);
void batch_check_target(struct flow *flow, struct target *target);

/* answer.c */
void answer_batch(void *arg, const struct http_answer *answer);

/* merge.c */
/* Completes a change from the one before it in its slot, if that one is whole. */
void merge_from_older(struct flow *flow, struct change *change);
void merge_write_fetch(struct batch *batch);
/* False when the answer cannot be read. */
bool merge_read_fetch(struct batch *batch, str answer);

/* decide.c */
void decide_ask(struct flow *flow, const struct rules_case *subject,
                struct rules_decision *decision_out);
/* For a change that was never ordered. */
void decide_apply(struct flow *flow, struct change *change, const struct failure *failure,
                  const struct rules_decision *decision);
void decide_redirect(struct change *change, const struct rules_decision *decision);
/* Asks the rules, acts, and gives back the change's slot. `whole`: its whole request failed. */
void decide_failure(struct flow *flow, struct change *change, const struct failure *failure,
                    bool whole);

/* outcome.c. Each frees the change; none gives back its slot. */
void outcome_ack(struct flow *flow, struct change *change, const struct bulk_item *item,
                 int64_t sent_ms);
void outcome_supersede(struct flow *flow, struct change *change);
void outcome_drop(struct flow *flow, struct change *change, str why);
void outcome_hold(struct flow *flow, struct change *change, const struct failure *failure,
                  const char *why, int64_t retry_ms);
/* Ends a held change that is not in memory. An absent reason supersedes it. */
void outcome_release(struct flow *flow, struct ledger_held *held, str dropped_why);

/* retry.c */
void retry_schedule(struct flow *flow, const struct ledger_held *held, int64_t due_ms);
void retry_load(struct flow *flow);
void retry_feed(struct flow *flow);
void retry_note_target(struct flow *flow, struct target *target, bool blocked);
bool retry_is_owed(const struct flow *flow);

/* handover.c */
/* `commit` is the group's, or NULL when its offsets no longer mean what they did. */
void handover_open(struct lane *lane, const struct source_commit *commit, bool ours);
void handover_note_held(struct flow *flow, const struct ledger_held *held);
void handover_recount(struct flow *flow);
/* Fills in a commit's held changes. */
void handover_list(const struct lane *lane, struct source_commit *commit);

/* job.c */
enum job_outcome {
    JOB_ACKED,
    JOB_SUPERSEDED,
    JOB_DROPPED,
    JOB_STILL_HELD
};
void job_feed(struct flow *flow);
int64_t job_due_ms(const struct flow *flow);
void job_retain(struct job *job);
void job_count(struct job *job, enum job_outcome outcome);
void job_let_go(struct job *job);

/* outcome.c: another shipper has brought a change to this end. */
void outcome_witness(struct flow *flow, struct change *change, enum job_outcome outcome);
void outcome_witness_held(struct flow *flow, struct ledger_held *held, enum job_outcome outcome);

/* watch.c */
void watch_open(struct flow *flow);
void watch_free(struct watch *watch);
void watch_add(struct flow *flow, struct change *change);
void watch_forget(struct flow *flow, struct change *change);
/* From the answer to a target's check. */
void watch_note_names(struct flow *flow, struct target *target, str answer);
void watch_step(struct flow *flow);
/* These two take any flow. */
size_t watch_waiting(const struct flow *flow);
const struct slot *watch_slot(const struct flow *flow, struct hash key);

#endif
