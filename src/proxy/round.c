#include "proxy/item.h"

/* A request of nothing but bad items costs a round for each. */
enum {
    MAX_ROUNDS = 2000
};

static struct hash identity(str index, str id)
{
    return hash_of(id, hash_of(index, 0).lo);
}

static bool may_be_written(const struct delivery_item *item)
{
    return item->state == ITEM_ACKED ||
           (item->state == ITEM_FAILED && item->extra->failure.status >= 500 &&
            item->extra->failure.class != FAILURE_PIPELINE);
}

/* Under the name that was sent and the one that answered, since either may be an alias's. */
static void note_applied(struct delivery *delivery)
{
    for (size_t i = 0; i < delivery->picked_count; i++) {
        struct delivery_item *item = &delivery->items[delivery->picked[i]];
        const struct request_item *sent = item_sent(delivery, delivery->picked[i]);
        str names[] = {sent->index, item->answer.index};
        for (size_t n = 0; sent->id.ptr && may_be_written(item) && n < COUNT_OF(names); n++) {
            struct hash key = identity(names[n], sent->id);
            const struct delivery_item *known = table_get(&delivery->applied, key);
            if (names[n].ptr && (!known || known < item))
                table_put(&delivery->applied, key, item);
        }
    }
}

/* Whether sending it again would put it over a later item of its ID. */
static bool is_overtaken(const struct delivery *delivery, size_t at)
{
    const struct delivery_item *item = &delivery->items[at];
    const struct request_item *sent = item_sent(delivery, at);
    str names[] = {sent->index, delivery->request.items[at].index, item->answer.index};
    for (size_t n = 0; item->extra && item->extra->failure.type && n < COUNT_OF(names); n++) {
        const struct delivery_item *known =
            sent->id.ptr ? table_get(&delivery->applied, identity(names[n], sent->id)) : NULL;
        if (known && known > item)
            return true;
    }
    return false;
}

static void write_round(struct delivery *delivery)
{
    struct buf *body = &delivery->body;
    for (size_t i = 0; i < delivery->picked_count; i++) {
        size_t at = delivery->picked[i];
        const struct request_item *sent = item_sent(delivery, at);
        if (delivery->kind == DELIVERY_SINGLE) {
            delivery->single = sent;
            buf_add(body, sent->body);
        } else if (delivery->numbers || (sent != &delivery->request.items[at] && !sent->garbled)) {
            request_write(body, sent);
        } else {
            buf_add(body, sent->action);
            buf_add_char(body, '\n');
            buf_add(body, sent->body);
            buf_add(body, sent->op == REQUEST_DELETE ? STR_ABSENT : STR("\n"));
        }
    }
}

/* Rounds go one at a time and take items in request order, so that each ID's order holds. */
static enum delivery_round pick(struct delivery *delivery)
{
    size_t count = delivery->request.count;
    bool changed = delivery->rounds || delivery->numbers;
    while (delivery->first_open < count && delivery->items[delivery->first_open].state != ITEM_OPEN)
        delivery->first_open++;
    if (delivery->first_open < count)
        note_applied(delivery);
    delivery->picked_count = 0;
    for (size_t at = delivery->first_open; at < count && delivery->picked_count < delivery->window;
         at++) {
        struct delivery_item *item = &delivery->items[at];
        if (item->state != ITEM_OPEN)
            continue;
        if (is_overtaken(delivery, at)) {
            item->state = ITEM_FAILED;
        } else if (delivery->rounds >= MAX_ROUNDS) {
            item_fail(
                delivery, at, 429, "es_rejected_execution_exception",
                "the request has too many bad items to sort out at once; send this one again");
        } else {
            changed |= item->extra && item->extra->changed;
            delivery->picked[delivery->picked_count++] = at;
        }
    }
    if (!delivery->picked_count)
        return DELIVERY_DONE;
    delivery->rounds++;
    if (delivery->options->observes || (!changed && delivery->picked_count == count))
        return DELIVERY_AS_IT_CAME;
    write_round(delivery);
    return DELIVERY_CHANGED;
}

enum delivery_round delivery_next(struct delivery *delivery)
{
    delivery->body.len = 0;
    delivery->round = DELIVERY_DONE;
    if (!delivery->given_up && !delivery->needs_probe)
        delivery->round = pick(delivery);
    /* Nothing is kept for a client whom the cluster would not have let in. */
    if (delivery->round == DELIVERY_DONE && !delivery->given_up && !delivery->vouched) {
        buf_add_char(&delivery->body, '\n');
        delivery->round = DELIVERY_PROBE;
    }
    return delivery->round;
}
