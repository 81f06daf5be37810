/* What the proxy tells its client, in the cluster's own shapes. No I/O. */
#ifndef PROXY_REPLY_H
#define PROXY_REPLY_H

#include "proxy/delivery.h"
#include "proxy/trim.h"

struct reply {
    int status;
    str body;
    bool is_clusters; /* the headers of the cluster's last answer describe it */
};

/* The body is in the delivery or in `scratch`. `trim` may be NULL. */
struct reply reply_to_delivery(const struct delivery *delivery, const struct trim *trim,
                               struct buf scratch[2]);
/* The body is in `out`. */
struct reply reply_error(struct buf *out, int status, const char *type, const char *reason);
/* For a request that the cluster did not answer. */
struct reply reply_unanswered(struct buf *out, const struct http_answer *answer);

#endif
