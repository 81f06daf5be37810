/* search_count(), several at a time. Zero it but for `search`, and clear it even after a failure.
 */
#ifndef ELASTIC_COUNTS_H
#define ELASTIC_COUNTS_H

#include "elastic/search.h"

struct count {
    const char *index; /* borrowed until the visit, as is `aggs` */
    int shard;
    str query; /* copied */
    const char *aggs;
    /* Called from a later call here, in any order. It makes no call to the cluster. */
    int (*visit)(void *arg, int64_t tag, const struct page *page, struct escrow_err *err);
    void *arg;
    int64_t tag;
};

struct counts {
    struct search *search;
    struct asking *askings; /* search->parallel of them */
};

/* Waits first, if as many are under way as may be. */
int counts_ask(struct counts *counts, const struct count *count, struct escrow_err *err);
/* Returns when all have been visited. */
int counts_wait(struct counts *counts, struct escrow_err *err);
void counts_clear(struct counts *counts);

#endif
