#include "flow/columns.h"

#include "ask/fold.h"
#include "json/span.h"

#define REMEDY "; set REPLICA IDENTITY FULL on the table and update the row, or snapshot it again"

/* False, with the change as it was, when `before` lacks a column that the change names. */
static bool complete(struct parts *parts, struct change *change, str before)
{
    struct buf body = {0};
    bool is_whole = fold_row(change->body, change->unchanged, before, &body);
    if (is_whole)
        change_set_body(&parts->context, change, buf_str(&body), STR_ABSENT);
    buf_free(&body);
    return is_whole;
}

/* A change of the ID, and when it was read or had its outcome. */
struct known {
    struct position position;
    int64_t time_ms;
};

/* Records order the changes of one log. Otherwise it may be, unless it is earlier by all times. */
static bool may_be_between(const struct known *after, struct known each,
                           const struct position *before)
{
    if (position_same_log(before, &each.position) && !position_is_newer(before, &each.position, 0))
        return false;
    if (!after)
        return true;
    return position_same_log(&each.position, &after->position)
               ? position_is_newer(&each.position, &after->position, 0)
               : each.time_ms >= after->time_ms ||
                     each.position.own_version > after->position.own_version;
}

/* Nothing orders the two, so each would wait for the other. */
static bool waits_in_other_lane(const struct context *context, const struct ledger_held *held,
                                const struct position *position)
{
    str cause[3];
    held_cause_parts(ledger_name_text(context->ledger, held->cause), cause);
    return held->source != position->lane && str_is(cause[1], "unchanged_column");
}

/* Whether a change of the ID between the two never reached the index. `after` may be NULL. */
static bool has_missed(struct parts *parts, const struct change *change, const struct known *after,
                       bool *retries_out)
{
    struct context *context = &parts->context;
    const struct position *before =
        CHANGE_EXTRA(change, is_folded) ? &change->extra->unfolded : &change->position;
    struct ledger_entry drop;
    /* It may not even have been read. */
    *retries_out = !change->is_read && lane_is_open(change->lane) &&
                   before->epoch == change->lane->progress.epoch &&
                   lane_next(change->lane) < before->offset &&
                   context->source_kind == SOURCE_SHARED;
    if (*retries_out)
        return true;
    for (struct ledger_held *held = NULL;
         (held = ledger_held_next_of(context->ledger, change->key, held));) {
        if (held->number != change->held &&
            may_be_between(after,
                           (struct known){held_position(held, context->by_field), held->time_ms},
                           before)) {
            const struct lane *lane = lanes_find(&parts->lanes, held->source);
            *retries_out = held->retry_ms && !waits_in_other_lane(context, held, before) &&
                           (context->source_kind != SOURCE_SHARED || (lane && lane_is_open(lane)));
            return true;
        }
    }
    if (!context_find_drop(context, change->key, &drop))
        return context_failed(context);
    /* What follows a delete builds on nothing before it. */
    return !(drop.flags & LEDGER_DELETED) &&
           may_be_between(after, (struct known){context_position_of(context, &drop), drop.time_ms},
                          before);
}

/* Between two changes that were read in one go, no record has been passed over. */
static bool comes_straight_before(const struct change *older, const struct change *change)
{
    return older->is_read && change->is_read && older->lane == change->lane &&
           older->record.offset >= older->lane->least_commit && !CHANGE_EXTRA(older, is_folded);
}

void columns_take_from_older(struct parts *parts, struct change *change)
{
    bool retries;
    /* A change that was folded stands further on than its record, which may come before this one.
     */
    for (const struct change *later = change; later; later = change_newer(later))
        if (later != change && CHANGE_EXTRA(later, is_folded))
            return;
    for (; change && change->unchanged.ptr && change->state == CHANGE_WAITING;
         change = change_newer(change)) {
        const struct change *older = change_older(change);
        if (!older || older->position.is_delete || older->unchanged.ptr ||
            !comes_straight_before(older, change) ||
            has_missed(parts, change, &(struct known){older->position, older->read_ms}, &retries) ||
            !complete(parts, change, older->body))
            return;
    }
}

void columns_take_from_stored(struct parts *parts, struct change *change, str doc,
                              struct failure *failure)
{
    struct context *context = &parts->context;
    struct ledger_entry ack;
    bool retries, is_acked = context_find_ack(context, change->key, &ack);
    struct known acked = is_acked ? (struct known){context_position_of(context, &ack), ack.time_ms}
                                  : (struct known){0};
    if (has_missed(parts, change, is_acked ? &acked : NULL, &retries))
        failure_set(failure, retries ? FAILURE_BLOCKED : FAILURE_CONFLICT, "unchanged_column",
                    "the change leaves out unchanged columns, and an earlier change of the ID is "
                    "held or was dropped; replay that one" REMEDY);
    else if (change->pipeline.ptr)
        failure_set(failure, FAILURE_INVALID, "unchanged_column",
                    "the change leaves out unchanged columns, and the stored ones have been "
                    "through the ingest pipeline" REMEDY);
    else if (span_member(doc, STR("_source")).ptr &&
             (change->target->hidden
                  ? hidden_outside(change->target->hidden, change->body, change->unchanged)
                  : escrow_kind_of(change->unchanged) != ESCROW_ARRAY))
        failure_set(
            failure, FAILURE_INVALID, "unchanged_column",
            "the change leaves out unchanged columns, and the index may not give them back "
            "as they were: its _source is synthetic or leaves fields out, or escrow may not "
            "see its mapping" REMEDY);
    else if (!complete(parts, change, span_member(doc, STR("_source"))))
        failure_set(failure, FAILURE_INVALID, "unchanged_column",
                    "the change leaves out unchanged columns, and the index has no document with "
                    "them" REMEDY);
    else
        columns_take_from_older(parts, change_newer(change));
}
