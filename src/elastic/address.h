/* How `_bulk`, `_mget` and `_simulate` name a document. */
#ifndef ELASTIC_ADDRESS_H
#define ELASTIC_ADDRESS_H

#include "json/span.h"

/* Appends the members "_index", "_id" and "routing", without braces. The last two may be absent. */
static inline void address_add(struct buf *out, str index, str id, str routing)
{
    buf_add(out, STR("\"_index\":"));
    span_quote(index, out);
    if (id.ptr) {
        buf_add(out, STR(",\"_id\":"));
        span_quote(id, out);
    }
    if (routing.ptr) {
        buf_add(out, STR(",\"routing\":"));
        span_quote(routing, out);
    }
}

#endif
