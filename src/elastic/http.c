#include "elastic/http.h"

#include <curl/curl.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "config.h"

enum {
    CONNECT_TIMEOUT_MS = 5000,
    NODE_REST_MS = 5000,
    TRANSFER_BYTES = 256 << 10,
    KEPT_BUFFER_BYTES = 8 << 20,
    MAX_ANSWER_BYTES = 1 << 30,
};

struct node {
    char *url;  /* may hold credentials */
    char *name; /* does not */
    int64_t rests_until_ms;
    struct log_limit complaints;
};

struct call {
    struct call *next; /* of all; a finished one is kept for its handle and buffers */
    bool active;
    CURL *easy;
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
    struct curl_slist *headers[2]; /* by `ndjson` */
    struct node *nodes;
    size_t turn, active;
    struct call *calls;
};

static int node_open(struct node *node, const char *url, struct escrow_err *err)
{
    CURLU *parts = curl_url();
    char *name = NULL;
    bool usable =
        (str_starts(str_of(url), STR("http://")) || str_starts(str_of(url), STR("https://"))) &&
        !strpbrk(url, "?#") && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK;
    if (usable) {
        curl_url_set(parts, CURLUPART_USER, NULL, 0);
        curl_url_set(parts, CURLUPART_PASSWORD, NULL, 0);
        curl_url_get(parts, CURLUPART_URL, &name, 0);
        str base = str_of(url);
        while (base.ptr[base.len - 1] == '/')
            base.len--;
        node->url = mem_text(base);
        node->name = mem_text(str_of(name));
    }
    curl_free(name);
    curl_url_cleanup(parts);
    return usable ? 0 : err_set(err, "it is not of the form http://host:port or https://host:port");
}

static struct curl_slist *make_headers(const struct conf_elastic *conf, bool ndjson)
{
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");
    list = curl_slist_append(list, ndjson ? "Content-Type: application/x-ndjson"
                                          : "Content-Type: application/json");
    if (conf->gzip && ndjson)
        list = curl_slist_append(list, "Content-Encoding: gzip");
    if (conf->api_key) {
        char *line = mem_printf("Authorization: ApiKey %s", conf->api_key);
        list = curl_slist_append(list, line);
        free(line);
    }
    return list;
}

struct http *http_open(const struct conf_elastic *conf, struct escrow_err *err)
{
    if (conf->api_key && strpbrk(conf->api_key, "\r\n")) {
        err_format(err, "elastic.api_key has a line break in it; give the encoded key alone");
        return NULL;
    }
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct http *http = mem_zalloc(1, sizeof *http);
    http->conf = conf;
    http->multi = curl_multi_init();
    curl_multi_setopt(http->multi, CURLMOPT_MAXCONNECTS, 1024L);
    http->headers[false] = make_headers(conf, false);
    http->headers[true] = make_headers(conf, true);
    http->nodes = mem_zalloc(conf->urls.count, sizeof *http->nodes);
    for (size_t i = 0; i < conf->urls.count; i++) {
        if (node_open(&http->nodes[i], conf->urls.items[i], err) < 0) {
            err_prepend(err, "elastic.urls[%zu]", i + 1);
            http_close(&http);
            break;
        }
    }
    return http;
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
        buf_free(&call->path);
        buf_free(&call->zipped);
        buf_free(&call->answer);
        free(call);
    }
    for (size_t i = 0; i < http->conf->urls.count; i++) {
        free(http->nodes[i].url);
        free(http->nodes[i].name);
    }
    curl_multi_cleanup(http->multi);
    curl_slist_free_all(http->headers[false]);
    curl_slist_free_all(http->headers[true]);
    free(http->nodes);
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
    ((struct call *)arg)->sends++;
    return CURL_PREREQFUNC_OK;
}

static struct call *call_new(struct http *http)
{
    const struct conf_elastic *conf = http->conf;
    struct call *call = mem_zalloc(1, sizeof *call);
    CURL *easy = call->easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->error);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, call);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)TRANSFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)TRANSFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, conf->gzip ? "gzip" : NULL);
    curl_easy_setopt(easy, CURLOPT_USERNAME, conf->user);
    curl_easy_setopt(easy, CURLOPT_PASSWORD, conf->password);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, (long)conf->verify_tls);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, conf->verify_tls ? 2L : 0L);
    if (conf->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, conf->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    call->next = http->calls;
    http->calls = call;
    return call;
}

static str zip(struct buf *out, str body)
{
    z_stream stream = {.next_in = (const Bytef *)body.ptr, .avail_in = (uInt)body.len};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) !=
        Z_OK)
        abort(); /* out of memory */
    stream.avail_out = (uInt)deflateBound(&stream, body.len);
    out->len = 0;
    stream.next_out = (Bytef *)buf_reserve(out, stream.avail_out);
    deflate(&stream, Z_FINISH);
    out->len = stream.total_out;
    deflateEnd(&stream);
    return buf_str(out);
}

/* The next in turn that is not resting, or else the one that has rested longest. */
static struct node *pick_node(struct http *http)
{
    int64_t now_ms = clock_now_ms();
    struct node *best = &http->nodes[0];
    for (size_t i = 0; i < http->conf->urls.count; i++) {
        struct node *node = &http->nodes[http->turn++ % http->conf->urls.count];
        if (node->rests_until_ms <= now_ms)
            return node;
        if (node->rests_until_ms < best->rests_until_ms)
            best = node;
    }
    return best;
}

static void send_to_next_node(struct http *http, struct call *call)
{
    call->node = pick_node(http);
    call->nodes_tried++;
    call->answer.len = 0;
    call->error[0] = '\0';
    char *url = mem_printf("%s%s", call->node->url, buf_text(&call->path));
    curl_easy_setopt(call->easy, CURLOPT_URL, url);
    free(url);
    curl_multi_add_handle(http->multi, call->easy);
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
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, http->headers[request->ndjson]);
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

static void finish(struct http *http, struct call *call, CURLcode code)
{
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
            call->node->rests_until_ms = clock_now_ms() + NODE_REST_MS;
    } else {
        err_format(&err, "%s: %s%s", call->node->name,
                   *call->error ? call->error : curl_easy_strerror(code), remedy(code));
        call->node->rests_until_ms = clock_now_ms() + NODE_REST_MS + (int64_t)call->nodes_tried;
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
        finish(http, (struct call *)call, message->data.result);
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
