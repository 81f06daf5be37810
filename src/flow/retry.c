/* Held changes with a retry time. Those of a blocked index go one at a time until one lands. */
#include "flow/core.h"

enum {
    LOOK_AGAIN_MS = 1000,
    MOST_A_TURN = 4096 /* those that send nothing use up no room */
};

void retry_schedule(struct flow *flow, const struct ledger_held *held, int64_t due_ms)
{
    if (!flow->options.has_source)
        return;
    struct heap *heap = &flow->retries;
    if (held->flags & HELD_GATED && held->index)
        heap = &flow_target(flow, ledger_name_text(flow->ledger, held->index))->retries;
    heap_push(heap, due_ms, (union heap_value){.number = held->number});
    flow->retries_due_ms = clock_earlier(flow->retries_due_ms, due_ms);
}

void retry_load(struct flow *flow)
{
    flow->totals.held = 0;
    for (struct ledger_held *held = NULL; (held = ledger_held_next(flow->ledger, held));) {
        if (held->flow != flow->name)
            continue;
        flow->echoes += (held->flags & HELD_ECHO) != 0;
        flow->totals.held += !(held->flags & HELD_ECHO);
        /* Whatever blocked an index may have been mended before this start. */
        if (held->retry_ms)
            retry_schedule(flow, held,
                           held->flags & HELD_GATED && !(held->flags & HELD_ECHO) ? flow->now_ms
                                                                                  : held->retry_ms);
    }
}

void retry_note_target(struct flow *flow, struct target *target, bool blocked)
{
    if (!blocked) {
        if (target->blocked_tries)
            flow->retries_due_ms = flow->now_ms;
        target->blocked_tries = 0;
    } else if (!target->blocked_tries) {
        target->probe_ms = flow->now_ms + flow_backoff_ms(flow, ++target->blocked_tries);
    }
}

/*
 * Only a lane that has seen every record since knows that no later change of the ID exists. 1 if
 * so; 0 if that is not known yet; -1 if not, and then `escrow replay --held` reads ahead to see.
 */
static int has_seen_since(const struct flow *flow, const struct ledger_held *held)
{
    if (!flow->options.flow->kafka || !flow->keyed || held->flags & HELD_ECHO)
        return 1;
    const struct lane *lane = lane_named(flow, held->source);
    return !lane ? 0 : held->offset >= lane->progress.seen_from || lane->progress.vouched ? 1 : -1;
}

/* Takes the heap's first. True if that sent a change on its way. */
static bool feed_one(struct flow *flow, struct heap *heap)
{
    struct ledger_held *held = ledger_held_get(flow->ledger, heap_pop(heap).number);
    if (!held || held->busy || !held->retry_ms)
        return false;
    int seen = has_seen_since(flow, held);
    if (seen > 0 && intake_held(flow, held, NULL, 0))
        return true;
    if (seen >= 0)
        retry_schedule(flow, held, flow->now_ms + (seen ? DECODER_WAIT_MS : LOOK_AGAIN_MS));
    else
        log_limited(&flow->holds,
                    "flow %s: another host has read past a held change; `escrow replay --held` "
                    "checks it and sends it",
                    flow->options.flow->name);
    return false;
}

static int64_t target_due_ms(const struct target *target)
{
    int64_t due_ms = heap_due_ms(&target->retries);
    return target->blocked_tries && target->probe_ms > due_ms ? target->probe_ms : due_ms;
}

static bool may_feed(const struct flow *flow, size_t *fed_inout)
{
    return (*fed_inout)++ < MOST_A_TURN && flow_has_room(flow) && !*flow->fatal.text &&
           !flow->draining;
}

void retry_feed(struct flow *flow)
{
    /* Before the first lease, the lanes that must vouch for the changes are not open. */
    if (flow->options.flow->kafka && !flow->lanes && flow->lease_until_ms == CLOCK_NEVER) {
        flow->retries_due_ms = flow->now_ms + DECODER_WAIT_MS;
        return;
    }
    size_t fed = 0;
    while (heap_due_ms(&flow->retries) <= flow->now_ms && may_feed(flow, &fed))
        feed_one(flow, &flow->retries);
    flow->retries_due_ms = CLOCK_NEVER;
    int64_t due_ms = CLOCK_NEVER;
    /* Feeding may add a target, and so reorder the table: one that is missed is met next turn. */
    size_t at = 0, count = flow->targets.count;
    for (struct target *target; (target = table_next(&flow->targets, &at));) {
        while (target_due_ms(target) <= flow->now_ms && may_feed(flow, &fed))
            if (feed_one(flow, &target->retries) && target->blocked_tries)
                target->probe_ms = flow->now_ms + flow_backoff_ms(flow, ++target->blocked_tries);
        due_ms = clock_earlier(due_ms, target_due_ms(target));
    }
    due_ms = clock_earlier(due_ms, count == flow->targets.count ? heap_due_ms(&flow->retries)
                                                                : flow->now_ms);
    flow->retries_due_ms = clock_earlier(flow->retries_due_ms, due_ms);
}

bool retry_is_owed(const struct flow *flow)
{
    if (!flow->options.has_source)
        return false;
    if (flow->echoes && flow->now_ms < flow->totals.unsafe_until_ms + LOOK_AGAIN_MS)
        return true;
    size_t at = 0;
    for (const struct target *target; flow->retries_due_ms <= flow->now_ms + DECODER_WAIT_MS &&
                                      (target = table_next(&flow->targets, &at));)
        if (!target->blocked_tries && heap_due_ms(&target->retries) <= flow->now_ms)
            return true;
    return heap_due_ms(&flow->retries) <= flow->now_ms;
}
