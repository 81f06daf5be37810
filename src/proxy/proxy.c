#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/listener.h"
#include "base/mem.h"
#include "proxy/call.h"

enum {
    /* Beyond the limit, this many more connections are taken, to be told so. */
    REFUSED_CONNECTIONS = 64,
    CONNECTION_BYTES = 256 << 10,
    MAX_PEM_BYTES = 1 << 20,
    RUNS_A_STEP = 32,
    STOP_WAITING_MS = 8000
};

/* The socket's context marks a connection beyond the limit. */
static void count_connection(void *arg, struct MHD_Connection *connection, void **excess,
                             enum MHD_ConnectionNotificationCode code)
{
    struct proxy *proxy = arg;
    (void)connection;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED)
        proxy->connections -= !*excess;
    else if (proxy->connections < (size_t)proxy->conf->connections)
        proxy->connections++;
    else
        *excess = proxy;
}

static int64_t step(struct engine_part *part, int64_t now_ms)
{
    struct proxy *proxy = (struct proxy *)part;
    int64_t due_ms = now_ms;
    for (int runs = 0; runs < RUNS_A_STEP && due_ms <= now_ms; runs++) {
        for (struct call *call = proxy->calls; proxy->waiting && call; call = call->next)
            write_poll(call);
        proxy->stirred = false;
        MHD_run(proxy->daemon);
        write_catch_up(proxy);
        due_ms = carrier_step(proxy->carrier);
        now_ms = clock_now_ms();
        MHD_UNSIGNED_LONG_LONG after_ms;
        if (proxy->stirred)
            due_ms = now_ms;
        else if (MHD_get_timeout(proxy->daemon, &after_ms) == MHD_YES)
            due_ms = min_i64(due_ms, now_ms + (int64_t)after_ms);
    }
    write_catch_up(proxy);
    if (proxy->stopped_ms)
        part->keeps_running = proxy->calls && now_ms - proxy->stopped_ms < STOP_WAITING_MS;
    /* The engine learns of a finished sync after this step, and then sleeps. */
    return proxy->waiting ? min_i64(due_ms, now_ms + 1) : due_ms;
}

void proxy_stop(struct proxy *proxy)
{
    if (!proxy->stopped_ms)
        proxy->stopped_ms = clock_now_ms();
}

static void close_proxy(struct engine_part *part)
{
    struct proxy *proxy = (struct proxy *)part;
    /* The server cannot stop with a connection suspended. */
    for (struct call *call = proxy->calls; call; call = call->next)
        call_resume(call);
    if (proxy->daemon)
        MHD_stop_daemon(proxy->daemon);
    while (proxy->spares) {
        struct call *call = proxy->spares;
        proxy->spares = call->next;
        call_free(call);
    }
    carrier_close(&proxy->carrier);
    if (proxy->options.scribe)
        scribe_show_filters(proxy->options.scribe, NULL);
    delivery_close_filters(&proxy->options.filters);
    buf_free(&proxy->certificate);
    buf_free(&proxy->key);
    buf_free(&proxy->address);
    if (part->fd >= 0)
        close(part->fd);
    free(proxy);
}

/* What needs no socket. */
static struct proxy *prepare(const struct conf *conf, struct escrow_err *err)
{
    const struct conf_proxy *own = conf->proxy;
    struct proxy *proxy = mem_zalloc(1, sizeof *proxy);
    proxy->part = (struct engine_part){.fd = -1, .step = step, .close = close_proxy};
    proxy->conf = own;
    proxy->options.observes = own->observe;
    proxy->options.vouches_for_held = strcmp(own->answer_held, "success") == 0;
    if (own->observe && own->filters)
        err_format(err, "proxy.observe changes nothing, so it takes no proxy.filters");
    else if (!own->cert_file != !own->key_file)
        err_format(err, "give both proxy.cert_file and proxy.key_file, or neither");
    else if ((!own->cert_file ||
              (buf_add_file(&proxy->certificate, own->cert_file, MAX_PEM_BYTES, err) == 0 &&
               buf_add_file(&proxy->key, own->key_file, MAX_PEM_BYTES, err) == 0)) &&
             delivery_open_filters(conf, &proxy->options.filters, err) == 0)
        return proxy;
    close_proxy(&proxy->part);
    return NULL;
}

int proxy_check(const struct conf *conf, struct escrow_err *err)
{
    struct proxy *proxy = prepare(conf, err);
    if (!proxy)
        return -1;
    close_proxy(&proxy->part);
    return listener_check("proxy.listen", conf->proxy->listen, err);
}

static int start_server(struct proxy *proxy, struct escrow_err *err)
{
    const struct conf_proxy *conf = proxy->conf;
    int listener = listener_open("proxy.listen", conf->listen, &proxy->address, err);
    if (listener < 0)
        return -1;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)buf_text(&proxy->certificate)},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)buf_text(&proxy->key)},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    proxy->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (conf->cert_file ? MHD_USE_TLS : 0), 0, NULL,
        NULL, call_handle, proxy, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_URI_LOG_CALLBACK,
        call_begin, proxy, MHD_OPTION_NOTIFY_COMPLETED, call_end, proxy,
        MHD_OPTION_NOTIFY_CONNECTION, count_connection, proxy, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)conf->connections + REFUSED_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)(conf->idle_ms / 1000), MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_BYTES, MHD_OPTION_ARRAY, conf->cert_file ? tls : &tls[COUNT_OF(tls) - 1],
        MHD_OPTION_END);
    if (!proxy->daemon)
        return err_set(err, "cannot start the proxy%s",
                       conf->cert_file ? "; are proxy.cert_file and proxy.key_file a pair, in PEM?"
                                       : "");
    log_info("the proxy listens on %s://%s", conf->cert_file ? "https" : "http",
             buf_text(&proxy->address));
    return 0;
}

struct proxy *proxy_attach(struct engine *engine, const struct conf *conf, struct scribe *scribe,
                           struct escrow_err *err)
{
    struct proxy *proxy = prepare(conf, err);
    if (!proxy)
        return NULL;
    engine_attach(engine, &proxy->part);
    proxy->engine = engine;
    proxy->options.ledger = engine_ledger(engine);
    proxy->options.scribe = scribe;
    if (proxy->options.filters)
        scribe_show_filters(scribe, &proxy->options.filters->filters);
    if (!(proxy->carrier = carrier_open(conf, err)) || start_server(proxy, err) < 0)
        return NULL;
    int fds[] = {carrier_fd(proxy->carrier),
                 MHD_get_daemon_info(proxy->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd};
    proxy->part.fd = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (epoll_ctl(proxy->part.fd, EPOLL_CTL_ADD, fds[i],
                      &(struct epoll_event){.events = EPOLLIN}) < 0) {
            err_format(err, "cannot watch the proxy's connections: %m");
            return NULL;
        }
    }
    /* An empty exchange makes the flow known to `status`. */
    scribe_begin(scribe, &(struct exchange_origin){0});
    scribe_end(scribe, NULL);
    proxy->part.keeps_running = true;
    return proxy;
}
