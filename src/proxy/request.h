/* Reads and writes the items of another client's `_bulk` request. No I/O. */
#ifndef PROXY_REQUEST_H
#define PROXY_REQUEST_H

#include "base/buf.h"

enum request_op {
    REQUEST_INDEX,
    REQUEST_CREATE,
    REQUEST_UPDATE,
    REQUEST_DELETE
};

/* What keeps a write from landing on a document other than the one that it was meant for. */
enum guard_kind {
    GUARD_NONE,
    GUARD_SEQ_NO,
    GUARD_EXTERNAL,
    GUARD_EXTERNAL_GTE
};

struct guard {
    enum guard_kind kind;
    int64_t number; /* the sequence number, or the version */
    int64_t primary_term;
};

/* Its texts are unescaped, and point into the request's text or live as long as the request. */
struct request_item {
    enum request_op op;
    bool require_alias;
    bool garbled;                     /* only the op of its action line could be read */
    str action;                       /* the line as it came; absent in an item made by hand */
    str body;                         /* absent for a delete, and when the line is missing */
    str index, id, routing, pipeline; /* each may be absent */
    struct guard guard;               /* the client's own */
};

/* What the URL says of every item. Each may be absent. */
struct request_defaults {
    str index, routing, pipeline;
    bool require_alias;
};

/* Zero it at first; it keeps its memory from one text to the next. */
struct request {
    struct request_item *items;
    size_t count, cap;
    bool overflowed; /* the last read failed for too many items */
    struct buf kept; /* pointers to copies */
};

enum {
    REQUEST_MAX_ITEMS = 500000
};

/*
 * Bodies are not looked into. Fails, with no items, when a line names no action, for then nobody
 * can tell documents from actions. `defaults` may be NULL, and is borrowed as the text is.
 */
int request_read(struct request *request, str text, const struct request_defaults *defaults,
                 struct escrow_err *err);
/* A zeroed item at the end. */
struct request_item *request_add(struct request *request);
/* A terminated copy that lives until the next read. The absent string stays absent. */
str request_keep(struct request *request, str text);
void request_clear(struct request *request);
void request_free(struct request *request);

/* Appends the item's lines from its fields, with whatever else its action line said. */
void request_write(struct buf *out, const struct request_item *item);
/* What rules see and edit: the body, or an update's `doc`. Absent when there is none. */
str request_document(const struct request_item *item);
str request_op_name(enum request_op op);
bool request_op_named(str name, enum request_op *op_out);

/* From the texts of those four parameters, each of which may be absent. */
struct guard guard_of(str version_type, str version, str if_seq_no, str if_primary_term);

static inline bool guard_is_external(const struct guard *guard)
{
    return guard->kind == GUARD_EXTERNAL || guard->kind == GUARD_EXTERNAL_GTE;
}

#endif
