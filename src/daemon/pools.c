#include "daemon/pools.h"

#include "base/mem.h"
#include "elastic/discover.h"

int pools_check(const struct conf_elastic *elastic, struct escrow_err *err)
{
    struct http *http =
        discover_check_allowed(&elastic->discover, err) < 0 ? NULL : http_open(elastic, err);
    int result = http ? 0 : -1;
    http_close(&http);
    return result;
}

struct pool *pools_take(struct pools *pools, const struct conf *conf, const struct conf_flow *flow,
                        struct escrow_err *err)
{
    const struct conf_elastic *elastic = conf_cluster_of(conf, flow);
    struct pool *pool = pools->first;
    while (pool && pool->elastic->settings != elastic->settings)
        pool = pool->next;
    if (pool) {
        pool->users++;
        return pool;
    }
    pool = mem_alloc(sizeof *pool);
    *pool = (struct pool){pools->first, conf_hold(conf), elastic, .users = 1};
    pools->first = pool;
    if (!(pool->http = http_open_beside(pools->hub, elastic, err)) ||
        (elastic->discover.count && !(pool->topology = topology_new(elastic, pool->http, err))))
        pools_give_back(pools, &pool);
    return pool;
}

void pools_give_back(struct pools *pools, struct pool **pool_inout)
{
    struct pool *pool = *pool_inout, **link = &pools->first;
    *pool_inout = NULL;
    if (!pool || --pool->users > 0)
        return;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    http_close(&pool->http);
    topology_free(&pool->topology);
    conf_free(&pool->conf);
    free(pool);
}

void pools_step(const struct pools *pools, int64_t now_ms)
{
    for (const struct pool *pool = pools->first; pool; pool = pool->next)
        if (pool->topology)
            topology_step(pool->topology, now_ms);
}
