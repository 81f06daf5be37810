#include "proxy/item.h"

void delivery_unclaim(struct delivery *delivery)
{
    for (struct unpack in = {.rest = buf_str(&delivery->claims)}; in.rest.len;) {
        struct ledger_held *held = ledger_held_get(delivery->options->ledger, unpack_u64(&in));
        if (held)
            held->busy = false;
    }
    delivery->claims.len = 0;
}

static bool claim(struct delivery *delivery, struct ledger_held *held)
{
    if (held->busy)
        return false;
    held->busy = true;
    pack_u64(&delivery->claims, held->number);
    return true;
}

static bool claim_deleted(struct delivery *delivery, const struct request_item *item,
                          struct table *seen)
{
    struct ledger *ledger = delivery->options->ledger;
    uint32_t flow = ledger_name_find(ledger, STR(PROXY_FLOW));
    struct hash key = ledger_key(ledger_name_find(ledger, item->index), item->id);
    struct ledger_held *held = ledger_held_next_of(ledger, key, NULL);
    if (!held || table_get(seen, key))
        return true;
    table_put(seen, key, held);
    for (; held; held = ledger_held_next_of(ledger, key, held))
        if (held->flow == flow && !claim(delivery, held))
            return false;
    return true;
}

bool delivery_claim(struct delivery *delivery)
{
    struct table seen = {0};
    bool claimed = true;
    for (size_t at = 0; claimed && at < delivery->request.count; at++) {
        const struct request_item *item = &delivery->request.items[at];
        if (delivery->numbers)
            claimed =
                claim(delivery, ledger_held_get(delivery->options->ledger, delivery->numbers[at]));
        else if (item->op == REQUEST_DELETE && item->index.ptr && item->id.ptr)
            claimed = claim_deleted(delivery, item, &seen);
    }
    table_free(&seen);
    if (!claimed)
        delivery_unclaim(delivery);
    return claimed;
}
