/*
 * What a keyed flow's documents are found by: some settings, and the cluster. With others, its next
 * changes would miss the documents that it has written, so the ledger remembers them.
 */
#ifndef DAEMON_IDENTITY_H
#define DAEMON_IDENTITY_H

#include "conf/conf.h"
#include "ledger/ledger.h"

enum {
    IDENTITY_UUID_BYTES = 64
};

struct identity {
    uint64_t hash;     /* 0 when the cluster does not say which it is */
    bool was_accepted; /* the operator has said that it may differ from the last */
};

static inline bool identity_matters(const struct conf_flow *flow)
{
    return conf_flow_keyed(flow) && !flow->watch && !flow->imports;
}

/*
 * Asks each node; blocks. The UUID is "" if none says. 1 while no node answers, and -1 when they
 * are of two clusters.
 */
int identity_ask_cluster(const struct conf_elastic *conf, char uuid_out[IDENTITY_UUID_BYTES],
                         struct escrow_err *err);
/* Fails if the ledger remembers other settings. */
int identity_check_settings(struct ledger *ledger, const struct conf_flow *flow,
                            struct escrow_err *err);
/* Fails if it remembers another cluster; otherwise it remembers these. */
int identity_adopt(struct ledger *ledger, const struct conf_flow *flow, const char *uuid,
                   struct identity *identity_out, struct escrow_err *err);
/* The next start takes whatever it finds. */
void identity_forget(struct ledger *ledger, const char *flow, str why);

#endif
