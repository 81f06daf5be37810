/* The source's sink: where each lane starts, its clock, and how far its outcomes reach. */
#include <inttypes.h>

#include "base/mem.h"
#include "flow/core.h"

static const char *flow_name(const struct lane *lane)
{
    return lane->flow->options.flow->name;
}

static void follow(const struct lane *lane, struct change *change, struct stamp known)
{
    int64_t gap = change->record.offset - known.offset;
    if (known.source == lane->source && known.version > lane->progress.base && gap >= 0 &&
        known.version > change->version - gap && known.version < INT64_MAX - gap)
        change->version = known.version + gap;
}

/*
 * An offset that a tool has reset comes without its clock, so a record that is read again may get
 * a lower version than it had. It must still follow what the ledger has of its ID.
 */
static void restore_version(struct lane *lane, struct change *change)
{
    struct flow *flow = lane->flow;
    struct ledger_entry ack;
    if (flow->keyed && flow_find_ack(flow, change->key, &ack))
        follow(lane, change, stamp_of_ack(&ack));
    /* No gap is wider than the offset, so a version further back than that cannot raise it. */
    int64_t offset = change->record.offset;
    struct ledger_held too_low = {.version = change->version - offset - 1};
    for (const struct ledger_held *held = &too_low;
         (held = ledger_held_next_at(flow->ledger, change->key, held, INT64_MIN, offset));)
        follow(lane, change, stamp_of_held(held));
}

struct lane *lane_named(const struct flow *flow, uint32_t source)
{
    struct lane *lane = flow->lanes;
    while (lane && lane->source != source)
        lane = lane->next_lane;
    return lane;
}

void lane_track(struct lane *lane, struct change *change)
{
    if (change->record.offset < lane->settled_below && !lane->flow->own_versions)
        restore_version(lane, change);
    change->before = lane->last;
    *(lane->last ? &lane->last->after : &lane->first) = change;
    lane->last = change;
}

void lane_untrack(struct lane *lane, struct change *change)
{
    *(change->before ? &change->before->after : &lane->first) = change->after;
    *(change->after ? &change->after->before : &lane->last) = change->before;
    lane->dirty = true;
}

static void start_at(struct lane *lane, int64_t offset, int64_t clock)
{
    lane->next = offset;
    lane->clock = clock;
}

/* The version of `offset` - 1, had it no time. Past what was read before, the old clock goes on. */
static int64_t clock_at(const struct lane *lane, int64_t offset)
{
    const struct progress *progress = &lane->progress;
    int64_t clock = lane->clock + offset - lane->next;
    int64_t old_clock = progress->read_clock + offset - lane->settled_below;
    bool leaves_old = lane->next < lane->settled_below && offset >= lane->settled_below;
    return leaves_old && old_clock > clock ? old_clock : clock;
}

static void advance(struct lane *lane, int64_t offset)
{
    if (offset > lane->next) {
        start_at(lane, offset, clock_at(lane, offset));
        lane->dirty = true;
    }
}

/* Goes on from the ledger's own record, passing over what already has an outcome. */
static void resume(struct lane *lane, str pending)
{
    start_at(lane, lane->progress.next, lane->progress.clock);
    lane->settled_below = lane->progress.read;
    lane->unsettled_count = pending.len / sizeof(struct range);
    lane->unsettled = mem_zalloc(lane->unsettled_count, sizeof *lane->unsettled);
    struct unpack in = {.rest = pending};
    for (size_t i = 0; i < lane->unsettled_count; i++) {
        lane->unsettled[i].from = (int64_t)unpack_u64(&in);
        lane->unsettled[i].to = (int64_t)unpack_u64(&in);
    }
}

/* The offsets now mean other records, whose versions must be above all of the old ones. */
static void raise_base(struct lane *lane, int64_t least_clock)
{
    struct progress *progress = &lane->progress;
    progress->base = least_clock > progress->read_clock ? least_clock : progress->read_clock;
    /* Such a flow sends no clock, and needs a date to tell the old offsets from the new by. */
    if (lane->flow->own_versions)
        progress->base = lane->flow->now_ms << 20;
}

static void rebuild(struct lane *lane, int64_t offset, int64_t least_clock)
{
    struct progress *progress = &lane->progress;
    raise_base(lane, least_clock);
    progress->seen_from = progress->low = offset;
    progress->first_offset = -1;
    lane->settled_below = 0;
    start_at(lane, offset, progress->base + offset);
}

static void note_gap(struct lane *lane, int64_t from, int64_t to)
{
    struct progress *progress = &lane->progress;
    log_error("flow %s: retention removed offsets %" PRId64 " to %" PRId64
              " of %s before escrow read them; "
              "their changes are missing from the index until they are produced again",
              flow_name(lane), from, to - 1, lane->name);
    if (progress->gap_count == PROGRESS_MAX_GAPS)
        memmove(progress->gaps, progress->gaps + 1, --progress->gap_count * sizeof *progress->gaps);
    progress->gaps[progress->gap_count++] = (struct range){from, to};
    progress->lost += to - from;
    progress->seen_from = to;
    lane->flow->lost += (uint64_t)(to - from);
}

/* Someone else has had the lane, or nobody has: the group's commit says where to go on. */
static void take_over(struct lane *lane, const struct source_start *start, bool known,
                      bool same_group)
{
    struct flow *flow = lane->flow;
    struct progress *progress = &lane->progress;
    struct source_commit commit = start->committed;
    int64_t offset = commit.offset >= 0 ? commit.offset : start->low;
    /* A group's offsets expire, and then only the ledger knows what was never read. */
    if (commit.offset < 0 && known && same_group && progress->next < offset)
        offset = progress->next;
    start_at(lane, offset, commit.clock >= 0 ? commit.clock : progress->base + offset);
    if (progress->read > start->high) {
        /* The last owner found it rebuilt, and its commit has the new clock. */
        raise_base(lane, 0);
    } else if (offset < progress->read) {
        /* All is read again, and yet it is not new. */
        lane->settled_below = progress->read;
        lane->unsettled_count = 1;
        lane->unsettled = mem_alloc(sizeof *lane->unsettled);
        *lane->unsettled = (struct range){offset, progress->read};
    } else if (commit.clock < 0 && progress->read_clock + offset - progress->read > lane->clock) {
        lane->clock = progress->read_clock + offset - progress->read;
    }
    if (!known || offset > progress->next || offset < progress->seen_from)
        progress->seen_from = offset;
    lane->checks_first = commit.clock < 0;
    /* The last owner's writes may still be on their way, and it may have read a rebuilt topic. */
    if (commit.clock >= 0) {
        progress->first_offset = -1;
        flow->totals.unsafe_until_ms = flow->now_ms + conf_deadline_ms(flow->elastic);
        flow->totals_dirty = true;
    }
}

static void open_shared(struct lane *lane, const struct source_start *start, bool known,
                        str pending)
{
    struct flow *flow = lane->flow;
    struct progress *progress = &lane->progress;
    struct source_commit commit = start->committed;
    uint64_t group_hash = hash_of(str_of(start->group), 0).lo;
    bool ours = known && commit.clock >= 0 && commit.owner == progress->owner &&
                commit.offset <= progress->next;
    bool shrunk =
        known && (ours || commit.clock < 0) &&
        (start->high < progress->read || (start->low < progress->low && (!ours || !start->low)));
    bool rebuilt = start->replaced || shrunk || commit.offset > start->high;
    if (rebuilt) {
        log_warn("flow %s: %s was rebuilt or cut back; reading it from offset %" PRId64,
                 flow_name(lane), lane->name, start->low);
        rebuild(lane, start->low, commit.clock);
    } else if (ours) {
        resume(lane, pending);
    } else {
        take_over(lane, start, known, group_hash == progress->group_hash);
    }
    if (rebuilt || !ours)
        progress->owner = hash_of(str_of(lane->name), flow->options.seed + ++flow->random).lo;
    if (lane->next < start->low) {
        note_gap(lane, lane->next, start->low);
        advance(lane, start->low);
    }
    progress->group_hash = group_hash;
    progress->low = start->low;
    flow->lease_until_ms = 0;
    /*
     * What the ledger adds to the commit, its outcomes or a gap, may not be durable yet. A lane
     * that starts anywhere else may be claimed at once.
     */
    handover_open(lane, rebuilt ? NULL : &commit, ours && !rebuilt);
    lane->durable = (struct source_commit){
        .offset = lane->next, .clock = lane->clock, .owner = progress->owner};
    handover_list(lane, &lane->durable);
    if (!rebuilt && commit.offset >= 0 && lane->next > commit.offset)
        lane->durable = commit;
}

static struct lane *sink_open(void *arg, const struct source_start *start, int64_t *offset_out)
{
    struct flow *flow = arg;
    struct lane *lane = mem_zalloc(1, sizeof *lane);
    lane->flow = flow;
    lane->name = mem_text(str_of(start->name));
    lane->source = ledger_name(flow->ledger, str_of(start->name));
    lane->kind = start->kind;
    lane->marks_end = &lane->marks;
    lane->next_lane = flow->lanes;
    flow->lanes = lane;

    struct progress *progress = &lane->progress;
    bool known = progress_load(flow->ledger, flow_name(lane), lane->name, progress);
    if (!known)
        progress->first_offset = -1;
    if (!start->replaced)
        buf_add(&lane->cursor, progress->cursor);
    if (start->kind == SOURCE_SHARED)
        open_shared(lane, start, known, progress->pending);
    else if (start->kind == SOURCE_FRESH)
        start_at(lane, progress->read, progress->read_clock);
    else if (known && !start->replaced)
        resume(lane, progress->pending);
    else
        rebuild(lane, 0, flow->now_ms << 20);
    if (start->kind != SOURCE_SHARED)
        lane->durable = (struct source_commit){.offset = lane->next, .clock = lane->clock};
    lane->syncing = lane->saved = lane->durable;
    lane->dirty = true;
    *offset_out = lane->taken = lane->next;
    return lane;
}

static bool is_settled(struct lane *lane, int64_t offset)
{
    if (offset >= lane->settled_below)
        return false;
    while (lane->unsettled_at < lane->unsettled_count &&
           lane->unsettled[lane->unsettled_at].to <= offset)
        lane->unsettled_at++;
    return lane->unsettled_at == lane->unsettled_count ||
           offset < lane->unsettled[lane->unsettled_at].from;
}

/* A rebuilt topic that has outgrown the old one shows only by another record at a known offset. */
static void check_first_record(struct lane *lane, const struct record *record)
{
    struct progress *progress = &lane->progress;
    uint64_t hash = hash_of(record->value, hash_of(record->key, (uint64_t)record->time_ms).lo).lo;
    if (lane->checks_first && record->offset == progress->first_offset &&
        hash != progress->first_hash) {
        log_warn("flow %s: %s was rebuilt", flow_name(lane), lane->name);
        rebuild(lane, record->offset, 0);
    }
    if (progress->first_offset < 0) {
        progress->first_offset = record->offset;
        progress->first_hash = hash;
    }
    lane->checks_first = false;
}

/* False when the decoder must wait. */
static bool take(struct lane *lane, const struct record *record)
{
    struct flow *flow = lane->flow;
    if (lane->kind == SOURCE_SHARED && (lane->checks_first || lane->progress.first_offset < 0))
        check_first_record(lane, record);
    struct origin origin = {
        .lane = lane,
        .source = lane->source,
        .clock = record_version(clock_at(lane, record->offset + 1), 0, record),
        .read_ms = flow->now_ms,
    };
    if (!is_settled(lane, record->offset) && !intake_record(flow, record, &origin, NULL, NULL))
        return false;
    start_at(lane, record->offset + 1, origin.clock);
    lane->dirty = true;
    flow->moves++;
    return true;
}

static void postpone(struct lane *lane, const struct record *record, int64_t offset)
{
    struct flow *flow = lane->flow;
    struct inbox_item *item = mem_zalloc(1, sizeof *item);
    *item = (struct inbox_item){.lane = lane, .offset = offset};
    if (record)
        record_pack(&item->record, record);
    if (!flow->inbox)
        flow->inbox_moved_ms = flow->now_ms;
    *flow->inbox_end = item;
    flow->inbox_end = &item->next;
}

static void remove_from_inbox(struct flow *flow, struct inbox_item **link)
{
    struct inbox_item *item = *link;
    *link = item->next;
    if (!item->next)
        flow->inbox_end = link;
    buf_free(&item->record);
    free(item);
}

void lane_empty_inbox(struct flow *flow)
{
    while (flow->inbox && !flow->frozen && !flow->draining) {
        struct inbox_item *item = flow->inbox;
        struct record record;
        record_unpack(&(struct unpack){.rest = buf_str(&item->record)}, &record);
        if (!item->record.len)
            advance(item->lane, item->offset);
        else if (!take(item->lane, &record))
            return;
        remove_from_inbox(flow, &flow->inbox);
        flow->inbox_moved_ms = flow->now_ms;
    }
}

static void sink_record(struct lane *lane, const struct record *record)
{
    if (record->offset < lane->taken) {
        lane->flow->moves++;
        return;
    }
    lane->taken = record->offset + 1;
    if (lane->flow->inbox || !take(lane, record))
        postpone(lane, record, record->offset);
}

static void sink_advance(struct lane *lane, int64_t offset)
{
    if (offset <= lane->taken)
        return;
    lane->taken = offset;
    if (lane->flow->inbox)
        postpone(lane, NULL, offset);
    else
        advance(lane, offset);
}

static void sink_cursor(struct lane *lane, str cursor)
{
    struct buf *to = &lane->cursor;
    if (lane->kind == SOURCE_FRESH) {
        struct lane_mark *mark = mem_zalloc(1, sizeof *mark);
        mark->offset = lane->taken;
        *lane->marks_end = mark;
        lane->marks_end = &mark->next;
        to = &mark->cursor;
    }
    to->len = 0;
    buf_add(to, cursor);
    lane->dirty = true;
}

/* Makes the newest cursor below `offset` the lane's own. */
static void pass_marks(struct lane *lane, int64_t offset)
{
    while (lane->marks && lane->marks->offset <= offset) {
        struct lane_mark *mark = lane->marks;
        buf_free(&lane->cursor);
        lane->cursor = mark->cursor;
        lane->marks = mark->next;
        free(mark);
    }
    if (!lane->marks)
        lane->marks_end = &lane->marks;
}

static void pack_range(struct buf *out, int64_t from, int64_t to)
{
    if (from < to) {
        pack_u64(out, (uint64_t)from);
        pack_u64(out, (uint64_t)to);
    }
}

static void pack_pending(const struct lane *lane, struct buf *out)
{
    struct range range = {0, 0};
    for (const struct change *change = lane->first; change; change = change->after) {
        if (change->record.offset > range.to) {
            pack_range(out, range.from, range.to);
            range.from = change->record.offset;
        }
        range.to = change->record.offset + 1;
    }
    pack_range(out, range.from, range.to);
    for (size_t i = lane->unsettled_at;
         lane->next < lane->settled_below && i < lane->unsettled_count; i++)
        pack_range(out, lane->unsettled[i].from > lane->next ? lane->unsettled[i].from : lane->next,
                   lane->unsettled[i].to);
}

static struct source_commit sink_committable(struct lane *lane)
{
    uint64_t durable = ledger_durable(lane->flow->ledger);
    if (lane->syncing_frame <= durable) {
        lane->durable = lane->saved_frame <= durable ? lane->saved : lane->syncing;
        lane->syncing = lane->saved;
        lane->syncing_frame = lane->saved_frame;
    }
    return lane->durable;
}

void lane_save(struct lane *lane)
{
    struct flow *flow = lane->flow;
    struct progress *progress = &lane->progress;
    if (!lane->dirty)
        return;
    lane->dirty = false;
    progress->next = lane->first ? lane->first->record.offset : lane->next;
    progress->clock = lane->first ? lane->first->origin.clock - 1 : lane->clock;
    progress->read = lane->next > lane->settled_below ? lane->next : lane->settled_below;
    if (lane->clock > progress->read_clock)
        progress->read_clock = lane->clock;
    pass_marks(lane, progress->next);
    flow->scratch.len = 0;
    if (lane->kind != SOURCE_FRESH)
        pack_pending(lane, &flow->scratch);
    progress->pending = buf_str(&flow->scratch);
    progress->cursor = lane->cursor.len ? buf_str(&lane->cursor) : STR_ABSENT;
    progress_store(flow->ledger, flow_name(lane), lane->name, progress);

    sink_committable(lane);
    lane->saved = (struct source_commit){
        .offset = progress->next, .clock = progress->clock, .owner = progress->owner};
    handover_list(lane, &lane->saved);
    lane->saved_frame = ledger_written(flow->ledger);
    sink_committable(lane);
}

void lane_free(struct lane *lane)
{
    struct flow *flow = lane->flow;
    struct lane **link = &flow->lanes;
    while (*link != lane)
        link = &(*link)->next_lane;
    *link = lane->next_lane;
    for (struct inbox_item **item = &flow->inbox; *item;) {
        if ((*item)->lane == lane)
            remove_from_inbox(flow, item);
        else
            item = &(*item)->next;
    }
    while (lane->first)
        change_discard(flow, lane->first);
    pass_marks(lane, INT64_MAX);
    buf_free(&lane->cursor);
    free(lane->unsettled);
    free(lane->name);
    free(lane);
}

/* Only the lane vouches that its held changes are the newest, so their retries go back to disk. */
static void recall_retries(struct lane *lane)
{
    struct flow *flow = lane->flow;
    size_t at = 0;
    for (struct slot *slot; (slot = table_next(&flow->slots, &at));) {
        for (struct change *change = slot->newest, *older; change; change = older) {
            const struct origin *origin = &change->origin;
            older = change->older;
            if (!origin->held || origin->job || origin->source != lane->source ||
                change_is(change, HELD_ECHO))
                continue;
            retry_schedule(flow, ledger_held_get(flow->ledger, origin->held), flow->now_ms);
            change_discard(flow, change);
        }
    }
}

static void sink_close(struct lane *lane)
{
    struct flow *flow = lane->flow;
    batch_dissolve_parts(flow);
    if (lane->kind == SOURCE_SHARED && flow->keyed)
        recall_retries(lane);
    lane_save(lane);
    lane_free(lane);
    flow->draining = false;
}

static bool sink_drain(void *arg)
{
    struct flow *flow = arg;
    flow->draining = true;
    if (flow->flying)
        return false;
    bool durable = true;
    for (struct lane *lane = flow->lanes; lane; lane = lane->next_lane)
        durable &= !lane->dirty && lane->saved_frame <= ledger_durable(flow->ledger);
    /* A full disk must not keep the partitions from the rest of the group. */
    return durable || flow->frozen;
}

static str sink_stored_cursor(void *arg, const char *name)
{
    struct flow *flow = arg;
    struct progress progress;
    progress_load(flow->ledger, flow->options.flow->name, name, &progress);
    return progress.cursor;
}

static void sink_extent(struct lane *lane, int64_t high)
{
    lane->dirty |= high != lane->progress.high;
    lane->progress.high = high;
}

static void sink_trimmed(struct lane *lane, int64_t low)
{
    lane->dirty |= low > lane->progress.low;
    lane->progress.low = low > lane->progress.low ? low : lane->progress.low;
}

static bool sink_has_room(void *arg)
{
    const struct flow *flow = arg;
    return flow_has_room(flow) && !flow->inbox && !flow->draining && !*flow->fatal.text;
}

static void sink_lease(void *arg, int64_t until_ms)
{
    ((struct flow *)arg)->lease_until_ms = until_ms;
}

void lane_set_up_sink(struct flow *flow)
{
    flow->sink = (struct source_sink){
        .arg = flow,
        .stored_cursor = sink_stored_cursor,
        .open = sink_open,
        .record = sink_record,
        .advance = sink_advance,
        .cursor = sink_cursor,
        .extent = sink_extent,
        .trimmed = sink_trimmed,
        .has_room = sink_has_room,
        .committable = sink_committable,
        .lease = sink_lease,
        .drain = sink_drain,
        .close = sink_close,
    };
}
