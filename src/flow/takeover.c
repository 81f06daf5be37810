/*
 * Where a lane starts, and what must wait or be asked about before it is sent.
 *
 *   the group's commit   goes on from    asks below          waits
 *   this ledger's own    the ledger      after a crash, all  after a crash, only the IDs at risk
 *   another host's       the commit      what it has sent    for its unanswered requests
 *   the same, unstopped  the commit      all                 one deadline
 *   another program's    the commit      all                 one deadline
 *   none                 the start       all                 not at all
 *
 * "All" is all that the lane has now, unless the index has never been written to.
 */
#include <assert.h>
#include <inttypes.h>

#include "base/err.h"
#include "base/mem.h"
#include "flow/lanes.h"

static uint64_t new_token(struct lane *lane)
{
    struct lanes *lanes = lane->lanes;
    return hash_pair(str_of(lane->name), lanes->context->seed + ++lanes->tokens).lo | 1;
}

static uint64_t new_log(struct lane *lane, const struct source_start *start)
{
    return (uint64_t)start->cluster << 32 | (uint32_t)new_token(lane);
}

/* A mirror may have the same record at the anchor, and earlier ones at other offsets. */
static bool is_of_another_cluster(uint64_t log, const struct source_start *start)
{
    return log && log >> 32 != start->cluster;
}

static void next_epoch(struct lane *lane)
{
    lane->progress.epoch = (lane->progress.epoch + 1) % POSITION_NO_EPOCH;
    lane->progress.anchor.offset = -1;
    lane->progress.thinned_below = 0;
    lane->held.count = 0;
    lane->lanes->logs++;
}

static void set_unsettled(struct lane *lane, const struct range *ranges, size_t count)
{
    lane->unsettled = mem_resize(lane->unsettled, count + 1, sizeof *ranges);
    if (count)
        memcpy(lane->unsettled, ranges, count * sizeof *ranges);
    lane->unsettled_count = count;
    lane->unsettled_at = 0;
}

/* Reads what is held below `offset` again, and everything from there on. */
static void start_at(struct lane *lane, int64_t offset, const struct ranges *held)
{
    set_unsettled(lane, held ? held->items : NULL, held ? held->count : 0);
    lane->settled_below = lane->least_commit = offset;
}

/* Goes on from the ledger's own record, passing over what already has an outcome. */
static void resume(struct lane *lane, str pending)
{
    size_t count = pending.len / sizeof(struct range);
    set_unsettled(lane, NULL, 0);
    lane->unsettled = mem_resize(lane->unsettled, count + 1, sizeof *lane->unsettled);
    lane->unsettled_count = progress_unpack_ranges(pending, lane->unsettled, count);
    lane->settled_below = lane->progress.read;
    lane->least_commit = lane->progress.next;
}

/* Anything may have been sent, by a host whose deletes this ledger has not seen. */
static void ask_all(struct lane *lane, int64_t high)
{
    lane->progress.ask_below = high;
    lane->progress.seen_since_ms = lane->lanes->context->now_ms;
}

static void wait_for(struct lane *lane, int64_t wait_ms)
{
    struct progress *progress = &lane->progress;
    progress->wait_until_ms =
        max_i64(progress->wait_until_ms, lane->lanes->context->now_ms + wait_ms);
}

/* This ledger's own unanswered requests cannot be told from the log that is there now. */
static void wait_for_own(struct lane *lane)
{
    struct progress *progress = &lane->progress;
    progress->wait_until_ms = max_i64(progress->wait_until_ms, progress->unsafe_until_ms);
}

static void note_gap(struct lane *lane, int64_t from, int64_t to)
{
    struct progress *progress = &lane->progress;
    log_error("flow %s: retention removed offsets %" PRId64 " to %" PRId64
              " of %s before escrow read them; "
              "their changes are missing from the index until they are produced again",
              lane->lanes->context->flow->name, from, to - 1, lane->name);
    if (progress->gap_count == PROGRESS_MAX_GAPS)
        memmove(progress->gaps, progress->gaps + 1, --progress->gap_count * sizeof *progress->gaps);
    progress->gaps[progress->gap_count++] = (struct range){from, to};
    progress->lost += to - from;
    progress->seen_from = to;
    lane->lanes->lost += (uint64_t)(to - from);
    lane_doubt(lane, DOUBT_GAP);
    wait_for_own(lane);
}

static void start_over(struct lane *lane, const struct source_start *start)
{
    log_warn("flow %s: %s was rebuilt or cut back; reading it from offset %" PRId64,
             lane->lanes->context->flow->name, lane->name, start->low);
    next_epoch(lane);
    lane->progress.log = new_log(lane, start);
    lane->progress.seen_from = start->low;
    start_at(lane, start->low, NULL);
    ask_all(lane, start->high);
    wait_for_own(lane);
    lane_doubt(lane, DOUBT_CUT);
}

static void follow_host(struct lane *lane, const struct source_start *start)
{
    const struct source_commit *commit = &start->committed;
    struct progress *progress = &lane->progress;
    bool is_mirrored = is_of_another_cluster(commit->log, start);
    bool is_same_log = lane->is_known && commit->log == progress->log && !is_mirrored;
    if (lane->is_known && !is_same_log)
        next_epoch(lane);
    if (!is_same_log || commit->offset > progress->next || commit->offset < progress->seen_from)
        progress->seen_from = commit->offset;
    progress->log = is_mirrored ? new_log(lane, start) : commit->log;
    progress->anchor = commit->anchor;
    progress->doubts = commit->doubts | (progress->doubts & doubt_bit(DOUBT_REPAIRED_LEDGER));
    progress->caught_up_ms = commit->caught_up_ms;
    progress->thinned_below = commit->thinned_below;
    start_at(lane, commit->offset, &commit->held);
    lane->taken_over = is_same_log ? *commit : (struct source_commit){0};
    ask_all(lane, commit->sent_below >= 0 && !is_mirrored ? commit->sent_below : start->high);
    wait_for(lane, commit->sent_below >= 0 ? commit->wait_ms : lane->lanes->context->deadline_ms);
    if (is_mirrored)
        lane_doubt(lane, DOUBT_CUT);
}

/* Until the anchor is checked, the commit lists what this ledger holds of the epoch before. */
static void list_old_held(const struct lane *lane, struct source_commit *commit)
{
    struct ledger *ledger = lane->lanes->context->ledger;
    for (struct ledger_held *held = NULL; (held = ledger_held_next(ledger, held));)
        if (held->flow == lane->lanes->context->name && held->source == lane->source &&
            held->offset >= 0 && held->offset < commit->offset)
            ranges_add(&commit->held, (struct range){held->offset, held->offset + 1});
}

/* Without an anchor in the commit, only the ledger's can say whether its offsets still hold. */
static void follow_offset(struct lane *lane, const struct source_start *start, bool same_group)
{
    const struct source_commit *commit = &start->committed;
    struct progress *progress = &lane->progress;
    int64_t offset = commit->offset >= 0                                     ? commit->offset
                     : start->from_latest && !(lane->is_known && same_group) ? start->high
                                                                             : start->low;
    /* A group's offsets expire, and then only the ledger knows what was never read. */
    if (commit->offset < 0 && lane->is_known && same_group && progress->next < offset)
        offset = progress->next;
    if (lane->is_known) {
        lane->expected = progress->anchor;
        lane->checks_old_epoch = progress->anchor.offset >= start->low;
        /* A commit vanishes with its topic, and the anchor may have been read after that. */
        lane->keeps_new_epoch =
            (commit->offset < 0 && same_group) || is_of_another_cluster(progress->log, start);
        lane->old_seen_from = offset <= progress->next ? progress->seen_from : offset;
        next_epoch(lane);
        wait_for_own(lane);
    }
    progress->log = new_log(lane, start);
    progress->seen_from = offset;
    start_at(lane, offset, &commit->held);
    ask_all(lane, start->high);
    lane->is_new = !lane->is_known && commit->offset < 0;
    lane->lacks_anchor = commit->offset >= 0 && commit->author == COMMIT_BY_OTHER &&
                         !lane->lanes->context->flow->watch &&
                         (lane->lanes->context->keyed || offset > start->low);
    if (commit->offset >= 0)
        wait_for(lane, lane->lanes->context->deadline_ms);
}

/* Format 1 listed the last owner's held changes apart. The commit has them too, beside its own. */
static void inherit_from_format_1(struct lane *lane, const struct source_start *start)
{
    struct ranges held = start->committed.held;
    ranges_clip(&held, (struct range){0, lane->least_commit});
    lane->unsettled =
        mem_resize(lane->unsettled, lane->unsettled_count + held.count + 1, sizeof *held.items);
    memmove(lane->unsettled + held.count, lane->unsettled,
            lane->unsettled_count * sizeof *held.items);
    memcpy(lane->unsettled, held.items, held.count * sizeof *held.items);
    lane->unsettled_count += held.count;
    lane->progress.log = new_log(lane, start);
}

/* Leaves out what retention has removed. */
static void start_within(struct lane *lane, int64_t low)
{
    int64_t first = lane_next_unsettled(lane, 0);
    if (first < low && first < lane->least_commit) {
        log_error("flow %s: retention has removed held changes of %s below offset %" PRId64
                  "; only the ledger of the host that held them has them now",
                  lane->lanes->context->flow->name, lane->name, low);
        lane_doubt(lane, DOUBT_GAP);
    }
    if (lane->least_commit < low)
        note_gap(lane, lane->least_commit, low);
    lane->taken = lane_next_unsettled(lane, low);
}

static void check_identity(const struct lane *lane, const struct source_commit *commit)
{
    const struct lanes *lanes = lane->lanes;
    struct context *context = lanes->context;
    if (commit->identity && lanes->identity && commit->identity != lanes->identity &&
        !lanes->takes_any_identity)
        err_format(
            &context->fatal,
            "group %s has delivered %s to another cluster, or with another `id`, `index`, "
            "`routing` or `version`, so the data would be split between the two. Give this "
            "flow a kafka.group of its own; or, if this is the same data, run `escrow accept "
            "%s --why REASON`",
            context->flow->kafka->group, lane->name, context->flow->name);
}

static void open_shared(struct lane *lane, const struct source_start *start, str pending)
{
    const struct context *context = lane->lanes->context;
    const struct source_commit *commit = &start->committed;
    struct progress *progress = &lane->progress;
    uint64_t group_hash = hash_of(str_of(start->group), 0).lo;
    bool was_format_1 = commit->author == COMMIT_BY_FORMAT_1 || (lane->is_known && !progress->log);
    /* A ledger that was restored from a backup has the owner's token, but is behind the commit. */
    bool is_ours = lane->is_known && commit->author != COMMIT_BY_OTHER &&
                   commit->owner == progress->owner && commit->offset <= progress->next &&
                   !is_of_another_cluster(commit->log, start);
    /* The log's start only rises, so an offset that was refused and is not below it was past its
     * end. */
    bool is_cut = (lane->is_cut || lane->refused >= start->low) && (is_ours || commit->offset < 0);
    check_identity(lane, commit);
    lane->forgets_anchor = lane->is_known && !progress->log;
    lane->seeks_key = false;
    lane->reread_below = progress->read;
    if (is_cut) {
        start_over(lane, start);
    } else if (is_ours) {
        resume(lane, pending);
        if (progress->ask_below == INT64_MAX)
            ask_all(lane, start->high);
        if (!progress->log)
            inherit_from_format_1(lane, start);
    } else if (commit->author == COMMIT_BY_ESCROW) {
        follow_host(lane, start);
    } else {
        follow_offset(lane, start, group_hash == progress->group_hash);
    }
    if (is_cut || !is_ours)
        progress->owner = new_token(lane);
    if (was_format_1 && context->orders && !context->by_field)
        lane_doubt(lane, DOUBT_UPGRADE);
    progress->next = lane->least_commit;
    progress->read = lane->settled_below;
    progress->group_hash = group_hash;
    progress->low = start->low;
    progress->high = start->high;
    lane->hidden_below = lane->least_commit + 1;
    lane->reread_below =
        max_i64(lane->reread_below, max_i64(progress->ask_below, lane->settled_below));
    lane->compacted = start->compacted;
    lane->keeps_deletes_ms = start->keeps_deletes_ms;

    /* What the ledger adds to the commit, its outcomes or a gap, may not be durable yet. */
    bool keeps_commit = !is_cut && commit->offset >= 0;
    lane->held = keeps_commit ? commit->held : (struct ranges){0};
    lane->durable.commit = (struct source_commit){
        .offset = keeps_commit ? commit->offset : lane->least_commit,
        .author = COMMIT_BY_ESCROW,
        .owner = progress->owner,
        .log = progress->log,
        .identity = context_failed(context) ? commit->identity : lane->lanes->identity,
        .anchor = keeps_commit ? commit->anchor : (struct anchor){-1, 0},
        .sent_below = -1,
        .caught_up_ms = progress->caught_up_ms,
        .thinned_below = progress->thinned_below,
        .doubts = progress->doubts,
        .held = lane->held,
    };
    if (lane->checks_old_epoch) {
        list_old_held(lane, &lane->durable.commit);
        lane->held = lane->durable.commit.held;
    }
    start_within(lane, start->low);
    if (!lane->checks_old_epoch)
        lane->expected = progress->anchor;
    /* Format 1 knew its log by the first record, which is no anchor once it has been checked. */
    if (lane->forgets_anchor)
        progress->anchor.offset = -1;
    if (lane->expected.offset >= start->low)
        lane->state = LANE_CHECKING;
    lane->lanes->lease_until_ms = 0;
    lane->lanes->held_is_stale = true;
}

static void open_local(struct lane *lane, const struct source_start *start, str pending)
{
    struct progress *progress = &lane->progress;
    if (progress->base && !start->replaced) {
        resume(lane, pending);
        lane->reread_below = progress->read;
    } else {
        if (progress->base) {
            next_epoch(lane);
            progress->ask_below = 0;
        }
        /* Its lines are newer than all that came before. */
        progress->base = max_i64(lane->lanes->context->now_ms << RECORD_OFFSET_BITS,
                                 progress->base + progress->read);
        start_at(lane, 0, NULL);
        lane->reread_below = progress->ask_below;
    }
    lane->taken = lane_next_unsettled(lane, 0);
}

/* A lane without an anchor takes the record before its start for one. */
static int64_t first_to_read(const struct lane *lane)
{
    enum {
        FEW = 4 /* transaction markers may stand between */
    };
    if (lane->state == LANE_CHECKING)
        return lane->expected.offset;
    /* Only the server can say whether an offset is past the end, or behind an open transaction. */
    return lane->lanes->context->source_kind == SOURCE_SHARED && lane->taken <= lane->progress.high
               ? max_i64(lane->taken - FEW, min_i64(lane->progress.low, lane->taken))
               : lane->taken;
}

struct lane *lanes_open(struct lanes *lanes, const struct source_start *start,
                        struct source_reading *reading_out)
{
    struct context *context = lanes->context;
    struct lane *lane = lanes_get(lanes, ledger_name(context->ledger, str_of(start->name)));
    struct progress stored, *progress = &lane->progress;
    assert(!lane_is_open(lane));
    progress_load(context->ledger, context->flow->name, lane->name, &stored);
    lane->state = LANE_READING;
    lane->opened_ms = context->now_ms;
    lane->cursor.len = 0;
    if (!start->replaced)
        buf_add(&lane->cursor, stored.cursor);
    if (context->source_kind == SOURCE_SHARED) {
        open_shared(lane, start, stored.pending);
    } else {
        if (context->source_kind == SOURCE_LOCAL)
            open_local(lane, start, stored.pending);
        else
            start_at(lane, lane->taken = progress->read, NULL);
        lane->durable.commit = (struct source_commit){.offset = lane->least_commit};
        progress->log = 1;
    }
    lane->durable.frame = 0;
    lane->syncing = lane->saved = lane->durable;
    lane->is_known = lane->dirty = lanes->seen_is_stale = true;
    lane->is_cut = false;
    lane->refused = -1;
    lane->sought = 0;
    lanes->open_count++;
    *reading_out =
        (struct source_reading){.offset = first_to_read(lane),
                                .not_before_ms = context->orders ? progress->wait_until_ms : 0};
    if (reading_out->not_before_ms > context->now_ms && context->delivers)
        log_info("flow %s: %s waits %" PRId64 " s, until no request of its last owner can land",
                 context->flow->name, lane->name,
                 (reading_out->not_before_ms - context->now_ms + 999) / 1000);
    return lane;
}

struct source_commit lane_close(struct lane *lane)
{
    struct context *context = lane->lanes->context;
    struct progress *progress = &lane->progress;
    struct source_commit commit = lane_committable(lane);
    assert(lane_is_open(lane) && TAILQ_EMPTY(&lane->pending));
    /* A check that is left undecided leaves the new epoch. */
    lane->checks_old_epoch = lane->lacks_anchor = lane->had_old_gap = false;
    progress->ask_below = lane_ask_below(lane);
    progress->seen_since_ms = lane_seen_since_ms(lane);
    lane->is_new = false;
    lane->taken_over.offset = 0;
    commit.sent_below = max_i64(progress->read, progress->ask_below);
    commit.wait_ms =
        max_i64(max_i64(progress->wait_until_ms, progress->unsafe_until_ms) - context->now_ms, 0);
    while (!STAILQ_EMPTY(&lane->inbox))
        lane_pop(lane);
    lane_forget_cursors(lane);
    lane_forget_stretch(lane);
    lane->joined.lines = 0;
    lane->state = LANE_CLOSED;
    lane->closed_ms = context->now_ms;
    lane->ended_ms = 0;
    lane->lanes->open_count--;
    lane->lanes->seen_is_stale = true;
    return commit;
}

void lane_leave_unanswered(struct lane *lane)
{
    struct progress *progress = &lane->progress;
    bool may_land = lane->unanswered_until_ms > lane->lanes->context->now_ms;
    if (!may_land && TAILQ_EMPTY(&lane->pending))
        return;
    progress->ask_below = max_i64(lane_ask_below(lane), lane->taken);
    progress->seen_since_ms = lane_seen_since_ms(lane);
    lane->is_new = false;
    lane->dirty = true;
    if (!may_land)
        return;
    progress->unsafe_until_ms = max_i64(progress->unsafe_until_ms, lane->unanswered_until_ms);
    lane->old_ceiling = progress->ceiling;
    lane->old_ceiling_until_ms = progress->ceiling_until_ms;
}
