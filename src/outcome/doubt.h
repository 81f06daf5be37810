/*
 * A doubt is a durable fact about a lane: the ledger's acks may not be the whole truth of it. Their
 * numbers are stored, in the ledger and in commits.
 */
#ifndef OUTCOME_DOUBT_H
#define OUTCOME_DOUBT_H

#include <stdint.h>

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

#endif
