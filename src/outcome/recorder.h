/*
 * Records what becomes of one flow's changes, or the proxy's: it puts failures to the rules, writes
 * outcomes to the ledger, and keeps the totals in step with them. One thread: the ledger's.
 */
#ifndef OUTCOME_RECORDER_H
#define OUTCOME_RECORDER_H

#include "base/log.h"
#include "outcome/counts.h"
#include "outcome/held.h"
#include "outcome/progress.h"
#include "rules/rules.h"

struct recorder {
    struct ledger *ledger;
    struct rules *rules;
    const char *name; /* the flow's */
    uint32_t flow;    /* that name in the ledger */
    struct totals totals;
    bool changed;                    /* the totals, since they were stored */
    uint64_t released;               /* held changes, in this process */
    uint64_t held_cost, held_budget; /* in bytes */
    uint64_t failures[FAILURE_CLASS_COUNT];
    struct doc *doc;
    struct buf payload, text;
    uint32_t concrete; /* the last index that answered */
    struct log_limit holds, broken_rules;
};

/* Loads the totals. All of the arguments outlive the recorder. */
void recorder_init(struct recorder *recorder, struct ledger *ledger, struct rules *rules,
                   const char *name);
void recorder_clear(struct recorder *recorder);
void recorder_store_totals(struct recorder *recorder);

/* Fills in the case's flow and document. It does not count the failure. */
void recorder_decide(struct recorder *recorder, struct rules_case subject,
                     struct rules_decision *decision_out);
/* The name of the index in an answer, from its raw text; 0 when that is absent. */
uint32_t recorder_concrete(struct recorder *recorder, str raw);

/* Counts a change that is neither pending nor held any more. */
static inline void recorder_count(struct recorder *recorder, enum outcome outcome)
{
    recorder->totals.acked += outcome == OUTCOME_ACKED;
    recorder->totals.superseded += outcome == OUTCOME_SUPERSEDED;
    recorder->totals.dropped += outcome == OUTCOME_DROPPED;
    recorder->changed = true;
}

/* Whether its held changes have used up their budget. */
static inline bool recorder_is_full(const struct recorder *recorder)
{
    return recorder->held_cost >= recorder->held_budget;
}

/* Fills in the flow, the cause and the error. A new one is counted and logged. */
struct ledger_held *recorder_hold(struct recorder *recorder, struct ledger_held held,
                                  struct held_payload payload, const struct failure *failure);
/* It is held no more. What became of it is for the caller to count. */
void recorder_release(struct recorder *recorder, struct ledger_held *held);
/* Writes the drop of a held change, which the caller then releases. `flags` are ledger_flags. */
int recorder_drop_held(struct recorder *recorder, const struct ledger_held *held, uint32_t flags,
                       int64_t now_ms, str why, struct escrow_err *err);

#endif
