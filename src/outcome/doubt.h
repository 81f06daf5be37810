/*
 * A doubt is a durable fact about a lane: the ledger's acks may not be the whole truth of it. Their
 * numbers are stored, in the ledger and in commits.
 */
#ifndef OUTCOME_DOUBT_H
#define OUTCOME_DOUBT_H

#include <jansson.h>
#include <stdint.h>

#include "conf/conf.h"
#include "ledger/ledger.h"

enum doubt {
    DOUBT_GAP,
    DOUBT_CUT,
    DOUBT_TOMBSTONES,
    DOUBT_TRUNCATE,
    DOUBT_OPEN_TRANSACTION,
    DOUBT_REPAIRED_LEDGER,
    DOUBT_NO_ANCHOR,
    DOUBT_FUTURE,
    DOUBT_UPGRADE,
    DOUBT_COUNT
};

static inline uint32_t doubt_bit(enum doubt doubt)
{
    return UINT32_C(1) << doubt;
}

const char *doubt_name(enum doubt doubt);
/* What has happened, and what may follow from it, for a person. */
const char *doubt_text(enum doubt doubt);
/* Appends the command that settles it. */
void doubt_add_remedy(enum doubt doubt, const struct conf_flow *flow, struct buf *out);

/* A verify has shown the index to be right in spite of some doubts, or an operator says so. */
struct settlement {
    uint32_t doubts;
    const char *topic; /* only its lanes'; or NULL */
    int64_t since_ms;  /* a doubt that has come up again since then stands */
    const char *why;
};

void settlement_store(struct ledger *ledger, const char *flow, const struct settlement *settlement);
/* The last one, as {time, why}; or NULL. */
json_t *settlement_load(struct ledger *ledger, const char *flow);

#endif
