#include "companion/recorded.h"

#include <assert.h>
#include <ctype.h>

#include "base/clock.h"
#include "base/err.h"
#include "json/scan.h"
#include "json/span.h"

void recorded_free(struct recorded *recorded)
{
    buf_free(&recorded->request);
    buf_free(&recorded->answer);
    buf_free(&recorded->url);
    route_free(&recorded->route);
}

static void pass(struct recorded *recorded, size_t count)
{
    const char *end = recorded->rest.ptr + count;
    for (const char *at = recorded->rest.ptr; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        recorded->lines++;
    recorded->rest = str_after(recorded->rest, count);
}

static void pass_line(struct recorded *recorded)
{
    const char *end = memchr(recorded->rest.ptr, '\n', recorded->rest.len);
    pass(recorded, end ? (size_t)(end + 1 - recorded->rest.ptr) : recorded->rest.len);
}

/* Files that were joined have a byte order mark in each. */
static void pass_space(struct recorded *recorded)
{
    for (;; pass(recorded, 1)) {
        recorded->rest = str_without_bom(recorded->rest);
        assert(recorded->rest.ptr);
        if (!recorded->rest.len || !isspace((unsigned char)*recorded->rest.ptr))
            return;
    }
}

/* It may be whole, or only a path. */
static int read_url(struct recorded *recorded, str url, struct request_defaults *defaults,
                    struct escrow_err *err)
{
    int slashes = str_starts(url, STR("http://")) || str_starts(url, STR("https://")) ? 2 : 0;
    while (url.len && (*url.ptr != '/' || slashes--))
        url = str_after(url, 1);
    route_free(&recorded->route);
    recorded->route = (struct route){0};
    route_read(&recorded->route, "POST", url);
    const struct request_item *item = &recorded->route.item;
    *defaults =
        (struct request_defaults){item->index, item->routing, item->pipeline, item->require_alias};
    return recorded->route.kind == ROUTE_BULK ? 1 : err_set(err, "`url` is not that of a _bulk");
}

static str text_of(str span, struct buf *out)
{
    out->len = 0;
    if (span_kind(span) != ESCROW_STRING)
        return STR_ABSENT;
    span_text(span, out);
    return buf_str(out);
}

static str either(str object, str name, str other_name)
{
    str found = span_member(object, name);
    return found.ptr ? found : span_member(object, other_name);
}

static int read_envelope(struct recorded *recorded, str envelope, struct exchange *exchange,
                         struct escrow_err *err)
{
    str answer = either(envelope, STR("response"), STR("reply"));
    str request = span_member(envelope, STR("request")), url = span_member(envelope, STR("url"));
    str time = span_member(envelope, STR("time"));
    if (!answer.ptr)
        return err_set(err, "this is no bulk action, no bulk response with `items`, and no "
                            "object with a `response`");
    if (span_kind(request) == ESCROW_OBJECT) {
        url = span_member(request, STR("url"));
        request = span_member(request, STR("postdata"));
        request = request.ptr ? request : envelope;
    }
    exchange->request = text_of(request, &recorded->request);
    if (request.ptr && !exchange->request.ptr && span_kind(request) != ESCROW_NULL)
        return err_set(err, "`request` must be the request's lines, as one string");
    exchange->answer =
        span_kind(answer) == ESCROW_STRING ? text_of(answer, &recorded->answer) : answer;
    if (time.ptr && !span_int(time, &exchange->origin.time_ms) &&
        !clock_parse(text_of(time, &recorded->url), &exchange->origin.time_ms))
        return err_set(err, "`time` must be an ISO 8601 time, or milliseconds since 1970");
    return span_kind(url) == ESCROW_STRING
               ? read_url(recorded, text_of(url, &recorded->url), &exchange->defaults, err)
               : 1;
}

static bool is_action(str value, enum request_op *op_out)
{
    struct scan scan;
    str name;
    scan_init(&scan, value);
    return scan_enter(&scan, '{') && scan_member(&scan, &name) && request_op_named(name, op_out) &&
           span_kind(scan_value(&scan)) == ESCROW_OBJECT && !scan_member(&scan, &name);
}

/* Passes the next value. After a fault, the next line that opens an object is the best guess. */
static str next_value(struct recorded *recorded, struct escrow_err *err)
{
    struct scan scan;
    scan_init(&scan, recorded->rest);
    str value = scan_value(&scan);
    if (span_kind(value) == ESCROW_OBJECT) {
        pass(recorded, (size_t)(value.ptr + value.len - recorded->rest.ptr));
        return value;
    }
    recorded->ran_out = str_is_blank((str){scan.at, (size_t)(scan.end - scan.at)});
    err_format(err, "this is not a JSON object%s%s", scan.fault ? ": " : "",
               scan.fault ? scan.fault : "");
    do
        pass_line(recorded);
    while (recorded->rest.len && *recorded->rest.ptr != '{');
    return STR_ABSENT;
}

int recorded_next(struct recorded *recorded, struct exchange *exchange_out, struct escrow_err *err)
{
    recorded->ran_out = false;
    pass_space(recorded);
    *exchange_out = (struct exchange){.origin.offset = recorded->lines + 1};
    if (!recorded->rest.len)
        return 0;
    str request = {recorded->rest.ptr, 0}, value;
    enum request_op op;
    /* A document is passed as a line, for it may be no JSON, and have been refused for that. */
    while ((value = next_value(recorded, err)).ptr && is_action(value, &op)) {
        pass_line(recorded);
        if (op != REQUEST_DELETE) {
            pass_space(recorded);
            pass_line(recorded);
        }
        request.len = (size_t)(recorded->rest.ptr - request.ptr);
        pass_space(recorded);
        if (!recorded->rest.len)
            return err_set(err, "no response follows this request; put it after the request");
    }
    if (!value.ptr)
        return -1;
    if (!request.len && !span_member(value, STR("items")).ptr)
        return read_envelope(recorded, value, exchange_out, err);
    exchange_out->request = request.len ? request : STR_ABSENT;
    exchange_out->answer = value;
    return 1;
}
