#include "common/path.h"

int path_from_name(struct escrow_buf *path, str name, bool writes, struct escrow_err *err)
{
    while (name.len && name.ptr[name.len - 1] == '.')
        name.len--;
    if (!name.len)
        return escrow_fail(err, "path cannot be null nor empty");
    if (writes && escrow_str_is(name, "_type"))
        return escrow_fail(err, "[_type] cannot be set: indices no longer have types");
    path->len = 0;
    for (const char *slash; (slash = memchr(name.ptr, '\\', name.len));) {
        escrow_buf_add(path, slice(name.ptr, slash + 1));
        escrow_buf_add_char(path, '\\');
        name = slice(slash + 1, name.ptr + name.len);
    }
    escrow_buf_add(path, name);
    return 0;
}

void path_add_member(struct escrow_buf *path, str name)
{
    for (size_t i = 0; i < name.len; i++) {
        if (name.ptr[i] == '\\' || name.ptr[i] == '.')
            escrow_buf_add_char(path, '\\');
        escrow_buf_add_char(path, name.ptr[i]);
    }
}

int path_missing(struct escrow_change *change, str path, struct escrow_err *err)
{
    const char *end = path.ptr + path.len, *dot;
    bool prefixed = starts_with(path, "_source.") || starts_with(path, "_ingest.");
    const char *name = path.ptr + (prefixed ? strlen("_source.") : 0);
    while ((dot = memchr(name, '.', (size_t)(end - name))) &&
           host->kind(change, slice(path.ptr, dot)) != ESCROW_ABSENT)
        name = dot + 1;
    return escrow_fail(err, "field [%.*s] not present as part of path [%.*s]",
                       ESCROW_STR_ARG(slice(name, dot ? dot : end)), ESCROW_STR_ARG(path));
}

int path_not_string(str path, str value, struct escrow_err *err)
{
    return escrow_fail(err, "field [%.*s] holds [%.*s], which is not a string",
                       ESCROW_STR_ARG(path), ESCROW_STR_ARG(value));
}
