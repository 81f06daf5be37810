/*
 * Whether held changes are still their IDs' newest. Where this ledger has seen every record since,
 * it knows; where another host has read on, the topic is read to find out.
 */
#ifndef FLOW_LOOKAHEAD_H
#define FLOW_LOOKAHEAD_H

#include "ledger/ledger.h"

enum lookahead_verdict {
    LOOKAHEAD_NEWEST,
    LOOKAHEAD_SUPERSEDED,
    LOOKAHEAD_UNKNOWN, /* retention has removed records that nobody here has seen */
};

/* One verdict for each held change, all of `flow`. Blocks. */
int lookahead_judge(const struct conf *conf, const struct conf_flow *flow, struct ledger *ledger,
                    struct ledger_held *const *held, size_t count,
                    enum lookahead_verdict *verdicts_out, struct escrow_err *err);

#endif
