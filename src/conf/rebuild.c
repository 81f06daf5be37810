#include "conf/rebuild.h"

#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/table.h"

char *rebuild_path(const struct conf *conf, const struct conf_flow *flow)
{
    return mem_printf("%s/rebuild/%s.json", conf->ledger.dir, flow->name);
}

static json_t *make_twin(const struct conf_flow *flow, const json_t *table, const char *stamp,
                         const char *index)
{
    json_t *twin = json_deep_copy(table);
    json_t *kafka = json_object_get(twin, "kafka"), *sql = json_object_get(twin, "sql");
    json_object_set_new(twin, "name", json_sprintf("%.80s.%s", flow->name, stamp));
    json_object_set_new(twin, "index", json_string(index));
    json_object_del(twin, "index_file");
    json_object_del(twin, "verify");
    json_object_del(twin, "dead_letters"); /* what the new index refuses must fail its proof */
    if (flow->kafka) {
        json_t *properties = json_object_get(kafka, "properties");
        json_object_set_new(kafka, "group", json_sprintf("%s.%s", flow->kafka->group, stamp));
        json_object_del(properties, "auto.offset.reset");
    }
    if (flow->sql && !flow->sql->tables && !flow->sql->name && !flow->sql->table)
        json_object_set_new(sql, "name", json_string(flow->name));
    return twin;
}

json_t *rebuild_add_twins(const struct conf *written, json_t *flows_inout, struct escrow_err *err)
{
    json_t *rebuilds = json_array();
    for (size_t i = 0; rebuilds && i < written->flow_count; i++) {
        const struct conf_flow *flow = &written->flows[i];
        const char *stamp, *old, *new;
        char *path = rebuild_path(written, flow);
        bool exists = access(path, F_OK) == 0;
        json_t *state = exists ? json_load_file(path, 0, NULL) : NULL;
        if (json_unpack(state, "{s:s, s:s, s:s}", "stamp", &stamp, "old", &old, "new", &new) == 0) {
            json_array_append_new(flows_inout,
                                  make_twin(flow, json_array_get(flows_inout, i), stamp, new));
            json_array_append_new(rebuilds, json_pack("[I, s]", (json_int_t)i, old));
        } else if (exists) {
            err_format(err,
                       "%s cannot be read. To give that rebuild up, remove it; then run `escrow "
                       "verify %s --repair` against the source",
                       path, flow->name);
            json_decref(rebuilds);
            rebuilds = NULL;
        }
        json_decref(state);
        free(path);
    }
    return rebuilds;
}

void rebuild_link_twins(struct conf *conf, const json_t *rebuilds)
{
    size_t count = json_array_size(rebuilds);
    for (size_t i = 0; i < count; i++) {
        const json_t *rebuild = json_array_get(rebuilds, i);
        struct conf_flow *flow = &conf->flows[json_integer_value(json_array_get(rebuild, 0))];
        struct conf_flow *twin = &conf->flows[conf->flow_count - count + i];
        flow->twin = twin;
        flow->pinned = mem_text(str_of(json_string_value(json_array_get(rebuild, 1))));
        flow->settings = hash_of(str_of(flow->pinned), flow->settings).lo;
        twin->original = flow;
    }
}
