/*
 * The inside of a delivery, shared by its files and by nothing else:
 *
 *   delivery.c  its beginning and its record
 *   item.c      one item through the filters and the rules
 *   claim.c     keeps a replay and a client's delete apart
 *   round.c     which items go to the cluster next
 *   answer.c    what the cluster's answer says of each
 */
#ifndef PROXY_ITEM_H
#define PROXY_ITEM_H

#include "proxy/delivery.h"

static inline const struct request_item *item_sent(const struct delivery *delivery, size_t at)
{
    const struct delivery_extra *extra = delivery->items[at].extra;
    return extra && extra->changed ? &extra->sent : &delivery->request.items[at];
}

static inline struct scribe_change item_change(const struct delivery *delivery, size_t at)
{
    const struct delivery_item *item = &delivery->items[at];
    struct scribe_change change = {
        .item = &delivery->request.items[at],
        .sent = item_sent(delivery, at),
        .attempts = item->attempts,
        .mended = item->extra && item->extra->mended,
        .held = delivery->numbers ? delivery->numbers[at] : 0,
    };
    const struct ledger_held *held =
        change.held ? ledger_held_get(delivery->options->ledger, change.held) : NULL;
    change.attempts += held ? held->attempts : 0;
    return change;
}

/* Made on first use. */
struct delivery_extra *item_extra(struct delivery *delivery, size_t at);
/* Puts the item's failure to the rules. It is then open again, and mended, or it has failed. */
void item_decide(struct delivery *delivery, size_t at, bool was_sent);
/* Ends an item with a failure of escrow's own, which the rules hear of when it is recorded. */
void item_fail(struct delivery *delivery, size_t at, int status, const char *type, const char *why);
void item_filter(struct delivery *delivery, size_t at);

void delivery_unclaim(struct delivery *delivery);

#endif
