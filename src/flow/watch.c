/*
 * A watch flow's changes wait here, by ID, for the other shipper's acknowledgement. The ledger has
 * only an ID's latest, so one that came first is looked up, and one that comes later is heard.
 */
#include <inttypes.h>

#include "base/mem.h"
#include "flow/watching.h"

enum {
    JUDGE_EVERY_MS = 50
};

void watch_open(struct flow *flow)
{
    flow->watch = mem_zalloc(1, sizeof *flow->watch);
    flow->watch->conf = flow->options.flow->watch;
    watch_load_names(flow);
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    size_t at = 0;
    for (struct watched_lane *lane; (lane = table_next(&watch->lanes, &at));)
        free(lane);
    struct watched_target **targets = (struct watched_target **)watch->owned.ptr;
    for (size_t i = 0; i < watch->owned.len / sizeof(void *); i++) {
        buf_free(&targets[i]->others);
        free(targets[i]);
    }
    table_free(&watch->slots);
    table_free(&watch->lanes);
    table_free(&watch->targets);
    buf_free(&watch->owned);
    buf_free(&watch->strings);
    buf_free(&watch->payload);
    free(watch);
}

static bool is_passed(struct flow *flow, const struct change *change)
{
    return change->record.offset < watch_lane(flow->watch, change->origin.source)->committed;
}

void watch_forget(struct flow *flow, struct change *change)
{
    struct slot *slot = change->slot;
    order_remove(change);
    change->slot = NULL;
    change->watched = false;
    flow->watch->waiting--;
    if (!slot->newest) {
        table_remove(&flow->watch->slots, slot->key);
        free(slot);
    }
}

/* It only names the failure, so the ID's latest held changes are enough to go by. */
static bool is_held_by_shipper(struct flow *flow, const struct change *change)
{
    const struct ledger_held *held = NULL;
    for (int i = 0; i < WATCH_MAX_COMPARED &&
                    (held = ledger_held_previous_of(flow->ledger, change->key, held));
         i++)
        if (held->flow != flow->name)
            return true;
    return false;
}

/* No replay has looked in the topic first, so it may replace only what is known to be older. */
static void resend(struct flow *flow, struct change *change, const struct failure *failure,
                   const struct rules_decision *decision)
{
    struct ledger_entry ack;
    if ((change->guarded || change_is(change, HELD_DELETE)) &&
        watch_find_latest(flow, change, false, &ack)) {
        bool is_older = ack.flow == flow->name ? ack.source == change->origin.source
                                               : ack.time_ms < change->not_before_ms;
        if (!is_older) {
            outcome_hold(flow, change, failure,
                         "a rule would resend it, but the stored document may be newer", 0);
            return;
        }
        if (change->guarded && ack.version > 0 && !(ack.flags & LEDGER_DELETED))
            change->origin.floor = ack.version;
    }
    if (decision->body.ptr)
        change_set_body(flow, change, decision->body);
    decide_redirect(change, decision);
    order_add(flow, change);
}

static void miss(struct flow *flow, struct change *change)
{
    struct failure failure = {0};
    struct rules_decision decision;
    if (is_held_by_shipper(flow, change))
        failure_set(&failure, FAILURE_MISSED, "refused",
                    "the cluster refused a write of this ID by the shipper, which is held too");
    else
        failure_set(&failure, FAILURE_MISSED, "unacknowledged",
                    "group %s has passed it, and no acknowledgement was seen",
                    flow->watch->conf->group);
    decide_ask(flow,
               &(struct rules_case){
                   .failure = &failure,
                   .is_delete = change_is(change, HELD_DELETE),
                   .index = change->target->text,
                   .id = change->id,
                   .pipeline = change->pipeline,
                   .attempts = ++change->origin.attempts,
                   .age_ms = flow->now_ms - change->origin.read_ms,
                   .record = &change->record,
                   .body = change->body,
               },
               &decision);
    if (change->watched)
        watch_forget(flow, change);
    if (decision.verb == RULES_RESEND)
        resend(flow, change, &failure, &decision);
    else
        decide_apply(flow, change, &failure, &decision);
    failure_clear(&failure);
}

/* A tombstone has no version field. It goes above the ID's changes that have no ack, if any. */
static int64_t version_after(struct flow *flow, const struct slot *slot)
{
    int64_t last = slot->newest ? slot->newest->version : -1;
    const struct ledger_held *held = &(struct ledger_held){.key = slot->key, .version = INT64_MAX};
    while ((held = ledger_held_previous_of(flow->ledger, slot->key, held)) && held->version > last)
        if (held->flow == flow->name)
            last = held->version;
    return last < 0 ? -1 : last + 1;
}

void watch_add(struct flow *flow, struct change *change)
{
    struct watch *watch = flow->watch;
    struct slot *slot = table_get(&watch->slots, change->key);
    change->not_before_ms = watch_not_before_ms(flow, change);
    change->origin.floor = 0;
    /* A held change that tries again, or is inherited, has had its deadline. */
    if (!change->origin.lane) {
        if (!watch_look_up(flow, change))
            miss(flow, change);
        return;
    }
    if (!slot) {
        slot = mem_zalloc(1, sizeof *slot);
        slot->key = change->key;
        table_put(&watch->slots, change->key, slot);
    }
    if (change->version < 0)
        change->version = version_after(flow, slot);
    order_link(flow, slot, change);
    change->watched = true;
    watch->waiting++;
    /* Its body may be that of an old ack, and the shipper have the changes between still to write.
     */
    if (!change->older || is_passed(flow, change))
        watch_look_up(flow, change);
}

static void judge_lane(struct flow *flow, struct lane *lane)
{
    struct watch *watch = flow->watch;
    struct watched_lane *watched = watch_lane(watch, lane->source);
    watch_ripen(flow, watched);
    struct change *change = lane->first;
    for (struct change *next; change && change->record.offset < watched->overdue; change = next) {
        next = change->after;
        if (!change->watched)
            continue;
        struct change *newest = change->slot->newest;
        bool has_company = change->older || change->newer;
        bool ended = (newest != change && is_passed(flow, newest) && watch_look_up(flow, newest)) ||
                     watch_look_up(flow, change);
        if (!ended)
            miss(flow, change);
        else if (has_company)
            next = lane->first; /* others of the ID may have ended with it */
    }
    if (!change)
        return;
    /* Waiting out a deadline is progress; waiting for the shipper is not. */
    if (watched->passed.count) {
        flow->moves++;
        return;
    }
    snprintf(flow->trouble.text, sizeof flow->trouble.text,
             "the shipper's group %s has not passed offset %" PRId64 " of %s", watch->conf->group,
             change->record.offset, lane->name);
    if (watched->committed < 0 &&
        flow->now_ms - change->origin.read_ms > watch->conf->deadline_ms + WATCH_PRODUCER_SKEW_MS)
        log_limited(&watch->no_commits,
                    "flow %s: group %s has no offset for %s, so nothing can be found missing; is "
                    "that the shipper's group?",
                    flow->options.flow->name, watch->conf->group, lane->name);
}

void watch_step(struct flow *flow)
{
    struct watch *watch = flow->watch;
    /* Until the cluster has said what the index is also called, an ack might be overlooked. */
    if (flow->now_ms < watch->judge_ms || flow->frozen || flow->draining || flow->stopping ||
        flow->unchecked)
        return;
    watch->judge_ms = flow->now_ms + JUDGE_EVERY_MS;
    for (struct lane *lane = flow->lanes; lane; lane = lane->next_lane) {
        if (lane->first && lane->first->watched &&
            flow->now_ms >= lane->first->target->check_due_ms)
            batch_check_target(flow, lane->first->target);
        judge_lane(flow, lane);
    }
}

size_t watch_waiting(const struct flow *flow)
{
    return flow->watch ? flow->watch->waiting : 0;
}

const struct slot *watch_slot(const struct flow *flow, struct hash key)
{
    return flow->watch ? table_get(&flow->watch->slots, key) : NULL;
}
