#include <strings.h>

#include "base/clock.h"
#include "proxy/call.h"
#include "proxy/guard.h"
#include "json/span.h"

enum {
    BLOCK_BYTES = 64 << 10
};

static void wake(struct transfer *transfer)
{
    call_resume((struct call *)transfer);
}

void pass_begin(struct call *call)
{
    struct transfer *transfer = &call->transfer;
    if (call->route.deletes_by_query) {
        guard_note_delete_by_query(call->proxy->options.ledger, clock_now_ms());
        engine_commit_soon(call->proxy->engine);
    }
    call->state = CALL_PASSING;
    transfer->streams = true;
    transfer->wake = wake;
    transfer->upload_ends = false;
    transfer->upload.len = transfer->url.len = 0;
    buf_add(&transfer->url, buf_str(&call->url));
    buf_add(&transfer->upload, buf_str(&call->body));
    call_copy_headers(call, (const char *[]){NULL});
}

/* A body that has come whole is sent with its length. */
static void start(struct call *call)
{
    struct transfer *transfer = &call->transfer;
    bool has_body = transfer->upload.len || *call_header(call, "Content-Length");
    transfer->body = transfer->upload_ends && has_body ? buf_str(&transfer->upload) : STR_ABSENT;
    transfer->upload_size = transfer->upload_ends ? 0 : call_declared_size(call);
    call->started = true;
    transfer_start(call->proxy->carrier, transfer);
}

static ssize_t give(void *arg, uint64_t place, char *to, size_t room)
{
    struct call *call = arg;
    struct transfer *transfer = &call->transfer;
    (void)place;
    size_t count = transfer_take(&transfer->received, to, room);
    if (!transfer->received.len)
        transfer_resume(transfer);
    if (count || transfer->received.len)
        return count ? (ssize_t)count : (ssize_t)transfer_take(&transfer->received, to, room);
    if (!transfer->active)
        return transfer->answer.fate == HTTP_ANSWERED ? MHD_CONTENT_READER_END_OF_STREAM
                                                      : MHD_CONTENT_READER_END_WITH_ERROR;
    call_suspend(call);
    return 0;
}

static uint64_t answer_size(const struct transfer *transfer)
{
    const char *name, *value;
    int64_t size;
    for (size_t at = 0; (name = headers_next(&transfer->answer_headers, &at, &value));)
        if (strcasecmp(name, "Content-Length") == 0 && span_int(str_of(value), &size) && size >= 0)
            return (uint64_t)size;
    return MHD_SIZE_UNKNOWN;
}

static void take(struct call *call, const char *data, size_t *size)
{
    struct transfer *transfer = &call->transfer;
    /* Once the cluster has answered, it wants no more. */
    if (!call->started || (transfer->active && !transfer->has_headers)) {
        if (transfer->upload.len >= TRANSFER_WINDOW_BYTES) {
            if (!call->started)
                start(call);
            call_suspend(call);
            return;
        }
        buf_add(&transfer->upload, (str){data, *size});
        transfer_resume(transfer);
    }
    *size = 0;
}

enum MHD_Result pass_handle(struct call *call, const char *data, size_t *size)
{
    struct transfer *transfer = &call->transfer;
    if (*size) {
        take(call, data, size);
        return MHD_YES;
    }
    transfer->upload_ends = true;
    if (!call->started)
        start(call);
    transfer_resume(transfer);
    if (!transfer->active && transfer->answer.fate != HTTP_ANSWERED) {
        transfer->answer_headers.len = 0;
        call->reply = reply_unanswered(&call->scratch[0], &transfer->answer);
        call->state = CALL_REPLYING;
    } else if (transfer->has_headers) {
        return call_respond(call, transfer->answer.status,
                            MHD_create_response_from_callback(answer_size(transfer), BLOCK_BYTES,
                                                              give, call, NULL));
    } else {
        call_suspend(call);
    }
    return MHD_YES;
}
