#include "daemon/provision.h"

#include "base/err.h"
#include "base/log.h"
#include "base/pack.h"
#include "elastic/http.h"
#include "map/map.h"
#include "source/sql/plan.h"

enum {
    LARGEST_FILE = 16 << 20,
    LONGEST_QUOTE = 300
};

struct definition {
    const char *path;
    struct buf text; /* sent as it was written */
    json_t *tree;
};

struct provision {
    const struct conf_flow *flow;
    struct definition index, pipeline;
    struct buf indices; /* each name by pack_str() */
    struct http *http;
    struct buf path, answer;
};

static int read_definition(struct definition *definition, const char *path, struct escrow_err *err)
{
    if (!(definition->path = path))
        return 0;
    if (buf_add_file(&definition->text, path, LARGEST_FILE, err) < 0)
        return -1;
    str text = str_without_bom(buf_str(&definition->text));
    json_error_t fault;
    definition->tree =
        json_loadb(text.ptr, text.len, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &fault);
    if (!definition->tree)
        return err_set(err, "%s:%d: not JSON: %s", path, fault.line, fault.text);
    return json_is_object(definition->tree) ? 0 : err_set(err, "%s: must hold a JSON object", path);
}

static bool add_index(struct provision *provision, const struct map *map, const char *topic)
{
    struct buf name = {0};
    bool known = (*topic != '^' || !strstr(provision->flow->index, "{topic}")) &&
                 map_index_of(map, str_of(topic), &name);
    pack_str(&provision->indices, buf_str(&name));
    buf_free(&name);
    return known;
}

static int list_indices(struct provision *provision, const struct conf *conf,
                        struct escrow_err *err)
{
    const struct conf_flow *flow = provision->flow;
    struct plan *plan = flow->sql ? plan_open(flow, err) : NULL;
    struct map *map = flow->sql && !plan ? NULL : map_open(conf, flow, err);
    size_t count = plan ? plan->table_count : flow->kafka ? flow->kafka->topics.count : 1;
    int result = map ? 0 : -1;
    for (size_t i = 0; result == 0 && i < count; i++) {
        const char *topic = plan          ? plan->tables[i].name
                            : flow->kafka ? flow->kafka->topics.items[i]
                                          : flow->file;
        if (!add_index(provision, map, topic))
            result = err_set(err, "`index_file` needs indices whose names are known before any "
                                  "record comes; for others, put an index template in the cluster");
    }
    if (map)
        map_close(&map);
    plan_close(&plan);
    return result;
}

static int load(struct provision *provision, const struct conf *conf, struct escrow_err *err)
{
    const struct conf_flow *flow = provision->flow;
    if (flow->pipeline_file && (!flow->pipeline || strchr(flow->pipeline, '{')))
        return err_set(err, "`pipeline_file` needs `pipeline` to be one plain name");
    if (read_definition(&provision->index, flow->index_file, err) < 0 ||
        read_definition(&provision->pipeline, flow->pipeline_file, err) < 0)
        return -1;
    return flow->index_file ? list_indices(provision, conf, err) : 0;
}

static void clear(struct provision *provision)
{
    json_decref(provision->index.tree);
    json_decref(provision->pipeline.tree);
    buf_free(&provision->index.text);
    buf_free(&provision->pipeline.text);
    buf_free(&provision->indices);
    buf_free(&provision->path);
    buf_free(&provision->answer);
    if (provision->http)
        http_close(&provision->http);
}

/* The cluster gives settings back as strings. */
static bool same_value(const json_t *wanted, const json_t *found)
{
    if (!json_is_string(found) || json_is_string(wanted))
        return json_equal(wanted, found);
    const char *text = json_string_value(found);
    if (json_is_number(wanted))
        return strtod(text, NULL) == json_number_value(wanted);
    return !json_is_boolean(wanted) || strcmp(text, json_is_true(wanted) ? "true" : "false") == 0;
}

/*
 * Finds where an index departs from its file, and leaves that place in `path`. The cluster omits
 * defaults, so only a missing part counts, not a missing value.
 */
static bool departs(json_t *wanted, const json_t *found, struct buf *path)
{
    if (!json_is_object(wanted))
        return found && !json_is_array(wanted) && !same_value(wanted, found);
    if (!found)
        return json_object_size(wanted) > 0;
    size_t len = path->len;
    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *there = json_object_get(found, key);
        if (!there && str_is(buf_str(path), ".settings"))
            there = json_object_get(json_object_get(found, "index"), key);
        buf_printf(path, ".%s", key);
        if (!strchr(key, '.') && departs(json_object_iter_value(at), there, path))
            return true;
        path->len = len;
    }
    return false;
}

/* The answer maps each name to what is there; an alias can give several. */
static void compare(struct provision *provision, const struct definition *definition,
                    const char *what)
{
    json_t *answer =
        json_loadb(provision->answer.ptr, provision->answer.len, JSON_DECODE_INT_AS_REAL, NULL);
    for (void *at = json_object_iter(answer); at; at = json_object_iter_next(answer, at)) {
        const json_t *found = json_object_iter_value(at);
        struct buf place = {0};
        if (definition == &provision->index
                ? departs(definition->tree, found, &place)
                : !json_equal(json_object_get(definition->tree, "processors"),
                              json_object_get(found, "processors")))
            log_warn("flow %s: %s %s exists and differs from %s at %s; escrow leaves it as it is",
                     provision->flow->name, what, json_object_iter_key(at), definition->path,
                     place.len ? buf_text(&place) + 1 : "processors");
        buf_free(&place);
    }
    json_decref(answer);
}

static int call(struct provision *provision, const char *method, str body, struct escrow_err *err)
{
    struct http_request request = {
        .method = method, .path = buf_text(&provision->path), .body = body};
    provision->answer.len = 0;
    return http_call(provision->http, &request, &provision->answer, err);
}

static int ensure(struct provision *provision, const struct definition *definition, str name,
                  struct escrow_err *err)
{
    const char *what = definition == &provision->index ? "index" : "pipeline";
    provision->path.len = 0;
    buf_add(&provision->path,
            definition == &provision->index ? STR("/") : STR("/_ingest/pipeline/"));
    buf_add_url(&provision->path, name);
    int status = call(provision, "GET", STR_ABSENT, err);
    if (status == 200) {
        compare(provision, definition, what);
        return 0;
    }
    if (status == 404)
        status = call(provision, "PUT", str_without_bom(buf_str(&definition->text)), err);
    if (status == 200) {
        log_info("flow %s: created %s %.*s from %s", provision->flow->name, what, STR_ARG(name),
                 definition->path);
        return 0;
    }
    str answer = buf_str(&provision->answer);
    if (status == 400 && memmem(answer.ptr, answer.len, "resource_already_exists", 23))
        return 0;
    if (status >= 0)
        err_format(err, "the cluster answered %d: %.*s", status,
                   (int)(answer.len < LONGEST_QUOTE ? answer.len : LONGEST_QUOTE), answer.ptr);
    err_prepend(err, "cannot create %s %.*s from %s", what, STR_ARG(name), definition->path);
    /* A cluster with too many shards says so with a 400, but an operator can mend that. */
    return status == 400 && !memmem(answer.ptr, answer.len, "shards open", 11) ? -1 : 1;
}

int provision_check(const struct conf *conf, const struct conf_flow *flow, struct escrow_err *err)
{
    struct provision provision = {.flow = flow};
    int result = load(&provision, conf, err);
    clear(&provision);
    return result;
}

int provision_flow(const struct conf *conf, const struct conf_flow *flow, struct escrow_err *err)
{
    struct provision provision = {.flow = flow};
    if (!flow->index_file && !flow->pipeline_file)
        return 0;
    int result = load(&provision, conf, err) < 0 ||
                         !(provision.http = http_open(conf_cluster_of(conf, flow), err))
                     ? -1
                     : 0;
    /* First, since the index's settings may name it. */
    if (result == 0 && flow->pipeline_file)
        result = ensure(&provision, &provision.pipeline, str_of(flow->pipeline), err);
    for (struct unpack in = {.rest = buf_str(&provision.indices)}; result == 0 && in.rest.len;)
        result = ensure(&provision, &provision.index, unpack_str(&in), err);
    clear(&provision);
    return result;
}
