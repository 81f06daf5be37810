#include "proxy/reply.h"

#include "json/scan.h"
#include "json/span.h"

static void add_text(struct buf *out, const char *before, str text)
{
    buf_add(out, str_of(before));
    if (text.ptr && span_is_utf8(text))
        span_quote(text, out);
    else
        buf_add(out, STR("null"));
}

static void add_error(struct buf *out, int status, const char *type, const char *reason)
{
    add_text(out, "\"error\":{\"type\":", str_of(type));
    add_text(out, ",\"reason\":", str_of(reason));
    buf_printf(out, "},\"status\":%d}", status);
}

struct reply reply_error(struct buf *out, int status, const char *type, const char *reason)
{
    out->len = 0;
    buf_add_char(out, '{');
    add_error(out, status, type, reason);
    return (struct reply){status, buf_str(out), false};
}

struct reply reply_unanswered(struct buf *out, const struct http_answer *answer)
{
    /* The cause names a node, which is the operator's business: it is in the log. */
    return answer->fate == HTTP_UNSENT
               ? reply_error(out, 503, "unavailable_exception", "escrow cannot reach the cluster")
               : reply_error(out, 502, "unavailable_exception",
                             "the cluster did not answer escrow, and may have done what was asked");
}

static int status_of(const struct delivery_item *item)
{
    return item->state == ITEM_DROPPED   ? 200
           : item->extra->failure.status ? item->extra->failure.status
                                         : 400;
}

/* What the client would not get through by sending it again, and the ledger now answers for. */
static bool is_taken_over(const struct delivery *delivery, size_t at)
{
    const struct delivery_item *item = &delivery->items[at];
    return delivery->options->vouches_for_held && delivery->kind == DELIVERY_BULK &&
           item->state == ITEM_FAILED && item->extra->decided &&
           item->extra->decision.verb != RULES_RETRY && item->extra->failure.class != FAILURE_AUTH;
}

/* A filter's drop reads as an ingest pipeline's does. */
static void add_own_answer(const struct delivery *delivery, size_t at, struct buf *out)
{
    const struct delivery_item *item = &delivery->items[at];
    const struct failure *failure = &item->extra->failure;
    add_text(out, "{\"_index\":", delivery->request.items[at].index);
    add_text(out, ",\"_id\":", delivery->request.items[at].id);
    buf_add_char(out, ',');
    if (item->state == ITEM_DROPPED || is_taken_over(delivery, at))
        buf_add(out,
                STR("\"_version\":-3,\"result\":\"noop\","
                    "\"_shards\":{\"total\":0,\"successful\":0,\"failed\":0},\"status\":200}"));
    else
        add_error(out, status_of(item), failure->type, failure->reason);
}

static void add_bulk_answer(const struct delivery *delivery, struct buf *out)
{
    struct scan scan;
    bool errors = false;
    buf_add_char(out, '{');
    scan_init(&scan, delivery->first_answer.ptr ? delivery->first_answer : STR("{\"took\":0}"));
    scan_enter(&scan, '{');
    for (str name; scan_member(&scan, &name);) {
        str value = scan_value(&scan);
        if (!str_is(name, "errors") && !str_is(name, "items"))
            buf_printf(out, "\"%.*s\":%.*s,", STR_ARG(name), STR_ARG(value));
    }
    for (size_t at = 0; at < delivery->request.count; at++)
        errors |= delivery->items[at].state == ITEM_FAILED &&
                  !delivery->items[at].answer.diverted && !is_taken_over(delivery, at);
    buf_printf(out, "\"errors\":%s,\"items\":[", errors ? "true" : "false");
    for (size_t at = 0; at < delivery->request.count; at++) {
        buf_add(out, at ? STR(",") : STR_ABSENT);
        if (delivery->items[at].answer.span.ptr && !is_taken_over(delivery, at)) {
            buf_add(out, delivery->items[at].answer.span);
            continue;
        }
        buf_printf(out, "{\"%s\":", request_op_name(delivery->request.items[at].op).ptr);
        add_own_answer(delivery, at, out);
        buf_add_char(out, '}');
    }
    buf_add(out, STR("]}"));
}

struct reply reply_to_delivery(const struct delivery *delivery, const struct trim *trim,
                               struct buf scratch[2])
{
    const struct http_answer *whole = &delivery->whole;
    struct reply reply = {whole->status, whole->body, true};
    if (delivery->given_up)
        return whole->fate == HTTP_ANSWERED ? reply : reply_unanswered(&scratch[0], whole);
    scratch[0].len = scratch[1].len = 0;
    bool is_verbatim = delivery->verbatim;
    for (size_t at = 0; delivery->options->vouches_for_held && at < delivery->request.count; at++)
        is_verbatim &= !is_taken_over(delivery, at);
    if (!is_verbatim && !delivery->options->observes) {
        bool is_single = delivery->kind == DELIVERY_SINGLE;
        if (is_single)
            add_own_answer(delivery, 0, &scratch[0]);
        else
            add_bulk_answer(delivery, &scratch[0]);
        reply = (struct reply){is_single ? status_of(delivery->items) : 200, buf_str(&scratch[0]),
                               false};
    }
    /* The cluster leaves its errors whole. */
    bool is_error = delivery->kind == DELIVERY_SINGLE ? delivery->items->state == ITEM_FAILED
                                                      : reply.status != 200;
    if (trim && !is_error) {
        trim_apply(trim, reply.body, &scratch[1]);
        reply.body = buf_str(&scratch[1]);
    }
    return reply;
}
