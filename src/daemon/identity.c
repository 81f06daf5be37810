#include "daemon/identity.h"

#include <stdio.h>
#include <strings.h>

#include "base/err.h"
#include "base/mem.h"
#include "elastic/http.h"
#include "outcome/progress.h"
#include "json/failure_text.h"
#include "json/span.h"

enum {
    ASK_MS = 2000
};

#define REMEDY                                                                                     \
    "Give the flow a new name and a new kafka.group, to fill the new place from the start; or, "   \
    "if its documents are there already, run `escrow accept %s --why REASON`"

static int ask_node(const struct conf_elastic *conf, size_t node, struct buf *uuid_out,
                    struct escrow_err *err)
{
    struct conf_elastic one = *conf;
    struct buf answer = {0};
    one.urls = (struct conf_strings){&conf->urls.items[node], 1};
    struct http *http = http_open(&one, err);
    if (!http)
        return -1;
    struct http_request request = {.method = "GET", .path = "/", .timeout_ms = ASK_MS};
    int status = http_call(http, &request, &answer, err);
    if (status == 200)
        span_text(span_member(buf_str(&answer), STR("cluster_uuid")), uuid_out);
    if (uuid_out->len >= IDENTITY_UUID_BYTES || str_is(buf_str(uuid_out), "_na_"))
        uuid_out->len = 0;
    http_close(&http);
    buf_free(&answer);
    return status;
}

int identity_ask_cluster(const struct conf_elastic *conf, char uuid_out[IDENTITY_UUID_BYTES],
                         struct escrow_err *err)
{
    struct buf uuid = {0};
    int result = 1;
    *uuid_out = 0;
    for (size_t i = 0; i < conf->urls.count && result >= 0; i++, uuid.len = 0) {
        if (ask_node(conf, i, &uuid, err) >= 0)
            result = 0;
        if (uuid.len && *uuid_out && !str_is(buf_str(&uuid), uuid_out))
            result = err_set(err,
                             "entry %zu of elastic.urls is a node of another cluster than those "
                             "before it, so the documents would be split between the two; list "
                             "only one cluster's nodes",
                             i + 1);
        else if (uuid.len)
            snprintf(uuid_out, IDENTITY_UUID_BYTES, "%s", buf_text(&uuid));
    }
    buf_free(&uuid);
    return result;
}

static json_t *settings_of(const struct conf_flow *flow)
{
    const char *topic = conf_flow_topic(flow, 0);
    bool is_topic = flow->kafka && !conf_flow_topic(flow, 1) && strcasecmp(flow->index, topic) == 0;
    return json_pack("{s:[i, O?], s:s?, s:s, s:s?, s:s?}", "id", (int)flow->id_from, flow->id_paths,
                     "id_prefix", flow->id_prefix, "index", is_topic ? "{topic}" : flow->index,
                     "routing", flow->routing, "version", flow->version_field);
}

/* NULL when it remembers nothing. */
static json_t *load(struct ledger *ledger, const char *flow)
{
    char *name = mem_printf("identity/%s", flow);
    str text = ledger_state_get(ledger, str_of(name));
    free(name);
    return text.ptr ? json_loadb(text.ptr, text.len, JSON_ALLOW_NUL, NULL) : NULL;
}

/* Consumes the value. */
static uint64_t store(struct ledger *ledger, const char *flow, json_t *value)
{
    char *name = mem_printf("identity/%s", flow);
    char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);
    uint64_t hash = hash_of(str_of(text), 0).lo | 1;
    ledger_state_put(ledger, str_of(name), str_of(text));
    json_decref(value);
    free(text);
    free(name);
    return hash;
}

/* A flow that has written nothing may be put right freely. */
static bool has_written(struct ledger *ledger, const char *flow)
{
    struct totals totals;
    totals_load(ledger, flow, &totals);
    return totals.acked;
}

int identity_check_settings(struct ledger *ledger, const struct conf_flow *flow,
                            struct escrow_err *err)
{
    json_t *stored = load(ledger, flow->name), *now = settings_of(flow);
    json_t *before = has_written(ledger, flow->name) ? json_object_get(stored, "settings") : NULL;
    int result = 0;
    for (void *at = json_object_iter(before); at && !result; at = json_object_iter_next(before, at))
        if (!json_equal(json_object_iter_value(at), json_object_get(now, json_object_iter_key(at))))
            result = err_set(err,
                             "flow %s: `%s` has changed since it wrote its documents, so later "
                             "changes would miss them. " REMEDY,
                             flow->name, json_object_iter_key(at), flow->name);
    json_decref(stored);
    json_decref(now);
    return result;
}

int identity_adopt(struct ledger *ledger, const struct conf_flow *flow, const char *uuid,
                   struct identity *identity_out, struct escrow_err *err)
{
    json_t *stored = load(ledger, flow->name);
    const char *before = json_string_value(json_object_get(stored, "cluster"));
    int result = 0;
    if (*uuid && before && *before && strcmp(before, uuid) != 0 && has_written(ledger, flow->name))
        result =
            err_set(err,
                    "this is another cluster than the flow wrote its documents to, so it would "
                    "get only the later changes. " REMEDY,
                    flow->name);
    if (result == 0) {
        const char *cluster = *uuid || !before ? uuid : before;
        uint64_t hash = store(ledger, flow->name,
                              json_pack("{s:o, s:o}", "settings", settings_of(flow), "cluster",
                                        failure_json_text(str_of(cluster))));
        *identity_out = (struct identity){*cluster ? hash : 0, json_object_get(stored, "accepted")};
    }
    json_decref(stored);
    return result;
}

void identity_forget(struct ledger *ledger, const char *flow, str why)
{
    store(ledger, flow, json_pack("{s:o}", "accepted", failure_json_text(why)));
}
