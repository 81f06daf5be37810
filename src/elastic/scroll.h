/*
 * Scrolls, several at a time. Each part's next page is on its way while this one is visited, and
 * each part must give exactly as many hits as its first page promised.
 */
#ifndef ELASTIC_SCROLL_H
#define ELASTIC_SCROLL_H

#include "elastic/search.h"

struct scroll;

struct scroll_options {
    bool seq_no;        /* hits have `seq_no` and `primary_term` */
    bool index;         /* hits have `index` */
    const char *source; /* the JSON value of _source, or NULL for none; borrowed */
    hit_visit *visit;   /* makes no call to the cluster */
    void *arg;
    int most_page; /* hits in one answer, or 0 for as many as may be */
};

struct scroll_part {
    const char *index;
    int shard;  /* -1: all */
    str query;  /* or absent */
    int window; /* the index's max_result_window */
    size_t tag; /* for the visitor */
};

struct scroll *scroll_new(struct search *search, const struct scroll_options *options);
/* Also frees the contexts that are still open in the cluster, even after an interruption. */
void scroll_free(struct scroll **scroll);
/* Copies the part. */
void scroll_add(struct scroll *scroll, const struct scroll_part *part);
/* Reads every part that was added. */
int scroll_run(struct scroll *scroll, struct escrow_err *err);

#endif
