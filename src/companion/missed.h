/*
 * Makes it safe to replay a watch flow's changes beside a shipper that sends no versions. Each of
 * that shipper's writes raises the document's version by one. So a change that is sent at the
 * stored version, with external_gte, lands only if the shipper has written nothing since.
 */
#ifndef COMPANION_MISSED_H
#define COMPANION_MISSED_H

#include "ledger/ledger.h"

/*
 * Each held change's stored version, or 0, for replay_held_over(); any other kind of flow gets
 * zeros. Ask before looking in the topic for later changes, never after. Blocks.
 */
int missed_stored_versions(const struct conf *conf, const struct conf_flow *flow,
                           struct ledger *ledger, struct ledger_held *const *held, size_t count,
                           int64_t *versions_out, struct escrow_err *err);

#endif
