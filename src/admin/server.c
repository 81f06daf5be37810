#include "admin/server.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "admin/report.h"
#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "companion/import.h"
#include "daemon/control.h"
#include "daemon/erasing.h"
#include "daemon/rebuilding.h"
#include "daemon/settling.h"
#include "flow/job.h"
#include "proxy/recall.h"

enum {
    CHUNK_BYTES = 256 << 10,
    MAX_REQUEST_BYTES = 512 << 20,
    EVENTS_A_TURN = 16,
    WAIT_MS = 10,
    PROGRESS_MS = 200,
    SETTLE_MS = 10000
};

struct client {
    struct client *next;
    int fd;
    bool asked, answered, gone, awaits_purge;
    struct buf in, out;
    size_t sent;
    struct job *job;
    int64_t progress_ms; /* when it next hears how far its job is */
    struct recall *recall;
    /* A barrier: what `flow`, if any, read until `asked_ms` has an outcome, and `frame` is durable.
     */
    struct flow *flow;
    int64_t asked_ms, deadline_ms;
    uint64_t frame;
};

struct server {
    struct engine_part part; /* its descriptor is an epoll of the others */
    struct engine *engine;
    const struct conf *conf;
    struct scribe *scribe;
    int listener;
    struct client *clients;
};

/* Consumes the object. */
static void add_json(struct buf *out, json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15));
    buf_add(out, str_of(text));
    free(text);
    json_decref(object);
}

/* Consumes the answer; NULL stands for `err`. */
static void reply(struct server *server, struct client *client, json_t *answer,
                  const struct escrow_err *err)
{
    if (!answer)
        answer = json_pack("{s:o}", "error", failure_json_text(str_of(err->text)));
    add_json(&client->out, answer);
    client->answered = true;
    client->asked_ms = 0;
    client->awaits_purge = false;
    client->flow = NULL;
    job_release(&client->job);
    recall_free(&client->recall);
    epoll_ctl(server->part.fd, EPOLL_CTL_MOD, client->fd,
              &(struct epoll_event){EPOLLOUT, {.ptr = client}});
}

static str text_of(const json_t *request, const char *name)
{
    const json_t *value = json_object_get(request, name);
    return (str){json_string_value(value), json_string_length(value)};
}

/* The job takes over the request's buffer, in which the payload lies. */
static void start_job(struct client *client, struct flow *flow, const json_t *request, str payload)
{
    struct job_options options = {
        .rate = json_integer_value(json_object_get(request, "rate")),
        .index = text_of(request, "index").ptr,
        .unchecked = json_is_true(json_object_get(request, "unchecked")),
        .fingerprint = (uint64_t)json_integer_value(json_object_get(request, "fingerprint"))};
    if (payload.len)
        memmove(client->in.ptr, payload.ptr, payload.len);
    client->in.len = payload.len;
    client->flow = flow;
    client->job = job_start(flow, &client->in, &options);
    client->progress_ms = json_is_true(json_object_get(request, "progress"))
                              ? clock_now_ms() + PROGRESS_MS
                              : CLOCK_NEVER;
}

static void serve(struct server *server, struct client *client, const json_t *request, str payload)
{
    struct escrow_err err;
    struct ledger *ledger = engine_ledger(server->engine);
    struct flow *flow = engine_flow(server->engine, text_of(request, "flow").ptr);
    str op = text_of(request, "op");
    if (str_is(op, "status")) {
        reply(server, client,
              report_status(engine_conf(server->engine), ledger, server->engine, server->scribe),
              &err);
    } else if (str_is(op, "show")) {
        json_t *shown = report_show(engine_conf(server->engine), ledger, server->engine,
                                    text_of(request, "index"), text_of(request, "id"), &err);
        reply(server, client, shown ? json_pack("{s:o}", "shown", shown) : NULL, &err);
    } else if (flow && str_is(op, "job")) {
        start_job(client, flow, request, payload);
    } else if (flow && str_is(op, "settle")) {
        settling_serve(server->engine, text_of(request, "flow").ptr, request);
        client->asked_ms = clock_now_ms();
        client->deadline_ms = client->asked_ms + SETTLE_MS;
    } else if (str_is(op, "erase")) {
        erasing_serve(engine_conf(server->engine), ledger, text_of(request, "index"), payload);
        client->awaits_purge = true;
    } else if (str_is(op, "rebuild")) {
        reply(server, client, rebuilding_serve(server->engine, request, payload, &err), &err);
    } else if (str_is(op, "import")) {
        reply(server, client, import_take(ledger, server->scribe, payload, &err), &err);
    } else if (str_is(op, "recall")) {
        struct recall_order order = {payload, text_of(request, "why").ptr,
                                     json_integer_value(json_object_get(request, "rate")),
                                     json_is_true(json_object_get(request, "unchecked"))};
        client->recall = recall_start(server->engine, server->conf, server->scribe, &order, &err);
        if (!client->recall)
            reply(server, client, NULL, &err);
    } else if (str_is(op, "barrier") && (flow || !text_of(request, "flow").ptr)) {
        client->flow = flow;
        client->asked_ms = clock_now_ms();
        client->deadline_ms =
            client->asked_ms + json_integer_value(json_object_get(request, "timeout_ms"));
    } else {
        err_format(&err,
                   "the running daemon has no such flow or command; reload or restart it with this "
                   "config and version");
        reply(server, client, NULL, &err);
    }
}

static void read_request(struct server *server, struct client *client)
{
    ssize_t count = read(client->fd, buf_reserve(&client->in, CHUNK_BYTES), CHUNK_BYTES);
    if (count < 0 && errno == EAGAIN)
        return;
    client->gone = count <= 0 || client->asked || client->in.len > MAX_REQUEST_BYTES;
    if (client->gone)
        return;
    client->in.len += (size_t)count;
    struct unpack in = {.rest = buf_str(&client->in)};
    str text = unpack_str(&in);
    str payload = unpack_str(&in);
    if (in.broken)
        return;
    json_t *request = json_loadb(text.ptr, text.len, JSON_ALLOW_NUL, NULL);
    client->asked = true;
    serve(server, client, request, payload);
    json_decref(request);
    buf_free(&client->in);
}

static void write_out(struct client *client)
{
    ssize_t count = send(client->fd, client->out.ptr + client->sent, client->out.len - client->sent,
                         MSG_NOSIGNAL);
    client->sent += count > 0 ? (size_t)count : 0;
    if (client->sent == client->out.len)
        client->sent = client->out.len = 0;
    client->gone = (client->answered && !client->out.len) || (count < 0 && errno != EAGAIN);
}

static void accept_client(struct server *server)
{
    int fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return;
    struct client *client = mem_zalloc(1, sizeof *client);
    *client = (struct client){.next = server->clients, .fd = fd};
    server->clients = client;
    epoll_ctl(server->part.fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = client}});
}

static void check_job(struct server *server, struct client *client, int64_t now_ms)
{
    struct outcome_counts totals;
    struct escrow_err err;
    int result = job_result(client->job, &totals, &err);
    if (result) {
        reply(server, client, result < 0 ? NULL : outcome_counts_to_json(&totals), &err);
    } else if (now_ms >= client->progress_ms) {
        client->progress_ms = now_ms + PROGRESS_MS;
        /* A command that is suspended reads nothing, and gets no more. */
        if (!client->out.len) {
            add_json(&client->out, outcome_counts_to_json(&totals));
            buf_add_char(&client->out, '\n');
        }
        write_out(client);
    }
}

static void check_recall(struct server *server, struct client *client)
{
    struct recall_totals totals;
    struct escrow_err err;
    int result = recall_step(client->recall, &totals, &err);
    if (result)
        reply(server, client, result < 0 ? NULL : recall_totals_to_json(&totals), &err);
}

static void check_barrier(struct server *server, struct client *client, int64_t now_ms)
{
    struct ledger *ledger = engine_ledger(server->engine);
    struct flow_stats stats = {0};
    if (client->flow)
        flow_stats(client->flow, &stats);
    if (!client->frame &&
        (!stats.totals.oldest_pending_ms || stats.totals.oldest_pending_ms > client->asked_ms)) {
        client->frame = ledger_written(ledger);
        engine_commit_soon(server->engine);
    }
    bool passed = client->frame && ledger_durable(ledger) >= client->frame;
    if (passed || now_ms >= client->deadline_ms)
        reply(server, client, json_pack("{s:b}", "passed", passed), NULL);
}

static void remove_client(struct client **link)
{
    struct client *client = *link;
    *link = client->next;
    job_release(&client->job);
    recall_free(&client->recall);
    close(client->fd);
    buf_free(&client->in);
    buf_free(&client->out);
    free(client);
}

static int64_t server_step(struct engine_part *part, int64_t now_ms)
{
    struct server *server = (struct server *)part;
    struct epoll_event events[EVENTS_A_TURN];
    int count = epoll_wait(part->fd, events, EVENTS_A_TURN, 0);
    for (int i = 0; i < count; i++) {
        struct client *client = events[i].data.ptr;
        if (!client)
            accept_client(server);
        else if (client->answered)
            write_out(client);
        else
            read_request(server, client);
    }
    int64_t wait_ms = WAIT_MS;
    for (struct client **link = &server->clients; *link;) {
        struct client *client = *link;
        if (client->gone) {
            remove_client(link);
            continue;
        }
        if (client->job)
            check_job(server, client, now_ms);
        else if (client->recall)
            check_recall(server, client);
        else if (client->asked_ms)
            check_barrier(server, client, now_ms);
        else if (client->awaits_purge && !ledger_is_purging(engine_ledger(server->engine)))
            reply(server, client, json_object(), NULL);
        wait_ms = client->recall ? RECALL_STEP_MS : wait_ms;
        link = &client->next;
    }
    return server->clients ? now_ms + wait_ms : CLOCK_NEVER;
}

static void server_forget(struct engine_part *part, const struct flow *flow)
{
    struct server *server = (struct server *)part;
    struct escrow_err err;
    err_format(&err, "the daemon is restarting the flow; run this again");
    for (struct client *client = server->clients; client; client = client->next)
        if (client->flow == flow)
            reply(server, client, NULL, &err);
}

static void server_close(struct engine_part *part)
{
    struct server *server = (struct server *)part;
    while (server->clients)
        remove_client(&server->clients);
    control_unlink(server->conf);
    close(server->listener);
    close(part->fd);
    free(server);
}

int server_attach(struct engine *engine, const struct conf *conf, struct scribe *scribe,
                  struct escrow_err *err)
{
    int listener = control_listen(conf, err);
    if (listener < 0)
        return -1;
    struct server *server = mem_zalloc(1, sizeof *server);
    *server = (struct server){
        .part = {.fd = epoll_create1(EPOLL_CLOEXEC),
                 .step = server_step,
                 .forget = server_forget,
                 .close = server_close},
        .engine = engine,
        .conf = conf,
        .scribe = scribe,
        .listener = listener,
    };
    engine_attach(engine, &server->part);
    if (epoll_ctl(server->part.fd, EPOLL_CTL_ADD, listener,
                  &(struct epoll_event){EPOLLIN, {.ptr = NULL}}) < 0)
        return err_set(err, "cannot watch the control socket: %m");
    return 0;
}
