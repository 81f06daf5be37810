/* Puts a failure to the rules, and carries out their decision. */
#ifndef FLOW_DECIDE_H
#define FLOW_DECIDE_H

#include "flow/settle.h"

/* What has failed. */
enum failure_scope {
    FAILED_ITEM,
    FAILED_REQUEST, /* the whole of it, for all that is known through the cluster's fault */
    FAILED_ALONE,   /* its whole request, while others pass */
};

enum {
    DECIDE_ENDED = -1
};

/* Counts the failure, and asks. */
void decide_ask(struct parts *parts, struct rules_case subject,
                struct rules_decision *decision_out);
/* The same about a change. */
void decide_ask_about(struct parts *parts, const struct change *change,
                      const struct failure *failure, struct rules_decision *decision_out);
/* Drops or holds the change, as the decision has it. */
void decide_apply(struct parts *parts, struct change *change, const struct failure *failure,
                  const struct rules_decision *decision);
/* Takes over a resend's body, index and pipeline. */
void decide_resend(struct parts *parts, struct change *change,
                   const struct rules_decision *decision);
/*
 * Asks about a waiting change, and acts. Gives DECIDE_ENDED, or how long it is to wait. If the flow
 * has used up its share of the loop, it waits for decide_resume() instead.
 */
int64_t decide_failure(struct parts *parts, struct change *change, const struct failure *failure,
                       enum failure_scope scope);
int64_t decide_resume(struct parts *parts, struct change *change);
/* decide_failure() with a failure that escrow has found by itself. */
int64_t decide_unsent(struct parts *parts, struct change *change, enum failure_class class,
                      const char *type, const char *reason);

/* It takes so much of the flow's memory that it must not wait there. */
static inline bool decide_is_large(const struct parts *parts, const struct change *change)
{
    return change->bytes > (size_t)parts->context.flow->memory_bytes / 2;
}

#endif
