#include "elastic/http.h"

#include <curl/curl.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/gzip.h"
#include "base/log.h"
#include "base/mem.h"
#include "config.h"
#include "elastic/auth.h"
#include "elastic/nodes.h"

enum {
    CONNECT_TIMEOUT_MS = 5000,
    TRANSFER_BYTES = 256 << 10,
    KEPT_BUFFER_BYTES = 8 << 20,
    MAX_ANSWER_BYTES = 1 << 30,
};

struct call {
    struct call *next; /* of all; a finished one is kept for its handle and buffers */
    struct http *http;
    bool active;
    CURL *easy;
    struct curl_slist *headers;
    struct http_request request;
    struct buf path, zipped, answer;
    struct node *node;
    size_t nodes_tried;
    int sends;
    char error[CURL_ERROR_SIZE];
};

struct http {
    const struct conf_elastic *conf;
    CURLM *multi;
    bool is_beside; /* `multi` is another pool's */
    struct auth *auth;
    struct nodes nodes;
    size_t active;
    struct call *calls;
};

struct http *http_open_beside(struct http *first, const struct conf_elastic *conf,
                              struct escrow_err *err)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct http *http = mem_zalloc(1, sizeof *http);
    http->conf = conf;
    http->is_beside = first;
    http->multi = first ? first->multi : curl_multi_init();
    curl_multi_setopt(http->multi, CURLMOPT_MAXCONNECTS, 1024L);
    if (nodes_open(&http->nodes, conf, err) < 0 || !(http->auth = auth_open(conf, err)))
        http_close(&http);
    return http;
}

struct http *http_open(const struct conf_elastic *conf, struct escrow_err *err)
{
    return http_open_beside(NULL, conf, err);
}

void http_cancel(struct http *http, const void *owner)
{
    for (struct call *call = http->calls; call; call = call->next) {
        if (!call->active || call->request.owner != owner)
            continue;
        curl_multi_remove_handle(http->multi, call->easy);
        call->active = false;
        http->active--;
    }
}

void http_close(struct http **http_inout)
{
    struct http *http = *http_inout;
    if (!http)
        return;
    while (http->calls) {
        struct call *call = http->calls;
        http->calls = call->next;
        curl_multi_remove_handle(http->multi, call->easy);
        curl_easy_cleanup(call->easy);
        curl_slist_free_all(call->headers);
        buf_free(&call->path);
        buf_free(&call->zipped);
        buf_free(&call->answer);
        free(call);
    }
    nodes_close(&http->nodes);
    auth_close(&http->auth);
    if (!http->is_beside)
        curl_multi_cleanup(http->multi);
    free(http);
    curl_global_cleanup();
    *http_inout = NULL;
}

static size_t on_data(char *data, size_t size, size_t count, void *arg)
{
    struct call *call = arg;
    if (call->answer.len > MAX_ANSWER_BYTES)
        return 0;
    buf_add(&call->answer, (str){data, size * count});
    return size * count;
}

/* libcurl sends again by itself when a kept connection dies; only this count shows it. */
static int on_send(void *arg, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    struct call *call = arg;
    return call->sends++ && call->request.once ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static void set_connection(const struct conf_elastic *conf, CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)TRANSFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)TRANSFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, (long)conf->verify_tls);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, conf->verify_tls ? 2L : 0L);
    if (conf->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, conf->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
}

static void set_url(CURL *easy, const char *base, const char *path)
{
    char *url = mem_printf("%s%s", base, path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    free(url);
}

size_t http_lend(struct http *http, void *easy, const char *path)
{
    const struct node *node = nodes_pick(&http->nodes, NODE_POOL);
    set_connection(http->conf, easy);
    set_url(easy, node->name, path);
    return node->number;
}

void http_rest(struct http *http, size_t node)
{
    nodes_rest(http->nodes.all[node]);
}

size_t http_add_node(struct http *http, const char *address, bool ingests)
{
    struct node *node = nodes_add(&http->nodes, address);
    if (node && !http->conf->ingest_urls.count)
        node->roles = (node->roles & NODE_POOL) | (ingests ? NODE_INGEST : 0);
    return node ? HTTP_TO_FIRST_NODE + node->number : HTTP_TO_POOL;
}

static struct call *call_new(struct http *http)
{
    struct call *call = mem_zalloc(1, sizeof *call);
    CURL *easy = call->easy = curl_easy_init();
    call->http = http;
    set_connection(http->conf, easy);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->error);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, call);
    curl_easy_setopt(easy, CURLOPT_EXPECT_100_TIMEOUT_MS, 0L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, http->conf->gzip ? "gzip" : NULL);
    call->next = http->calls;
    http->calls = call;
    return call;
}

static str zip(struct buf *out, str body)
{
    out->len = 0;
    gzip_add(out, body);
    return buf_str(out);
}

static struct node *preferred_node(struct http *http, size_t to)
{
    if (to < HTTP_TO_FIRST_NODE)
        return to == HTTP_TO_INGEST ? nodes_pick(&http->nodes, NODE_INGEST) : NULL;
    struct node *node = http->nodes.all[to - HTTP_TO_FIRST_NODE];
    return nodes_is_resting(node) ? NULL : node;
}

static void send_to_next_node(struct http *http, struct call *call)
{
    call->node = preferred_node(http, call->request.to);
    if (!call->node) {
        call->node = nodes_pick(&http->nodes, NODE_POOL);
        call->nodes_tried++;
    }
    call->answer.len = 0;
    call->error[0] = '\0';
    set_url(call->easy, call->node->url, buf_text(&call->path));
    curl_multi_add_handle(http->multi, call->easy);
}

static void set_headers(struct http *http, struct call *call)
{
    bool ndjson = call->request.ndjson;
    /* libcurl 7.88 would sign this line, which removes a header, as if it were sent. */
    struct curl_slist *list = http->conf->aws_region ? NULL : curl_slist_append(NULL, "Expect:");
    list = curl_slist_append(list, ndjson ? "Content-Type: application/x-ndjson"
                                          : "Content-Type: application/json");
    if (http->conf->gzip && ndjson)
        list = curl_slist_append(list, "Content-Encoding: gzip");
    list = auth_apply(http->auth, call->easy, &call->path, list);
    curl_easy_setopt(call->easy, CURLOPT_HTTPHEADER, list);
    curl_slist_free_all(call->headers);
    call->headers = list;
}

void http_start(struct http *http, const struct http_request *request)
{
    struct call *call = http->calls;
    while (call && call->active)
        call = call->next;
    if (!call)
        call = call_new(http);
    call->active = true;
    call->request = *request;
    call->nodes_tried = 0;
    call->sends = 0;
    call->path.len = 0;
    buf_add(&call->path, str_of(request->path));
    http->active++;

    CURL *easy = call->easy;
    if (request->body.ptr) {
        str body =
            http->conf->gzip && request->ndjson ? zip(&call->zipped, request->body) : request->body;
        curl_easy_setopt(easy, CURLOPT_NOBODY, 0L);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body.ptr);
    } else {
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
        curl_easy_setopt(easy, CURLOPT_NOBODY, (long)(strcmp(request->method, "HEAD") == 0));
    }
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    set_headers(http, call);
    curl_easy_setopt(
        easy, CURLOPT_TIMEOUT_MS,
        (long)(request->timeout_ms ? request->timeout_ms : conf_deadline_ms(http->conf)));
    send_to_next_node(http, call);
}

static const char *remedy(CURLcode code)
{
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return "; if the cluster has its own CA, name its certificate in elastic.ca_file";
    return code == CURLE_GOT_NOTHING ? "; if this lasts, the URL may need https://" : "";
}

static void finish(struct call *call, CURLcode code)
{
    struct http *http = call->http;
    struct escrow_err err;
    struct http_answer answer = {.repeated = call->sends > 1};
    long status = 0;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_multi_remove_handle(http->multi, call->easy);
    /* A server may refuse a request and hang up before it has read it all. */
    if (code == CURLE_OK || (status >= 400 && status < 500)) {
        answer.status = (int)status;
        answer.body = buf_str(&call->answer);
        if (status >= 502 && status <= 504)
            nodes_rest(call->node);
    } else {
        err_format(&err, "%s: %s%s", call->node->name,
                   *call->error ? call->error : curl_easy_strerror(code), remedy(code));
        nodes_rest(call->node);
        if (!call->sends && call->nodes_tried < http->conf->urls.count) {
            log_limited(&call->node->complaints, "%s; trying another node", err.text);
            send_to_next_node(http, call);
            return;
        }
        answer.fate = call->sends ? HTTP_UNKNOWN : HTTP_UNSENT;
        answer.error = err.text;
    }
    http->active--;
    call->request.done(call->request.arg, &answer);
    if (call->answer.cap + call->zipped.cap > KEPT_BUFFER_BYTES) {
        buf_free(&call->answer);
        buf_free(&call->zipped);
    }
    call->active = false;
}

void http_poll(struct http *http, struct pollfd *fds, size_t fd_count, int timeout_ms)
{
    struct curl_waitfd *waits = mem_zalloc(fd_count, sizeof *waits);
    for (size_t i = 0; i < fd_count; i++) {
        waits[i].fd = fds[i].fd;
        waits[i].events = (short)((fds[i].events & POLLIN ? CURL_WAIT_POLLIN : 0) |
                                  (fds[i].events & POLLOUT ? CURL_WAIT_POLLOUT : 0));
    }
    curl_multi_poll(http->multi, waits, (unsigned)fd_count, timeout_ms, NULL);
    for (size_t i = 0; i < fd_count; i++)
        fds[i].revents = (short)((waits[i].revents & CURL_WAIT_POLLIN ? POLLIN : 0) |
                                 (waits[i].revents & CURL_WAIT_POLLOUT ? POLLOUT : 0));
    free(waits);

    int left;
    curl_multi_perform(http->multi, &left);
    for (CURLMsg *message; (message = curl_multi_info_read(http->multi, &left));) {
        char *call;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        finish((struct call *)call, message->data.result);
    }
}

size_t http_active(const struct http *http)
{
    return http->active;
}

struct waiter {
    int status; /* 0 until it is done */
    struct buf *body;
    struct escrow_err *err;
};

static void wake(void *arg, const struct http_answer *answer)
{
    struct waiter *waiter = arg;
    waiter->body->len = 0;
    buf_add(waiter->body, answer->body);
    waiter->status =
        answer->fate == HTTP_ANSWERED ? answer->status : err_set(waiter->err, "%s", answer->error);
}

int http_call(struct http *http, const struct http_request *request, struct buf *body_out,
              struct escrow_err *err)
{
    struct waiter waiter = {0, body_out, err};
    struct http_request own = *request;
    own.done = wake;
    own.arg = &waiter;
    http_start(http, &own);
    while (!waiter.status)
        http_poll(http, NULL, 0, 1000);
    return waiter.status;
}
