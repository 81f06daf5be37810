/* The only place where a change ends: acked, superseded, dropped, held, or left to another time. */
#ifndef FLOW_SETTLE_H
#define FLOW_SETTLE_H

#include "elastic/bulk.h"
#include "flow/handover.h"
#include "flow/retries.h"
#include "flow/slots.h"
#include "outcome/fields.h"
#include "outcome/truncates.h"

/* The parts that have a share in a change. */
struct parts {
    struct context context;
    struct recorder recorder;
    struct targets targets;
    struct lanes lanes;
    struct handover handover;
    struct retries retries;
    struct slots slots;
    struct truncates truncates;
    struct fields fields;
    bool has_crashed; /* the last run on this ledger did not end cleanly */
};

/* Gives a new change its place in them. */
void settle_begin(struct parts *parts, struct change *change, const struct origin *origin);

/* Each of these frees the change, and none gives back its slot. */
void settle_ack(struct parts *parts, struct change *change, const struct bulk_item *item,
                uint32_t concrete);
/* With the changes before it in its lane that are in memory. */
void settle_supersede(struct parts *parts, struct change *change);
/* The same without them. */
void settle_forgo(struct parts *parts, struct change *change);
void settle_drop(struct parts *parts, struct change *change, str why);
void settle_hold(struct parts *parts, struct change *change, const struct failure *failure,
                 const char *why, int64_t retry_ms);
/* A replayed change that is not sent: OUTCOME_UNKNOWN, OUTCOME_ELSEWHERE or OUTCOME_HANDED_OVER. */
void settle_unsent(struct parts *parts, struct change *change, enum outcome outcome);
/* Records nothing: it stays held, or is read again. */
void settle_leave(struct parts *parts, struct change *change);
/* Another shipper has brought it to this end. */
void settle_seen(struct parts *parts, struct change *change, enum outcome outcome);

/* Ends a held change that is not in memory. With OUTCOME_DROPPED, a reason is recorded if given. */
void settle_held(struct parts *parts, struct ledger_held *held, enum outcome outcome, str why);
/* Writes a pipe's change to the ledger, from where the next run takes it if this one dies. */
void settle_back_up(struct parts *parts, struct change *change);
/* Gives up a hold on a record that is replayed whole. */
void settle_whole(struct parts *parts, struct whole_record *whole);

#define TOP_UNKNOWN INT64_MAX

/*
 * Whether the ID's ack is of a newer change, in a log that is still there. `top` is as for
 * position_is_newer(): an earlier change of its own lane may have landed since, without an ack.
 */
bool settle_is_overtaken(const struct parts *parts, const struct change *change,
                         const struct ledger_entry *ack, int64_t top);

/* Whether the ID's ack is of another key's routing. */
bool settle_find_ack_apart(struct context *context, const struct change *change,
                           struct ledger_entry *ack_out);

/* invariants.c. `watched` may be NULL. */
void invariants_check(const struct parts *parts, const struct slots *watched);

static inline void replay_counts_release(struct replay_counts *counts)
{
    if (--counts->holders == 0)
        free(counts);
}

#endif
