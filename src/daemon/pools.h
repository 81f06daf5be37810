/* The daemon's connections: a pool for each cluster, which its flows share. One poll serves all. */
#ifndef DAEMON_POOLS_H
#define DAEMON_POOLS_H

#include "elastic/topology.h"

struct pool {
    struct pool *next;
    struct conf *conf; /* held, for `elastic` */
    const struct conf_elastic *elastic;
    struct http *http;
    struct topology *topology; /* or NULL */
    size_t users;
};

/* Zero it, and set `hub`. */
struct pools {
    struct http *hub; /* the one to poll */
    struct pool *first;
};

/* Checks a cluster's settings without connecting. */
int pools_check(const struct conf_elastic *elastic, struct escrow_err *err);
struct pool *pools_take(struct pools *pools, const struct conf *conf, const struct conf_flow *flow,
                        struct escrow_err *err);
void pools_give_back(struct pools *pools, struct pool **pool);
void pools_step(const struct pools *pools, int64_t now_ms);

#endif
