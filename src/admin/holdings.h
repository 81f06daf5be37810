/* Held changes as people and `escrow test` read them. */
#ifndef ADMIN_HOLDINGS_H
#define ADMIN_HOLDINGS_H

#include "outcome/held.h"

/* An array of {flow, class, type, field, count, retrying, number, index, id, reason}, the largest
 * first. */
json_t *holdings_causes(struct ledger *ledger, struct ledger_held *const *held, size_t count,
                        struct escrow_err *err);
/* Appends one change as a JSON object, with its document's own bytes. */
void holdings_write(struct ledger *ledger, const struct ledger_held *held,
                    const struct held_payload *payload, struct buf *out);

#endif
