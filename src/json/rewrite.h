/* One edit at any depth, made by copying a value in a single pass. For doc.c. */
#ifndef JSON_REWRITE_H
#define JSON_REWRITE_H

#include "base/buf.h"

struct rewrite {
    str path;  /* the whole of it, for messages */
    str value; /* absent to remove */
    struct buf *out;
    struct escrow_err *err; /* unused when removing */
    bool found;
};

/* Appends `span` with the edit made at `path` within it. */
int rewrite_span(struct rewrite *edit, str span, str path);
/* Appends `"name":value`, the value inside new objects for the rest of the path. */
int rewrite_new_member(struct rewrite *edit, str name, str path);

#endif
