/* What every part of a flow may read, and the few things that any may report. */
#ifndef FLOW_CONTEXT_H
#define FLOW_CONTEXT_H

#include "base/log.h"
#include "base/position.h"
#include "base/share.h"
#include "ledger/ledger.h"
#include "source/source.h"

enum {
    /* How soon something that will be over in a moment is tried again. */
    MOMENT_MS = 10,
};

struct context {
    const struct conf *conf;
    const struct conf_flow *flow;
    const struct conf_elastic *elastic;
    struct ledger *ledger;
    struct share *share; /* or NULL */
    enum source_kind source_kind;
    uint32_t name; /* the flow's, in the ledger */
    uint64_t seed;
    bool keyed, by_field;
    bool orders;        /* it is keyed and no watch flow, so the three rules apply */
    bool folds;         /* it merges, and a change need not have all the fields of the one before */
    bool keeps_to_lane; /* nothing orders the changes of an ID in two lanes */
    bool may_move;      /* its routing comes from a field: see moves.h */
    bool routes_by_key; /* an ID may be stored under several keys' routings */
    bool deletes_follow; /* a delete's version is one above the write before it */
    bool can_ask;        /* it is keyed, and its source's offsets repeat */
    bool delivers;       /* false: only what is replayed */
    int64_t deadline_ms;
    int64_t now_ms;

    uint64_t changes; /* in memory */
    size_t bytes;
    uint64_t moves;         /* rises with every record and every outcome */
    int64_t waits_until_ms; /* a change is held back on purpose until then */
    bool is_filtering;      /* the share is being counted already */
    bool wants_commit;      /* something waits for the ledger's next frame */
    struct escrow_err trouble, fatal;
    struct log_limit complaints;
};

/* Doubles with each try up to a cap, less up to half at random. */
int64_t context_backoff_ms(const struct context *context, uint32_t tries);
/* Says why changes stay pending. */
__attribute__((format(printf, 2, 3))) void context_complain(struct context *context,
                                                            const char *format, ...);
/* False also when the ledger cannot be read, which ends the flow: see context_failed(). */
bool context_find_ack(struct context *context, struct hash key, struct ledger_entry *ack_out);
bool context_find_drop(struct context *context, struct hash key, struct ledger_entry *drop_out);

/* For a position. */
static inline uint64_t context_routing(const struct context *context, str routing)
{
    return context->routes_by_key ? position_routing(routing) : 0;
}

struct position context_position_of(const struct context *context,
                                    const struct ledger_entry *entry);

static inline bool context_failed(const struct context *context)
{
    return *context->fatal.text;
}

#endif
