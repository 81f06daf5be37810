/* What the two witnesses of a flow, its ledger and its source, share. */
#ifndef VERIFY_JUDGE_H
#define VERIFY_JUDGE_H

#include "verify/suspect/suspects.h"

enum likeness {
    LIKENESS_UNKNOWN,
    LIKENESS_SAME,
    LIKENESS_SAME_SO_FAR, /* in the fields that are known, and that the index gives back */
    LIKENESS_DIFFERENT,
};

enum ownership {
    OWNED_BY_FLOW,
    OWNED_BY_OTHER,
    OWNED_BY_ANYONE
};

/* Compares a copy with the expected body, and adds the fields that differ to `fields`. */
enum likeness judge_content(const struct check *check, const struct suspect *suspect,
                            const struct copy *copy, json_t *fields);
/* Whose an ID is that neither the source nor this flow's acks know. */
enum ownership judge_owner(const struct check *check, const struct suspect *suspect);
/* Sets each suspect's ack from the ledger's snapshot. */
int judge_load_acks(struct check *check, struct batch *batch, struct escrow_err *err);
struct hash judge_key(const struct check *check, const struct suspect *suspect);
/* The view of an ack of that target; with a version of VIEW_ANY_VERSION where none was sent. */
struct view judge_view_of_ack(struct check *check, uint32_t target, const struct ledger_entry *ack);
/* Whether only a stored version stands in its way, which repair can overcome. */
bool judge_is_conflict(const struct check *check, const struct ledger_held *held);
bool judge_is_own(const struct check *check, const struct ledger_entry *entry);

/* Whether an absent event went with an index of its stream. `acked_in` is a name in the ledger, or
 * 0. */
bool judge_is_retired(const struct check *check, uint32_t target, uint32_t acked_in,
                      int64_t time_ms);
/* Adds the truncates that the ledger remembers to those that the run reads. */
void judge_recall_truncates(struct check *check);

/* Reports every copy but `home`. Gives how many repair will delete; a write must follow them. */
int judge_strays(struct check *check, struct suspect *suspect, const struct view *wanted,
                 const struct copy *home, struct escrow_err *err);

#endif
