#include "elastic/survey.h"

#include <stdio.h>

#include "base/err.h"
#include "base/mem.h"
#include "elastic/target.h"
#include "json/span.h"

enum {
    PROBES = 10 /* a wrong rule passes each with a chance of a half or less */
};

/* These answers hold no number that jansson refuses. */
static json_t *answer_tree(const struct search *search)
{
    return json_loadb(search->answer.ptr, search->answer.len, 0, NULL);
}

static const char *text_at(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static int setting(const json_t *settings, const char *name, int otherwise)
{
    const char *text = text_at(settings, name);
    long value = text ? strtol(text, NULL, 10) : 0;
    return value > 0 && value <= INT32_MAX ? (int)value : otherwise;
}

static char *pipeline_setting(const json_t *settings, const char *name)
{
    const char *text = text_at(settings, name);
    return text && strcmp(text, "_none") != 0 ? mem_text(str_of(text)) : NULL;
}

static void add_concrete(struct survey *survey, const char *name, const json_t *about)
{
    const json_t *settings = json_object_get(about, "settings");
    const char *created = text_at(settings, "index.creation_date");
    const json_t *alias = json_object_get(json_object_get(about, "aliases"), survey->name);
    struct concrete *concrete = &survey->concretes[survey->count++];
    *concrete = (struct concrete){
        .name = mem_text(str_of(name)),
        .default_pipeline = pipeline_setting(settings, "index.default_pipeline"),
        .final_pipeline = pipeline_setting(settings, "index.final_pipeline"),
        .routed_by_key = setting(settings, "index.routing_partition_size", 1) == 1 &&
                         !json_object_get(settings, "index.routing_path"),
        .tells_shards = setting(settings, "index.number_of_shards", 0),
        .has_seq_nos = !str_is(str_of(text_at(settings, "index.disable_sequence_numbers")), "true"),
        .created_ms = created ? strtoll(created, NULL, 10) : 0,
        .route.shards = (uint32_t)setting(settings, "index.number_of_shards", 1),
    };
    int window = setting(settings, "index.max_result_window", 10000);
    int terms = setting(settings, "index.max_terms_count", 65536);
    survey->window = window < survey->window ? window : survey->window;
    survey->terms = terms < survey->terms ? terms : survey->terms;
    if (concrete->route.shards > survey->most_shards)
        survey->most_shards = concrete->route.shards;
    survey->is_time_series |= str_is(str_of(text_at(settings, "index.mode")), "time_series");
    survey->hides_shards |= !concrete->tells_shards;
    survey->filtered |= json_object_get(alias, "filter") || text_at(alias, "search_routing");
    if (text_at(alias, "index_routing") && !survey->routing)
        survey->routing = mem_text(str_of(text_at(alias, "index_routing")));
}

int survey_take(struct search *search, const char *name, struct survey *survey,
                struct escrow_err *err)
{
    *survey = (struct survey){.name = mem_text(str_of(name)), .window = 10000, .terms = 65536};
    if (search_call(search, "GET", name, STR_ABSENT, err,
                    "?flat_settings=true&filter_path=error,*.settings,*.aliases") < 0) {
        /* Any other 404 may be a proxy's, and says nothing about the index. */
        str type = span_path(buf_str(&search->answer), STR("error.type"));
        return search->status == 404 && str_is(type, "\"index_not_found_exception\"") ? 0 : -1;
    }
    json_t *tree = answer_tree(search), *about;
    if (!json_is_object(tree)) {
        json_decref(tree);
        return err_set(err, "the cluster's description of %s is not a JSON object", name);
    }
    survey->concretes = mem_zalloc(json_object_size(tree), sizeof *survey->concretes);
    const char *concrete;
    json_object_foreach(tree, concrete, about) add_concrete(survey, concrete, about);
    json_decref(tree);
    return 0;
}

void survey_add(struct survey *survey, str concrete)
{
    char *name = mem_text(concrete);
    survey->concretes = mem_resize(survey->concretes, survey->count + 1, sizeof *survey->concretes);
    add_concrete(survey, name, NULL);
    free(name);
}

void survey_clear(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        free(survey->concretes[i].name);
        free(survey->concretes[i].default_pipeline);
        free(survey->concretes[i].final_pipeline);
        free(survey->concretes[i].history);
        hidden_free(&survey->concretes[i].hidden);
    }
    free(survey->concretes);
    free(survey->name);
    free(survey->routing);
    *survey = (struct survey){0};
}

int survey_find(const struct survey *survey, str concrete)
{
    for (size_t i = 0; i < survey->count; i++)
        if (str_is(concrete, survey->concretes[i].name))
            return (int)i;
    return -1;
}

bool survey_has_seq_nos(const struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        if (!survey->concretes[i].has_seq_nos)
            return false;
    return true;
}

bool survey_has_retired(const struct survey *survey, str acked_in, int64_t time_ms)
{
    const struct concrete *oldest = NULL;
    for (size_t i = 0; i < survey->count; i++)
        if (!oldest || target_generation(str_of(survey->concretes[i].name)) <
                           target_generation(str_of(oldest->name)))
            oldest = &survey->concretes[i];
    int64_t first = oldest && strcmp(oldest->name, survey->name) != 0
                        ? target_generation(str_of(oldest->name))
                        : 0;
    if (first <= 1)
        return false;
    return acked_in.len ? target_generation(acked_in) < first : time_ms < oldest->created_ms;
}

int survey_learn_hidden(struct search *search, struct concrete *concrete, struct escrow_err *err)
{
    if (concrete->hidden)
        return 0;
    if (search_call(search, "GET", concrete->name, STR_ABSENT, err, HIDDEN_QUERY) < 0)
        return -1;
    concrete->hidden = hidden_read(buf_str(&search->answer));
    return 0;
}

int survey_refresh(struct search *search, const char *names, struct escrow_err *err)
{
    if (search_call(search, "POST", names, STR_ABSENT, err, "/_refresh") < 0)
        return search->status == 403 ? 0 : -1;
    if (!str_is(span_path(buf_str(&search->answer), STR("_shards.failed")), "0"))
        return err_set(err, "a shard of %s failed to refresh", names);
    return 1;
}

/* A refusal leaves other ways to check; silence does not. */
static int refused(const struct search *search)
{
    return search->status ? 0 : -1;
}

static bool read_history(json_t *copies, const char *uuid, struct shard_history *history)
{
    for (size_t i = 0; i < json_array_size(copies); i++) {
        const char *id;
        int primary;
        json_int_t most, checkpoint;
        if (json_unpack(json_array_get(copies, i), "{s{sb}s{s{ss}}s{sIsI}}", "routing", "primary",
                        &primary, "commit", "user_data", "history_uuid", &id, "seq_no",
                        "max_seq_no", &most, "global_checkpoint", &checkpoint) < 0 ||
            !primary)
            continue;
        *history = (struct shard_history){.max_seq_no = most, .checkpoint = checkpoint};
        snprintf(history->id, sizeof history->id, "%s %s", uuid, id);
        return true;
    }
    return false;
}

int survey_learn_history(struct search *search, struct concrete *concrete, struct escrow_err *err)
{
    if (!concrete->tells_shards || !concrete->has_seq_nos) {
        err_format(err, "%s %s", concrete->name,
                   concrete->has_seq_nos ? "does not tell its number of shards"
                                         : "has no sequence numbers");
        return 0;
    }
    if (search_call(search, "GET", concrete->name, STR_ABSENT, err, "/_stats/docs?level=shards") <
        0)
        return refused(search);
    json_t *tree = answer_tree(search);
    json_t *index = json_object_get(json_object_get(tree, "indices"), concrete->name);
    const char *uuid = text_at(index, "uuid");
    free(concrete->history);
    concrete->history = mem_zalloc(concrete->route.shards, sizeof *concrete->history);
    int result = 1;
    for (uint32_t shard = 0; shard < concrete->route.shards && result; shard++) {
        char number[16];
        snprintf(number, sizeof number, "%u", shard);
        json_t *copies = json_object_get(json_object_get(index, "shards"), number);
        if (!uuid || !read_history(copies, uuid, &concrete->history[shard])) {
            err_format(err, "shard %u of %s does not tell its history", shard, concrete->name);
            result = 0;
        }
    }
    json_decref(tree);
    if (!result) {
        free(concrete->history);
        concrete->history = NULL;
    }
    return result;
}

static int learn_slots(struct search *search, struct concrete *concrete, struct escrow_err *err)
{
    struct buf name = {0};
    buf_add_url(&name, str_of(concrete->name));
    int result = search_call(search, "GET", NULL, STR_ABSENT, err,
                             "/_cluster/state/metadata/%s"
                             "?filter_path=error,metadata.indices.*.routing_num_shards",
                             buf_text(&name));
    buf_free(&name);
    if (result < 0)
        return refused(search);
    str index = span_member(span_path(buf_str(&search->answer), STR("metadata.indices")),
                            str_of(concrete->name));
    int64_t slots;
    uint32_t shards = concrete->route.shards;
    bool sane = span_int(span_member(index, STR("routing_num_shards")), &slots) && slots > 0 &&
                slots <= ROUTE_MOST_SLOTS && slots % shards == 0;
    concrete->route.slots = sane ? (uint32_t)slots : shards;
    return 1;
}

int survey_learn_route(struct search *search, struct concrete *concrete, struct escrow_err *err)
{
    struct route *route = &concrete->route, plain = {route->shards, route->shards};
    route->slots = route->shards;
    if (route->shards == 1)
        return 1;
    if (!concrete->routed_by_key) {
        err_format(err, "%s does not route by ID or routing value alone", concrete->name);
        return 0;
    }
    int result = learn_slots(search, concrete, err);
    if (result <= 0)
        return result;
    bool slots_fit = true, plain_fits = true;
    for (int i = 0; i < PROBES || (slots_fit && plain_fits && route->slots != plain.slots); i++) {
        char key[32];
        snprintf(key, sizeof key, "probe-%d", i);
        if (search_call(search, "GET", concrete->name, STR_ABSENT, err,
                        "/_search_shards?routing=%s&filter_path=error,shards", key) < 0)
            return refused(search);
        int64_t shard = -1;
        span_int(span_path(buf_str(&search->answer), STR("shards.0.0.shard")), &shard);
        slots_fit &= shard == route_shard(route, str_of(key));
        plain_fits &= shard == route_shard(&plain, str_of(key));
    }
    if (!slots_fit)
        *route = plain;
    if (!slots_fit && !plain_fits)
        err_format(err, "the routing hash disagrees with _search_shards of %s", concrete->name);
    return slots_fit || plain_fits;
}
