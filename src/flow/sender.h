/* Makes up a flow's requests, says when the next is due, and takes in the answers. */
#ifndef FLOW_SENDER_H
#define FLOW_SENDER_H

#include "flow/order.h"

enum batch_kind {
    BATCH_BULK,
    BATCH_FETCH,
    BATCH_SWEEP,
    BATCH_CHECK,
    BATCH_PROBE, /* a bulk request without items: does anything get through? */
};

/* One request. It has taken the slots of its changes. */
struct batch {
    struct batch *next;
    struct sender *sender;
    enum batch_kind kind;
    struct http_request request;
    struct buf path, body;
    struct change **changes;
    size_t count, cap, most;
    struct target *target; /* of a check */
    size_t to;
    int64_t sent_ms;
};

static inline bool batch_writes(const struct batch *batch)
{
    return batch->kind == BATCH_BULK || batch->kind == BATCH_SWEEP;
}

struct sender {
    struct parts *parts;
    struct order *order;
    struct batch *flying, *spare;
    struct batch *planned; /* made up, and not sent: halves of a refused request, fetches, sweeps */
    size_t flying_count, concurrency, bulk_bytes;
    uint32_t pauses; /* requests in a row that came to nothing */
    int64_t paused_until_ms;
    int64_t passed_ms;        /* when the last bulk request that got its items answered was sent */
    int64_t patient_until_ms; /* the cluster is slow, and gets the whole timeout */
    int64_t reads_far_until_ms;
    bool needs_probe;
    bool halted;  /* nothing is sent */
    bool hurried; /* a small batch waits for no company */
    struct bulk_answer answer;
    struct buf merged;
    struct bulk_pair *pairs;
    size_t pairs_cap;
    uint64_t replica_failures;
    struct log_limit replica_complaints;
    /* Called after a target's check has been answered; or NULL. */
    void (*checked)(void *arg, struct target *target, str answer);
    void *checked_arg;
};

void sender_init(struct sender *sender, struct parts *parts, struct order *order);
/* Gives up on the requests in flight, whose `done` is never called, and on those planned. */
void sender_abandon(struct sender *sender);
void sender_free(struct sender *sender);
/* Gives back the slots of the batches that are planned. */
void sender_unplan(struct sender *sender);
int64_t sender_due_ms(const struct sender *sender);
const struct http_request *sender_next(struct sender *sender);

/* answers.c. Gives how many of its first changes are waiting to be sent again, in halves. */
size_t answers_take(struct batch *batch, const struct http_answer *answer);

#endif
