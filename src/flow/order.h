/*
 * The three rules of docs/guarantees.md#order: which change of an ID is sent next, when, and at
 * what version.
 *
 *   1. Ask the source before sending what may be old.
 *   2. On a 409, ask; if nothing is newer, write at the stored version plus one.
 *   3. Outwait unknown outcomes.
 */
#ifndef FLOW_ORDER_H
#define FLOW_ORDER_H

#include "ask/ask.h"
#include "flow/decide.h"
#include "flow/moves.h"

/* The requests of one ID that got no answer. */
struct unanswered {
    TAILQ_ENTRY(unanswered) link;
    struct hash key;
    struct position position; /* of the change with the highest version */
    int64_t version, until_ms;
};

struct order {
    struct parts *parts;
    struct moves moves;
    struct table unanswered;
    TAILQ_HEAD(, unanswered) by_time;
    /* Slots that are taken for the next ask, and for the one under way. */
    struct buf to_ask, asked;
    struct ask ask;
    int64_t answered_ms;
    bool is_asking;
    bool wants_lanes;              /* a replay waits to hear which lanes this host gets */
    int64_t wants_anchor_until_ms; /* a replay waits for a lane that must read its anchor first */
};

enum order_step {
    ORDER_SEND,  /* it may go now, at its `version` */
    ORDER_FETCH, /* the stored document must be read first */
    ORDER_SWEEP, /* it has landed, and has shards left to sweep */
    ORDER_TAKEN, /* it has ended, waits or is being asked about: its slot is the caller's no more */
};

void order_init(struct order *order, struct parts *parts);
void order_free(struct order *order);
/* Forgets the requests that can land no more. */
void order_step(struct order *order);

/* The change of a taken slot whose turn it is, or NULL when it is empty. */
struct change *order_choose(const struct slot *slot);
enum order_step order_prepare(struct order *order, struct change *change);
/* Whether its version must be above the stored one, rather than no lower. */
bool order_is_strict(const struct context *context, const struct change *change);

/* The change's request may have been applied, or may still be. */
void order_note_unanswered(struct order *order, struct change *change);
/* These two give back the slot. `doc` is the change's item of an _mget. */
void order_take_conflict(struct order *order, struct change *change, const struct failure *failure);
void order_take_stored(struct order *order, struct change *change, str doc);

/* What to ask the source, or NULL. There is one ask at a time, and it lives until it is answered.
 */
struct ask *order_next_ask(struct order *order);
void order_take_answers(struct order *order);

#endif
