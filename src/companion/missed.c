#include "companion/missed.h"

#include "base/err.h"
#include "elastic/http.h"
#include "flow/held.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    DOCS_A_REQUEST = 1000
};

struct lookup {
    struct ledger *ledger;
    struct http *http;
    struct buf payload, request, answer;
};

static bool has_identity(const struct ledger_held *held)
{
    return !(held->flags & HELD_NO_ID);
}

static int add_doc(struct lookup *lookup, const struct ledger_held *held, struct escrow_err *err)
{
    struct buf *out = &lookup->request;
    struct held_payload payload;
    if (held_load(lookup->ledger, held, &lookup->payload, &payload, err) < 0)
        return -1;
    buf_add(out, out->len ? STR(",{\"_index\":") : STR("{\"docs\":[{\"_index\":"));
    span_quote(ledger_name_text(lookup->ledger, held->index), out);
    buf_add(out, STR(",\"_id\":"));
    span_quote(payload.id, out);
    if (payload.routing.ptr) {
        buf_add(out, STR(",\"routing\":"));
        span_quote(payload.routing, out);
    }
    buf_add_char(out, '}');
    return 0;
}

static int read_doc(str doc, int64_t *version_out, struct escrow_err *err)
{
    str found = span_member(doc, STR("found")), error = span_member(doc, STR("error"));
    if (str_is(found, "false") ||
        str_is(span_member(error, STR("type")), "\"index_not_found_exception\"") ||
        (str_is(found, "true") && span_int(span_member(doc, STR("_version")), version_out)))
        return 0;
    str reason = span_member(error, STR("reason"));
    return err_set(err, "the cluster answered %.*s",
                   STR_ARG(reason.ptr ? reason : STR("with too few documents")));
}

static int look_up(struct lookup *lookup, struct ledger_held *const *held, size_t count,
                   int64_t *versions_out, struct escrow_err *err)
{
    lookup->request.len = lookup->answer.len = 0;
    for (size_t i = 0; i < count; i++)
        if (has_identity(held[i]) && add_doc(lookup, held[i], err) < 0)
            return -1;
    if (!lookup->request.len)
        return 0;
    buf_add(&lookup->request, STR("]}"));
    struct http_request request = {
        .method = "POST", .path = "/_mget?_source=false", .body = buf_str(&lookup->request)};
    int status = http_call(lookup->http, &request, &lookup->answer, err);
    if (status != 200)
        return status < 0 ? -1 : err_set(err, "the cluster answered HTTP %d to _mget", status);
    struct scan scan;
    scan_init(&scan, buf_str(&lookup->answer));
    scan_init(&scan, span_member(scan_value(&scan), STR("docs")));
    bool is_list = scan_enter(&scan, '[');
    for (size_t i = 0; i < count; i++)
        if (has_identity(held[i]) &&
            read_doc(is_list && scan_element(&scan) ? scan_value(&scan) : STR_ABSENT,
                     &versions_out[i], err) < 0)
            return -1;
    return 0;
}

int missed_stored_versions(const struct conf *conf, const struct conf_flow *flow,
                           struct ledger *ledger, struct ledger_held *const *held, size_t count,
                           int64_t *versions_out, struct escrow_err *err)
{
    memset(versions_out, 0, count * sizeof *versions_out);
    if (!flow->watch || flow->version_field)
        return 0;
    struct lookup lookup = {.ledger = ledger, .http = http_open(&conf->elastic, err)};
    int result = lookup.http ? 0 : -1;
    for (size_t i = 0; result == 0 && i < count; i += DOCS_A_REQUEST)
        result = look_up(&lookup, held + i, count - i < DOCS_A_REQUEST ? count - i : DOCS_A_REQUEST,
                         versions_out + i, err);
    http_close(&lookup.http);
    buf_free(&lookup.payload);
    buf_free(&lookup.request);
    buf_free(&lookup.answer);
    return result == 0 ? 0
                       : err_wrap(err,
                                  "flow %s: cannot tell what a replay would replace (--to-topic "
                                  "leaves the writing to the shipper)",
                                  flow->name);
}
