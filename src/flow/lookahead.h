/*
 * Whether held changes are still their IDs' newest. Where this ledger has seen every record since,
 * it knows; where another host has read on, the topic is read to find out.
 */
#ifndef FLOW_LOOKAHEAD_H
#define FLOW_LOOKAHEAD_H

#include "ledger/ledger.h"
#include "map/map.h"

enum lookahead_verdict {
    LOOKAHEAD_NEWEST,
    LOOKAHEAD_SUPERSEDED,
    LOOKAHEAD_UNKNOWN, /* retention has removed records that nobody here has seen */
};

/* Only a whole document or a delete makes an earlier change of its ID needless. */
static inline bool lookahead_settles(const struct mapped *mapped)
{
    return mapped->id.ptr &&
           (mapped->is_delete || (mapped->verdict == ESCROW_KEEP && !mapped->unchanged.ptr));
}

/* One verdict for each held change, all of `flow`. Blocks. */
int lookahead_judge(const struct conf *conf, const struct conf_flow *flow, struct ledger *ledger,
                    struct ledger_held *const *held, size_t count,
                    enum lookahead_verdict *verdicts_out, struct escrow_err *err);

#endif
