#include "elastic/search.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "elastic/address.h"
#include "json/span.h"

enum {
    ATTEMPTS = 4,
    FIRST_PAUSE_MS = 200,
    MOST_PAUSE_MS = 1000,
    TICK_MS = 100
};

int search_open(struct search *search, const struct conf_elastic *conf,
                int (*tick)(struct escrow_err *err), struct escrow_err *err)
{
    *search = (struct search){
        .conf = conf, .tick = tick, .parallel = (size_t)conf->concurrency, .most_page = 10000};
    search->http = http_open(conf, err);
    return search->http ? 0 : -1;
}

void search_close(struct search *search)
{
    if (search->http)
        http_close(&search->http);
    buf_free(&search->answer);
}

void search_abandon(struct search *search)
{
    struct escrow_err err;
    http_close(&search->http);
    search->http = http_open(search->conf, &err);
    search->waiting = false;
}

/* A refresh or a count of a large index takes longer than a bulk request. */
int64_t search_timeout_ms(const struct search *search)
{
    return conf_deadline_ms(search->conf) * 4;
}

/* The innermost cause says the most. */
static void describe(str error, struct buf *out)
{
    str root = span_path(error, STR("root_cause.0"));
    error = root.ptr ? root : error;
    for (str cause; (cause = span_member(error, STR("caused_by"))).ptr;)
        error = cause;
    if (span_kind(error) != ESCROW_OBJECT) {
        span_text(error, out);
        return;
    }
    span_text(span_member(error, STR("type")), out);
    buf_add(out, STR(": "));
    span_text(span_member(error, STR("reason")), out);
}

static int fail_with(struct escrow_err *err, const char *what, str error)
{
    struct buf text = {0};
    if (error.ptr)
        describe(error, &text);
    err_format(err, "%s%s%.400s", what, text.len ? ": " : "", buf_text(&text));
    buf_free(&text);
    return -1;
}

static str whole_value(str text)
{
    struct escrow_err ignored;
    struct scan scan;
    scan_init(&scan, text);
    str value = scan_value(&scan);
    return scan_end(&scan, &ignored) == 0 ? value : STR_ABSENT;
}

int search_refusal(const struct http_answer *answer, struct escrow_err *err)
{
    if (answer->fate != HTTP_ANSWERED)
        return err_set(err, "the cluster did not answer: %s", answer->error);
    char what[64];
    snprintf(what, sizeof what, "the cluster answered %d", answer->status);
    return fail_with(err, what, span_member(whole_value(answer->body), STR("error")));
}

struct call {
    struct search *search;
    struct escrow_err *err;
    bool worth_repeating;
};

static void called(void *arg, const struct http_answer *answer)
{
    struct call *call = arg;
    struct search *search = call->search;
    search->waiting = false;
    search->status = answer->fate == HTTP_ANSWERED ? answer->status : 0;
    search->answer.len = 0;
    buf_add(&search->answer, search->status ? whole_value(answer->body) : STR_ABSENT);
    call->worth_repeating = !search->status || search->status == 429 || search->status > 501;
    if (search->status / 100 != 2)
        search_refusal(answer, call->err);
    else if (!search->answer.len)
        err_format(call->err, "the cluster's answer is not JSON");
}

/* Waits for the answer, if there is one to come, and until the time. */
static int await(struct search *search, int64_t until_ms, struct escrow_err *err)
{
    while (search->waiting || clock_now_ms() < until_ms) {
        http_poll(search->http, NULL, 0, TICK_MS);
        if (search->tick(err) < 0) {
            if (search->waiting)
                search_abandon(search);
            search->status = 0;
            return -1;
        }
    }
    return 0;
}

static int exchange(struct search *search, struct http_request *request, struct escrow_err *err)
{
    struct call call = {search, err, false};
    request->timeout_ms = search_timeout_ms(search);
    request->done = called;
    request->arg = &call;
    for (uint32_t attempt = 1;; attempt++) {
        search->waiting = true;
        http_start(search->http, request);
        if (await(search, 0, err) < 0)
            return -1;
        if (!call.worth_repeating || attempt == ATTEMPTS)
            return search->status / 100 == 2 && search->answer.len ? 0 : -1;
        if (await(search, clock_now_ms() + backoff_ms(attempt, FIRST_PAUSE_MS, MOST_PAUSE_MS),
                  err) < 0)
            return -1;
    }
}

int search_call(struct search *search, const char *method, const char *index, str body,
                struct escrow_err *err, const char *rest, ...)
{
    struct buf path = {0};
    if (index) {
        buf_add_char(&path, '/');
        buf_add_url(&path, str_of(index));
    }
    va_list args;
    va_start(args, rest);
    char *tail = NULL;
    if (vasprintf(&tail, rest, args) < 0)
        abort();
    va_end(args);
    buf_add(&path, str_of(tail));
    struct http_request request = {.method = method,
                                   .path = buf_text(&path),
                                   .body = body,
                                   .ndjson = str_starts(str_of(tail), STR("/_bulk"))};
    int result = exchange(search, &request, err);
    if (result < 0 && search->status)
        err_prepend(err, "%s %.*s", method, (int)strcspn(request.path, "?"), request.path);
    free(tail);
    buf_free(&path);
    return result;
}

static int64_t int_at(str object, const char *path)
{
    int64_t value;
    return span_int(span_path(object, str_of(path)), &value) ? value : -1;
}

static void parse_hits(struct scan *scan, struct page *page)
{
    if (!scan_enter(scan, '{')) {
        scan_value(scan);
        return;
    }
    for (str name; scan_member(scan, &name);) {
        str value = scan_value(scan);
        if (str_is(name, "hits"))
            page->hits = value;
        else if (str_is(name, "total") && str_is(span_member(value, STR("relation")), "\"eq\""))
            page->total = int_at(value, "value");
    }
}

int search_parse_page(str answer, struct page *page, struct escrow_err *err)
{
    *page = (struct page){.total = -1};
    str shards = STR_ABSENT;
    bool cut_short = false;
    struct scan scan;
    scan_init(&scan, answer);
    if (!scan_enter(&scan, '{'))
        return err_set(err, "the cluster's answer to a search is not a JSON object");
    for (str name; scan_member(&scan, &name);) {
        if (str_is(name, "hits")) {
            parse_hits(&scan, page);
            continue;
        }
        str value = scan_value(&scan);
        if (str_is(name, "_scroll_id"))
            page->scroll_id = value;
        else if (str_is(name, "_shards"))
            shards = value;
        else if (str_is(name, "aggregations"))
            page->aggregations = value;
        else if (str_is(name, "timed_out"))
            cut_short = !str_is(value, "false");
    }
    if (scan_end(&scan, err) < 0)
        return err_wrap(err, "the cluster's answer to a search");
    if (int_at(shards, "failed") != 0 || int_at(shards, "successful") != int_at(shards, "total"))
        return fail_with(err, "not every shard answered",
                         span_path(shards, STR("failures.0.reason")));
    return cut_short ? err_set(err, "the search timed out before it had seen everything") : 0;
}

/* A string's text. Room was reserved in `scratch`, so what points there stays valid. */
static str text_of(str value, struct buf *scratch)
{
    if (value.len < 2 || value.ptr[0] != '"')
        return STR_ABSENT;
    if (!memchr(value.ptr, '\\', value.len))
        return (str){value.ptr + 1, value.len - 2};
    size_t start = scratch->len;
    span_text(value, scratch);
    return str_after(buf_str(scratch), start);
}

static void parse_hit(struct scan *scan, struct hit *hit, struct buf *scratch)
{
    *hit = (struct hit){.found = true, .version = -1, .seq_no = -1, .primary_term = -1};
    for (str name; scan_member(scan, &name);) {
        str value = scan_value(scan);
        if (str_equal(name, STR("_id")))
            hit->id = value;
        else if (str_equal(name, STR("_version")))
            span_int(value, &hit->version);
        else if (str_equal(name, STR("_index")))
            hit->index = value;
        else if (str_equal(name, STR("_seq_no")))
            span_int(value, &hit->seq_no);
        else if (str_equal(name, STR("_primary_term")))
            span_int(value, &hit->primary_term);
        else if (str_equal(name, STR("_routing")))
            hit->routing = value;
        else if (str_equal(name, STR("_source")))
            hit->source = value;
        else if (str_equal(name, STR("found")))
            hit->found = str_is(value, "true");
        else if (str_equal(name, STR("error")))
            hit->error = value;
    }
    hit->found &= !hit->error.ptr;
    scratch->len = 0;
    buf_reserve(scratch, 2 * (hit->id.len + hit->index.len + hit->routing.len) + 64);
    hit->id = text_of(hit->id, scratch);
    hit->index = text_of(hit->index, scratch);
    hit->routing = text_of(hit->routing, scratch);
}

int search_each_hit(str array, hit_visit *visit, void *arg, size_t tag, bool number)
{
    struct scan scan;
    struct buf scratch = {0};
    int result = 0;
    scan_init(&scan, array.ptr ? array : STR("[]"));
    if (!scan_enter(&scan, '['))
        return 0;
    while (!result && scan_element(&scan) && scan_enter(&scan, '{')) {
        struct hit hit;
        parse_hit(&scan, &hit, &scratch);
        result = visit(arg, &hit, tag);
        tag += number;
    }
    buf_free(&scratch);
    return result;
}

void search_add_count(int shard, str query, const char *aggs, struct buf *path, struct buf *body)
{
    buf_add(path, STR("/_search?allow_partial_search_results=false"));
    if (shard >= 0)
        buf_printf(path, "&preference=_shards:%d", shard);
    buf_add(body, STR("{\"size\":0,\"track_total_hits\":true,\"query\":"));
    buf_add(body, query);
    if (aggs)
        buf_printf(body, ",\"aggs\":%s", aggs);
    buf_add_char(body, '}');
}

int search_parse_count(str answer, const char *index, struct page *page_out, struct escrow_err *err)
{
    if (search_parse_page(answer, page_out, err) < 0)
        return -1;
    return page_out->total < 0 ? err_set(err, "the cluster gave no exact count of %s", index) : 0;
}

int search_count(struct search *search, const char *index, int shard, str query, const char *aggs,
                 struct page *page_out, struct escrow_err *err)
{
    struct buf rest = {0}, body = {0};
    search_add_count(shard, query, aggs, &rest, &body);
    int result = search_call(search, "POST", index, buf_str(&body), err, "%s", buf_text(&rest));
    buf_free(&rest);
    buf_free(&body);
    return result < 0 ? -1 : search_parse_count(buf_str(&search->answer), index, page_out, err);
}

bool search_whole_number(str span, int64_t *value_out)
{
    char text[40];
    snprintf(text, sizeof text, "%.*s", STR_ARG(span));
    double value = strtod(text, NULL);
    if (span_kind(span) != ESCROW_NUMBER || fabs(value) >= 0x1p53 || value != floor(value))
        return false;
    *value_out = (int64_t)value;
    return true;
}

void buckets_start(struct buckets *buckets, const struct page *page)
{
    str list = span_path(page->aggregations, STR("h.buckets"));
    scan_init(&buckets->scan, span_kind(list) == ESCROW_ARRAY ? list : STR("[]"));
    scan_enter(&buckets->scan, '[');
}

bool buckets_next(struct buckets *buckets, struct bucket *bucket)
{
    if (!scan_element(&buckets->scan))
        return false;
    bucket->whole = scan_value(&buckets->scan);
    bucket->count = int_at(bucket->whole, "doc_count");
    return bucket->count >= 0 &&
           search_whole_number(span_member(bucket->whole, STR("key")), &bucket->key);
}

void mget_add(struct mget *mget, const char *index, str id, str routing)
{
    buf_add(&mget->body, mget->count++ ? STR(",{") : STR("{\"docs\":[{"));
    address_add(&mget->body, str_of(index), id, routing.len ? routing : STR_ABSENT);
    buf_add_char(&mget->body, '}');
}

struct fetch {
    hit_visit *visit;
    void *arg;
    size_t asked, seen;
    struct escrow_err *err;
};

static int fetched(void *arg, const struct hit *hit, size_t tag)
{
    struct fetch *fetch = arg;
    if (fetch->seen++ == fetch->asked)
        return err_set(fetch->err, "_mget gave more documents than were asked for");
    /* These two say that no document can be there. */
    str type = span_member(hit->error, STR("type"));
    if (hit->error.ptr && !str_is(type, "\"index_not_found_exception\"") &&
        !str_is(type, "\"routing_missing_exception\""))
        return fail_with(fetch->err, "a document could not be read", hit->error);
    return fetch->visit(fetch->arg, hit, tag);
}

int mget_send(struct search *search, struct mget *mget, bool source, hit_visit *visit, void *arg,
              struct escrow_err *err)
{
    struct fetch fetch = {visit, arg, mget->count, 0, err};
    if (!mget->count)
        return 0;
    buf_add(&mget->body, STR("]}"));
    /* Without _source, OpenSearch leaves _routing out unless it is asked for. */
    int result = search_call(search, "POST", NULL, buf_str(&mget->body), err, "/_mget?%s",
                             source ? "_source=true" : "_source=false&stored_fields=_routing");
    mget->body.len = mget->count = 0;
    if (result < 0)
        return -1;
    /* The visitor may make calls of its own. */
    struct buf answer = search->answer;
    search->answer = (struct buf){0};
    result = search_each_hit(span_member(buf_str(&answer), STR("docs")), fetched, &fetch, 0, true);
    buf_free(&answer);
    if (!result && fetch.seen != fetch.asked)
        return err_set(err, "_mget gave %zu documents of %zu", fetch.seen, fetch.asked);
    return result;
}

void search_add_ids(const str *ids, size_t count, struct buf *out)
{
    buf_add(out, STR("{\"ids\":{\"values\":["));
    for (size_t i = 0; i < count; i++) {
        if (i)
            buf_add_char(out, ',');
        span_quote(ids[i], out);
    }
    buf_add(out, STR("]}}"));
}
