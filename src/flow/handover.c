#include "flow/handover.h"

#include "base/mem.h"

enum {
    LEAST_SLICE = 10000,
    HELD_WALKED_A_MS = 200
};

struct count {
    struct lane *lane;
    int64_t opened_ms; /* the lane's; a count of an earlier opening is no use */
    uint32_t epoch;
    struct ranges offsets;
};

static struct hash key_of(uint32_t source)
{
    return ledger_key(source, STR(""));
}

static bool is_current(const struct count *count)
{
    return lane_is_open(count->lane) && count->lane->opened_ms == count->opened_ms &&
           count->lane->progress.epoch == count->epoch;
}

static void forget_counts(struct handover *handover)
{
    size_t at = 0;
    for (struct count *count; (count = table_next(&handover->counted, &at));)
        free(count);
    table_free(&handover->counted);
    handover->is_counting = false;
}

void handover_free(struct handover *handover)
{
    forget_counts(handover);
}

static bool travels(const struct lane *lane, const struct ledger_held *held)
{
    return !(held->flags & (HELD_DIRECT | HELD_MOVED)) && held->epoch == lane->progress.epoch;
}

static struct range range_of(const struct ledger_held *held)
{
    return (struct range){held->offset, held->offset + 1};
}

void handover_note(struct handover *handover, const struct ledger_held *held)
{
    struct lane *lane = lanes_find(handover->lanes, held->source);
    if (handover->lanes->context->source_kind != SOURCE_SHARED || !lane_is_open(lane) ||
        !travels(lane, held))
        return;
    ranges_add(&lane->held, range_of(held));
    lane->dirty = true;
    struct count *count = table_get(&handover->counted, key_of(held->source));
    if (count && held->number <= handover->passed)
        ranges_add(&count->offsets, range_of(held));
}

static void begin(struct handover *handover)
{
    forget_counts(handover);
    handover->lanes->held_is_stale = false;
    handover->released = handover->recorder->released;
    handover->passed = 0;
    for (struct lane *lane = handover->lanes->first; lane; lane = lane->next) {
        if (!lane_is_open(lane) || lane->checks_old_epoch)
            continue;
        struct count *count = mem_zalloc(1, sizeof *count);
        count->lane = lane;
        count->opened_ms = lane->opened_ms;
        count->epoch = lane->progress.epoch;
        table_put(&handover->counted, key_of(lane->source), count);
        handover->is_counting = true;
    }
}

static void end(struct handover *handover)
{
    size_t at = 0;
    for (struct count *count; (count = table_next(&handover->counted, &at));) {
        if (!is_current(count))
            continue;
        count->lane->dirty |= count->lane->held.count || count->offsets.count;
        count->lane->held = count->offsets;
        count->lane->taken_over.offset = 0;
    }
    forget_counts(handover);
}

/* The host that had the lane meanwhile read its record, and lists it no more. */
static bool has_ended_elsewhere(const struct lane *lane, const struct ledger_held *held)
{
    return held->offset < lane->taken_over.offset && held->offset >= lane->progress.low &&
           held->time_ms < lane->opened_ms && !held->busy &&
           !ranges_has(&lane->taken_over.held, held->offset);
}

void handover_count(struct handover *handover, bool to_the_end)
{
    struct context *context = handover->lanes->context;
    bool is_stale =
        handover->lanes->held_is_stale || handover->released != handover->recorder->released;
    if (context->source_kind == SOURCE_SHARED && is_stale && (!handover->is_counting || to_the_end))
        begin(handover);
    if (!handover->is_counting)
        return;
    int64_t left = to_the_end
                       ? INT64_MAX
                       : LEAST_SLICE + context->conf->ledger.sync_interval_ms * HELD_WALKED_A_MS;
    struct count *count = NULL;
    for (struct ledger_held *held;
         (held = ledger_held_next(context->ledger,
                                  &(struct ledger_held){.number = handover->passed}));) {
        if (left-- == 0)
            return;
        handover->passed = held->number;
        if (held->flow != context->name)
            continue;
        if (!count || count->lane->source != held->source)
            count = table_get(&handover->counted, key_of(held->source));
        if (!count || !is_current(count) || !travels(count->lane, held))
            continue;
        if (has_ended_elsewhere(count->lane, held))
            recorder_release(handover->recorder, held);
        else
            ranges_add(&count->offsets, range_of(held));
    }
    end(handover);
}
