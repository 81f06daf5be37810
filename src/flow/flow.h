/*
 * One flow as a state machine: records and answers go in; requests, asks and ledger writes come
 * out. It does no I/O of its own and is told the time, so a test can drive it. One thread.
 *
 * Each turn, its driver calls flow_step(), lets the source call the sink, sends what
 * flow_next_request() and flow_next_ask() give, and passes on the answers. Before each
 * ledger_commit() it calls flow_save(), so that a frame holds outcomes together with the progress
 * that they make.
 *
 * Invariants. flow_check() asserts them all, and the simulation calls it at every step.
 *
 *  1. Every change in memory is in the slot of its ID, and WATCHED only in a watch's.
 *  2. In a slot, the changes of one log are in order.
 *  3. At most one change of an ID is in a request or an ask, and its slot is then taken.
 *  4. A change that was read is on its lane's pending list, that lane is open, and the list is in
 *     the order of the offsets, all below the lane's next.
 *  5. No commit passes a pending change, but for the last owner's held ones, which it lists, and
 *     those that a cut has put after its anchor.
 *  6. The entry of a held change is busy while the change is in memory.
 *  7. The counts of changes, of their bytes and of the pending ones are those of the slots.
 *
 * Its parts, each of which calls only those above it:
 *
 *   context    what all may read: the config, the ledger, the time
 *   targets    index names, and what they stand for
 *   change     one write or delete, and its states
 *   slots      changes by ID, and whose turn it is
 *   lanes      offsets, anchors, commits and doubts; takeover.c says where a lane starts
 *   handover   the held offsets that a commit lists
 *   retries    when held changes try again
 *   settle     the only place where a change ends
 *   decide     failures go to the rules
 *   columns    unchanged columns
 *   merge      which changes of a flow that merges go together, and what they send
 *   events     those that may have been sent before
 *   moves      the copies that a change of routing leaves on other shards
 *   order      the three rules: what is sent, when, and at what version
 *   sender     requests; answers.c takes in what the cluster says
 *   watch      changes that another shipper sends
 *   intake     records become changes
 *   inbox      records that wait for more lines, a worker or the decoder
 *   jobs       replays
 *   backlog    records that are passed over for later ones
 */
#ifndef FLOW_FLOW_H
#define FLOW_FLOW_H

#include "ask/ask.h"
#include "base/failure.h"
#include "base/share.h"
#include "elastic/http.h"
#include "elastic/topology.h"
#include "outcome/progress.h"
#include "rules/rules.h"

struct flow;
struct watch;

struct flow_options {
    const struct conf *conf;
    const struct conf_flow *flow;
    struct ledger *ledger;
    struct rules *rules;
    struct topology *topology; /* or NULL */
    struct share *share;       /* or NULL */
    size_t threads;            /* for its workers; with under 2 it has none */
    bool delivers;             /* false: only what is replayed */
    uint64_t seed;             /* for jitter, and to tell this run from others */
};

/* All of `options` outlives the flow. */
struct flow *flow_open(const struct flow_options *options, int64_t now_ms, struct escrow_err *err);
/* Commits nothing, so it also stands for a crash. Its requests are never answered after it. */
void flow_close(struct flow **flow);
const struct source_sink *flow_sink(struct flow *flow);
/* As map_fingerprint(). */
uint64_t flow_fingerprint(const struct flow *flow);
/* NULL unless it is a watch flow. */
struct watch *flow_watch(const struct flow *flow);
/* Before a lane is opened. A commit with another identity ends the flow, unless it `takes_any`. */
void flow_set_identity(struct flow *flow, uint64_t identity, bool takes_any);
/* As map_set_mappings(). */
void flow_set_mappings(struct flow *flow, json_t *mappings);

/* Takes in a record of an import flow, or says why it cannot. `lane` is the lane's name. */
typedef int flow_importer(void *arg, str lane, const struct record *record, struct escrow_err *err);
void flow_set_importer(struct flow *flow, flow_importer *importer, void *arg);

/* Sets the flow's time, and does what has fallen due. */
void flow_step(struct flow *flow, int64_t now_ms);
/* Only the first. A driver that has slept calls it before it passes on an answer. */
void flow_set_time(struct flow *flow, int64_t now_ms);
/* When flow_step() or flow_next_request() next has something to do, unless news comes first. */
int64_t flow_due_ms(const struct flow *flow);
/* The next request to send, or NULL. It is the flow's, and lives until its `done` is called. */
const struct http_request *flow_next_request(struct flow *flow);
/* What to ask the source, or NULL. It is the driver's until flow_take_answers(). */
struct ask *flow_next_ask(struct flow *flow);
void flow_take_answers(struct flow *flow);
/* While an ask is under way: why it is not getting on, or NULL when it is. */
void flow_note_asking(struct flow *flow, const char *trouble);
/* Puts the lanes' progress and the totals in the ledger. */
void flow_save(struct flow *flow);
/* Whether something waits for that, and for the ledger's commit. */
bool flow_wants_commit(const struct flow *flow);
/* Whether a replay waits for a shared source to say which lanes this host has. */
bool flow_wants_lanes(const struct flow *flow);
/* While the ledger is full, nothing is read or sent. */
void flow_freeze(struct flow *flow, bool frozen);
/* Sends small batches without waiting, as when the source has ended. */
void flow_hurry(struct flow *flow);
/* Takes no more records and starts no more retries. */
void flow_stop_reading(struct flow *flow);
/* Gives up on the requests in flight, whose `done` is never called, and marks the end as clean. */
void flow_end(struct flow *flow);
void flow_check(const struct flow *flow);

struct flow_stats {
    struct totals totals;
    uint64_t changes;          /* in memory, replayed ones too */
    uint64_t requests;         /* in flight */
    uint64_t moves;            /* rises with every record and every outcome */
    uint64_t lost;             /* offsets that this run found removed by retention */
    uint64_t replica_failures; /* acks in this run that a replica did not have */
    size_t lanes_elsewhere;    /* partitions that other hosts of the group read */
    int64_t waits_until_ms;    /* a change is held back on purpose until then */
    bool owes_retries;         /* a first try of a held change is to come */
    bool paused;               /* the cluster does not answer, or the lanes may not be ours */
    bool is_full;              /* its held changes have used up their budget, so it reads no more */
    uint64_t held_cost, held_budget;
    const struct failure *blocked; /* why an index takes nothing, or NULL */
    str blocked_index;
    const char *trouble; /* why changes last stayed pending, or "" */
    const char *fatal;   /* why the flow cannot go on, or NULL */
    uint64_t failures[FAILURE_CLASS_COUNT];
};

void flow_stats(const struct flow *flow, struct flow_stats *stats_out);
/* An array of each filter's counters. */
json_t *flow_filter_counters(const struct flow *flow);
/* Whether this host reads that lane now. */
bool flow_has_lane(const struct flow *flow, str name);
void flow_settle(struct flow *flow, const struct settlement *settlement);
/* Why its source gives nothing, for a replay that stands still. */
void flow_note_trouble(struct flow *flow, const char *trouble);

struct flow_pending {
    int64_t version, offset;
    uint32_t source, attempts;
    bool is_delete;
    const struct failure *failure; /* the last one, or NULL */
};

/* The newest change of an ID that is in memory and not held. */
bool flow_find_pending(const struct flow *flow, struct hash key, struct flow_pending *pending_out);

#endif
