/* The proof against the ledger: each live ack claims a sequence number of its shard (proof.h). */
#ifndef VERIFY_CLAIMS_H
#define VERIFY_CLAIMS_H

#include "verify/proof/flow_acks.h"

enum {
    CLAIMS_UNSOUND = 1 /* the proof does not hold here; the error says why */
};

/*
 * Adds the check's suspects. `marks` say how far earlier runs have accounted for each shard:
 * {concrete index: [[history, accounted], ...]}, or NULL. On success this run's are given.
 */
int claims_prove(struct flow_acks *own, const json_t *marks, json_t **marks_out);

#endif
