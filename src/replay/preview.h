/* What a command can find out about one flow's held changes without sending them. Blocks. */
#ifndef REPLAY_PREVIEW_H
#define REPLAY_PREVIEW_H

#include "conf/conf.h"
#include "ledger/ledger.h"

enum preview {
    PREVIEW_NEWEST,
    PREVIEW_SUPERSEDED,
    PREVIEW_UNKNOWN, /* the source has lost records that may be later changes */
};

/* Asks the source about each. `previews_out` starts as zeroes. */
int preview_ask(const struct conf *conf, const struct conf_flow *flow, struct ledger *ledger,
                struct ledger_held *const *held, size_t count, enum preview *previews_out,
                struct escrow_err *err);
/* For a watch flow without versions: what the cluster stores now, 0 for nothing. Else all are 0. */
int preview_stored_versions(const struct conf *conf, const struct conf_flow *flow,
                            struct ledger *ledger, struct ledger_held *const *held, size_t count,
                            int64_t *versions_out, struct escrow_err *err);

#endif
