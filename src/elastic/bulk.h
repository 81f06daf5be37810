/* Writes `_bulk` requests, reads their answers, and finds which answer is whose. No I/O. */
#ifndef ELASTIC_BULK_H
#define ELASTIC_BULK_H

#include "base/buf.h"
#include "base/failure.h"

enum bulk_op {
    BULK_INDEX,
    BULK_CREATE,
    BULK_DELETE,
    BULK_UPDATE /* its body is that of `_update` */
};

/* Its texts are valid UTF-8. */
struct bulk_action {
    enum bulk_op op;
    str index, id;
    str routing, pipeline; /* or absent */
    int64_t version;       /* an external one; -1: none */
    bool strict;           /* an equal version is refused too */
    str body;              /* on one line */
};

/* What bulk_read() needs, but for versions. `status` is in every item, so none is filtered away. */
#define BULK_FILTER_PATH                                                                           \
    "items.*.status,items.*._index,items.*._id,items.*._seq_no,items.*._primary_term,"             \
    "items.*.result,items.*.error,items.*.failure_store,items.*._shards.failed"

void bulk_add(struct buf *request, const struct bulk_action *action);
/* Appends the path of a request whose answer holds only what bulk_read() needs. */
void bulk_path(struct buf *out, int64_t timeout_ms, bool with_versions);

/* One item of an answer; it points into the answer. */
struct bulk_item {
    int status;
    str span, op;                          /* the whole item, and the raw name of its action */
    str index, id;                         /* raw, as for span_name_is(); absent when null */
    str error;                             /* a span, or absent */
    int64_t seq_no, primary_term, version; /* -1, 0 and -1 when absent */
    bool noop;                             /* an ingest pipeline dropped it */
    bool replicas_failed;                  /* it was written, but not to every copy */
    bool diverted;                         /* it was refused, and put in the failure store */
};

/* Zero it at first; it keeps its memory from one answer to the next. */
struct bulk_answer {
    struct bulk_item *items;
    size_t count, cap;
};

int bulk_read(struct bulk_answer *answer, str body, struct escrow_err *err);
/* The answer to a single-document write, as an item. False when it is no JSON object. */
bool bulk_read_single(struct bulk_item *item, int status, str body);
/* Why an item failed. */
void bulk_failure(const struct bulk_item *item, struct failure *failure);
/* Whether it was refused for the version that is stored. Other things answer 409 too. */
bool bulk_is_version_conflict(const struct bulk_item *item);
/* Whether it is an update of a document that is absent. */
bool bulk_lacks_document(const struct bulk_item *item);
/* Whether it was refused for having an ID, as by a time series. */
bool bulk_refuses_id(const struct bulk_item *item);
/* That version, from its failure; or -1. */
int64_t bulk_stored_version(const struct failure *failure);
/* Whether the cluster gave up waiting for a shard of the index. */
bool bulk_lacks_shard(const struct failure *failure);
void bulk_answer_free(struct bulk_answer *answer);

/* What was sent, and the item that is certainly its answer, or NULL. */
struct bulk_pair {
    str index, id;
    const struct bulk_item *item;
};

/* Sets each pair's item. A cluster may leave items out, swap them, and rename their documents. */
void bulk_match(const struct bulk_answer *answer, struct bulk_pair *pairs, size_t count);

#endif
