#include "elastic/target.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/err.h"
#include "conf/conf.h"

void target_path(struct buf *out, str index)
{
    buf_add(out, STR("/_resolve/index/"));
    buf_add_url(out, index);
}

static int refuse(str index, const char *kind, struct escrow_err *err)
{
    return err_set(err,
                   "%.*s is %s, where an update or delete can miss a document's older copy; "
                   "write to one index, or set id = \"position\" if the records are events",
                   STR_ARG(index), kind);
}

int target_check_keyed(str index, str answer, struct buf *concrete_out, struct escrow_err *err)
{
    json_t *found = json_loadb(answer.ptr, answer.len, 0, NULL);
    json_t *alias = json_array_get(json_object_get(found, "aliases"), 0);
    const char *kind = NULL;
    if (json_array_size(json_object_get(found, "data_streams")))
        kind = "a data stream";
    else if (json_array_size(json_object_get(alias, "indices")) > 1)
        kind = "an alias of several indices";
    const json_t *concrete =
        alias ? json_array_get(json_object_get(alias, "indices"), 0)
              : json_object_get(json_array_get(json_object_get(found, "indices"), 0), "name");
    if (concrete_out)
        buf_add(concrete_out, str_of(json_string_value(concrete)));
    json_decref(found);
    return kind ? refuse(index, kind, err) : 0;
}

int64_t target_generation(str concrete)
{
    enum {
        DIGITS = 6
    };
    int64_t number = 0;
    if (concrete.len <= DIGITS || concrete.ptr[concrete.len - DIGITS - 1] != '-')
        return 0;
    for (size_t at = concrete.len - DIGITS; at < concrete.len; at++) {
        if (concrete.ptr[at] < '0' || concrete.ptr[at] > '9')
            return 0;
        number = number * 10 + concrete.ptr[at] - '0';
    }
    return number;
}

enum target_history target_history(str answer)
{
    json_t *found = json_loadb(answer.ptr, answer.len, 0, NULL);
    const json_t *stream = json_array_get(json_object_get(found, "data_streams"), 0);
    const json_t *alias = json_array_get(json_object_get(found, "aliases"), 0);
    const json_t *indices =
        json_object_get(stream ? stream : alias, stream ? "backing_indices" : "indices");
    enum target_history history = TARGET_MAY_ROLL;
    if (json_array_size(indices) > 1 ||
        target_generation(str_of(json_string_value(json_array_get(indices, 0)))) > 1)
        history = TARGET_HAS_ROLLED;
    else if (!indices && json_array_size(json_object_get(found, "indices")))
        history = TARGET_PLAIN;
    json_decref(found);
    return history;
}

int target_check_refusal(str index, const char *reason, struct escrow_err *err)
{
    return strstr(reason, "op_type of create") ? refuse(index, "a data stream", err) : 0;
}

void target_stats_path(struct buf *out, str index)
{
    buf_add_char(out, '/');
    buf_add_url(out, index);
    buf_add(out, STR("/_stats/docs,indexing?filter_path=_all.primaries"));
}

/* The documents are counted only after a refresh, and the writes only since the shard started. */
bool target_is_unused(str answer)
{
    json_t *stats = json_loadb(answer.ptr, answer.len, 0, NULL);
    json_int_t live = 1, deleted = 1, writes = 1, deletes = 1;
    json_unpack(stats, "{s:{s:{s:{s:I, s:I}, s:{s:I, s:I}}}}", "_all", "primaries", "docs", "count",
                &live, "deleted", &deleted, "indexing", "index_total", &writes, "delete_total",
                &deletes);
    json_decref(stats);
    return !live && !deleted && !writes && !deletes;
}

void target_shards_path(struct buf *out, str index, int64_t routing)
{
    buf_add_char(out, '/');
    buf_add_url(out, index);
    buf_add(out, STR("/_search_shards?filter_path=shards.shard"));
    if (routing >= 0)
        buf_printf(out, "&routing=%" PRId64, routing);
}

size_t target_count_shards(str answer, uint32_t *first_out)
{
    json_t *found = json_loadb(answer.ptr, answer.len, 0, NULL);
    const json_t *shards = json_object_get(found, "shards");
    size_t count = json_array_size(shards);
    *first_out = (uint32_t)json_integer_value(
        json_object_get(json_array_get(json_array_get(shards, 0), 0), "shard"));
    json_decref(found);
    return count;
}

void target_memory_path(struct buf *out, str index)
{
    buf_add_char(out, '/');
    buf_add_url(out, index);
    buf_add(out, STR("/_settings/index.gc_deletes?flat_settings=true"));
}

int target_check_memory(str answer, int64_t deadline_ms, struct escrow_err *err)
{
    enum {
        USUAL_MS = 60000,
        MARGIN_MS = 30000 /* twice the time for which a change is sent without asking */
    };
    json_t *found = json_loadb(answer.ptr, answer.len, 0, NULL);
    void *first = json_object_iter(found);
    const char *text = json_string_value(json_object_get(
        json_object_get(json_object_iter_value(first), "settings"), "index.gc_deletes"));
    int64_t memory_ms = USUAL_MS, least_ms = deadline_ms + MARGIN_MS;
    if (text && conf_parse_duration(text, &memory_ms, err) < 0)
        memory_ms = 0;
    json_decref(found);
    if (memory_ms >= least_ms)
        return 0;
    return err_set(
        err,
        "the index remembers a delete for %" PRId64 " s, so a late write could revive its "
        "document; set its index.gc_deletes to %" PRId64 "s or more, or lower elastic.timeout",
        memory_ms / 1000, (least_ms + 999) / 1000);
}
