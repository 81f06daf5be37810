#include "common/path.h"

static bool is_readable_ingest(str name)
{
    return escrow_str_is(name, "_ingest.timestamp") ||
           escrow_str_is(name, "_ingest.on_failure_message") ||
           escrow_str_is(name, "_ingest.on_failure_processor_type") ||
           escrow_str_is(name, "_ingest.on_failure_processor_tag");
}

int path_from_name(struct escrow_buf *path, str name, bool writes, struct escrow_err *err)
{
    while (name.len && name.ptr[name.len - 1] == '.')
        name.len--;
    if (!name.len)
        return escrow_fail(err, "path cannot be null nor empty");
    const char *dot = memchr(name.ptr, '.', name.len);
    if (escrow_is_metadata(dot ? slice(name.ptr, dot) : name))
        return escrow_fail(err,
                           "[%.*s] is metadata, which only a pipeline in the cluster can use (for "
                           "a field of that name in the document, write _source.%.*s)",
                           ESCROW_STR_ARG(name), ESCROW_STR_ARG(name));
    if (starts_with(name, "_ingest.") && (writes || !is_readable_ingest(name)))
        return escrow_fail(err, "only a pipeline in the cluster can %s [%.*s]",
                           writes ? "write" : "read", ESCROW_STR_ARG(name));
    path->len = 0;
    for (size_t i = 0; i < name.len; i++) {
        if (name.ptr[i] == '\\')
            escrow_buf_add_char(path, '\\');
        escrow_buf_add_char(path, name.ptr[i]);
    }
    return 0;
}

int path_missing(struct escrow_change *change, str path, struct escrow_err *err)
{
    const char *end = path.ptr + path.len, *dot;
    const char *name = path.ptr + (starts_with(path, "_source.") ? strlen("_source.") : 0);
    while ((dot = memchr(name, '.', (size_t)(end - name))) &&
           host->get(change, slice(path.ptr, dot)).ptr)
        name = dot + 1;
    return escrow_fail(err, "field [%.*s] not present as part of path [%.*s]",
                       ESCROW_STR_ARG(slice(name, dot ? dot : end)), ESCROW_STR_ARG(path));
}
