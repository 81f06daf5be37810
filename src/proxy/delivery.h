/*
 * Takes one request's items to their outcomes, in as many rounds with the cluster as that needs: it
 * filters them, finds the items that spoil a whole request, and sends again what a rule has mended.
 * It does no I/O but the ledger's. One thread.
 *
 * Fill `request`; call delivery_begin(), and delivery_claim() until it succeeds. While
 * delivery_next() gives a round, send it and pass on the answer. Then call delivery_record().
 */
#ifndef PROXY_DELIVERY_H
#define PROXY_DELIVERY_H

#include "elastic/http.h"
#include "map/decode.h"
#include "proxy/exchange.h"

enum delivery_kind {
    DELIVERY_BULK,
    DELIVERY_SINGLE, /* one item, which goes to a URL of its own */
    DELIVERY_REPLAY  /* each item is the held change whose number delivery_begin() was given */
};

struct delivery_options {
    struct ledger *ledger;
    struct scribe *scribe;
    struct body_filters *filters; /* or NULL */
    bool vouches_for_held;        /* see `answer_held` */
    bool observes;                /* one round, and the cluster's own answer */
};

enum delivery_round {
    DELIVERY_DONE,
    DELIVERY_AS_IT_CAME,
    DELIVERY_CHANGED, /* `body` has the items; a single write is `single` */
    DELIVERY_PROBE, /* `body`, a bulk of no items: is the fault the request's own, or its user's? */
};

/* What has become of one item so far. */
struct delivery_item {
    enum {
        ITEM_OPEN,
        ITEM_ACKED,
        ITEM_DROPPED,
        ITEM_FAILED
    } state;
    uint32_t attempts;
    struct bulk_item answer; /* its span is absent unless the cluster answered this very item */
    struct delivery_extra *extra;
};

/* What few items need. */
struct delivery_extra {
    struct request_item sent;
    bool changed, mended, decided;
    uint32_t resends;
    struct failure failure; /* the last one; for a drop, its reason says why */
    struct rules_decision decision;
};

/* Zero it at first; it keeps its memory from one request to the next. */
struct delivery {
    struct request request;
    /* Of the round to send. */
    struct buf body;
    const struct request_item *single;

    const struct delivery_options *options;
    enum delivery_kind kind;
    const uint64_t *numbers;
    int64_t began_ms;
    struct delivery_item *items;
    size_t *picked; /* the places of the round's items */
    struct bulk_pair *pairs;
    size_t cap, picked_count, first_open, window, rounds;
    enum delivery_round round;
    struct bulk_answer parsed;
    struct table applied; /* index and ID, to the last item that may have been written */
    struct buf claims;

    struct http_answer whole; /* the cluster's last answer to items */
    str first_answer;
    struct buf first_body;
    bool needs_probe;
    bool vouched;  /* the cluster has let these credentials in */
    bool given_up; /* no item has an outcome, and `whole` says why */
    bool verbatim; /* `whole` answers the request as the client sent it */
};

struct body_filters {
    struct conf_flow flow; /* what the two are opened with */
    struct decoder *decoder;
    struct filters filters;
};

void delivery_close_filters(struct body_filters **filters);
/* Sets *filters_out to the filters of the config's proxy, or to NULL when it has none. */
int delivery_open_filters(const struct conf *conf, struct body_filters **filters_out,
                          struct escrow_err *err);
/* Filters the record's value. *edited_out is absent if it is unchanged, and lasts until the next
 * call. */
enum escrow_verdict delivery_filter(struct body_filters *filters, const struct record *record,
                                    str *edited_out, struct failure *failure);

/* The arguments outlive the delivery. `numbers` is NULL except in a replay. */
void delivery_begin(struct delivery *delivery, const struct delivery_options *options,
                    enum delivery_kind kind, const uint64_t *numbers);
/*
 * False while a replay and a client's delete would meet on one document: `create` is no guard
 * against a delete that lands just before it.
 */
bool delivery_claim(struct delivery *delivery);
enum delivery_round delivery_next(struct delivery *delivery);
/* Copies the answer, or takes the bytes of `holder`, which has its body and may be NULL. */
void delivery_answer(struct delivery *delivery, const struct http_answer *answer,
                     struct buf *holder);
/* Whether every item is acked and clears no held change, so that the reply need not wait. */
bool delivery_is_routine(const struct delivery *delivery);
/* True when held changes came or went, so that the ledger must be synced before the reply. */
bool delivery_record(struct delivery *delivery, struct outcome_counts *totals);
/* Gives up its claims, and forgets the request. */
void delivery_clear(struct delivery *delivery);
void delivery_free(struct delivery *delivery);

/* The bytes that each item costs, besides its text. */
#define DELIVERY_ITEM_BYTES                                                                        \
    (sizeof(struct request_item) + sizeof(struct delivery_item) + 2 * sizeof(struct bulk_item))

#endif
