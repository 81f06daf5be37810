#include "elastic/alias.h"

#include "base/err.h"
#include "base/mem.h"
#include "json/span.h"

static json_t *get_aliases(struct search *search, const char *name, struct escrow_err *err)
{
    if (search_call(search, "GET", name, STR_ABSENT, err, "/_alias") < 0)
        return NULL;
    json_t *indices = json_loadb(search->answer.ptr, search->answer.len, 0, NULL);
    const char *index = json_object_iter_key(json_object_iter(indices));
    if (json_object_size(indices) == 1 && !str_starts(str_of(index), STR(".ds-")))
        return indices;
    err_format(err,
               "%s is a data stream, or stands for several indices, and a rebuild replaces one",
               name);
    json_decref(indices);
    return NULL;
}

char *alias_resolve(struct search *search, const char *name, struct escrow_err *err)
{
    json_t *indices = get_aliases(search, name, err);
    char *index =
        indices ? mem_text(str_of(json_object_iter_key(json_object_iter(indices)))) : NULL;
    json_decref(indices);
    return index;
}

/* Consumes `last`, the action to end with, which may be NULL. */
static int move(struct search *search, const char *from, const char *to, json_t *last,
                struct escrow_err *err)
{
    json_t *indices = get_aliases(search, from, err), *actions = json_array(), *settings;
    const char *name;
    json_object_foreach(json_object_get(json_object_get(indices, from), "aliases"), name, settings)
    {
        json_t *added = json_pack("{s:s, s:s}", "index", to, "alias", name);
        json_object_update(added, settings);
        if (!last)
            json_array_append_new(
                actions, json_pack("{s:{s:s, s:s}}", "remove", "index", from, "alias", name));
        json_array_append_new(actions, json_pack("{s:o}", "add", added));
    }
    json_array_extend(actions, last);
    json_t *request = json_pack("{s:o}", "actions", actions);
    char *body = json_dumps(request, JSON_COMPACT);
    int result = indices ? search_call(search, "POST", NULL, str_of(body), err, "/_aliases") : -1;
    free(body);
    json_decref(request);
    json_decref(indices);
    json_decref(last);
    return result;
}

int alias_move_all(struct search *search, const char *from, const char *to, struct escrow_err *err)
{
    return move(search, from, to, NULL, err);
}

static int clone_and_replace(struct search *search, const char *name, const char *copy,
                             struct escrow_err *err)
{
    struct buf to = {0};
    buf_add_url(&to, str_of(copy));
    bool failed =
        search_call(search, "PUT", name, STR_ABSENT, err, "/_block/write") < 0 ||
        search_call(search, "POST", name, STR("{\"settings\":{\"index.blocks.write\":null}}"), err,
                    "/_clone/%s", buf_text(&to)) < 0 ||
        search_call(
            search, "GET", NULL, STR_ABSENT, err,
            "/_cluster/health/%s?wait_for_status=yellow&wait_for_no_initializing_shards=true",
            buf_text(&to)) < 0;
    buf_free(&to);
    int64_t before = failed ? -1 : alias_count(search, name, err),
            after = before < 0 ? -1 : alias_count(search, copy, err);
    if (after < 0)
        return -1;
    if (after != before)
        return err_set(err, "its clone %s does not have the same documents", copy);
    return move(search, name, copy,
                json_pack("[{s:{s:s}}, {s:{s:s, s:s}}]", "remove_index", "index", name, "add",
                          "index", copy, "alias", name),
                err);
}

int alias_replace_index(struct search *search, const char *name, const char *copy,
                        struct escrow_err *err)
{
    struct escrow_err ignored;
    if (clone_and_replace(search, name, copy, err) == 0)
        return 0;
    search_call(search, "PUT", name, STR("{\"index.blocks.write\":null}"), &ignored, "/_settings");
    return err_wrap(err, "cannot turn the index %s into an alias", name);
}

int64_t alias_count(struct search *search, const char *index, struct escrow_err *err)
{
    int64_t count = -1, failed = -1;
    if (search_call(search, "POST", index, STR_ABSENT, err, "/_refresh") < 0 ||
        search_call(search, "GET", index, STR_ABSENT, err, "/_count") < 0)
        return -1;
    str answer = buf_str(&search->answer);
    span_int(span_member(span_member(answer, STR("_shards")), STR("failed")), &failed);
    return !failed && span_int(span_member(answer, STR("count")), &count)
               ? count
               : err_set(err, "a shard of %s does not answer", index);
}
