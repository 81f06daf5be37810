/* A flow at work in the event loop, with its source, its asks and its cluster's pool. */
#ifndef DAEMON_RUNNER_H
#define DAEMON_RUNNER_H

#include "base/log.h"
#include "daemon/identity.h"
#include "daemon/pools.h"
#include "flow/flow.h"

/* What runners see of the loop. */
struct loop {
    struct ledger *ledger;
    struct rules *rules;
    struct pools pools;
    int64_t now_ms;
    bool full; /* the ledger's disk */
};

enum runner_state {
    RUNNER_RUNNING,
    RUNNER_ENDED,
    RUNNER_FAILED
};

struct runner {
    struct runner *next;
    struct loop *loop;
    struct conf *whole; /* held */
    const struct conf_flow *conf;
    uint64_t fingerprint; /* runner_fingerprint(), as it was at the start */
    int64_t order;        /* the engine's */
    struct pool *pool;
    struct flow *flow;
    struct source_context context;
    struct source *source;
    struct task *provision; /* until the cluster is known and ready; nothing is read or sent */
    char cluster[IDENTITY_UUID_BYTES];
    json_t *mappings; /* of its indices, which `provision` asks for; NULL where none matter */
    struct asking *asking;
    struct forwarding *forwarding; /* or NULL */
    struct share share;
    enum runner_state state;
    enum source_state source_state;
    struct escrow_err trouble; /* the source's, or why the flow failed */
    struct log_limit complaints;
    uint64_t moves;
    int64_t moved_ms, stopped_ms;
};

/* Checks what map_open() does not. With `connects`, a joined flow's topics too. */
int runner_check(const struct conf *conf, const struct conf_flow *flow, bool connects,
                 struct escrow_err *err);
/* Differs when a setting of the flow does, or a file that it reads at its start. */
uint64_t runner_fingerprint(const struct conf_flow *flow, uint64_t of_map);

struct runner *runner_open(struct loop *loop, const struct conf *conf, const struct conf_flow *flow,
                           enum source_mode mode, struct escrow_err *err);
/* Gives the time of its next turn. */
int64_t runner_step(struct runner *runner);
/* Reads no more, and gives what is pending a few seconds to land. */
void runner_stop(struct runner *runner);
/* Puts its last state in the ledger. Sync that before runner_close(), which commits offsets. */
void runner_end(struct runner *runner);
void runner_close(struct runner **runner);
/* "running", "paused", "ended" or "failed". Adds its troubles (health.h) to an empty list. */
const char *runner_health(const struct runner *runner, json_t *troubles);

#endif
