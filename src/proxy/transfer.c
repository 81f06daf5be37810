#include "proxy/transfer.h"

#include <curl/curl.h>
#include <strings.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "proxy/request.h"

enum {
    EVENTS_A_STEP = 64,
    MAX_ANSWER_BYTES = 1 << 30
};

struct carrier {
    const struct conf *conf;
    struct http *pool; /* only lends its nodes and settings */
    CURLM *multi;
    int epoll;
    int64_t due_ms;
    struct log_limit complaints;
};

void headers_add(struct buf *headers, str name, str value)
{
    buf_printf(headers, "%.*s%c%.*s%c", STR_ARG(name), '\0', STR_ARG(value), '\0');
}

const char *headers_next(const struct buf *headers, size_t *at, const char **value_out)
{
    if (*at >= headers->len)
        return NULL;
    const char *name = headers->ptr + *at;
    *value_out = name + strlen(name) + 1;
    *at = (size_t)(*value_out - headers->ptr) + strlen(*value_out) + 1;
    return name;
}

bool headers_is_local(const char *name)
{
    static const char *const names[] = {"Connection",
                                        "Keep-Alive",
                                        "TE",
                                        "Trailer",
                                        "Transfer-Encoding",
                                        "Upgrade",
                                        "Host",
                                        "Content-Length",
                                        "Expect",
                                        "Proxy-Authorization",
                                        "Proxy-Connection",
                                        "HTTP2-Settings"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *arg, void *known)
{
    struct carrier *carrier = arg;
    struct epoll_event event = {
        (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0), {.fd = fd}};
    (void)easy, (void)known;
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(carrier->epoll, EPOLL_CTL_DEL, fd, NULL);
    else if (epoll_ctl(carrier->epoll, EPOLL_CTL_MOD, fd, &event) < 0)
        epoll_ctl(carrier->epoll, EPOLL_CTL_ADD, fd, &event);
    return 0;
}

static int on_timer(CURLM *multi, long after_ms, void *arg)
{
    (void)multi;
    ((struct carrier *)arg)->due_ms = after_ms < 0 ? CLOCK_NEVER : clock_now_ms() + after_ms;
    return 0;
}

struct carrier *carrier_open(const struct conf *conf, struct escrow_err *err)
{
    struct carrier *carrier = mem_zalloc(1, sizeof *carrier);
    *carrier = (struct carrier){
        .conf = conf, .epoll = epoll_create1(EPOLL_CLOEXEC), .due_ms = CLOCK_NEVER};
    if (carrier->epoll < 0)
        err_format(err, "cannot watch the cluster's connections: %m");
    if (carrier->epoll < 0 || !(carrier->pool = http_open(&conf->elastic, err))) {
        carrier_close(&carrier);
        return NULL;
    }
    CURLM *multi = carrier->multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)conf->proxy->connections);
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, carrier);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, carrier);
    return carrier;
}

void carrier_close(struct carrier **carrier)
{
    if (!*carrier)
        return;
    curl_multi_cleanup((*carrier)->multi);
    http_close(&(*carrier)->pool);
    if ((*carrier)->epoll >= 0)
        close((*carrier)->epoll);
    free(*carrier);
    *carrier = NULL;
}

int carrier_fd(const struct carrier *carrier)
{
    return carrier->epoll;
}

static size_t on_header(char *data, size_t size, size_t count, void *arg)
{
    struct transfer *transfer = arg;
    str value = {data, size * count};
    long status = 0;
    while (value.len && (unsigned char)value.ptr[value.len - 1] <= ' ')
        value.len--;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    if (transfer->has_headers || status < 200 || memchr(value.ptr, '\0', value.len))
        return size * count;
    if (!value.len) {
        transfer->answer.status = (int)status;
        transfer->has_headers = true;
    } else if (!str_starts(value, STR("HTTP/"))) {
        str name = str_cut(&value, ':');
        while (value.len && (value.ptr[0] == ' ' || value.ptr[0] == '\t'))
            value = str_after(value, 1);
        headers_add(&transfer->answer_headers, name, value);
    }
    return size * count;
}

static size_t on_data(char *data, size_t size, size_t count, void *arg)
{
    struct transfer *transfer = arg;
    if (transfer->streams && transfer->received.len >= TRANSFER_WINDOW_BYTES) {
        transfer->paused = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    if (transfer->received.len > MAX_ANSWER_BYTES)
        return 0;
    buf_add(&transfer->received, (str){data, size * count});
    if (transfer->streams)
        transfer->wake(transfer);
    return size * count;
}

static size_t on_upload(char *to, size_t size, size_t count, void *arg)
{
    struct transfer *transfer = arg;
    if (!transfer->upload.len && !transfer->upload_ends) {
        transfer->paused = true;
        return CURL_READFUNC_PAUSE;
    }
    transfer->wake(transfer);
    return transfer_take(&transfer->upload, to, size * count);
}

size_t transfer_take(struct buf *from, char *to, size_t room)
{
    size_t count = from->len < room ? from->len : room;
    if (count) {
        memcpy(to, from->ptr, count);
        from->len -= count;
        memmove(from->ptr, from->ptr + count, from->len);
    }
    return count;
}

static int on_send(void *arg, char *peer, char *local, int peer_port, int local_port)
{
    struct transfer *transfer = arg;
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    /* libcurl would send a write twice when a kept connection dies; that is the client's to decide.
     */
    if (transfer->sent && strcmp(transfer->method, "GET") != 0 &&
        strcmp(transfer->method, "HEAD") != 0)
        return CURL_PREREQFUNC_ABORT;
    transfer->sent = true;
    return CURL_PREREQFUNC_OK;
}

static struct curl_slist *list_headers(const struct buf *headers)
{
    /* These keep libcurl from adding its own. */
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");
    list = curl_slist_append(list, "Accept:");
    list = curl_slist_append(list, "Content-Type:");
    list = curl_slist_append(list, "User-Agent:");
    const char *name, *value;
    for (size_t at = 0; (name = headers_next(headers, &at, &value));) {
        char *line = mem_printf("%s%s%s", name, *value ? ": " : ";", value);
        list = curl_slist_append(list, line);
        free(line);
    }
    return list;
}

static void set_body(struct transfer *transfer)
{
    CURL *easy = transfer->easy;
    if (transfer->body.ptr) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->body.len);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, transfer->body.ptr);
    } else if (transfer->streams && transfer->upload_size) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)transfer->upload_size);
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_upload);
        curl_easy_setopt(easy, CURLOPT_READDATA, transfer);
    }
    if (strcmp(transfer->method, "HEAD") == 0)
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, transfer->method);
}

static void send_to_next_node(struct transfer *transfer)
{
    struct carrier *carrier = transfer->carrier;
    CURL *easy = transfer->easy;
    curl_easy_reset(easy);
    transfer->node = http_lend(carrier->pool, easy, buf_text(&transfer->url));
    transfer->nodes_tried++;
    transfer->error.text[0] = '\0';
    _Static_assert(sizeof transfer->error.text >= CURL_ERROR_SIZE, "libcurl writes there");
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error.text);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->header_list);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING,
                     !transfer->streams && carrier->conf->elastic.gzip ? "gzip" : NULL);
    /* The answer to a write comes at once or not at all; another's may stream for long. */
    long timeout_ms = (long)carrier->conf->proxy->timeout_ms;
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, transfer->streams ? 0 : timeout_ms);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, (long)transfer->streams);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, timeout_ms / 1000);
    set_body(transfer);
    curl_multi_add_handle(carrier->multi, easy);
}

void transfer_start(struct carrier *carrier, struct transfer *transfer)
{
    if (!transfer->easy)
        transfer->easy = curl_easy_init();
    transfer->carrier = carrier;
    transfer->header_list = list_headers(&transfer->headers);
    transfer->answer_headers.len = transfer->received.len = transfer->nodes_tried = 0;
    transfer->has_headers = transfer->sent = transfer->paused = false;
    transfer->answer = (struct http_answer){0};
    transfer->active = true;
    send_to_next_node(transfer);
}

void transfer_resume(struct transfer *transfer)
{
    if (transfer->active && transfer->paused) {
        transfer->paused = false;
        curl_easy_pause(transfer->easy, CURLPAUSE_CONT);
    }
}

void transfer_cancel(struct transfer *transfer)
{
    if (!transfer->active)
        return;
    curl_multi_remove_handle(transfer->carrier->multi, transfer->easy);
    curl_slist_free_all(transfer->header_list);
    transfer->active = false;
}

void transfer_free(struct transfer *transfer)
{
    transfer_cancel(transfer);
    curl_easy_cleanup(transfer->easy);
    struct buf *bufs[] = {&transfer->url, &transfer->headers, &transfer->upload,
                          &transfer->answer_headers, &transfer->received};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
}

static void finish(struct carrier *carrier, struct transfer *transfer, CURLcode code)
{
    struct http_answer *answer = &transfer->answer;
    /* A server may refuse a request and hang up before it has read it all. */
    if (code != CURLE_OK && answer->status / 100 != 4) {
        if (!*transfer->error.text || code == CURLE_ABORTED_BY_CALLBACK)
            err_format(
                &transfer->error, "%s",
                curl_easy_strerror(code == CURLE_ABORTED_BY_CALLBACK ? CURLE_GOT_NOTHING : code));
        log_limited(&carrier->complaints, "proxy: the cluster did not answer: %s",
                    transfer->error.text);
        http_rest(carrier->pool, transfer->node);
        if (!transfer->sent && transfer->nodes_tried < carrier->conf->elastic.urls.count) {
            curl_multi_remove_handle(carrier->multi, transfer->easy);
            send_to_next_node(transfer);
            return;
        }
        *answer = (struct http_answer){.fate = transfer->sent ? HTTP_UNKNOWN : HTTP_UNSENT,
                                       .error = "the cluster did not answer escrow"};
    } else {
        answer->body = buf_str(&transfer->received);
    }
    transfer_cancel(transfer);
    transfer->wake(transfer);
}

int64_t carrier_step(struct carrier *carrier)
{
    struct epoll_event events[EVENTS_A_STEP];
    int left, count = epoll_wait(carrier->epoll, events, EVENTS_A_STEP, 0);
    for (int i = 0; i < count; i++)
        curl_multi_socket_action(carrier->multi, events[i].data.fd,
                                 (events[i].events & ~(uint32_t)EPOLLOUT ? CURL_CSELECT_IN : 0) |
                                     (events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0),
                                 &left);
    if (carrier->due_ms <= clock_now_ms()) {
        long after_ms = -1;
        curl_multi_socket_action(carrier->multi, CURL_SOCKET_TIMEOUT, 0, &left);
        curl_multi_timeout(carrier->multi, &after_ms);
        on_timer(carrier->multi, after_ms, carrier);
    }
    for (CURLMsg *message; (message = curl_multi_info_read(carrier->multi, &left));) {
        char *transfer;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        finish(carrier, (struct transfer *)(void *)transfer, message->data.result);
    }
    return carrier->due_ms;
}
