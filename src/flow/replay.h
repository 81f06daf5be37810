/*
 * The one replay path. A command gathers records here; whichever process holds the ledger's lock
 * delivers them through the flow's decoder, filters, ordering and rules: the daemon if it runs,
 * otherwise the command's own. A change that the ledger knows a later one of is superseded.
 */
#ifndef FLOW_REPLAY_H
#define FLOW_REPLAY_H

#include <jansson.h>

#include "base/record.h"
#include "conf/conf.h"

struct replay;

struct replay_totals {
    uint64_t acked, superseded, dropped, held;
};

void replay_totals_add(struct replay_totals *sum, const struct replay_totals *more);
/* The changes that have any outcome. */
uint64_t replay_totals_count(const struct replay_totals *totals);
/* An object with those four members. Any that is missing reads as 0. */
json_t *replay_totals_to_json(const struct replay_totals *totals);
struct replay_totals replay_totals_from_json(const json_t *object);

struct replay_options {
    int64_t rate;      /* changes a second; 0: no limit */
    const char *index; /* send here instead of to the flow's index; or NULL */
    /*
     * Or NULL. While a call waits for delivery, this gets the totals so far several times a second.
     * By failing it ends the replay; what was under way may yet land.
     */
    int (*progress)(void *arg, const struct replay_totals *totals, struct escrow_err *err);
    void *arg;
};

/* As a floor: a watch flow does not send the record, but looks for its acknowledgement. */
#define REPLAY_UNSENT INT64_C(-1)

struct replay_item {
    const char *source; /* the lane's name */
    struct record record;
    int64_t version; /* the record's, by the partition clock */
    int64_t floor;   /* write at no less than this version, the stored one; or 0 */
    /* When set, only this document's change is taken from the record. */
    str index, id;
    /*
     * With either of these the record gives only a position: delete that document, or write this
     * body as it is. `version` is then the one to send, also in a flow with a version field.
     */
    bool is_delete;
    str body;
    str routing, pipeline;
};

struct replay *replay_open(const struct conf *conf, const struct conf_flow *flow,
                           const struct replay_options *options, struct escrow_err *err);
/* These copy their arguments, and now and then wait while what has gathered is delivered. */
int replay_add(struct replay *replay, const struct replay_item *item, struct escrow_err *err);
/* A held change by its number: send it again, drop it, or let it go as superseded. */
int replay_held(struct replay *replay, uint64_t number, struct escrow_err *err);
/* For a watch flow without versions: it replaces this stored version, 0 for none, and no later. */
int replay_held_over(struct replay *replay, uint64_t number, int64_t stored,
                     struct escrow_err *err);
int replay_drop(struct replay *replay, uint64_t number, const char *why, struct escrow_err *err);
int replay_supersede(struct replay *replay, uint64_t number, struct escrow_err *err);
/*
 * Waits until everything added so far has a durable outcome, and gives the totals since the replay
 * was opened, also when it fails. More may be added afterwards; `rate` is reckoned anew from then.
 */
int replay_flush(struct replay *replay, struct replay_totals *totals_out, struct escrow_err *err);
/* The last flush. If no daemon runs, it also closes the ledger, which can fail. */
int replay_finish(struct replay *replay, struct replay_totals *totals_out, struct escrow_err *err);
/*
 * Waits until all that the daemon has read so far of a flow has a durable outcome. 1 when it has,
 * or no daemon runs; 0 when the time is up.
 */
int replay_barrier(const struct conf *conf, const struct conf_flow *flow, int64_t timeout_ms,
                   struct escrow_err *err);
void replay_close(struct replay **replay);

#endif
