/*
 * Replays or drops the proxy's held changes, with escrow's own credentials and each under its
 * guard. They go through the proxy's filters and the rules again.
 */
#ifndef PROXY_RECALL_H
#define PROXY_RECALL_H

#include "daemon/engine.h"
#include "proxy/exchange.h"

struct recall;

struct recall_order {
    str numbers;          /* of held changes, rising, each by pack_u64() */
    const char *drop_why; /* NULL: send them */
    int64_t rate;         /* changes a second; 0: no limit */
    bool may_revive;      /* see guard_recall() */
};

struct recall_totals {
    struct outcome_counts outcomes;
    uint64_t unguarded; /* of those still held: not sent, for lack of a guard or a document */
};

/* For a command: has the daemon do it if one runs, and waits until the outcomes are durable. */
int recall_run(const struct conf *conf, const struct recall_order *order,
               struct recall_totals *totals_out, struct escrow_err *err);

/* In the process that holds the ledger. Copies the order. */
struct recall *recall_start(struct engine *engine, const struct conf *conf, struct scribe *scribe,
                            const struct recall_order *order, struct escrow_err *err);
/* Never waits. 1 once every change has a durable outcome, 0 before, -1 if it cannot go on. */
int recall_step(struct recall *recall, struct recall_totals *totals_out, struct escrow_err *err);
void recall_free(struct recall **recall);
/* How soon recall_step() is to be called again. */
enum {
    RECALL_STEP_MS = 2
};

/* The answer to the control socket's op "recall". */
json_t *recall_totals_to_json(const struct recall_totals *totals);

#endif
