#include "monitor/monitor.h"

#include "admin/report.h"
#include "base/clock.h"
#include "base/listener.h"
#include "base/log.h"
#include "base/mem.h"
#include "monitor/census.h"
#include "monitor/history.h"
#include "monitor/metrics.h"
#include "monitor/pace.h"
#include "monitor/page.h"
#include "monitor/snapshot.h"
#include "monitor/token.h"

enum {
    SNAPSHOT_REST_MS = 100,
    CENSUS_PAUSE_MS = 2,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_NOT_FOUND = 404,
    HTTP_SERVER_ERROR = 500,
    HTTP_UNAVAILABLE = 503,
};

struct monitor {
    struct engine_part part;
    struct engine *engine;
    const struct conf *conf;
    const struct scribe *scribe;
    char *token;
    struct web *web;
    struct census *census;
    json_t *first, *snapshot;
    struct buf metrics, overview; /* made from `snapshot`, or empty */
    int64_t started_ms, snapshot_due_ms, sample_due_ms;
    struct history history;
};

/* Requests share a recent snapshot, and what was made from it. */
static void refresh(struct monitor *monitor)
{
    int64_t began_ms = clock_now_ms();
    if (began_ms < monitor->snapshot_due_ms)
        return;
    json_decref(monitor->snapshot);
    monitor->snapshot = snapshot_take(engine_conf(monitor->engine), monitor->engine,
                                      monitor->scribe, monitor->started_ms);
    monitor->metrics.len = monitor->overview.len = 0;
    monitor->snapshot_due_ms = pace_next_ms(began_ms, clock_now_ms() - began_ms, SNAPSHOT_REST_MS);
}

static void add_json(struct buf *out, const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    buf_add(out, str_of(text));
    free(text);
}

static void refuse(struct web_answer *answer, unsigned status, const char *why)
{
    answer->status = status;
    buf_printf(&answer->body, "%s\n", why);
}

static void serve_health(struct monitor *monitor, struct web_request *request,
                         struct web_answer *answer)
{
    (void)monitor, (void)request;
    buf_add(&answer->body, STR("ok\n"));
}

static void serve_readiness(struct monitor *monitor, struct web_request *request,
                            struct web_answer *answer)
{
    refresh(monitor);
    snapshot_add_troubles(monitor->snapshot, &answer->body);
    if (!answer->body.len)
        serve_health(monitor, request, answer);
    else
        answer->status = HTTP_UNAVAILABLE;
}

static void serve_metrics(struct monitor *monitor, struct web_request *request,
                          struct web_answer *answer)
{
    (void)request;
    refresh(monitor);
    if (!monitor->metrics.len)
        metrics_expose(monitor->snapshot, monitor->first, &monitor->metrics);
    answer->type = "text/plain; version=0.0.4; charset=utf-8";
    buf_add(&answer->body, buf_str(&monitor->metrics));
}

static void offer_index(json_t *names, const char *name)
{
    if (!strpbrk(name, "{^"))
        json_array_append_new(names, failure_json_text(str_of(name)));
}

/* The indices that the config spells out, for the look-up to offer. */
static json_t *named_indices(const struct conf *conf)
{
    json_t *names = json_array();
    for (const struct conf_flow *flow = conf->flows; flow < conf->flows + conf->flow_count;
         flow++) {
        const char *topic, *place = strstr(flow->index, "{topic}");
        for (size_t i = 0; place && (topic = conf_flow_topic(flow, i)); i++) {
            char *name = mem_printf("%.*s%s%s", (int)(place - flow->index), flow->index, topic,
                                    place + strlen("{topic}"));
            lower_case(name, strlen(name));
            offer_index(names, name);
            free(name);
        }
        offer_index(names, flow->index);
    }
    return names;
}

static void serve_overview(struct monitor *monitor, struct web_request *request,
                           struct web_answer *answer)
{
    (void)request;
    refresh(monitor);
    if (!monitor->overview.len) {
        json_t *overview = json_pack("{s:O, s:O?, s:o}", "status", monitor->snapshot, "held",
                                     census_ask(monitor->census, clock_now_ms()), "indices",
                                     named_indices(engine_conf(monitor->engine)));
        add_json(&monitor->overview, overview);
        json_decref(overview);
    }
    answer->type = "application/json";
    buf_add(&answer->body, buf_str(&monitor->overview));
}

static void serve_history(struct monitor *monitor, struct web_request *request,
                          struct web_answer *answer)
{
    (void)request;
    answer->type = "application/json";
    history_write(&monitor->history, &answer->body);
}

/* Versions are above 2^53, where a browser's numbers lose digits. */
static void quote_version(json_t *state)
{
    const json_t *version = json_object_get(state, "version");
    if (json_is_integer(version))
        json_object_set_new(state, "version", json_sprintf("%lld", json_integer_value(version)));
}

static void serve_show(struct monitor *monitor, struct web_request *request,
                       struct web_answer *answer)
{
    str index = web_parameter(request, "index"), id = web_parameter(request, "id");
    if (!index.len || !id.len) {
        refuse(answer, HTTP_BAD_REQUEST, "give an index and an ID: ?index=NAME&id=ID");
        return;
    }
    struct escrow_err err;
    json_t *shown = report_show(engine_conf(monitor->engine), engine_ledger(monitor->engine),
                                monitor->engine, index, id, &err);
    if (!shown) {
        refuse(answer, HTTP_SERVER_ERROR, err.text);
        return;
    }
    quote_version(shown);
    quote_version(json_object_get(shown, "last_ack"));
    answer->type = "application/json";
    add_json(&answer->body, shown);
    json_decref(shown);
}

static const struct route {
    const char *path;
    void (*serve)(struct monitor *monitor, struct web_request *request, struct web_answer *answer);
    bool is_public; /* it reveals no document, ID or error text */
} routes[] = {
    {"/healthz", serve_health, true},       {"/readyz", serve_readiness, true},
    {"/metrics", serve_metrics, true},      {"/api/overview", serve_overview, false},
    {"/api/history", serve_history, false}, {"/api/show", serve_show, false},
};

static void handle(void *arg, const char *path, struct web_request *request,
                   struct web_answer *answer)
{
    struct monitor *monitor = arg;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (strcmp(path, route->path) != 0)
            continue;
        if (route->is_public ||
            token_is_borne(monitor->token, web_header(request, "Authorization")))
            route->serve(monitor, request, answer);
        else
            refuse(answer, HTTP_UNAUTHORIZED,
                   "send \"Authorization: Bearer TOKEN\", with monitor.token from the config, or "
                   "else with the file " TOKEN_FILE " in the ledger's folder");
        return;
    }
    if (!page_serve(path, answer))
        refuse(answer, HTTP_NOT_FOUND, "no such page; try /, /metrics, /healthz or /readyz");
}

static int64_t step(struct engine_part *part, int64_t now_ms)
{
    struct monitor *monitor = (struct monitor *)part;
    /* A sample waits for a new snapshot, or its rates would be for another time. */
    if (now_ms >= monitor->sample_due_ms && now_ms >= monitor->snapshot_due_ms) {
        refresh(monitor);
        history_add(&monitor->history, monitor->snapshot, now_ms);
        monitor->sample_due_ms = now_ms + monitor->conf->monitor->sample_interval_ms;
    }
    int64_t due_ms = web_step(monitor->web, now_ms);
    return census_step(monitor->census) ? min_i64(due_ms, now_ms + CENSUS_PAUSE_MS) : due_ms;
}

static void close_monitor(struct engine_part *part)
{
    struct monitor *monitor = (struct monitor *)part;
    web_close(&monitor->web);
    census_free(&monitor->census);
    json_decref(monitor->first);
    json_decref(monitor->snapshot);
    buf_free(&monitor->metrics);
    buf_free(&monitor->overview);
    free(monitor->token);
    free(monitor);
}

int monitor_check(const struct conf *conf, struct escrow_err *err)
{
    if (!conf->monitor)
        return 0;
    return token_check(conf, err) < 0
               ? -1
               : listener_check("monitor.listen", conf->monitor->listen, err);
}

static int start_server(struct monitor *monitor, struct escrow_err *err)
{
    const struct conf_monitor *conf = monitor->conf->monitor;
    struct buf address = {0};
    struct web_options options = {listener_open("monitor.listen", conf->listen, &address, err),
                                  conf->timeout_ms, handle, monitor};
    if (options.listener >= 0 && (monitor->web = web_open(&options, err))) {
        monitor->part.fd = web_fd(monitor->web);
        log_info("the monitor listens on http://%s", buf_text(&address));
    }
    buf_free(&address);
    return monitor->web ? 0 : -1;
}

int monitor_attach(struct engine *engine, const struct conf *conf, const struct scribe *scribe,
                   struct escrow_err *err)
{
    if (!conf->monitor)
        return 0;
    struct monitor *monitor = mem_zalloc(1, sizeof *monitor);
    char *config_path = mem_printf("%s/%s", conf->dir, basename(conf->path));
    monitor->part = (struct engine_part){.step = step, .close = close_monitor};
    monitor->engine = engine;
    monitor->scribe = scribe;
    monitor->conf = conf;
    monitor->started_ms = clock_wall_ms();
    monitor->first = snapshot_take(conf, engine, scribe, monitor->started_ms);
    monitor->census = census_new(engine_ledger(engine), config_path);
    free(config_path);
    if (!(monitor->token = token_obtain(conf, err)) || start_server(monitor, err) < 0) {
        close_monitor(&monitor->part);
        return -1;
    }
    engine_attach(engine, &monitor->part);
    return 0;
}
