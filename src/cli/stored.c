#include "cli/stored.h"

#include "admin/report.h"
#include "base/clock.h"
#include "base/err.h"
#include "cli/print.h"
#include "elastic/search.h"
#include "elastic/target.h"

enum {
    PATIENCE_MS = 2000
};

static int64_t deadline_ms;

static int tick(struct escrow_err *err)
{
    return clock_now_ms() < deadline_ms ? 0 : err_set(err, "the cluster does not answer");
}

static void add_note(json_t *shown, const char *text)
{
    json_object_set_new(shown, "note", failure_json_text(str_of(text)));
}

static bool is_unknown(const json_t *shown)
{
    return strcmp(text_at(shown, "state"), "unknown") == 0;
}

/* Appends the names in the answer's lists, and those of their aliases, indices and streams. */
static void gather_names(json_t *value, json_t *names)
{
    const char *key;
    json_t *member;
    if (json_is_string(value))
        json_array_append(names, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        gather_names(json_array_get(value, i), names);
    json_object_foreach(value, key, member)
    {
        if (strcmp(key, "attributes") != 0 && strcmp(key, "timestamp_field") != 0)
            gather_names(member, names);
    }
}

/* False when the cluster has no such index. */
static bool try_other_names(const struct conf *conf, struct search *search, json_t **shown, str id)
{
    struct buf path = {0};
    struct escrow_err ignored;
    target_path(&path, str_of(text_at(*shown, "index")));
    int result = search_call(search, "GET", NULL, STR_ABSENT, &ignored, "%s", buf_text(&path));
    json_t *found =
        result == 0 ? json_loadb(search->answer.ptr, search->answer.len, 0, NULL) : NULL;
    json_t *names = json_array();
    gather_names(found, names);
    bool exists = json_array_size(names) || (result < 0 && search->status != 404);
    for (size_t i = 0; i < json_array_size(names) && is_unknown(*shown); i++) {
        str name = str_of(json_string_value(json_array_get(names, i)));
        json_t *other = report_ask_show(conf, name, id, &ignored);
        if (other && !is_unknown(other)) {
            json_decref(*shown);
            *shown = json_incref(other);
        }
        json_decref(other);
    }
    json_decref(names);
    json_decref(found);
    buf_free(&path);
    return exists;
}

static void note_no_index(const struct conf *conf, json_t *shown)
{
    struct buf note = {0};
    buf_add(&note, STR("the cluster has no index of that name"));
    for (size_t i = 0; i < conf->flow_count; i++)
        if (!conf->flows[i].imports)
            buf_printf(&note, "; flow %s writes to %s", conf->flows[i].name, conf->flows[i].index);
    add_note(shown, buf_text(&note));
    buf_free(&note);
}

static int take_hit(void *arg, const struct hit *hit, size_t tag)
{
    (void)tag;
    return json_object_set_new(arg, "stored",
                               hit->found ? json_pack("{s:b, s:o, s:I, s:I}", "found", true,
                                                      "index", failure_json_text(hit->index),
                                                      "version", (json_int_t)hit->version, "seq_no",
                                                      (json_int_t)hit->seq_no)
                                          : json_pack("{s:b}", "found", false));
}

/* How the index differs from an ack, or NULL. */
static const char *difference(const json_t *shown, const struct conf_flow *flow)
{
    const json_t *stored = json_object_get(shown, "stored");
    bool is_there = json_is_true(json_object_get(stored, "found"));
    if (strcmp(text_at(shown, "state"), "acked") != 0)
        return NULL;
    if (strcmp(text_at(shown, "op"), "delete") == 0)
        return is_there && !(flow && flow->merges) ? "it was deleted, yet the index has it" : NULL;
    if (!is_there)
        return "it was acked, yet the index does not have it now";
    return json_object_get(shown, "seq_no") && !(flow && flow->merges) &&
                   number_at(shown, "seq_no") != number_at(stored, "seq_no") &&
                   number_at(shown, "version") != number_at(stored, "version")
               ? "it has been written since this ledger's ack"
               : NULL;
}

static const struct conf_flow *flow_of(const struct conf *conf, const json_t *shown)
{
    struct escrow_err ignored;
    return text_at(shown, "flow") ? conf_flow_named(conf, text_at(shown, "flow"), &ignored) : NULL;
}

/* An event stays in the index that took it, and a keyed document where its alias now leads. */
static int read_stored(struct search *search, const struct conf_flow *flow, json_t *shown, str id,
                       struct escrow_err *err)
{
    const json_t *ack =
        json_object_get(shown, "last_ack") ? json_object_get(shown, "last_ack") : shown;
    const char *concrete = flow && conf_flow_keyed(flow) ? NULL : text_at(ack, "concrete_index");
    struct mget mget = {0};
    mget_add(&mget, concrete ? concrete : text_at(shown, "index"), id,
             str_of(text_at(ack, "routing")));
    int result = mget_send(search, &mget, false, take_hit, shown, err);
    buf_free(&mget.body);
    return result;
}

bool stored_add(const struct conf *conf, json_t **shown, str id)
{
    struct search search;
    struct escrow_err err;
    const char *differs = NULL;
    deadline_ms = clock_now_ms() + PATIENCE_MS;
    int result = search_open(&search, conf_cluster_of(conf, flow_of(conf, *shown)), tick, &err);
    if (result == 0 && is_unknown(*shown) && !try_other_names(conf, &search, shown, id)) {
        note_no_index(conf, *shown);
    } else if (result < 0 || tick(&err) < 0 ||
               read_stored(&search, flow_of(conf, *shown), *shown, id, &err) < 0) {
        err_prepend(&err, "what the index has now is not known");
        add_note(*shown, err.text);
    } else if ((differs = difference(*shown, flow_of(conf, *shown)))) {
        err_format(&err, "%s; see `escrow verify`", differs);
        add_note(*shown, err.text);
    }
    search_close(&search);
    return !differs;
}
