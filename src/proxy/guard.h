/*
 * How a held change of the proxy is stored, and what it may be replayed as.
 *
 * It is a flow's held payload. Its record's value is the client's body, and its key is the item's
 * action line, with the URL's defaults and the guard written into it. The header "guard" is there
 * when that guard is escrow's and not the client's, and "permission" when the change failed before
 * the cluster had checked the client's right to the index.
 */
#ifndef PROXY_GUARD_H
#define PROXY_GUARD_H

#include "outcome/held.h"
#include "proxy/request.h"

/* The source of a replay's acks, whose offset is the held change's number. */
#define GUARD_REPLAY_SOURCE "replay"

/* Sets the record's key, value and headers, which point into `item` and `bytes`. `ack` may be NULL.
 */
void guard_store(const struct request_item *item, const struct ledger_entry *ack, bool unchecked,
                 struct record *record, struct buf *bytes);
/* `create` is no guard against a delete, so the ledger remembers those that clear no held change.
 */
void guard_note_delete_by_query(struct ledger *ledger, int64_t now_ms);
/* One by ID in the index of that name, which may be another name of a held change's. */
void guard_note_delete(struct ledger *ledger, uint32_t index);
bool guard_is_unchecked(const struct record *record);
/*
 * Adds a held change to `request` as it may be sent now. 1 when it was added, 0 when it has no
 * guard or no body, -1 when the ledger cannot be read. A dry run gives as `previous` the ID's
 * held change that it would have sent last; otherwise that is NULL. Without `may_revive`, one that
 * a later delete may have been about has no guard.
 */
int guard_recall(struct ledger *ledger, const struct ledger_held *held,
                 const struct ledger_held *previous, bool may_revive, struct request *request,
                 struct escrow_err *err);

#endif
