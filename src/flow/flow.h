/*
 * One flow as a state machine: records and answers go in, requests and ledger writes come out. It
 * does no I/O of its own and reads no clock, so a test can drive it. One thread.
 *
 * Each turn, its driver calls flow_step(), lets the source call the sink, sends what
 * flow_next_request() gives, and passes on the answers. Before each ledger_commit() it calls
 * flow_save(), so that a frame holds outcomes together with the progress that they make.
 */
#ifndef FLOW_FLOW_H
#define FLOW_FLOW_H

#include "base/failure.h"
#include "elastic/http.h"
#include "flow/progress.h"
#include "flow/topology.h"
#include "rules/rules.h"
#include "source/source.h"

struct flow;

struct flow_options {
    const struct conf *conf;
    const struct conf_flow *flow;
    struct ledger *ledger;
    struct rules *rules;
    struct topology *topology; /* or NULL */
    bool has_source;           /* false: it delivers only what is replayed */
    uint64_t seed;             /* for jitter, and to tell this run from others */
};

/* All of `options` outlives the flow. */
struct flow *flow_open(const struct flow_options *options, int64_t now_ms, struct escrow_err *err);
/* Writes nothing, so it also stands for a crash. Its requests are never answered after it. */
void flow_close(struct flow **flow);
const struct source_sink *flow_sink(struct flow *flow);

/* Takes in a record of an import flow, or says why it cannot. `lane` is the lane's name. */
typedef int flow_importer(void *arg, str lane, const struct record *record, struct escrow_err *err);
void flow_set_importer(struct flow *flow, flow_importer *importer, void *arg);

/* Sets the flow's time, and does what has fallen due. */
void flow_step(struct flow *flow, int64_t now_ms);
/* When flow_step() or flow_next_request() next has something to do, unless news comes first. */
int64_t flow_due_ms(const struct flow *flow);
/* The next request to send, or NULL. It is the flow's, and lives until its `done` is called. */
const struct http_request *flow_next_request(struct flow *flow);
/* Puts the lanes' progress and the totals in the ledger. */
void flow_save(struct flow *flow);
/* While the ledger is full, nothing is read or sent. */
void flow_freeze(struct flow *flow, bool frozen);
/* Sends small batches without waiting, as when the source has ended. */
void flow_hurry(struct flow *flow);
/* Takes no more records and starts no more retries. */
void flow_stop_reading(struct flow *flow);
/* Gives up on the requests in flight, whose `done` is never called, and marks the end as clean. */
void flow_end(struct flow *flow);

struct flow_stats {
    struct totals totals;
    uint64_t changes;          /* in memory, replayed ones too */
    uint64_t requests;         /* in flight */
    uint64_t moves;            /* rises with every record and every outcome */
    uint64_t lost;             /* offsets that this run found removed by retention */
    uint64_t replica_failures; /* acks in this run that a replica did not have */
    bool owes_retries; /* a first try of a held change, or a delete's second sending, is to come */
    bool paused;       /* the cluster does not answer, or the lanes may not be ours */
    const char *trouble; /* why changes last stayed pending, or "" */
    const char *fatal;   /* why the flow cannot go on, or NULL */
    uint64_t failures[FAILURE_CLASS_COUNT];
};

void flow_stats(const struct flow *flow, struct flow_stats *stats_out);
/* An array of each filter's counters. */
json_t *flow_filter_counters(const struct flow *flow);

/* Whether this host reads that lane now. */
bool flow_has_lane(const struct flow *flow, str name);

/* A partition whose held changes are older than what this ledger has seen of it. See heir.h. */
struct flow_bequest {
    const char *lane;
    uint32_t source;
    uint64_t owner;
    int64_t seen_from;
    struct source_held inherited;
};

size_t flow_bequests(const struct flow *flow, struct flow_bequest *bequests_out, size_t room);
/* Whether no other host has had the partition since. */
bool flow_keeps(const struct flow *flow, const struct flow_bequest *bequest);
/* What was inherited has been replayed, and this ledger's own held changes are checked. */
void flow_vouch(struct flow *flow, const struct flow_bequest *bequests, size_t count);

struct flow_pending {
    int64_t version, offset;
    uint32_t source, attempts;
    bool is_delete;
    const struct failure *failure; /* the last one, or NULL */
};

/* The newest change of an ID that is in memory and not held. */
bool flow_find_pending(const struct flow *flow, struct hash key, struct flow_pending *pending_out);

#endif
