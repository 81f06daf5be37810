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

int target_check_keyed(str index, str answer, struct escrow_err *err)
{
    json_t *found = json_loadb(answer.ptr, answer.len, 0, NULL);
    json_t *alias = json_array_get(json_object_get(found, "aliases"), 0);
    const char *kind = NULL;
    if (json_array_size(json_object_get(found, "data_streams")))
        kind = "a data stream";
    else if (json_array_size(json_object_get(alias, "indices")) > 1)
        kind = "an alias of several indices";
    json_decref(found);
    return kind ? refuse(index, kind, err) : 0;
}

int target_check_refusal(str index, const char *reason, struct escrow_err *err)
{
    return strstr(reason, "op_type of create") ? refuse(index, "a data stream", err) : 0;
}
