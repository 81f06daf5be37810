#include "elastic/classify.h"
#include "proxy/item.h"

/* The answer says nothing of any item. Unless some have outcomes, the client gets it as it is. */
static void give_up(struct delivery *delivery)
{
    const struct http_answer *whole = &delivery->whole;
    delivery->given_up = !delivery->vouched;
    delivery->verbatim = false;
    for (size_t at = delivery->first_open; delivery->vouched && at < delivery->request.count;
         at++) {
        if (delivery->items[at].state != ITEM_OPEN)
            continue;
        item_fail(delivery, at, 503, "unavailable_exception",
                  whole->error ? whole->error : "the cluster's answer cannot be read");
        if (whole->status >= 400)
            classify_request(&delivery->items[at].extra->failure, whole->status, whole->body);
    }
}

static void narrow(struct delivery *delivery, size_t suspects)
{
    delivery->window = suspects > 1 ? suspects / 2 : 1;
    delivery->verbatim = false;
}

/*
 * Whether the first items have each been refused alone for one fault of their action lines, such as
 * `_type`. The client writes them all so, no replay could send them, and it must hear of it.
 */
static bool is_requests_fault(const struct delivery *delivery)
{
    enum {
        ENOUGH_ITEMS = 8
    };
    size_t count = delivery->picked[0] + 1;
    if (delivery->kind != DELIVERY_BULK || delivery->whole.status != 400 ||
        count != (delivery->request.count < ENOUGH_ITEMS ? delivery->request.count : ENOUGH_ITEMS))
        return false;
    for (size_t at = 0; at < delivery->request.count; at++) {
        const struct delivery_item *item = &delivery->items[at];
        if (at >= count ? item->attempts && item->state != ITEM_OPEN
                        : item->state != ITEM_FAILED || item->answer.span.ptr ||
                              strcmp(item->extra->failure.reason,
                                     delivery->items->extra->failure.reason) != 0)
            return false;
    }
    return count == ENOUGH_ITEMS ||
           strstr(delivery->items->extra->failure.reason, "ction/metadata line");
}

static void take_refusal(struct delivery *delivery)
{
    if (delivery->picked_count > 1 && !delivery->options->observes) {
        narrow(delivery, delivery->picked_count);
        return;
    }
    for (size_t i = 0; i < delivery->picked_count; i++) {
        size_t at = delivery->picked[i];
        delivery->items[at].attempts++;
        delivery->items[at].answer = (struct bulk_item){0};
        classify_request(&item_extra(delivery, at)->failure, delivery->whole.status,
                         delivery->whole.body);
        item_decide(delivery, at, true);
    }
    if (!delivery->options->observes && is_requests_fault(delivery)) {
        delivery->given_up = true;
        delivery->verbatim = false;
    }
}

static void take_probe(struct delivery *delivery, const struct http_answer *answer)
{
    bool had_refusal = delivery->needs_probe;
    delivery->needs_probe = false;
    delivery->vouched = answer->status == 400 || answer->status == 200;
    if (had_refusal && answer->status == delivery->whole.status &&
        str_equal(answer->body, delivery->whole.body))
        delivery->vouched = false;
    if (!delivery->vouched) {
        delivery->whole = *answer;
        give_up(delivery);
    } else if (had_refusal) {
        take_refusal(delivery);
    }
}

/* False when the item must be sent again in a smaller round to know its outcome. */
static bool take_item(struct delivery *delivery, size_t at, const struct bulk_item *answer)
{
    struct delivery_item *item = &delivery->items[at];
    struct failure failure = {0};
    enum exchange_verdict verdict = exchange_judge(item_sent(delivery, at)->op, answer, &failure);
    item->answer = *answer;
    item->state = verdict == EXCHANGE_ACKED ? ITEM_ACKED : ITEM_DROPPED;
    if (verdict == EXCHANGE_ACKED)
        return true;
    struct delivery_extra *extra = item_extra(delivery, at);
    failure_clear(&extra->failure);
    extra->failure = failure;
    extra->decided = false;
    bool is_shared = verdict == EXCHANGE_FAILED && delivery->picked_count > 1 &&
                     !delivery->options->observes && classify_is_shared(&failure);
    if (verdict == EXCHANGE_NOOP)
        failure_set(&extra->failure, FAILURE_PIPELINE, "dropped", EXCHANGE_NOOP_REASON);
    else if (is_shared)
        item->state = ITEM_OPEN;
    else
        item_decide(delivery, at, true);
    return !is_shared;
}

static bool says_unwritten(const struct bulk_item *answer)
{
    return answer->noop || (answer->error.ptr && answer->status <= 500);
}

/* Whether none of the answers that found no item can stand for a write. */
static bool rest_is_unwritten(const struct delivery *delivery)
{
    size_t written = 0;
    for (size_t i = 0; i < delivery->parsed.count; i++)
        written += !says_unwritten(&delivery->parsed.items[i]);
    for (size_t i = 0; i < delivery->picked_count; i++)
        written -= delivery->pairs[i].item && !says_unwritten(delivery->pairs[i].item);
    return !written && delivery->parsed.count == delivery->picked_count;
}

static void take_items(struct delivery *delivery)
{
    size_t count = delivery->picked_count, suspects = 0;
    for (size_t i = 0; i < count; i++) {
        const struct request_item *sent = item_sent(delivery, delivery->picked[i]);
        delivery->pairs[i] = (struct bulk_pair){sent->index, sent->id, NULL};
    }
    exchange_match(&delivery->parsed, delivery->pairs, count);
    bool may_resend = !delivery->options->observes && rest_is_unwritten(delivery);
    for (size_t i = 0; i < count; i++) {
        size_t at = delivery->picked[i];
        const struct bulk_item *answer = delivery->pairs[i].item;
        delivery->items[at].attempts++;
        delivery->verbatim &= answer && (size_t)(answer - delivery->parsed.items) == i;
        if (answer) {
            suspects += !take_item(delivery, at, answer);
            continue;
        }
        item_fail(delivery, at, 503, "unanswered", EXCHANGE_UNANSWERED_REASON);
        delivery->items[at].state = may_resend ? ITEM_OPEN : ITEM_FAILED;
        suspects += may_resend;
    }
    delivery->verbatim &= delivery->parsed.count == count;
    if (suspects)
        narrow(delivery, suspects);
    else if (delivery->window < delivery->request.count)
        delivery->window *= 2;
}

/* The statuses with which the cluster speaks of one document. */
static bool is_about_the_document(int status)
{
    return status / 100 == 2 || status == 400 || status == 403 || status == 404 || status == 409 ||
           status == 500;
}

/* These may come before the cluster has looked at the credentials, or at any item. */
static bool is_refusal(const struct delivery *delivery, int status)
{
    return status == 400 || status == 413 ||
           (delivery->kind == DELIVERY_SINGLE && (status == 429 || status == 503));
}

/* Items point into the answer until the delivery is cleared. Most have only one. */
static str keep_body(struct delivery *delivery, str body, struct buf *holder)
{
    if (!holder || !body.len || delivery->first_body.len || body.ptr != holder->ptr)
        return request_keep(&delivery->request, body);
    struct buf spare = delivery->first_body;
    delivery->first_body = *holder;
    *holder = spare;
    return body;
}

void delivery_answer(struct delivery *delivery, const struct http_answer *answer,
                     struct buf *holder)
{
    struct escrow_err ignored;
    struct bulk_item single;
    struct http_answer kept = *answer;
    kept.body = keep_body(delivery, answer->body, holder);
    kept.error = request_keep(&delivery->request, str_of(answer->error)).ptr;
    if (delivery->round == DELIVERY_PROBE) {
        take_probe(delivery, &kept);
        return;
    }
    delivery->whole = kept;
    delivery->verbatim = delivery->picked_count == delivery->request.count;
    bool is_single = delivery->kind == DELIVERY_SINGLE;
    if (is_single && is_about_the_document(kept.status) &&
        bulk_read_single(&single, kept.status, kept.body)) {
        delivery->vouched = true;
        delivery->items[0].attempts++;
        take_item(delivery, 0, &single);
    } else if (!is_single && kept.status == 200 &&
               bulk_read(&delivery->parsed, kept.body, &ignored) == 0) {
        delivery->vouched = true;
        delivery->first_answer = delivery->first_answer.ptr ? delivery->first_answer : kept.body;
        take_items(delivery);
    } else if (!is_refusal(delivery, kept.status) ||
               (delivery->options->observes && kept.status != 400)) {
        give_up(delivery);
    } else if (delivery->vouched || delivery->options->observes) {
        delivery->vouched = true;
        take_refusal(delivery);
    } else {
        delivery->needs_probe = true;
    }
}
