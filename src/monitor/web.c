#include "monitor/web.h"

#include <microhttpd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"

enum {
    REQUEST_BYTES = 32 << 10
};

struct web_request {
    struct MHD_Connection *connection;
};

struct web {
    struct web_options options;
    struct MHD_Daemon *daemon;
    struct MHD_Connection *open[WEB_CONNECTIONS]; /* the oldest first */
    int64_t deadlines_ms[WEB_CONNECTIONS];
    size_t open_count;
};

static const char *const headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
    {"Connection", "close"},
};

const char *web_header(struct web_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

str web_parameter(struct web_request *request, const char *name)
{
    str value = STR_ABSENT;
    MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name, strlen(name),
                                  &value.ptr, &value.len);
    return value;
}

/* It answers as soon as the headers are in, so no body is ever read. */
static enum MHD_Result serve(void *arg, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *body,
                             size_t *body_size, // NOLINT(readability-non-const-parameter)
                             void **state)
{
    const struct web *web = arg;
    struct web_answer answer = {.status = MHD_HTTP_OK, .type = "text/plain; charset=utf-8"};
    (void)version, (void)body, (void)body_size, (void)state;
    if (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0) {
        web->options.handle(web->options.arg, path, &(struct web_request){connection}, &answer);
    } else {
        answer.status = MHD_HTTP_METHOD_NOT_ALLOWED;
        buf_add(&answer.body, STR("the monitor only reads; use GET\n"));
    }
    struct MHD_Response *response =
        MHD_create_response_from_buffer(answer.body.len, answer.body.ptr, MHD_RESPMEM_MUST_COPY);
    buf_free(&answer.body);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", answer.type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (answer.status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", "GET, HEAD");
    if (answer.status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    enum MHD_Result result = MHD_queue_response(connection, answer.status, response);
    MHD_destroy_response(response);
    return result;
}

static void forget(struct web *web, size_t place)
{
    for (web->open_count--; place < web->open_count; place++) {
        web->open[place] = web->open[place + 1];
        web->deadlines_ms[place] = web->deadlines_ms[place + 1];
    }
}

/* The library's own time limit starts again with every byte. It finds this socket closed. */
static void end_oldest(struct web *web)
{
    shutdown(MHD_get_connection_info(web->open[0], MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
             SHUT_RDWR);
    forget(web, 0);
}

static void track(void *arg, struct MHD_Connection *connection, void **state,
                  enum MHD_ConnectionNotificationCode code)
{
    struct web *web = arg;
    (void)state;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        if (web->open_count == WEB_CONNECTIONS)
            end_oldest(web);
        web->open[web->open_count] = connection;
        web->deadlines_ms[web->open_count++] = clock_now_ms() + web->options.timeout_ms;
        return;
    }
    for (size_t place = 0; place < web->open_count; place++)
        if (web->open[place] == connection)
            forget(web, place);
}

struct web *web_open(const struct web_options *options, struct escrow_err *err)
{
    struct web *web = mem_zalloc(1, sizeof *web);
    web->options = *options;
    /* The limit leaves room for connections that were ended and are not yet freed. */
    web->daemon =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, serve, web, MHD_OPTION_LISTEN_SOCKET,
                         options->listener, MHD_OPTION_NOTIFY_CONNECTION, track, web,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)WEB_CONNECTIONS * 2,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES, MHD_OPTION_END);
    if (web->daemon)
        return web;
    err_format(err, "cannot start the monitor's HTTP server: %m");
    free(web);
    return NULL;
}

void web_close(struct web **web)
{
    if (!*web)
        return;
    MHD_stop_daemon((*web)->daemon);
    free(*web);
    *web = NULL;
}

int web_fd(const struct web *web)
{
    return MHD_get_daemon_info(web->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

int64_t web_step(struct web *web, int64_t now_ms)
{
    while (web->open_count && web->deadlines_ms[0] <= now_ms)
        end_oldest(web);
    MHD_run(web->daemon);
    MHD_UNSIGNED_LONG_LONG after_ms;
    return MHD_get_timeout(web->daemon, &after_ms) == MHD_YES ? now_ms + (int64_t)after_ms
                                                              : CLOCK_NEVER;
}
