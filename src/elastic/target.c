#include "elastic/target.h"

#include <jansson.h>

#include "base/err.h"

void target_path(struct buf *out, str index)
{
    buf_add(out, STR("/_resolve/index/"));
    buf_add_url(out, index);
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
    if (!kind)
        return 0;
    return err_set(err,
                   "%.*s is %s, where an update or delete can miss a document's older copy; "
                   "write to one index, or set id = \"position\" if the records are events",
                   STR_ARG(index), kind);
}
