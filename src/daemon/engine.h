/* The event loop: it owns the ledger's lock, the HTTP pool, the rules, and each flow with its
 * source. */
#ifndef DAEMON_ENGINE_H
#define DAEMON_ENGINE_H

#include <poll.h>

#include "flow/flow.h"

struct engine;

enum engine_mode {
    ENGINE_DAEMON,
    ENGINE_ONCE,   /* a flow ends when all that its source had at the start has an outcome */
    ENGINE_REPLAY, /* no source is read, but a shared one may be claimed */
};

/* Something else that lives in the loop, as the first member of its own struct. */
struct engine_part {
    struct engine_part *next;
    int fd;             /* wakes the loop when it is readable; or -1 */
    bool keeps_running; /* the engine is not done, even when its flows are */
    /* Called every turn, at least ten times a second. Gives the time of the next turn it needs. */
    int64_t (*step)(struct engine_part *part, int64_t now_ms);
    /* Before each commit of the ledger, to put in what belongs with the frame. May be NULL. */
    void (*save)(struct engine_part *part);
    /* Before a flow is closed while the others go on. May be NULL. */
    void (*forget)(struct engine_part *part, const struct flow *flow);
    /* Called by engine_close(), while the flows and the ledger are still open. */
    void (*close)(struct engine_part *part);
};

/* With `only`, just that flow is opened. */
struct engine *engine_open(const struct conf *conf, enum engine_mode mode,
                           const struct conf_flow *only, struct escrow_err *err);
/* Makes the outcomes durable, commits offsets and frees everything. Fails if the ledger does. */
int engine_close(struct engine **engine, struct escrow_err *err);
void engine_attach(struct engine *engine, struct engine_part *part);

/* Does what is due, and sleeps until there is more. Fails when the process must stop. */
int engine_turn(struct engine *engine, struct escrow_err *err);
/* Reads no more, and gives what is pending a few seconds to land. */
void engine_stop(struct engine *engine);
/* Whether every flow has ended, failed or stopped. */
bool engine_is_done(const struct engine *engine);
/* Fails with the reason of the first flow that failed. */
int engine_check_flows(const struct engine *engine, struct escrow_err *err);
/* Commits the ledger in this turn, for a caller that waits until its writes are durable. */
void engine_commit_soon(struct engine *engine);

/* Commits it now, and waits. */
int engine_sync(struct engine *engine, struct escrow_err *err);

/* Reads the config's file again, and restarts the flows that differ. A failure changes nothing. */
int engine_reload(struct engine *engine, struct escrow_err *err);
/*
 * For so long, has a flow stop; or start again, run as under `--once` and then stand. `order` tells
 * one such order from another, and 0 lifts it. True when the same order was standing, and is met.
 */
bool engine_order(struct engine *engine, const char *name, int64_t order, bool stops,
                  int64_t for_ms);

/* Until the next reload. */
const struct conf *engine_conf(const struct engine *engine);
struct ledger *engine_ledger(const struct engine *engine);
struct rules *engine_rules(const struct engine *engine);
/* NULL unless it is open. */
struct flow *engine_flow(const struct engine *engine, const char *name);
/* As runner_health(), or "stopped". */
const char *engine_flow_health(const struct engine *engine, const char *name, json_t *troubles);
int64_t engine_slot_bytes(const struct engine *engine, const char *name);

#endif
