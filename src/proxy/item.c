#include "proxy/item.h"

#include "base/mem.h"

struct delivery_extra *item_extra(struct delivery *delivery, size_t at)
{
    struct delivery_item *item = &delivery->items[at];
    if (!item->extra) {
        item->extra = mem_zalloc(1, sizeof *item->extra);
        item->extra->sent = delivery->request.items[at];
    }
    return item->extra;
}

static str with_document(struct request *request, const struct request_item *item, str document)
{
    str old = request_document(item);
    if (item->op != REQUEST_UPDATE || !old.ptr)
        return request_keep(request, document);
    struct buf body = {0};
    size_t before = (size_t)(old.ptr - item->body.ptr);
    buf_add(&body, (str){item->body.ptr, before});
    buf_add(&body, document);
    buf_add(&body, str_after(item->body, before + old.len));
    str kept = request_keep(request, buf_str(&body));
    buf_free(&body);
    return kept;
}

static void mend(struct delivery *delivery, struct delivery_extra *extra,
                 const struct rules_decision *decision)
{
    struct request *request = &delivery->request;
    struct request_item *sent = &extra->sent;
    if (decision->body.ptr)
        sent->body = with_document(request, sent, decision->body);
    if (decision->pipeline)
        sent->pipeline = request_keep(request, str_of(decision->pipeline));
    if (decision->index && !str_is(sent->index, decision->index)) {
        sent->index = request_keep(request, str_of(decision->index));
        /* A sequence number means nothing in another index. */
        if (delivery->numbers && sent->op == REQUEST_INDEX && sent->guard.kind == GUARD_SEQ_NO) {
            sent->op = REQUEST_CREATE;
            sent->guard = (struct guard){0};
        }
    }
    extra->changed = true;
    extra->mended |= decision->body.ptr || decision->pipeline;
}

void item_decide(struct delivery *delivery, size_t at, bool was_sent)
{
    struct delivery_extra *extra = delivery->items[at].extra;
    struct rules_decision *decision = &extra->decision;
    delivery->items[at].state = ITEM_FAILED;
    if (extra->failure.class == FAILURE_AUTH || delivery->options->observes)
        return;
    struct scribe_change change = item_change(delivery, at);
    scribe_ask(delivery->options->scribe, &change, &extra->failure, decision);
    if (decision->verb == RULES_RESEND && !extra->sent.garbled &&
        (was_sent || decision->body.ptr) && extra->resends++ < RULES_MAX_RESENDS) {
        mend(delivery, extra, decision);
        delivery->items[at].state = ITEM_OPEN;
    }
    *decision = (struct rules_decision){
        .verb = decision->verb,
        .rule = request_keep(&delivery->request, str_of(decision->rule)).ptr,
        .why = request_keep(&delivery->request, str_of(decision->why)).ptr,
    };
    extra->decided = true;
}

void item_fail(struct delivery *delivery, size_t at, int status, const char *type, const char *why)
{
    struct delivery_extra *extra = item_extra(delivery, at);
    enum failure_class class = status == 400   ? FAILURE_INVALID
                               : status == 429 ? FAILURE_OVERLOAD
                                               : FAILURE_UNAVAILABLE;
    failure_set(&extra->failure, class, type, "%s", why);
    extra->failure.status = status;
    extra->decided = false;
    delivery->items[at].state = ITEM_FAILED;
    delivery->items[at].answer = (struct bulk_item){0};
}

enum escrow_verdict delivery_filter(struct body_filters *filters, const struct record *record,
                                    str *edited_out, struct failure *failure)
{
    struct event event;
    size_t count;
    *edited_out = STR_ABSENT;
    int verdict = decoder_read(filters->decoder, record, &count, failure);
    if (verdict != ESCROW_KEEP)
        return verdict;
    decoder_event(filters->decoder, 0, &event);
    if (event.is_delete)
        return ESCROW_KEEP;
    verdict = filters_apply(&filters->filters, record, &event, failure);
    if (verdict == ESCROW_KEEP && doc_edited(event.doc))
        *edited_out = doc_text(event.doc);
    return verdict;
}

/* As in a flow, a document that a rule has mended goes through the filters again. */
void item_filter(struct delivery *delivery, size_t at)
{
    struct body_filters *filters = delivery->options->filters;
    struct delivery_item *item = &delivery->items[at];
    while (item->state == ITEM_OPEN) {
        const struct request_item *sent = item_sent(delivery, at);
        struct record record = {.topic = sent->index,
                                .offset = (int64_t)at,
                                .time_ms = delivery->began_ms,
                                .key = sent->id,
                                .value = sent->body};
        struct failure failure = {0};
        str edited;
        enum escrow_verdict verdict = delivery_filter(filters, &record, &edited, &failure);
        if (verdict == ESCROW_KEEP && !edited.ptr)
            return;
        struct delivery_extra *extra = item_extra(delivery, at);
        if (verdict == ESCROW_KEEP) {
            extra->sent.body = request_keep(&delivery->request, edited);
            extra->changed = true;
            return;
        }
        failure_clear(&extra->failure);
        extra->failure = failure;
        if (verdict == ESCROW_DROP)
            item->state = ITEM_DROPPED;
        else
            item_decide(delivery, at, false);
    }
}
