#include "flow/lanes.h"

#include <assert.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/mem.h"

enum {
    WORTH_A_SEEK = 10000,   /* offsets */
    MOST_AFTER_ANCHOR = 64, /* more offsets than that were passed over on purpose */
    CEILING_SLACK_MS = 1000,
    CAUGHT_UP_STEP_MS = 60000, /* at most; it is in the commit, which should not always change */
};

#define ANCHOR_KEY_BITS UINT64_C(0xffffff0000000000)

static struct hash source_key(uint32_t source)
{
    return ledger_key_within(source, (struct hash){0});
}

struct lane *lanes_find(const struct lanes *lanes, uint32_t source)
{
    return table_get(&lanes->by_source, source_key(source));
}

struct lane *lanes_get(struct lanes *lanes, uint32_t source)
{
    struct lane *lane = lanes_find(lanes, source);
    if (lane)
        return lane;
    struct context *context = lanes->context;
    lane = mem_zalloc(1, sizeof *lane);
    lane->lanes = lanes;
    lane->name = mem_text(ledger_name_text(context->ledger, source));
    lane->source = source;
    lane->refused = -1;
    TAILQ_INIT(&lane->pending);
    STAILQ_INIT(&lane->inbox);
    STAILQ_INIT(&lane->cursors);
    struct progress *progress = &lane->progress;
    lane->is_known = progress_load(context->ledger, context->flow->name, lane->name, progress);
    /* Format 1 has no epochs, and shows by its base that there may have been an earlier one. */
    if (lane->is_known && !progress->log)
        progress->epoch = progress->base != 0;
    lane->old_ceiling = progress->ceiling;
    lane->old_ceiling_until_ms = progress->ceiling_until_ms;
    lane->next = lanes->first;
    lanes->first = lane;
    table_put(&lanes->by_source, source_key(source), lane);
    return lane;
}

void lanes_load(struct lanes *lanes, bool crashed, int64_t unsafe_until_ms)
{
    struct context *context = lanes->context;
    struct buf names = {0};
    lanes->lease_until_ms = CLOCK_NEVER;
    lanes->seen_is_stale = true;
    progress_list(context->ledger, context->flow->name, &names);
    for (struct unpack in = {.rest = buf_str(&names)}; in.rest.len;) {
        struct lane *lane = lanes_get(lanes, ledger_name(context->ledger, unpack_str(&in)));
        struct progress *progress = &lane->progress;
        if (crashed) {
            progress->ask_below = INT64_MAX;
            progress->unsafe_until_ms = context->now_ms + context->deadline_ms;
            lane->dirty = true;
        }
        /* Format 1's versions say nothing of their records, so no ask shows which IDs are at risk.
         */
        if (!progress->log && context->source_kind == SOURCE_SHARED) {
            progress->ask_below = INT64_MAX;
            progress->wait_until_ms = max_i64(max_i64(progress->wait_until_ms, unsafe_until_ms),
                                              progress->unsafe_until_ms);
            lane->dirty = true;
        }
    }
    buf_free(&names);
}

static void free_first(struct lane_items *items)
{
    struct lane_item *item = STAILQ_FIRST(items);
    STAILQ_REMOVE_HEAD(items, link);
    work_release(&item->work);
    buf_free(&item->bytes);
    free(item);
}

void lane_forget_cursors(struct lane *lane)
{
    while (!STAILQ_EMPTY(&lane->cursors))
        free_first(&lane->cursors);
}

void lanes_free(struct lanes *lanes)
{
    while (lanes->first) {
        struct lane *lane = lanes->first;
        lanes->first = lane->next;
        assert(TAILQ_EMPTY(&lane->pending));
        while (!STAILQ_EMPTY(&lane->inbox))
            free_first(&lane->inbox);
        lane_forget_cursors(lane);
        buf_free(&lane->cursor);
        joined_free(&lane->joined);
        free(lane->unsettled);
        lane_forget_stretch(lane);
        free(lane->name);
        free(lane);
    }
    table_free(&lanes->by_source);
    buf_free(&lanes->scratch);
}

void lane_doubt(struct lane *lane, enum doubt doubt)
{
    lane->doubted_ms[doubt] = lane->lanes->context->now_ms;
    if (lane->progress.doubts & doubt_bit(doubt))
        return;
    lane->progress.doubts |= doubt_bit(doubt);
    lane->dirty = true;
    log_warn("flow %s: %s: %s; see `escrow status`", lane->lanes->context->flow->name, lane->name,
             doubt_text(doubt));
}

/* Into an index that was never written to, nothing can go backwards. */
static bool starts_afresh(const struct lane *lane)
{
    return lane->is_new && targets_are_unused(lane->lanes->targets);
}

int64_t lane_ask_below(const struct lane *lane)
{
    return starts_afresh(lane) ? 0 : lane->progress.ask_below;
}

int64_t lane_seen_since_ms(const struct lane *lane)
{
    return starts_afresh(lane) ? 0 : lane->progress.seen_since_ms;
}

void lane_send_ahead(struct lane *lane, int64_t offset)
{
    if (offset < lane_next(lane) || offset < lane_ask_below(lane))
        return;
    lane->progress.seen_since_ms = lane_seen_since_ms(lane);
    lane->progress.ask_below = offset + 1;
    lane->is_new = false;
    lane->dirty = true;
}

bool lanes_have_seen(struct lanes *lanes, int64_t time_ms)
{
    if (lanes->seen_is_stale) {
        lanes->seen_is_stale = lanes->targets->unchecked;
        lanes->seen_since_ms = lanes->open_count == lanes->in_all ? 0 : CLOCK_NEVER;
        for (const struct lane *lane = lanes->first; lane; lane = lane->next)
            if (lane_is_open(lane) && lane_seen_since_ms(lane))
                lanes->seen_since_ms =
                    max_i64(lanes->seen_since_ms, lane_seen_since_ms(lane) + FRESH_MS);
    }
    return time_ms > lanes->seen_since_ms;
}

static void note_caught_up(struct lane *lane, int64_t time_ms)
{
    int64_t step_ms = min_i64(CAUGHT_UP_STEP_MS, lane->keeps_deletes_ms / 4);
    if (lane->compacted && lane->keeps_deletes_ms &&
        time_ms > lane->progress.caught_up_ms + step_ms) {
        lane->progress.caught_up_ms = time_ms;
        lane->dirty = true;
    }
}

static void step_lane(struct lane *lane)
{
    const struct lanes *lanes = lane->lanes;
    struct progress *progress = &lane->progress;
    int64_t now_ms = lanes->context->now_ms;
    if (lane->lacks_anchor && (!lanes->context->keyed || lanes->targets->any_was_used)) {
        lane->lacks_anchor = false;
        lane_doubt(lane, DOUBT_NO_ANCHOR);
    }
    if (lane->had_old_gap && lanes->targets->any_was_used) {
        lane->had_old_gap = false;
        lane_doubt(lane, DOUBT_TOMBSTONES);
    }
    if (lane->taken >= progress->high && now_ms < lanes->lease_until_ms)
        note_caught_up(lane, now_ms);
    /* Kafka says that the end is reached where the first open transaction begins. */
    if (!lane->ended_ms || lane->taken >= progress->high)
        lane->ended_ms = lane->ended_ms ? now_ms : 0;
    else if (now_ms - lane->ended_ms > SOURCE_HIDDEN_MS) {
        lane->hidden_below = progress->high;
        lane_doubt(lane, DOUBT_OPEN_TRANSACTION);
    }
    if (progress->doubts & doubt_bit(DOUBT_OPEN_TRANSACTION) && lane->taken >= lane->hidden_below) {
        progress->doubts &= ~doubt_bit(DOUBT_OPEN_TRANSACTION);
        lane->dirty = true;
    }
}

void lanes_step(struct lanes *lanes)
{
    lanes->seen_is_stale = true;
    for (struct lane *lane = lanes->first; lane; lane = lane->next)
        if (lane->state == LANE_READING && lanes->context->source_kind == SOURCE_SHARED)
            step_lane(lane);
}

/* ---- Reading ---- */

int64_t lane_next_unsettled(struct lane *lane, int64_t offset)
{
    if (offset >= lane->settled_below)
        return offset;
    while (lane->unsettled_at < lane->unsettled_count &&
           lane->unsettled[lane->unsettled_at].to <= offset)
        lane->unsettled_at++;
    return lane->unsettled_at == lane->unsettled_count
               ? lane->settled_below
               : max_i64(offset, lane->unsettled[lane->unsettled_at].from);
}

int64_t lane_next(const struct lane *lane)
{
    return !STAILQ_EMPTY(&lane->inbox) ? STAILQ_FIRST(&lane->inbox)->offset
           : lane->joined.lines        ? lane->joined.offset
                                       : lane->taken;
}

/* The hash's top bits are the key's alone, and its lowest says whether this is a tombstone. */
static struct anchor anchor_of(const struct record *record)
{
    return (struct anchor){record->offset, (hash_of(record->key, 0).lo & ANCHOR_KEY_BITS) |
                                               (record_hash(record) << 1 & ~ANCHOR_KEY_BITS) |
                                               !record->value.ptr};
}

static bool matches(const struct lane *lane, const struct record *record)
{
    /* Format 1's hash leaves the headers out. */
    struct record bare = *record;
    bare.headers = STR_ABSENT;
    return lane->expected.hash ==
           (lane->forgets_anchor ? record_hash(&bare) : anchor_of(record).hash);
}

static int64_t break_lane(struct lane *lane, bool is_cut)
{
    lane->is_cut |= is_cut;
    lane->lanes->logs += is_cut;
    lane->state = LANE_BROKEN;
    /* A tombstone goes above only the writes that the log still has. */
    for (struct change *change = TAILQ_FIRST(&lane->pending);
         change && is_cut && lane->lanes->context->deletes_follow;
         change = TAILQ_NEXT(change, in_lane))
        change->must_ask |= !change->position.is_delete;
    return SOURCE_REOPEN;
}

/* The offsets after the anchor had no records, but a cut may have freed them for some. */
static void read_on_from_anchor(struct lane *lane)
{
    int64_t next = lane->expected.offset + 1;
    int64_t after = max_i64(lane->taken, lane->settled_below) - next;
    if (after <= 0 || after > MOST_AFTER_ANCHOR)
        return;
    lane->least_commit = max_i64(lane->least_commit, lane->progress.next);
    lane->taken = min_i64(lane->taken, next);
    lane->settled_below = min_i64(lane->settled_below, next);
}

/* The check is over. `is_same`: the anchor is there; `is_other`: it should be, and is not. */
static void end_check(struct lane *lane, bool is_same, bool is_other)
{
    lane->state = LANE_READING;
    if (!lane->checks_old_epoch) {
        if (is_other)
            break_lane(lane, true);
        else if (is_same && lane->progress.anchor.offset >= 0)
            read_on_from_anchor(lane);
        return;
    }
    lane->checks_old_epoch = false;
    lane->dirty = true;
    if (is_other)
        lane_doubt(lane, DOUBT_CUT);
    if (is_same && !lane->keeps_new_epoch) {
        lane->progress.epoch--;
        if (!lane->forgets_anchor)
            lane->progress.anchor = lane->expected;
        lane->progress.seen_from = min_i64(lane->progress.seen_from, lane->old_seen_from);
        lane->lanes->held_is_stale = true;
    }
}

/* Gives what to do next. With SOURCE_READ_ON, what came at `offset` is taken as usual. */
static int64_t check_anchor(struct lane *lane, int64_t offset, const struct record *record)
{
    struct anchor expected = lane->expected;
    bool is_same = record && offset == expected.offset && matches(lane, record);
    /* Only compaction takes a record out of the middle of a log. */
    bool is_compacted = offset > expected.offset && lane->compacted;
    lane->seeks_key =
        is_compacted && !(expected.hash & 1) && !lane->checks_old_epoch && !lane->forgets_anchor;
    end_check(lane, is_same, !is_same && !is_compacted);
    lane->forgets_anchor = false;
    if (lane->state == LANE_BROKEN)
        return SOURCE_REOPEN;
    return lane->taken <= expected.offset || offset < expected.offset ? lane->taken
                                                                      : SOURCE_READ_ON;
}

/* Offsets that have no record: transaction markers, or what compaction has removed. */
static void pass_gap(struct lane *lane, int64_t to)
{
    struct context *context = lane->lanes->context;
    struct progress *progress = &lane->progress;
    if (context->source_kind != SOURCE_SHARED || !lane->compacted || lane->taken >= to)
        return;
    /* The last run may have sent a record that is gone now, whose version no ask can show. */
    if (lane->taken < progress->ask_below && progress->unsafe_until_ms > progress->wait_until_ms)
        progress->wait_until_ms = progress->unsafe_until_ms;
    if (context->keyed && lane->keeps_deletes_ms && lane->taken >= lane->settled_below &&
        context->now_ms - (starts_afresh(lane) ? max_i64(lane->opened_ms, progress->caught_up_ms)
                                               : progress->caught_up_ms) >
            lane->keeps_deletes_ms) {
        if (lane->is_new && !lane->lanes->targets->any_seen)
            lane->had_old_gap = true;
        else
            lane_doubt(lane, DOUBT_TOMBSTONES);
    }
}

/*
 * What has taken a compacted record's place was in the log by now. One offset that is missing
 * before a fresh record is a transaction's marker.
 */
static void note_thinning(struct lane *lane, const struct record *record)
{
    bool is_marker = record->offset == lane->taken + 1 &&
                     lane->lanes->context->now_ms - record_time(record) < FRESH_MS;
    if (lane->compacted && lane->keeps_deletes_ms && !is_marker)
        lane->progress.thinned_below = max_i64(lane->progress.high, record->offset + 1);
}

void lane_note_partial(struct lane *lane, int64_t offset)
{
    if (offset >= lane->progress.thinned_below)
        return;
    if (!(lane->progress.doubts & doubt_bit(DOUBT_GAP)))
        log_error("flow %s: compaction has removed records of %s before escrow read them, and "
                  "later ones leave out unchanged columns, which may therefore be stale; REPLICA "
                  "IDENTITY FULL on the table avoids that",
                  lane->lanes->context->flow->name, lane->name);
    lane_doubt(lane, DOUBT_GAP);
}

static void note_anchor(struct lane *lane, const struct record *record)
{
    if (record->offset <= lane->progress.anchor.offset || lane->seeks_key)
        return;
    lane->progress.anchor = anchor_of(record);
    lane->dirty = true;
}

static void note_record(struct lane *lane, const struct record *record)
{
    const struct lanes *lanes = lane->lanes;
    const struct context *context = lanes->context;
    int64_t time_ms = record_time(record);
    lane->ended_ms = 0;
    if (lane->compacted)
        note_caught_up(lane, min_i64(time_ms, context->now_ms));
    if (time_ms > context->now_ms + FRESH_MS && lanes->in_all > 1 && context->orders &&
        !context->by_field)
        lane_doubt(lane, DOUBT_FUTURE);
}

int64_t lane_receive(struct lane *lane, const struct record *record, bool is_followed,
                     enum lane_news *news_out)
{
    struct context *context = lane->lanes->context;
    *news_out = LANE_PASSED;
    context->moves++;
    if (lane->state != LANE_READING) {
        assert(lane_is_open(lane));
        if (lane->state == LANE_BROKEN || record->offset < lane->expected.offset)
            return SOURCE_READ_ON;
        int64_t next = check_anchor(lane, record->offset, record);
        if (next != SOURCE_READ_ON)
            return next;
    }
    if (lane->seeks_key && record->offset > lane->expected.offset)
        lane->seeks_key = (anchor_of(record).hash ^ lane->expected.hash) & ANCHOR_KEY_BITS;
    if (record->offset < lane->taken || !context->delivers) {
        if (context->source_kind == SOURCE_SHARED && context->delivers)
            note_anchor(lane, record);
        return SOURCE_READ_ON;
    }
    if (record->offset > lane->taken) {
        note_thinning(lane, record);
        pass_gap(lane, record->offset);
    }
    bool is_new = lane_next_unsettled(lane, record->offset) == record->offset;
    *news_out = is_new ? LANE_NEW : LANE_SETTLED;
    /* An event is known by its first line alone. */
    lane->taken = context->flow->multiline && (is_new || lane->joined.lines)
                      ? record->offset + 1
                      : lane_next_unsettled(lane, record->offset + 1);
    lane->dirty = true;
    if (context->source_kind != SOURCE_SHARED)
        return SOURCE_READ_ON;
    bool seeks = lane->taken - record->offset > WORTH_A_SEEK && !lane->seeks_key;
    note_record(lane, record);
    if (seeks || !is_followed)
        note_anchor(lane, record);
    return seeks ? lane->taken : SOURCE_READ_ON;
}

int64_t lane_reach_end(struct lane *lane, int64_t offset)
{
    struct context *context = lane->lanes->context;
    int64_t next = lane->state == LANE_CHECKING ? check_anchor(lane, offset, NULL) : SOURCE_READ_ON;
    if (next != SOURCE_READ_ON || lane->state != LANE_READING)
        return next;
    if (lane->seeks_key)
        return break_lane(lane, true);
    if (!context->delivers)
        return next;
    /* Only the server can say whether the next offset is past the end, and only when asked for it.
     */
    if (context->source_kind == SOURCE_SHARED && lane->taken > offset &&
        lane->sought != lane->taken)
        return lane->sought = lane->taken;
    if (context->source_kind == SOURCE_LOCAL && lane->progress.ask_below > offset) {
        lane->progress.ask_below = offset;
        lane->dirty = true;
    }
    lane->ended_ms = context->now_ms;
    if (offset > lane->taken) {
        pass_gap(lane, offset);
        lane->taken = lane_next_unsettled(lane, offset);
        lane->dirty = true;
    }
    return SOURCE_READ_ON;
}

void lane_forget_stretch(struct lane *lane)
{
    free(lane->stretch.marks);
    lane->stretch = (struct stretch){0};
    lane->awaits_stretch = false;
}

int64_t lane_interrupt(struct lane *lane, enum source_break what)
{
    struct progress *progress = &lane->progress;
    lane_forget_stretch(lane);
    if (what == SOURCE_OUT_OF_RANGE && lane->state != LANE_BROKEN) {
        /* The next opening knows where the log starts, and so whether retention or a cut did it. */
        lane->refused = lane->state == LANE_CHECKING ? lane->expected.offset : lane->taken;
        if (lane->checks_old_epoch) {
            end_check(lane, false, lane->expected.offset >= progress->high);
            lane->refused = -1;
        }
    }
    if (what != SOURCE_RECONNECTED || lane->state == LANE_BROKEN)
        return break_lane(lane, what == SOURCE_REPLACED);
    if (lane->state == LANE_READING && progress->anchor.offset >= progress->low) {
        lane->seeks_key = false;
        lane->state = LANE_CHECKING;
        lane->expected = progress->anchor;
    }
    return lane->state == LANE_CHECKING ? lane->expected.offset : lane->taken;
}

static struct lane_item *add_item(struct lane_items *items, int64_t offset)
{
    struct lane_item *item = mem_zalloc(1, sizeof *item);
    item->offset = offset;
    STAILQ_INSERT_TAIL(items, item, link);
    return item;
}

void lane_postpone(struct lane *lane, const struct record *record, struct work *work)
{
    struct lane_item *item = add_item(&lane->inbox, record->offset);
    record_pack(&item->bytes, record);
    item->work = work;
    lane->lanes->waiting++;
}

bool lane_peek(const struct lane *lane, struct record *record_out)
{
    const struct lane_item *item = STAILQ_FIRST(&lane->inbox);
    if (item)
        record_unpack(&(struct unpack){.rest = buf_str(&item->bytes)}, record_out);
    return item;
}

void lane_pop(struct lane *lane)
{
    free_first(&lane->inbox);
    lane->lanes->waiting--;
    lane->dirty = true;
}

void lane_set_cursor(struct lane *lane, str cursor)
{
    bool waits = lane->lanes->context->source_kind == SOURCE_FRESH;
    struct buf *to = waits ? &add_item(&lane->cursors, lane->taken)->bytes : &lane->cursor;
    to->len = 0;
    buf_add(to, cursor);
    lane->dirty = true;
}

/* ---- Saving ---- */

/* Makes the newest cursor below `offset` the lane's own. */
static void pass_cursors(struct lane *lane, int64_t offset)
{
    for (struct lane_item *item; (item = STAILQ_FIRST(&lane->cursors)) && item->offset <= offset;) {
        lane->cursor.len = 0;
        buf_add(&lane->cursor, buf_str(&item->bytes));
        free_first(&lane->cursors);
    }
}

/* Packs the ranges without outcomes, and lists in `commit` those that it has passed. */
struct packing {
    struct buf *out;
    struct source_commit *commit;
    struct range range;
};

static void pack_range(struct packing *packing, int64_t from, int64_t to)
{
    struct range *range = &packing->range;
    if (from <= range->to && from < to) {
        range->to = to;
        return;
    }
    if (range->from < range->to) {
        pack_u64(packing->out, (uint64_t)range->from);
        pack_u64(packing->out, (uint64_t)range->to);
        ranges_add(&packing->commit->held,
                   (struct range){range->from, min_i64(range->to, packing->commit->offset)});
    }
    *range = (struct range){from, to};
}

static void pack_pending(const struct lane *lane, struct buf *out, struct source_commit *commit)
{
    struct packing packing = {out, commit, {-1, -1}};
    int64_t next = lane_next(lane);
    for (const struct change *change = TAILQ_FIRST(&lane->pending); change;
         change = TAILQ_NEXT(change, in_lane))
        pack_range(&packing, change->record.offset, change->record.offset + 1);
    for (size_t i = 0; next < lane->settled_below && i < lane->unsettled_count; i++)
        if (lane->unsettled[i].to > next)
            pack_range(&packing, max_i64(lane->unsettled[i].from, next), lane->unsettled[i].to);
    pack_range(&packing, 0, 0);
}

static void catch_up(struct lane *lane)
{
    uint64_t durable = ledger_durable(lane->lanes->context->ledger);
    if (lane->syncing.frame > durable)
        return;
    lane->durable = lane->saved.frame <= durable ? lane->saved : lane->syncing;
    lane->syncing = lane->saved;
}

struct source_commit lane_committable(struct lane *lane)
{
    catch_up(lane);
    return lane->durable.commit;
}

/* Brings `stored` and `commit` up to where an open lane stands. */
static void note_position(struct lane *lane, struct progress *stored, struct source_commit *commit)
{
    struct buf *scratch = &lane->lanes->scratch;
    const struct change *first = TAILQ_FIRST(&lane->pending);
    stored->read = lane->progress.read = max_i64(lane_next(lane), lane->settled_below);
    int64_t unsettled = first ? first->record.offset : lane_next(lane);
    stored->next = lane->progress.next = max_i64(unsettled, lane->least_commit);
    pass_cursors(lane, stored->next);
    stored->cursor = lane->cursor.len ? buf_str(&lane->cursor) : STR_ABSENT;
    *commit = (struct source_commit){
        .offset = stored->next,
        .author = COMMIT_BY_ESCROW,
        .owner = stored->owner,
        .log = stored->log,
        .identity = lane->lanes->identity,
        .anchor = stored->anchor,
        .sent_below = -1,
        .caught_up_ms = stored->caught_up_ms,
        .thinned_below = stored->thinned_below,
        .doubts = stored->doubts,
        .held = lane->held,
        .taken_below = unsettled,
    };
    ranges_clip(&commit->held, (struct range){0, commit->offset});
    scratch->len = 0;
    if (lane->lanes->context->source_kind != SOURCE_FRESH)
        pack_pending(lane, scratch, commit);
    stored->pending = buf_str(scratch);
}

void lane_save(struct lane *lane)
{
    struct context *context = lane->lanes->context;
    if (!lane->dirty)
        return;
    lane->dirty = false;
    catch_up(lane);
    struct progress stored = lane->progress;
    stored.ask_below = lane_ask_below(lane);
    stored.seen_since_ms = lane_seen_since_ms(lane);
    if (lane_is_open(lane)) {
        note_position(lane, &stored, &lane->saved.commit);
    } else {
        struct progress before;
        progress_load(context->ledger, context->flow->name, lane->name, &before);
        stored.pending = before.pending;
        stored.cursor = before.cursor;
    }
    /* A partition that was only asked about has no log yet, and would pass for one of format 1. */
    if (lane->is_known || context->source_kind != SOURCE_SHARED)
        progress_store(context->ledger, context->flow->name, lane->name, &stored);
    lane->saved.ceiling = stored.ceiling;
    lane->saved.ceiling_until_ms = stored.ceiling_until_ms;
    lane->saved.frame = ledger_written(context->ledger);
    catch_up(lane);
}

bool lanes_are_durable(struct lanes *lanes)
{
    for (struct lane *lane = lanes->first; lane; lane = lane->next)
        if (lane->dirty || lane->saved.frame > ledger_durable(lanes->context->ledger))
            return false;
    return true;
}

/* It is raised by more than it must be, so that few requests wait for it. */
void lane_raise_ceiling(struct lane *lane, int64_t version)
{
    struct context *context = lane->lanes->context;
    struct progress *progress = &lane->progress;
    int64_t slack = (int64_t)CEILING_SLACK_MS << RECORD_OFFSET_BITS;
    if (progress->ceiling_until_ms <= context->now_ms)
        progress->ceiling = -1;
    if (progress->ceiling >= version &&
        progress->ceiling_until_ms >= context->now_ms + context->deadline_ms)
        return;
    progress->ceiling = max_i64(progress->ceiling, min_i64(version, INT64_MAX - slack) + slack);
    progress->ceiling_until_ms = context->now_ms + context->deadline_ms + CEILING_SLACK_MS;
    lane->dirty = context->wants_commit = true;
}

bool lane_is_under_ceiling(struct lane *lane, int64_t version)
{
    const struct context *context = lane->lanes->context;
    catch_up(lane);
    if (lane->durable.ceiling >= version &&
        lane->durable.ceiling_until_ms >= context->now_ms + context->deadline_ms)
        return true;
    lane_raise_ceiling(lane, version);
    return false;
}
