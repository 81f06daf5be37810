/*
 * Reading from the cluster, for a command. Calls block, and fail rather than give a part of the
 * answer: a failed shard comes as HTTP 200 with fewer hits. One thread.
 */
#ifndef ELASTIC_SEARCH_H
#define ELASTIC_SEARCH_H

#include "elastic/http.h"
#include "json/scan.h"

struct search {
    const struct conf_elastic *conf;
    struct http *http;
    /* Called while waiting; a failure ends the call. */
    int (*tick)(struct escrow_err *err);
    size_t parallel; /* scrolls or counts at a time */
    int most_page;   /* hits in one answer */
    /* The last search_call(). */
    struct buf answer;
    int status; /* 0: none */
    bool waiting;
};

/* One document, borrowed from the answer. */
struct hit {
    str index, id;
    str routing; /* or absent */
    bool found;
    int64_t version, seq_no, primary_term; /* -1 when not asked for */
    str source;                            /* or absent */
    str error;                             /* _mget only */
};

/* Non-zero ends the reading and is returned. */
typedef int hit_visit(void *arg, const struct hit *hit, size_t tag);

/* What surrounds the hits in a search's answer. Spans. */
struct page {
    str scroll_id, hits, aggregations;
    int64_t total; /* -1 unless exact */
};

int search_open(struct search *search, const struct conf_elastic *conf,
                int (*tick)(struct escrow_err *err), struct escrow_err *err);
void search_close(struct search *search);
/* Ends the requests under way, without their callbacks. */
void search_abandon(struct search *search);
int64_t search_timeout_ms(const struct search *search);
/* Says what the cluster refused, and gives -1. */
int search_refusal(const struct http_answer *answer, struct escrow_err *err);

/*
 * Sends a request that is safe to repeat, to /INDEX and then `rest`, or to `rest` alone when
 * `index` is NULL. Fails unless the answer is a success and JSON; `status` and `answer` tell more.
 */
__attribute__((format(printf, 6, 7))) int search_call(struct search *search, const char *method,
                                                      const char *index, str body,
                                                      struct escrow_err *err, const char *rest,
                                                      ...);
/* Fails unless every shard answered in time. Sets `scroll_id` even then, so that it can be freed.
 */
int search_parse_page(str answer, struct page *page_out, struct escrow_err *err);
/* Visits an array of hits, or of _mget's docs. With `number`, tags count up from `tag`. */
int search_each_hit(str array, hit_visit *visit, void *arg, size_t tag, bool number);

/* Appends the query for these IDs. */
void search_add_ids(const str *ids, size_t count, struct buf *out);
/* Counts what `query` matches in one shard, or in all with -1. `aggs` is JSON or NULL. */
int search_count(struct search *search, const char *index, int shard, str query, const char *aggs,
                 struct page *page_out, struct escrow_err *err);
/* Its two halves, for counts.c. The first appends what follows the index in the path. */
void search_add_count(int shard, str query, const char *aggs, struct buf *path, struct buf *body);
int search_parse_count(str answer, const char *index, struct page *page_out,
                       struct escrow_err *err);

/* Reads the buckets of a histogram named "h" on whole numbers. */
struct buckets {
    struct scan scan;
};

struct bucket {
    int64_t key, count;
    str whole; /* for its own aggregations */
};

void buckets_start(struct buckets *buckets, const struct page *page);
bool buckets_next(struct buckets *buckets, struct bucket *bucket_out);
/* A whole number that the cluster wrote as a double, such as 1.2E7. False past 2^53. */
bool search_whole_number(str span, int64_t *value_out);

/* Gathers the documents of one realtime _mget. Zero it, and free `body`. */
struct mget {
    struct buf body;
    size_t count;
};

void mget_add(struct mget *mget, const char *index, str id, str routing);
/* Visits each in order, found or not, tagged from 0, and empties `mget`. */
int mget_send(struct search *search, struct mget *mget, bool source, hit_visit *visit, void *arg,
              struct escrow_err *err);

#endif
