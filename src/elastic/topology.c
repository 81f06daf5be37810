#include "elastic/topology.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/table.h"
#include "base/task.h"
#include "elastic/discover.h"

enum {
    REFRESH_MS = 30000,
    UNKNOWN_MS = 2000,
    LOOK_MS = 100
};

struct placement {
    char *index;
    bool used; /* since it was last asked about */
    int64_t due_ms;
    struct route route;
    size_t *to; /* for each shard, or NULL */

    /* The task's while it runs. */
    struct placement *next_asked;
    struct route found_route;
    json_t *found_primaries;
};

struct topology {
    const struct conf_elastic *conf;
    struct http *http;
    struct table placements;
    int64_t due_ms;
    int64_t nodes_due_ms;
    json_t *known_nodes; /* as last found */
    struct log_limit complaints;

    struct task *task; /* and what is its own while it runs: */
    struct placement *asked;
    json_t *nodes;
    size_t other_nodes;
};

static _Thread_local const atomic_bool *stop_asked;

static int check_stop(struct escrow_err *err)
{
    (void)err;
    return *stop_asked ? -1 : 0;
}

static int ask(void *arg, const atomic_bool *stop, struct escrow_err *err)
{
    struct topology *topology = arg;
    struct search search = {0};
    stop_asked = stop;
    bool found = search_open(&search, topology->conf, check_stop, err) == 0 &&
                 (topology->nodes = discover_nodes(&search, &topology->other_nodes, err));
    /* The cluster may refuse to describe one index, and still describe the next. */
    for (struct placement *asked = topology->asked; asked && search.status && topology->nodes;
         asked = asked->next_asked) {
        struct escrow_err refusal;
        asked->found_primaries =
            discover_primaries(&search, asked->index, &asked->found_route, &refusal);
        if (!asked->found_primaries) {
            found = false;
            *err = refusal;
        }
    }
    search_close(&search);
    return found ? TASK_DONE : TASK_FAILED;
}

struct topology *topology_new(const struct conf_elastic *conf, struct http *http,
                              struct escrow_err *err)
{
    if (discover_check_allowed(&conf->discover, err) < 0)
        return NULL;
    struct topology *topology = mem_zalloc(1, sizeof *topology);
    *topology = (struct topology){.conf = conf, .http = http};
    return topology;
}

void topology_free(struct topology **topology_inout)
{
    struct topology *topology = *topology_inout;
    if (!topology)
        return;
    task_free(&topology->task);
    size_t at = 0;
    for (struct placement *placement; (placement = table_next(&topology->placements, &at));) {
        json_decref(placement->found_primaries);
        free(placement->to);
        free(placement->index);
        free(placement);
    }
    table_free(&topology->placements);
    json_decref(topology->nodes);
    json_decref(topology->known_nodes);
    free(topology);
    *topology_inout = NULL;
}

struct placement *topology_placement(struct topology *topology, str index)
{
    struct placement *placement = table_get(&topology->placements, hash_of(index, 0));
    if (!placement) {
        placement = mem_zalloc(1, sizeof *placement);
        *placement = (struct placement){.index = mem_text(index), .used = true};
        table_put(&topology->placements, hash_of(index, 0), placement);
    }
    return placement;
}

size_t topology_route(struct placement *placement, str routing)
{
    placement->used = true;
    return placement->to ? placement->to[route_shard(&placement->route, routing)] : HTTP_TO_POOL;
}

static size_t add_node(struct topology *topology, const json_t *node, bool present)
{
    const char *address = json_string_value(json_object_get(node, "address"));
    return address ? http_add_node(topology->http, address,
                                   present && json_is_true(json_object_get(node, "ingests")))
                   : HTTP_TO_POOL;
}

static void take_placement(struct topology *topology, struct placement *placement, int64_t now_ms)
{
    size_t shards = json_array_size(placement->found_primaries);
    free(placement->to);
    placement->route = placement->found_route;
    placement->to = shards ? mem_zalloc(shards, sizeof *placement->to) : NULL;
    for (size_t i = 0; i < shards; i++) {
        const char *id = json_string_value(json_array_get(placement->found_primaries, i));
        placement->to[i] = add_node(topology, json_object_get(topology->nodes, id), true);
    }
    /* An index that is absent is about to be made by its first write. */
    placement->due_ms = now_ms + (shards || placement->due_ms ? REFRESH_MS : UNKNOWN_MS);
    json_decref(placement->found_primaries);
    placement->found_primaries = NULL;
}

static void take_answers(struct topology *topology, int64_t now_ms)
{
    const char *id;
    json_t *node;
    for (; topology->asked; topology->asked = topology->asked->next_asked)
        take_placement(topology, topology->asked, now_ms);
    topology->nodes_due_ms = now_ms + REFRESH_MS;
    if (!topology->nodes)
        return;
    /* A node that has left is no longer one of the ingest nodes. */
    json_object_foreach(topology->known_nodes, id, node) add_node(topology, node, false);
    json_object_foreach(topology->nodes, id, node) add_node(topology, node, true);
    if (!json_equal(topology->nodes, topology->known_nodes))
        log_info("discovery: sending to %zu nodes; %zu more are outside elastic.discover",
                 json_object_size(topology->nodes), topology->other_nodes);
    json_decref(topology->known_nodes);
    topology->known_nodes = topology->nodes;
    topology->nodes = NULL;
}

void topology_step(struct topology *topology, int64_t now_ms)
{
    struct escrow_err err;
    if (now_ms < topology->due_ms)
        return;
    topology->due_ms = now_ms + LOOK_MS;
    if (topology->task) {
        enum task_state state = task_state(topology->task, &err);
        if (state == TASK_STARTED)
            return;
        if (state == TASK_FAILED)
            log_limited(&topology->complaints, "discovery: %s; sending to elastic.urls", err.text);
        task_free(&topology->task);
        take_answers(topology, now_ms);
    }
    size_t at = 0;
    for (struct placement *placement; (placement = table_next(&topology->placements, &at));) {
        if (!placement->used || now_ms < placement->due_ms)
            continue;
        placement->used = false;
        placement->next_asked = topology->asked;
        topology->asked = placement;
    }
    /* Changes with a pipeline use no placement, but need the nodes. */
    if (topology->asked || (topology->placements.count && now_ms >= topology->nodes_due_ms))
        topology->task = task_start(ask, topology);
}
