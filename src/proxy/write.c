#include <isa-l/igzip_lib.h>
#include <strings.h>

#include "base/mem.h"
#include "proxy/call.h"

enum {
    INFLATE_STEP_BYTES = 256 << 10,
    /* The ledger commits long before this, unless its disk is full. */
    MAX_UNCOMMITTED_BYTES = 64 << 20
};

static bool names_binary_format(const char *media_type)
{
    return strcasestr(media_type, "smile") || strcasestr(media_type, "cbor") ||
           strcasestr(media_type, "yaml");
}

static void refuse_size(struct call *call, const char *reason)
{
    call_refuse(call, 413, "content_too_long_exception", reason);
}

static bool check_size(struct call *call, int64_t size)
{
    if (size > call->proxy->conf->max_body_bytes)
        refuse_size(call, "the request is larger than escrow's proxy.max_body");
    return call->state != CALL_REPLYING;
}

/* One write is always let through, however large, so that none is refused for ever. */
static bool charge(struct call *call, size_t bytes)
{
    struct proxy *proxy = call->proxy;
    if (proxy->bytes > call->bytes && proxy->bytes + bytes > (size_t)proxy->conf->memory_bytes) {
        call_refuse(call, 429, "es_rejected_execution_exception",
                    "the writes under way take all of escrow's proxy.memory");
        proxy->bytes -= call->bytes;
        call->bytes = 0;
        buf_free(&call->body);
        buf_free(&call->inflated);
        request_free(&call->delivery.request);
        return false;
    }
    proxy->bytes += bytes;
    call->bytes += bytes;
    return true;
}

bool write_begin(struct call *call)
{
    const char *encoding = call_header(call, "Content-Encoding");
    call->compressed = *encoding && strcasecmp(encoding, "identity") != 0;
    if (names_binary_format(call_header(call, "Content-Type")) ||
        names_binary_format(call_header(call, "Accept"))) {
        log_limited(&call->proxy->strangers, "proxy: a write that is not JSON passes unrecorded");
        return false;
    }
    call->state = CALL_READING;
    call->trims = call->route.filter_path.len > 0;
    if (call->compressed && strcasecmp(encoding, "gzip") != 0 &&
        strcasecmp(encoding, "deflate") != 0)
        call_refuse(call, 415, "illegal_argument_exception",
                    "escrow reads writes that are plain, gzip or deflate");
    else if (call->trims && !trim_parse(&call->trim, call->route.filter_path))
        call_refuse(call, 400, "illegal_argument_exception",
                    "escrow takes a filter_path of at most 64 names");
    else if (ledger_uncommitted_bytes(call->proxy->options.ledger) > MAX_UNCOMMITTED_BYTES)
        call_refuse(call, 429, "es_rejected_execution_exception",
                    "escrow's ledger cannot be written");
    else if (scribe_is_full(call->proxy->options.scribe))
        call_refuse(call, 429, "es_rejected_execution_exception",
                    "the changes that escrow holds have used up its ledger.held_budget");
    else
        check_size(call, call_declared_size(call));
    return true;
}

void write_take(struct call *call, str data)
{
    if (check_size(call, (int64_t)(call->body.len + data.len)) && charge(call, data.len))
        buf_add(&call->body, data);
}

/* One gzip member, or a zlib stream. False when it is damaged, cut short or refused. */
static bool inflate_member(struct call *call, struct inflate_state *state, str *rest)
{
    struct buf *out = &call->inflated;
    isal_inflate_init(state);
    state->crc_flag = str_starts(*rest, STR("\x1f\x8b")) ? ISAL_GZIP : ISAL_ZLIB;
    state->next_in = (uint8_t *)rest->ptr;
    state->avail_in = (uint32_t)rest->len;
    do {
        state->next_out = (uint8_t *)buf_reserve(out, INFLATE_STEP_BYTES);
        state->avail_out = INFLATE_STEP_BYTES;
        if (isal_inflate(state) != ISAL_DECOMP_OK ||
            !charge(call, INFLATE_STEP_BYTES - state->avail_out))
            return false;
        out->len += INFLATE_STEP_BYTES - state->avail_out;
        if (out->len > (size_t)call->proxy->conf->max_inflated_bytes) {
            refuse_size(call, "the request inflates to more than escrow's proxy.max_inflated");
            return false;
        }
    } while (state->block_state != ISAL_BLOCK_FINISH && !state->avail_out);
    *rest = str_after(*rest, rest->len - state->avail_in);
    /* Logstash only flushes each part of a large batch, and the cluster takes that. */
    bool is_flushed =
        call->body.len > 4 && !rest->len &&
        str_equal(str_after(buf_str(&call->body), call->body.len - 4), STR("\0\0\xff\xff"));
    return state->block_state == ISAL_BLOCK_FINISH || is_flushed;
}

static bool inflate_body(struct call *call)
{
    struct inflate_state *state = mem_alloc(sizeof *state);
    str rest = buf_str(&call->body);
    bool whole;
    call->inflated.len = 0;
    do
        whole = inflate_member(call, state, &rest);
    while (whole && rest.len);
    free(state);
    if (!whole && call->state == CALL_READING)
        call_refuse(call, 400, "illegal_argument_exception",
                    "the request's compressed body is damaged or cut short");
    return whole;
}

static void prepare_round(struct call *call, enum delivery_round round)
{
    struct transfer *transfer = &call->transfer;
    bool as_it_came = round == DELIVERY_AS_IT_CAME;
    bool probes_single = round == DELIVERY_PROBE && call->route.kind == ROUTE_SINGLE;
    const char *except[] = {"Accept-Encoding", as_it_came ? NULL : "Content-Encoding",
                            probes_single ? "Content-Type" : NULL, NULL};
    call_copy_headers(call, except);
    transfer->url.len = 0;
    transfer->method = probes_single ? "POST" : call->method;
    transfer->body = buf_str(as_it_came ? &call->body : &call->delivery.body);
    if (probes_single) {
        buf_add(&transfer->url, STR("/_bulk"));
        headers_add(&transfer->headers, STR("Content-Type"), STR("application/x-ndjson"));
        return;
    }
    route_write(&call->route, round == DELIVERY_CHANGED ? call->delivery.single : NULL,
                &transfer->url);
    if (!transfer->body.len && call->route.item.op == REQUEST_DELETE)
        transfer->body = STR_ABSENT;
}

static void wait_as(struct call *call, enum call_state state)
{
    call->state = state;
    call->proxy->waiting++;
}

void write_catch_up(struct proxy *proxy)
{
    if (proxy->unrecorded)
        delivery_record(&proxy->unrecorded->delivery, NULL);
    proxy->unrecorded = NULL;
}

static void go_on(struct call *call)
{
    struct proxy *proxy = call->proxy;
    enum delivery_round round = delivery_next(&call->delivery);
    if (round != DELIVERY_DONE) {
        call->state = CALL_SENDING;
        prepare_round(call, round);
        transfer_start(proxy->carrier, &call->transfer);
        return;
    }
    call->reply =
        reply_to_delivery(&call->delivery, call->trims ? &call->trim : NULL, call->scratch);
    write_catch_up(proxy);
    if (delivery_is_routine(&call->delivery))
        proxy->unrecorded = call;
    if (!proxy->unrecorded && delivery_record(&call->delivery, NULL)) {
        call->frame = ledger_written(proxy->options.ledger);
        engine_commit_soon(proxy->engine);
        wait_as(call, CALL_SYNCING);
    } else {
        call->state = CALL_REPLYING;
        call_resume(call);
    }
}

static void on_answer(struct transfer *transfer)
{
    struct call *call = (struct call *)transfer;
    delivery_answer(&call->delivery, &transfer->answer, &transfer->received);
    go_on(call);
}

static bool read_items(struct call *call, str text)
{
    struct request *request = &call->delivery.request;
    const struct request_item *item = &call->route.item;
    struct escrow_err err = {"it has no items"};
    if (call->route.kind == ROUTE_SINGLE) {
        *request_add(request) = *item;
        request->items->body = item->op == REQUEST_DELETE ? STR_ABSENT : text;
        return true;
    }
    struct request_defaults defaults = {item->index, item->routing, item->pipeline,
                                        item->require_alias};
    if (request_read(request, text, &defaults, &err) == 0 && request->count)
        return true;
    if (request->overflowed) {
        refuse_size(call, err.text);
    } else {
        log_limited(&call->proxy->strangers, "proxy: a bulk request passes unrecorded: %s",
                    err.text);
        pass_begin(call);
    }
    return false;
}

void write_complete(struct call *call)
{
    struct delivery *delivery = &call->delivery;
    if ((call->compressed && !inflate_body(call)) ||
        !read_items(call, buf_str(call->compressed ? &call->inflated : &call->body)) ||
        !charge(call, delivery->request.count * DELIVERY_ITEM_BYTES))
        return;
    call->transfer.streams = false;
    call->transfer.wake = on_answer;
    delivery_begin(delivery, &call->proxy->options,
                   call->route.kind == ROUTE_SINGLE ? DELIVERY_SINGLE : DELIVERY_BULK, NULL);
    wait_as(call, CALL_CLAIMING);
    write_poll(call);
}

void write_poll(struct call *call)
{
    if (call->state == CALL_CLAIMING && delivery_claim(&call->delivery)) {
        call->proxy->waiting--;
        go_on(call);
    } else if (call->state == CALL_SYNCING &&
               ledger_durable(call->proxy->options.ledger) >= call->frame) {
        call->proxy->waiting--;
        call->state = CALL_REPLYING;
        call_resume(call);
    }
}
