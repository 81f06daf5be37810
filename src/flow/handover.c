/*
 * Held changes travel with their partition: each commit lists their offsets, and the next owner
 * inherits that list. It keeps listing them until heir.c has replayed them.
 */
#include "flow/core.h"

enum {
    LEAST_SLICE = 10000,
    HELD_WALKED_A_MS = 200
};

static void add(struct source_held *held, struct range range, int64_t clock_before)
{
    if (!held->offsets.count || range.from < held->offsets.items[0].from)
        held->clock = clock_before;
    ranges_add(&held->offsets, range);
}

static void add_held(const struct lane *lane, struct source_held *to,
                     const struct ledger_held *held)
{
    /* Without a version field the version is the clock; with one, the clock orders nothing. */
    int64_t clock_before = lane->flow->own_versions || held->version < 1 ? 0 : held->version - 1;
    if (lane->kind == SOURCE_SHARED && !(held->flags & (HELD_ECHO | HELD_DIRECT | HELD_MOVED)))
        add(to, (struct range){held->offset, held->offset + 1}, clock_before);
}

void handover_note_held(struct flow *flow, const struct ledger_held *held)
{
    struct lane *lane = lane_named(flow, held->source);
    if (!lane)
        return;
    add_held(lane, &lane->held, held);
    if (lane->recounting && held->number <= flow->recounted)
        add_held(lane, &lane->recounted, held);
    lane->dirty = true;
}

static void begin_recount(struct flow *flow)
{
    flow->held_is_stale = false;
    flow->recounted = 0;
    for (struct lane *lane = flow->lanes; lane; lane = lane->next_lane) {
        lane->recounted.offsets.count = 0;
        lane->recounted.offsets.slack = 0;
        lane->recounting = lane->kind == SOURCE_SHARED;
        flow->recounting |= lane->recounting;
    }
}

static void end_recount(struct flow *flow)
{
    flow->recounting = false;
    for (struct lane *lane = flow->lanes; lane; lane = lane->next_lane) {
        if (!lane->recounting)
            continue;
        lane->dirty |= lane->held.offsets.count || lane->recounted.offsets.count;
        lane->held = lane->recounted;
        lane->recounting = false;
    }
}

/* A slice at each save, so that a million held changes do not stall delivery. */
void handover_recount(struct flow *flow)
{
    if (flow->held_is_stale && (!flow->recounting || flow->stopping))
        begin_recount(flow);
    if (!flow->recounting)
        return;
    int64_t interval_ms = flow->options.conf->ledger.sync_interval_ms;
    int64_t left = flow->stopping ? INT64_MAX : LEAST_SLICE + interval_ms * HELD_WALKED_A_MS;
    struct lane *lane = NULL;
    const struct ledger_held passed = {.number = flow->recounted};
    for (const struct ledger_held *held = &passed; (held = ledger_held_next(flow->ledger, held));) {
        if (held->flow == flow->name) {
            lane = lane && lane->source == held->source ? lane : lane_named(flow, held->source);
            if (lane && lane->recounting)
                add_held(lane, &lane->recounted, held);
        }
        flow->recounted = held->number;
        if (--left == 0)
            return;
    }
    end_recount(flow);
}

void handover_open(struct lane *lane, const struct source_commit *commit, bool ours)
{
    struct flow *flow = lane->flow;
    struct progress *progress = &lane->progress;
    if (!ours) {
        progress->inherited = commit ? commit->held : (struct source_held){0};
        progress->vouched = false;
    }
    /* Until the next recount, what the group was last told stands for this ledger's own. */
    if (commit)
        lane->held = commit->held;
    lane->recounting = false;
    flow->held_is_stale = true;
}

void handover_list(const struct lane *lane, struct source_commit *commit)
{
    const struct source_held *inherited = &lane->progress.inherited;
    commit->held = lane->held;
    for (size_t i = 0; i < inherited->offsets.count; i++)
        add(&commit->held, inherited->offsets.items[i], inherited->clock);
    ranges_clip(&commit->held.offsets, (struct range){0, commit->offset});
}

static bool has_unvouched(const struct lane *lane)
{
    const struct progress *progress = &lane->progress;
    bool holds_older =
        lane->held.offsets.count && lane->held.offsets.items[0].from < progress->seen_from;
    return lane->kind == SOURCE_SHARED && !progress->vouched &&
           (progress->inherited.offsets.count || holds_older);
}

size_t flow_bequests(const struct flow *flow, struct flow_bequest *bequests_out, size_t room)
{
    size_t count = 0;
    for (const struct lane *lane = flow->lanes; lane && count < room; lane = lane->next_lane)
        if (has_unvouched(lane))
            bequests_out[count++] = (struct flow_bequest){
                .lane = ledger_name_text(flow->ledger, lane->source).ptr,
                .source = lane->source,
                .owner = lane->progress.owner,
                .seen_from = lane->progress.seen_from,
                .inherited = lane->progress.inherited,
            };
    return count;
}

bool flow_keeps(const struct flow *flow, const struct flow_bequest *bequest)
{
    const struct lane *lane = lane_named(flow, bequest->source);
    return lane && lane->progress.owner == bequest->owner;
}

void flow_vouch(struct flow *flow, const struct flow_bequest *bequests, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!flow_keeps(flow, &bequests[i]))
            continue;
        struct lane *lane = lane_named(flow, bequests[i].source);
        lane->progress.inherited.offsets.count = 0;
        lane->progress.vouched = lane->dirty = true;
    }
    for (struct ledger_held *held = NULL; (held = ledger_held_next(flow->ledger, held));)
        for (size_t i = 0; held->retry_ms && held->flow == flow->name && i < count; i++)
            if (held->source == bequests[i].source && held->offset < bequests[i].seen_from &&
                flow_keeps(flow, &bequests[i]))
                retry_schedule(flow, held, held->retry_ms);
}
