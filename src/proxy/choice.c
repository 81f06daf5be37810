#include "proxy/choice.h"

#include "proxy/exchange.h"
#include "proxy/guard.h"

/* Without any, escrow has no right that a client lacks. */
static bool has_credentials(const struct conf_elastic *conf)
{
    bool in_url = false;
    for (size_t i = 0; i < conf->urls.count; i++)
        in_url |= strchr(conf->urls.items[i], '@') != NULL;
    return in_url || conf->user || conf->api_key || conf->token || conf->token_file ||
           conf->aws_region || conf->cert_file;
}

/* 1 when it has a guard, 0 when not, -1 when the ledger cannot be read. */
static int try_guard(struct ledger *ledger, struct ledger_held *held, struct table *sent,
                     bool may_revive, struct escrow_err *err)
{
    struct request request = {0};
    int result = guard_recall(ledger, held, table_get(sent, held->key), may_revive, &request, err);
    if (result > 0 && !(held->flags & HELD_NO_ID))
        table_put(sent, held->key, held);
    request_free(&request);
    return result;
}

int choice_make(struct choice *choice, const struct conf *conf, struct ledger *ledger,
                struct ledger_held *const *held, size_t count, struct escrow_err *err)
{
    uint32_t flow = ledger_name_find(ledger, STR(PROXY_FLOW));
    bool is_wary = !choice->names_index && has_credentials(&conf->elastic);
    struct table sent = {0};
    struct buf bytes = {0};
    int result = 0;
    for (size_t i = 0; result >= 0 && i < count; i++) {
        struct held_payload payload;
        if (held[i]->flow != flow ||
            (is_wary && (result = held_load(ledger, held[i], &bytes, &payload, err)) < 0))
            continue;
        if (is_wary && guard_is_unchecked(&payload.record))
            choice->unchecked++;
        else if (choice->dry &&
                 (result = try_guard(ledger, held[i], &sent, choice->may_revive, err)) <= 0)
            choice->unguarded++;
        else
            pack_u64(&choice->numbers, held[i]->number);
    }
    table_free(&sent);
    buf_free(&bytes);
    return result < 0 ? -1 : 0;
}
