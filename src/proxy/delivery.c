#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "proxy/item.h"

enum {
    PREFETCH_ITEMS = 8
};

int delivery_open_filters(const struct conf *conf, struct body_filters **filters_out,
                          struct escrow_err *err)
{
    *filters_out = NULL;
    if (!conf->proxy || !conf->proxy->filters)
        return 0;
    struct body_filters *filters = *filters_out = mem_zalloc(1, sizeof *filters);
    filters->flow = (struct conf_flow){.name = PROXY_FLOW,
                                       .format = "json",
                                       .filters = conf->proxy->filters,
                                       .on_failure = conf->proxy->on_failure};
    if ((filters->decoder = decoder_open(conf, &filters->flow, err)) &&
        filters_open(&filters->filters, conf, &filters->flow, err) == 0)
        return 0;
    delivery_close_filters(filters_out);
    return err_wrap(err, "%s: proxy", conf->path);
}

void delivery_close_filters(struct body_filters **filters)
{
    if (!*filters)
        return;
    filters_close(&(*filters)->filters);
    decoder_close(&(*filters)->decoder);
    free(*filters);
    *filters = NULL;
}

void delivery_begin(struct delivery *delivery, const struct delivery_options *options,
                    enum delivery_kind kind, const uint64_t *numbers)
{
    size_t count = delivery->request.count;
    if (count > delivery->cap) {
        delivery->cap = delivery->request.cap;
        delivery->items = mem_resize(delivery->items, delivery->cap, sizeof *delivery->items);
        delivery->picked = mem_resize(delivery->picked, delivery->cap, sizeof *delivery->picked);
        delivery->pairs = mem_resize(delivery->pairs, delivery->cap, sizeof *delivery->pairs);
    }
    delivery->options = options;
    delivery->kind = kind;
    delivery->numbers = numbers;
    delivery->began_ms = clock_now_ms();
    delivery->window = count;
    for (size_t at = 0; at < count; at++) {
        const struct request_item *item = &delivery->request.items[at];
        delivery->items[at] = (struct delivery_item){0};
        if (item->op != REQUEST_DELETE && !item->body.ptr)
            item_fail(delivery, at, 400, "action_request_validation_exception",
                      "the action has no document after it");
        else if (options->filters && (item->op == REQUEST_INDEX || item->op == REQUEST_CREATE))
            item_filter(delivery, at);
    }
}

bool delivery_is_routine(const struct delivery *delivery)
{
    bool any_held = ledger_held_next(delivery->options->ledger, NULL);
    for (size_t at = 0; at < delivery->request.count; at++)
        if (delivery->items[at].state != ITEM_ACKED ||
            (any_held && scribe_holds(delivery->options->scribe, &delivery->request.items[at])))
            return false;
    return true;
}

/* Only a shard gives these, and the cluster checks a user's right to an index on the way there. */
static bool reached_a_shard(const struct delivery *delivery, const struct delivery_item *item)
{
    static const char *const types[] = {
        "mapper_parsing_exception",         "document_parsing_exception",
        "strict_dynamic_mapping_exception", "version_conflict_engine_exception",
        "document_missing_exception",       "cluster_block_exception",
        "unavailable_shards_exception"};
    if (item->state != ITEM_FAILED || !item->answer.span.ptr)
        return item->state == ITEM_ACKED;
    const struct failure *failure = &item->extra->failure;
    bool found =
        item->answer.diverted || (failure->status == 429 && delivery->kind == DELIVERY_BULK);
    for (size_t i = 0; !found && i < COUNT_OF(types); i++)
        found = strcmp(failure->type, types[i]) == 0;
    return found && failure->class != FAILURE_PIPELINE && failure->class != FAILURE_FILTER;
}

/* A pipeline may choose another index, and creating takes a lesser right than overwriting. */
static struct hash right_for(const struct request_item *item)
{
    bool creates = item->op == REQUEST_CREATE || (item->op == REQUEST_INDEX && !item->id.ptr);
    struct hash right = hash_of(item->index, hash_of(item->pipeline, 0).lo);
    right.hi += creates ? REQUEST_CREATE : item->op;
    return right;
}

/* Whether the answers show the client's right to make this write. `shown` starts empty. */
static bool is_permitted(const struct delivery *delivery, size_t at, struct table *shown)
{
    const struct request_item *item = &delivery->request.items[at];
    if (item_sent(delivery, at) == item && reached_a_shard(delivery, &delivery->items[at]))
        return true;
    if (!shown->count) {
        table_put(shown, (struct hash){0}, shown);
        for (size_t each = 0; each < delivery->request.count; each++)
            if (reached_a_shard(delivery, &delivery->items[each]))
                table_put(shown, right_for(item_sent(delivery, each)), shown);
    }
    return table_get(shown, right_for(item));
}

bool delivery_record(struct delivery *delivery, struct outcome_counts *totals)
{
    struct scribe *scribe = delivery->options->scribe;
    delivery_unclaim(delivery);
    if (delivery->given_up)
        return false;
    struct table rights = {0};
    scribe_begin(scribe, &(struct exchange_origin){.time_ms = delivery->began_ms});
    for (size_t at = 0; at < delivery->request.count; at++) {
        const struct delivery_item *item = &delivery->items[at];
        const struct delivery_extra *extra = item->extra;
        struct scribe_change change = item_change(delivery, at);
        if (at + PREFETCH_ITEMS < delivery->request.count)
            scribe_prefetch(scribe, change.item + PREFETCH_ITEMS, &item[PREFETCH_ITEMS].answer);
        change.unchecked = item->state == ITEM_FAILED && !is_permitted(delivery, at, &rights);
        if (item->state == ITEM_ACKED)
            scribe_ack(scribe, &change, &item->answer);
        else if (item->state == ITEM_DROPPED)
            scribe_drop(scribe, &change, str_of(extra->failure.reason));
        else
            scribe_fail(scribe, &change, &extra->failure, extra->decided ? &extra->decision : NULL);
    }
    table_free(&rights);
    return scribe_end(scribe, totals);
}

void delivery_clear(struct delivery *delivery)
{
    delivery_unclaim(delivery);
    for (size_t at = 0; delivery->options && at < delivery->request.count; at++) {
        if (delivery->items[at].extra)
            failure_clear(&delivery->items[at].extra->failure);
        free(delivery->items[at].extra);
    }
    request_clear(&delivery->request);
    table_free(&delivery->applied);
    *delivery = (struct delivery){
        .request = delivery->request,
        .body = delivery->body,
        .items = delivery->items,
        .picked = delivery->picked,
        .pairs = delivery->pairs,
        .cap = delivery->cap,
        .parsed = delivery->parsed,
        .claims = delivery->claims,
        .first_body = {delivery->first_body.ptr, 0, delivery->first_body.cap},
    };
}

void delivery_free(struct delivery *delivery)
{
    delivery_clear(delivery);
    request_free(&delivery->request);
    bulk_answer_free(&delivery->parsed);
    buf_free(&delivery->body);
    buf_free(&delivery->claims);
    buf_free(&delivery->first_body);
    free(delivery->items);
    free(delivery->picked);
    free(delivery->pairs);
    *delivery = (struct delivery){0};
}
