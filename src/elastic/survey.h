/* What a name stands for in the cluster: its concrete indices, their shards and their histories. */
#ifndef ELASTIC_SURVEY_H
#define ELASTIC_SURVEY_H

#include "elastic/hidden.h"
#include "elastic/route.h"
#include "elastic/search.h"

struct shard_history {
    char id[128];       /* the index's UUID and the shard's history_uuid */
    int64_t max_seq_no; /* the last write */
    int64_t checkpoint; /* every copy has every write up to here */
};

struct concrete {
    char *name;
    char *default_pipeline, *final_pipeline; /* or NULL */
    bool routed_by_key;                      /* a document's shard follows from its routing alone */
    bool tells_shards, has_seq_nos;
    int64_t created_ms;
    struct hidden *hidden;         /* by survey_learn_hidden() */
    struct route route;            /* `slots` is set by survey_learn_route() */
    struct shard_history *history; /* one for each shard, by survey_learn_history() */
};

struct survey {
    char *name;          /* an index, alias, data stream or pattern */
    char *routing;       /* what an alias gives the documents that have none; or NULL */
    bool filtered;       /* an alias that shows only some documents */
    int window;          /* the most hits in a page */
    int terms;           /* the most terms in a query */
    bool is_time_series; /* its IDs are of its own making */
    bool hides_shards;   /* so it cannot be read shard by shard */
    uint32_t most_shards;
    struct concrete *concretes; /* none when nothing has that name */
    size_t count;
};

/* Zero `survey_out` first; clear it even after a failure. */
int survey_take(struct search *search, const char *name, struct survey *survey_out,
                struct escrow_err *err);
void survey_clear(struct survey *survey);
/* Adds a concrete index of which only the name is known. It moves `concretes`. */
void survey_add(struct survey *survey, str concrete);
/* The number of the concrete index, or -1. */
int survey_find(const struct survey *survey, str concrete);
bool survey_has_seq_nos(const struct survey *survey);
/*
 * Whether an event may have gone with an index that was rolled over and then deleted. `acked_in` is
 * the index that took it; where that is absent, its record's time decides.
 */
bool survey_has_retired(const struct survey *survey, str acked_in, int64_t time_ms);
int survey_learn_hidden(struct search *search, struct concrete *concrete, struct escrow_err *err);
/* Makes every write searchable; `names` has commas between. 1 done, 0 not permitted, -1 failed. */
int survey_refresh(struct search *search, const char *names, struct escrow_err *err);

/* These two give 1, or 0 with the reason in `err` when the cluster will not tell or disagrees. */
int survey_learn_history(struct search *search, struct concrete *concrete, struct escrow_err *err);
/* Confirms the routing hash against _search_shards. */
int survey_learn_route(struct search *search, struct concrete *concrete, struct escrow_err *err);

#endif
