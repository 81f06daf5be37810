/*
 * A watch flow's changes wait here, by ID, for the other shipper's acknowledgement. The ledger has
 * only an ID's latest, so one that came first is looked up, and one that comes later is heard.
 */
#include <inttypes.h>

#include "base/mem.h"
#include "flow/watch/internal.h"

enum {
    JUDGE_EVERY_MS = 50
};

struct watch *watch_open(struct parts *parts)
{
    struct watch *watch = mem_alloc(sizeof *watch);
    *watch = (struct watch){.parts = parts,
                            .context = &parts->context,
                            .conf = parts->context.flow->watch,
                            .slots.context = &parts->context};
    watch_load_names(watch);
    return watch;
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
    slots_free(&watch->slots);
    table_free(&watch->lanes);
    table_free(&watch->targets);
    buf_free(&watch->owned);
    buf_free(&watch->strings);
    buf_free(&watch->payload);
    free(watch);
}

static bool is_passed(struct watch *watch, const struct change *change)
{
    return change->record.offset < watch_lane(watch, change->position.lane)->committed;
}

/* It only names the failure, so the ID's latest held changes are enough to go by. */
static bool is_held_by_shipper(struct watch *watch, const struct change *change)
{
    const struct ledger_held *held = NULL;
    for (int i = 0; i < WATCH_MAX_COMPARED &&
                    (held = ledger_held_previous_of(watch->context->ledger, change->key, held));
         i++)
        if (held->flow != watch->context->name)
            return true;
    return false;
}

/* No replay has looked in the topic first, so it may replace only what is known to be older. */
static void resend(struct watch *watch, struct change *change, const struct failure *failure,
                   const struct rules_decision *decision)
{
    struct ledger_entry ack;
    bool by_field = watch->context->by_field;
    if ((!by_field || change->position.is_delete) &&
        watch_find_latest(watch, change, false, &ack)) {
        bool is_older = ack.flow == watch->context->name
                            ? ack.source == change->position.lane
                            : ack.time_ms < change->extra->not_before_ms;
        if (!is_older) {
            settle_hold(watch->parts, change, failure,
                        "a rule would resend it, but the stored document may be newer", 0);
            return;
        }
        if (!by_field && ack.version > 0 && !(ack.flags & LEDGER_DELETED))
            change->version = ack.version;
    }
    decide_resend(watch->parts, change, decision);
    slots_add(&watch->parts->slots, change);
}

static void miss(struct watch *watch, struct change *change)
{
    struct failure failure = {0};
    struct rules_decision decision;
    if (is_held_by_shipper(watch, change))
        failure_set(&failure, FAILURE_MISSED, "refused",
                    "the cluster refused a write of this ID by the shipper, which is held too");
    else
        failure_set(&failure, FAILURE_MISSED, "unacknowledged",
                    "group %s has passed it, and no acknowledgement was seen", watch->conf->group);
    change->attempts++;
    decide_ask_about(watch->parts, change, &failure, &decision);
    if (change->slot) {
        slot_remove(change);
        change_set_state(change, CHANGE_NEW);
    }
    if (decision.verb == RULES_RESEND)
        resend(watch, change, &failure, &decision);
    else
        decide_apply(watch->parts, change, &failure, &decision);
    failure_clear(&failure);
}

/* A tombstone has no version field. It goes above the ID's changes that have no ack, if any. */
static int64_t version_after(struct watch *watch, struct hash key)
{
    const struct slot *slot = slots_find(&watch->slots, key);
    int64_t last = slot ? slot_newest(slot)->version : -1;
    const struct ledger_held *held = &(struct ledger_held){.key = key, .version = INT64_MAX};
    while ((held = ledger_held_previous_of(watch->context->ledger, key, held)) &&
           held->version > last)
        if (held->flow == watch->context->name)
            last = held->version;
    return last < 0 ? -1 : last + 1;
}

void watch_add(struct watch *watch, struct change *change)
{
    change_extra(change)->not_before_ms = watch_not_before_ms(watch, change);
    /* A held change that tries again has had its deadline. */
    if (!change->is_read) {
        if (!watch_look_up(watch, change))
            miss(watch, change);
        return;
    }
    if (change->version < 0)
        change->position.field_version = change->version = version_after(watch, change->key);
    slots_add(&watch->slots, change);
    /* Its body may be that of an old ack, and the shipper have the changes between still to write.
     */
    if (!change_older(change) || is_passed(watch, change))
        watch_look_up(watch, change);
}

static void judge_lane(struct watch *watch, struct lane *lane)
{
    struct watched_lane *watched = watch_lane(watch, lane->source);
    watch_ripen(watch, watched);
    struct change *change = TAILQ_FIRST(&lane->pending);
    for (struct change *next; change && change->record.offset < watched->overdue; change = next) {
        next = TAILQ_NEXT(change, in_lane);
        if (change->state != CHANGE_WATCHED)
            continue;
        struct change *newest = slot_newest(change->slot);
        bool has_company = change_older(change) || change_newer(change);
        bool ended =
            (newest != change && is_passed(watch, newest) && watch_look_up(watch, newest)) ||
            watch_look_up(watch, change);
        if (!ended)
            miss(watch, change);
        else if (has_company)
            next = TAILQ_FIRST(&lane->pending); /* others of the ID may have ended with it */
    }
    if (!change)
        return;
    /* Waiting out a deadline is progress; waiting for the shipper is not. */
    if (watched->passed.count) {
        watch->context->moves++;
        return;
    }
    snprintf(watch->context->trouble.text, sizeof watch->context->trouble.text,
             "the shipper's group %s has not passed offset %" PRId64 " of %s", watch->conf->group,
             change->record.offset, lane->name);
    if (watched->committed < 0 && watch->context->now_ms - change->read_ms >
                                      watch->conf->deadline_ms + WATCH_PRODUCER_SKEW_MS)
        log_limited(&watch->no_commits,
                    "flow %s: group %s has no offset for %s, so nothing can be found missing; is "
                    "that the shipper's group?",
                    watch->context->flow->name, watch->conf->group, lane->name);
}

void watch_step(struct watch *watch)
{
    struct parts *parts = watch->parts;
    /* Until the cluster has said what the index is also called, an ack might be overlooked. */
    if (watch->context->now_ms < watch->judge_ms || parts->lanes.draining ||
        parts->targets.unchecked)
        return;
    watch->judge_ms = watch->context->now_ms + JUDGE_EVERY_MS;
    for (struct lane *lane = parts->lanes.first; lane; lane = lane->next) {
        const struct change *first = TAILQ_FIRST(&lane->pending);
        if (first && first->state == CHANGE_WATCHED)
            targets_recheck(&parts->targets, first->target);
        if (lane_is_open(lane))
            judge_lane(watch, lane);
    }
}

size_t watch_waiting(const struct watch *watch)
{
    size_t count = 0, at = 0;
    for (const struct slot *slot; (slot = table_next(&watch->slots.by_key, &at));)
        for (const struct change *change = slot_oldest(slot); change; change = change_newer(change))
            count++;
    return count;
}
