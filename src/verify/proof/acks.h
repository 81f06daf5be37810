/* The first half of a run against the ledger: suspects by the proof, or else by a scan. */
#ifndef VERIFY_ACKS_H
#define VERIFY_ACKS_H

#include "verify/check.h"

struct acks;

struct acks *acks_new(struct check *check);
/* Keeps the marks for the next run. */
void acks_finish(struct acks *acks, bool clean);
void acks_free(struct acks **acks);
int acks_find_suspects(struct acks *acks, struct escrow_err *err);
/* Whether a live ack under another name of the same index explains a document: 1, 0 or -1. */
int acks_explain(struct acks *acks, uint32_t target, str id, const struct view *stored,
                 struct escrow_err *err);

#endif
