#include "elastic/target.h"

#include <jansson.h>

#include "base/err.h"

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
