#include <stdio.h>

#include "base/err.h"
#include "base/mem.h"
#include "cli/cli.h"
#include "cli/sample.h"
#include "daemon/runner.h"
#include "elastic/classify.h"
#include "elastic/http.h"
#include "elastic/target.h"
#include "map/map.h"
#include "monitor/monitor.h"
#include "proxy/proxy.h"
#include "rules/rules.h"
#include "source/source.h"
#include "json/span.h"

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    {"connect", NULL, "Also ask the cluster and each flow's source."},
    CLI_FLAG_JSON,
    {0},
};

enum {
    PATIENCE_MS = 10000
};

struct checker {
    const struct conf *conf;
    bool connects;
    bool holds_all; /* of some flow's sample */
    struct http *http;
    struct buf answer, found;
    json_t *findings, *problems;
};

static void note(struct checker *checker, const char *what)
{
    json_array_append_new(checker->findings,
                          json_pack("{s:s, s:o}", "what", what, "found",
                                    failure_json_text(buf_str(&checker->found))));
    checker->found.len = 0;
}

/* Gives the status; fails unless it is 200, 403 or 404. */
static int get(struct checker *checker, struct http *http, const char *path, struct escrow_err *err)
{
    int status = http_call(
        http, &(struct http_request){.method = "GET", .path = path, .timeout_ms = PATIENCE_MS},
        &checker->answer, err);
    if (status < 0 || status == 200 || status == 403 || status == 404)
        return status;
    struct failure failure = {0};
    classify_request(&failure, status, buf_str(&checker->answer));
    err_format(err, "the cluster answered HTTP %d: %s%s", status, failure.reason,
               status == 401 ? "; check elastic.user and elastic.password, or elastic.api_key"
                             : "");
    failure_clear(&failure);
    return -1;
}

/* Each alone, since the pool would pass over one that is down. */
static int check_node(struct checker *checker, const struct conf_elastic *elastic, size_t which,
                      struct escrow_err *err)
{
    struct conf_elastic one = *elastic;
    one.urls = (struct conf_strings){&one.urls.items[which], 1};
    struct http *http = http_open(&one, err);
    int status = http ? get(checker, http, "/", err) : -1;
    http_close(&http);
    if (status < 0)
        return err_wrap(err, "%s.urls[%zu]", elastic->key, which + 1);
    json_t *root = json_loadb(checker->answer.ptr, checker->answer.len, 0, NULL);
    const char *number = "", *distribution = "elasticsearch";
    int known = json_unpack(root, "{s:{s:s, s?s}}", "version", "number", &number, "distribution",
                            &distribution);
    if (known == 0)
        buf_printf(&checker->found, "node %zu is %s %s", which + 1, distribution, number);
    else
        buf_printf(&checker->found, "node %zu answers, but does not tell this user its version",
                   which + 1);
    json_decref(root);
    if (known < 0 && status != 403)
        return err_set(err, "%s.urls[%zu] answers, but not as Elasticsearch or OpenSearch does",
                       elastic->key, which + 1);
    note(checker, elastic == &checker->conf->elastic ? "cluster" : elastic->key);
    return 0;
}

static int check_index(struct checker *checker, const struct conf_flow *flow, struct map *map,
                       const char *topic, struct escrow_err *err)
{
    struct buf index = {0}, path = {0};
    int result = 0;
    if (topic[0] != '^' && map_index_of(map, str_of(topic), &index) && index.len) {
        target_path(&path, buf_str(&index));
        result = get(checker, checker->http, buf_text(&path), err);
    }
    if (result == 200)
        result = target_check_keyed(buf_str(&index), buf_str(&checker->answer), NULL, err);
    if (result == 0 && path.len) {
        path.len = 0;
        target_memory_path(&path, buf_str(&index));
        result = get(checker, checker->http, buf_text(&path), err);
    }
    if (result == 200)
        result = target_check_memory(buf_str(&checker->answer),
                                     conf_deadline_ms(conf_cluster_of(checker->conf, flow)), err);
    buf_free(&index);
    buf_free(&path);
    return result < 0 ? -1 : 0;
}

static int check_pipeline(struct checker *checker, const struct conf_flow *flow,
                          struct escrow_err *err)
{
    if (!flow->pipeline || flow->pipeline_file || strchr(flow->pipeline, '{') ||
        strcmp(flow->pipeline, "_none") == 0)
        return 0;
    struct buf path = {0};
    buf_add(&path, STR("/_ingest/pipeline/"));
    buf_add_url(&path, str_of(flow->pipeline));
    int status = get(checker, checker->http, buf_text(&path), err);
    buf_free(&path);
    if (status == 404)
        return err_set(err,
                       "the cluster has no ingest pipeline %s; create it, or name its definition "
                       "in pipeline_file",
                       flow->pipeline);
    return status < 0 ? -1 : 0;
}

static int check_servers(struct checker *checker, const struct conf_flow *flow, struct map *map,
                         struct escrow_err *err)
{
    bool keyed = conf_flow_keyed(flow);
    http_close(&checker->http);
    if (!(checker->http = http_open(conf_cluster_of(checker->conf, flow), err)))
        return -1;
    for (size_t i = 0; keyed && flow->kafka && i < flow->kafka->topics.count; i++)
        if (check_index(checker, flow, map, flow->kafka->topics.items[i], err) < 0)
            return -1;
    if (keyed && !flow->kafka && !strchr(flow->index, '{') &&
        check_index(checker, flow, map, "", err) < 0)
        return -1;
    if (check_pipeline(checker, flow, err) < 0 ||
        source_type_of(flow)->check_server(flow, &checker->found, err) < 0)
        return -1;
    note(checker, flow->name);
    json_t *lines = json_array();
    checker->holds_all |= !sample_flow(checker->conf, flow, map, lines);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        buf_add(&checker->found, str_of(json_string_value(json_array_get(lines, i))));
        note(checker, flow->name);
    }
    json_decref(lines);
    return 0;
}

static int check_flow(struct checker *checker, const struct conf_flow *flow, struct escrow_err *err)
{
    struct map *map = map_open(checker->conf, flow, err);
    if (!map)
        return -1;
    bool failed = runner_check(checker->conf, flow, checker->connects, err) < 0 ||
                  (checker->connects && check_servers(checker, flow, map, err) < 0);
    map_close(&map);
    const char *notation = conf_logstash_notation(flow);
    if (notation && !failed) {
        buf_printf(&checker->found,
                   "\"%s\" is taken letter for letter; if Logstash's notation is meant, write "
                   "a.b for [a][b], and {{{a.b}}} for %%{[a][b]}",
                   notation);
        note(checker, flow->name);
    }
    return failed ? err_wrap(err, "%s: flow %s", checker->conf->path, flow->name) : 0;
}

/* Of every flow, so that one run shows all that stands between a pipeline and escrow. */
static void find_problems(struct checker *checker)
{
    for (size_t i = 0; i < checker->conf->flow_count; i++) {
        const struct conf_flow *flow = &checker->conf->flows[i];
        json_t *found = filters_problems(checker->conf, flow);
        for (size_t j = 0; j < json_array_size(found); j++)
            json_array_append_new(checker->problems, json_pack("{s:s, s:O}", "what", flow->name,
                                                               "found", json_array_get(found, j)));
        json_decref(found);
    }
}

static int check_all(struct checker *checker, struct escrow_err *err)
{
    const struct conf *conf = checker->conf;
    struct rules *rules = rules_open(conf->rules, err);
    if (!rules)
        return -1;
    rules_close(&rules);
    for (size_t i = 0; i <= conf->cluster_count; i++) {
        const struct conf_elastic *elastic = i ? &conf->clusters[i - 1] : &conf->elastic;
        if (pools_check(elastic, err) < 0)
            return err_wrap(err, "%s", conf->path);
        for (size_t node = 0; checker->connects && node < elastic->urls.count; node++)
            if (check_node(checker, elastic, node, err) < 0)
                return -1;
    }
    for (size_t i = 0; i < conf->flow_count; i++)
        if (check_flow(checker, &conf->flows[i], err) < 0)
            return -1;
    if ((conf->proxy && proxy_check(conf, err) < 0) || monitor_check(conf, err) < 0)
        return -1;
    buf_printf(&checker->found, "%s is valid, with %zu flow%s%s", conf->path, conf->flow_count,
               conf->flow_count == 1 ? "" : "s", conf->proxy ? " and a proxy" : "");
    note(checker, "config");
    return 0;
}

static void print_findings(const json_t *findings)
{
    size_t i;
    const json_t *finding;
    json_array_foreach(findings, i, finding)
    {
        printf("%s: ", json_string_value(json_object_get(finding, "what")));
        cli_print_text(str_of(json_string_value(json_object_get(finding, "found"))));
        putchar('\n');
    }
}

static int check(const struct cli_args *args, struct escrow_err *err)
{
    struct conf *conf = cli_conf(args, err);
    struct checker checker = {.conf = conf,
                              .connects = cli_flag(args, "connect"),
                              .findings = json_array(),
                              .problems = json_array()};
    int result = conf ? check_all(&checker, err) : -1;
    if (conf && result < 0)
        find_problems(&checker);
    if (cli_flag(args, "json")) {
        cli_print_json(json_pack("{s:b, s:O, s:O*, s:o*}", "ok", result == 0 && !checker.holds_all,
                                 "findings", checker.findings, "problems",
                                 result ? checker.problems : NULL, "error",
                                 result ? failure_json_text(str_of(err->text)) : NULL));
    } else {
        print_findings(checker.findings);
        if (json_array_size(checker.problems) > 1)
            print_findings(checker.problems);
    }
    json_decref(checker.problems);
    json_decref(checker.findings);
    http_close(&checker.http);
    buf_free(&checker.answer);
    buf_free(&checker.found);
    if (conf)
        conf_free(&conf);
    return result ? result : checker.holds_all;
}

const struct cli_command cmd_check = {
    "check", "", 0, 0, "Check the config, rules and plugins, and the servers.", flags, check};
