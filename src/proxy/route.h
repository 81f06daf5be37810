/* What a request's method and URL ask for. No I/O. */
#ifndef PROXY_ROUTE_H
#define PROXY_ROUTE_H

#include "proxy/request.h"

enum route_kind {
    ROUTE_INVALID, /* not a path that may be put after a node's address */
    ROUTE_OTHER,   /* no document write, or one whose answer is not JSON */
    ROUTE_BULK,
    ROUTE_SINGLE
};

/* Zero it at first. It borrows the URL. */
struct route {
    enum route_kind kind;
    bool deletes_by_query; /* with ROUTE_OTHER */
    str path, query;       /* as they came */
    str after_index;       /* the rest of a single write's path */
    /* A single write without its body; of a bulk, what the URL says of every item. */
    struct request_item item;
    str filter_path; /* decoded, or absent */
    struct buf decoded;
};

void route_read(struct route *route, const char *method, str url);
void route_free(struct route *route);
/*
 * Appends the URL for the cluster, with a `filter_path` that also keeps what the scribe needs.
 * `sent` is a single write as a rule has changed it, or NULL.
 */
void route_write(const struct route *route, const struct request_item *sent, struct buf *out);

#endif
