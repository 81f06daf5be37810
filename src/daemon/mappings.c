#include "daemon/mappings.h"

#include "base/err.h"
#include "base/log.h"
#include "elastic/http.h"
#include "map/map.h"

struct asker {
    const struct conf_flow *flow;
    struct http *http;
    struct buf path, answer;
    json_t *mappings;
};

static int call(struct asker *asker, const char *method, const char *before, str name,
                const char *after, struct escrow_err *err)
{
    asker->path.len = asker->answer.len = 0;
    buf_add(&asker->path, str_of(before));
    buf_add_url(&asker->path, name);
    buf_add(&asker->path, str_of(after));
    struct http_request request = {.method = method, .path = buf_text(&asker->path)};
    return http_call(asker->http, &request, &asker->answer, err);
}

/* What an alias or a template answers with is kept under the name that was asked for. */
static void keep(struct asker *asker, const char *name, bool is_pattern)
{
    json_t *answer = json_loadb(asker->answer.ptr, asker->answer.len, 0, NULL), *about;
    const char *index;
    json_object_foreach(answer, index, about)
    {
        json_object_set(asker->mappings, is_pattern ? index : name,
                        json_object_get(about, "mappings"));
    }
    json_decref(answer);
}

static int ask(struct asker *asker, const char *name, struct escrow_err *err)
{
    int status = call(asker, "GET", "/", str_of(name), "/_mapping", err);
    if (status == 403)
        log_warn("flow %s: cannot check values against the mapping of %s: that needs the "
                 "view_index_metadata privilege",
                 asker->flow->name, name);
    if (status == 404)
        status = call(asker, "POST", "/_index_template/_simulate_index/", str_of(name), "", err);
    if (status == 200)
        keep(asker, name, strchr(name, '*'));
    if (status >= 0 && status != 401 && status != 429 && status < 502)
        return 0;
    if (status >= 0)
        err_format(err, "the cluster answered %d", status);
    err_prepend(err, "cannot read the mapping of %s", name);
    return 1;
}

/* The index's template, with a star for each place. */
static void add_pattern(struct buf *out, const char *template)
{
    for (const char *at = template; *at; at++) {
        const char *end = *at == '{' ? strchr(at, '}') : NULL;
        buf_add_char(out, (char)(end ? '*' : *at));
        at = end ? end : at;
    }
}

int mappings_ask(const struct conf *conf, const struct conf_flow *flow, json_t *mappings_inout,
                 struct escrow_err *err)
{
    struct map *map = map_open(conf, flow, err);
    struct asker asker = {flow, map ? http_open(conf_cluster_of(conf, flow), err) : NULL,
                          .mappings = mappings_inout};
    struct buf name = {0};
    int result = asker.http ? 0 : -1;
    const char *topic;
    for (size_t i = 0; result == 0 && (topic = conf_flow_topic(flow, i)); i++, name.len = 0) {
        if (topic[0] == '^' || !map_index_of(map, str_of(topic), &name))
            add_pattern(&name, flow->index);
        if (!json_object_get(mappings_inout, buf_text(&name)))
            result = ask(&asker, buf_text(&name), err);
    }
    buf_free(&name);
    buf_free(&asker.path);
    buf_free(&asker.answer);
    http_close(&asker.http);
    map_close(&map);
    return result;
}
