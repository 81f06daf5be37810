/* The indices that a flow's changes address, and what the cluster says their names stand for. */
#ifndef FLOW_TARGETS_H
#define FLOW_TARGETS_H

#include "elastic/hidden.h"
#include "elastic/target.h"
#include "elastic/topology.h"
#include "flow/context.h"

struct target {
    uint32_t name; /* in the ledger */
    str text;      /* as the flow's templates give it */
    str address;   /* what requests name: the same, but during a rebuild */
    uint32_t address_name;
    struct placement *placement; /* with discovery */
    bool names_itself; /* a time series, which makes IDs of its documents' dimensions and times */
    bool declared;     /* the config names it, so a refusal is a mistake there */

    /* A keyed flow asks what the name stands for: before it first sends, and then now and then. */
    bool checked;
    bool needs_stats; /* the question to ask next is whether it has ever been written to */
    bool was_seen;    /* a check has been answered */
    int64_t check_due_ms;
    char *refusal; /* why nothing may be sent there, or NULL */
    struct target *next_to_check;

    /* These two are learned only when a change needs them, and are good until then. */
    int64_t history_until_ms, hidden_until_ms;
    enum target_history history;
    struct hidden *hidden; /* NULL when this user may not look */
    bool needs_hidden, asks_for_hidden;
    /* Where documents move: a u32 routing that leads to each shard, also learned on need. */
    struct buf routings;
    size_t routings_lacking;
    uint32_t next_routing;
    int64_t routings_until_ms;
    bool needs_routings, asks_for_routings;
    char *no_routings; /* why they cannot be had, or NULL */
    bool is_unseen;    /* this user may not ask what it stands for */

    /* The indices whose answers count as its own, by name; and one that is being checked. */
    struct buf concretes;
    uint32_t last_concrete, new_concrete;
    uint32_t asks_for_concrete; /* what `new_concrete` was when the check was sent */
};

struct targets {
    struct context *context;
    struct topology *topology; /* or NULL */
    struct table by_text;
    struct target *last, *to_check;
    size_t unchecked;  /* nothing is sent while there are any */
    bool any_seen;     /* a check has been answered */
    bool any_was_used; /* it had been written to before this process sent anything there */
};

void targets_free(struct targets *targets);
struct target *targets_get(struct targets *targets, str index);
/* Whether the target's `history`, or its `hidden`, is recent. If not, nothing is sent until it is.
 */
bool targets_know_history(struct targets *targets, struct target *target);
bool targets_know_hidden(struct targets *targets, struct target *target);
/* The same for its `routings`, or else its `no_routings`. */
bool targets_know_routings(struct targets *targets, struct target *target);
void targets_forget_routings(struct target *target);
/* The `to` of a request for that document. */
size_t targets_destination(const struct targets *targets, const struct target *target,
                           bool has_pipeline, str routing);

static inline bool targets_are_unused(const struct targets *targets)
{
    return targets->any_seen && !targets->any_was_used;
}

/* Has it checked, if that is due. */
void targets_recheck(struct targets *targets, struct target *target);
/* Takes the next that is to be checked, and appends the path to GET; or gives NULL. */
struct target *targets_next_check(struct targets *targets, struct buf *path_out);
/* With a status of 0 there was no answer, and it is asked again. */
void targets_take_check(struct targets *targets, struct target *target, int status, str answer);
/*
 * Whether a keyed change that `concrete` answered for is where readers will look for it. If that is
 * not known, the target is checked before anything more is sent.
 */
bool targets_accept(struct targets *targets, struct target *target, uint32_t concrete);

#endif
