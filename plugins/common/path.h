/* From a field's name, as an ingest processor takes it, to a path for the host. */
#ifndef COMMON_PATH_H
#define COMMON_PATH_H

#include "common/filter.h"

/* Replaces `path`. Refuses an empty name, and `_type` as a place to write. */
int path_from_name(struct escrow_buf *path, str name, bool writes, struct escrow_err *err);
/* Appends the step to a member of just that name, dots and all. */
void path_add_member(struct escrow_buf *path, str name);
/* Fails, saying which part of the path the document lacks. */
int path_missing(struct escrow_change *change, str path, struct escrow_err *err);
int path_not_string(str path, str value, struct escrow_err *err);

/* Whether a top-level name may be the request's metadata, which stands among the fields. */
static inline bool path_is_metadata(str name)
{
    return escrow_is_metadata(name) || escrow_str_is(name, "_pipeline");
}

#endif
