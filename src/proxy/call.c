#include "proxy/call.h"

#include <strings.h>

#include "base/mem.h"
#include "json/span.h"

enum {
    MAX_SPARES = 16,
    KEPT_BYTES = 8 << 20,
    MAX_PASSED_OVER_BYTES = 1 << 30
};

void *call_begin(void *arg, const char *url, struct MHD_Connection *connection)
{
    struct proxy *proxy = arg;
    struct call *call = proxy->spares ? proxy->spares : mem_zalloc(1, sizeof *call);
    proxy->spare_count -= proxy->spares != NULL;
    proxy->spares = call->next;
    call->next = proxy->calls;
    if (call->next)
        call->next->link = &call->next;
    call->link = &proxy->calls;
    proxy->calls = call;

    call->proxy = proxy;
    call->connection = connection;
    call->state = CALL_NEW;
    call->suspended = call->started = false;
    call->bytes = call->passed_over = 0;
    call->url.len = call->body.len = call->transfer.answer_headers.len = 0;
    buf_add(&call->url, str_of(url));
    return call;
}

void call_free(struct call *call)
{
    struct buf *bufs[] = {&call->url, &call->body, &call->inflated, &call->scratch[0],
                          &call->scratch[1]};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
    transfer_free(&call->transfer);
    delivery_free(&call->delivery);
    route_free(&call->route);
    free(call);
}

void call_end(void *arg, struct MHD_Connection *connection, void **call_inout,
              enum MHD_RequestTerminationCode why)
{
    struct proxy *proxy = arg;
    struct call *call = *call_inout;
    (void)connection, (void)why;
    if (!call)
        return;
    if (proxy->unrecorded == call)
        write_catch_up(proxy);
    *call_inout = NULL;
    *call->link = call->next;
    if (call->next)
        call->next->link = call->link;
    proxy->bytes -= call->bytes;
    transfer_cancel(&call->transfer);
    delivery_clear(&call->delivery);
    /* Memory that is used again costs no page faults. */
    if (proxy->spare_count == MAX_SPARES || call->bytes > KEPT_BYTES ||
        call->transfer.received.cap + call->delivery.first_body.cap > KEPT_BYTES) {
        call_free(call);
        return;
    }
    call->next = proxy->spares;
    proxy->spares = call;
    proxy->spare_count++;
}

void call_suspend(struct call *call)
{
    if (!call->suspended)
        MHD_suspend_connection(call->connection);
    call->suspended = true;
}

void call_resume(struct call *call)
{
    if (call->suspended) {
        MHD_resume_connection(call->connection);
        call->proxy->stirred = true;
    }
    call->suspended = false;
}

void call_refuse(struct call *call, int status, const char *type, const char *reason)
{
    log_limited(&call->proxy->refusals, "proxy: answered %d: %s", status, reason);
    call->reply = reply_error(&call->scratch[0], status, type, reason);
    call->state = CALL_REPLYING;
}

const char *call_header(const struct call *call, const char *name)
{
    const char *value = MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, name);
    return value ? value : "";
}

int64_t call_declared_size(const struct call *call)
{
    int64_t size;
    if (*call_header(call, "Transfer-Encoding"))
        return -1;
    return span_int(str_of(call_header(call, "Content-Length")), &size) && size > 0 ? size : 0;
}

struct copying {
    struct buf *headers;
    const char *const *except;
};

static enum MHD_Result copy_header(void *arg, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    const struct copying *copying = arg;
    const char *const *except = copying->except;
    (void)kind;
    while (*except && strcasecmp(*except, name) != 0)
        except++;
    if (!*except && *name && value && !headers_is_local(name) && !strpbrk(name, " \t\r\n") &&
        !strpbrk(value, "\r\n"))
        headers_add(copying->headers, str_of(name), str_of(value));
    return MHD_YES;
}

void call_copy_headers(struct call *call, const char *const *except)
{
    call->transfer.headers.len = 0;
    MHD_get_connection_values(call->connection, MHD_HEADER_KIND, copy_header,
                              &(struct copying){&call->transfer.headers, except});
}

enum MHD_Result call_respond(struct call *call, int status, struct MHD_Response *response)
{
    bool passes = call->state == CALL_PASSING, is_own = !passes && !call->reply.is_clusters;
    const char *name, *value;
    for (size_t at = 0; (name = headers_next(&call->transfer.answer_headers, &at, &value));)
        if (!headers_is_local(name) && (passes || strcasecmp(name, "Content-Encoding") != 0) &&
            (!is_own || strcasecmp(name, "Content-Type") != 0))
            MHD_add_response_header(response, name, value);
    if (is_own)
        MHD_add_response_header(response, "Content-Type", "application/json; charset=UTF-8");
    if (call->proxy->stopped_ms ||
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
            ->socket_context)
        MHD_add_response_header(response, "Connection", "close");
    enum MHD_Result result = MHD_queue_response(call->connection, (unsigned)status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result send_reply(struct call *call)
{
    str body = call->reply.body;
    return call_respond(
        call, call->reply.status,
        MHD_create_response_from_buffer(body.len, (void *)body.ptr, MHD_RESPMEM_PERSISTENT));
}

static void begin(struct call *call, const char *method)
{
    call->method = call->transfer.method = method;
    route_read(&call->route, method, buf_str(&call->url));
    if (call->route.kind == ROUTE_INVALID)
        call_refuse(call, 400, "illegal_argument_exception",
                    "the request's target must be a path, without spaces or a fragment");
    else if (MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
                 ->socket_context)
        call_refuse(call, 429, "es_rejected_execution_exception",
                    "escrow has too many connections; see proxy.connections");
    else if (call->proxy->stopped_ms)
        call_refuse(call, 503, "unavailable_exception", "escrow is stopping");
    else if (call->route.kind == ROUTE_OTHER || !write_begin(call))
        pass_begin(call);
}

enum MHD_Result call_handle(void *arg, struct MHD_Connection *connection, const char *path,
                            const char *method, const char *version, const char *data, size_t *size,
                            void **call_inout)
{
    struct call *call = *call_inout;
    (void)arg, (void)connection, (void)path, (void)version;
    if (call->state == CALL_NEW) {
        begin(call, method);
        /* A client that is still sending would meet a reset, and never see the refusal. */
        bool refuses_now =
            call->state == CALL_REPLYING &&
            (*call_header(call, "Expect") || call_declared_size(call) > MAX_PASSED_OVER_BYTES);
        return refuses_now ? send_reply(call) : MHD_YES;
    }
    if (*size && call->state != CALL_PASSING) {
        if (call->state == CALL_READING)
            write_take(call, (str){data, *size});
        else
            call->passed_over += *size;
        *size = 0;
        return call->passed_over <= MAX_PASSED_OVER_BYTES ? MHD_YES : MHD_NO;
    }
    if (call->state == CALL_READING)
        write_complete(call);
    if (call->state == CALL_PASSING) {
        enum MHD_Result result = pass_handle(call, data, size);
        if (call->state == CALL_PASSING)
            return result;
    }
    if (call->state == CALL_REPLYING)
        return send_reply(call);
    call_suspend(call);
    return MHD_YES;
}
