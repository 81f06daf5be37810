/*
 * The witness of the acks: is what the cluster acknowledged still there, and nothing else? The
 * ledger is one host's knowledge, so for a topic the records that it has not seen are read too.
 */
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/meter.h"
#include "verify/against/judge.h"
#include "verify/against/witness.h"
#include "verify/doubts.h"
#include "verify/proof/acks.h"
#include "verify/repair.h"
#include "verify/report.h"
#include "verify/suspect/copies.h"
#include "verify/suspect/records.h"

enum {
    BARRIER_MS = 10000
};

/* What the ledger has seen of a lane. */
struct seen {
    int64_t from, to;
};

struct own {
    struct acks *acks;
    struct seen *seen;
    uint32_t lane_count;
    bool unsettled; /* a write may have landed whose ack the ledger does not have */
    bool blind;     /* retention removed records that came after all that the ledger has seen */
    bool read_all;
};

static void count_lane(void *arg, str lane, const struct progress *progress)
{
    (void)progress;
    reread_lane(arg, lane);
}

static int find(struct check *check, struct escrow_err *err)
{
    const struct conf_flow *flow = check->flow;
    if (check_read_ledger(check, err) < 0)
        return -1;
    struct totals totals;
    totals_load(check->ledger, flow->name, &totals);
    progress_each(check->ledger, flow->name, count_lane, &check->reread);
    if (!check->reread.lane_count && !totals.acked)
        return err_set(err, "the ledger in %s knows nothing of flow %s; use --against %s",
                       check->options->conf->ledger.dir, flow->name, check_source_name(flow));
    /* Only Kafka can say whether nothing is in flight. */
    if (flow->kafka && check->options->idle && doubts_await_transactions(check, err) < 0)
        log_warn("cannot look for open transactions: %s", err->text);
    if (doubts_gather(check, err) < 0)
        return -1;
    judge_recall_truncates(check);
    check->tally.held = totals.held;
    struct own *own = check->own = mem_zalloc(1, sizeof *own);
    own->acks = acks_new(check);
    return check_own_targets(check, err) < 0 ? -1 : acks_find_suspects(own->acks, err);
}

static int before(struct check *check, struct batch *batch, struct escrow_err *err)
{
    if (check->after_repair && check_read_ledger(check, err) < 0)
        return -1;
    if (check_survey_all_again(check, err) < 0)
        return -1;
    if (judge_load_acks(check, batch, err) < 0)
        return -1;
    for (size_t i = 0; i < batch->count; i++)
        view_keep(&batch->items[i]->first, &batch->items[i]->ack);
    return 0;
}

static void plan_unseen(struct check *check)
{
    struct own *own = check->own;
    struct reread *reread = &check->reread;
    own->lane_count = reread->lane_count;
    own->seen = mem_resize(own->seen, own->lane_count, sizeof *own->seen);
    for (uint32_t i = 0; i < own->lane_count; i++) {
        struct reread_lane *lane = &reread->lanes[i];
        struct progress progress;
        progress_load(check->ledger, check->flow->name, lane->name, &progress);
        /* A topic that was rebuilt since has nothing that the ledger has seen. */
        if (progress.next > lane->high)
            progress = (struct progress){0};
        own->seen[i] = (struct seen){progress.seen_from, progress.next};
        own->blind |= progress.next < lane->low && lane->committed > progress.next;
        reread_plan(reread, i, 0, progress.seen_from);
        reread_plan(reread, i, progress.next, INT64_MAX);
    }
}

/* Whether the verdict or the repair needs the acked record itself. */
static bool needs_record(const struct check *check, const struct suspect *suspect)
{
    const struct copy *home = copies_home(check, suspect, &suspect->first);
    return (check->options->mend && !check->after_repair) ||
           (view_present(&suspect->first) && (home || check->reread.truncates.count));
}

/* A later change that a wrong version has kept out is the one to send. */
static void plan_conflicts(struct check *check, const struct suspect *suspect)
{
    struct hash key = judge_key(check, suspect);
    for (struct ledger_held *held = NULL; (held = ledger_held_next_of(check->ledger, key, held));)
        if (judge_is_conflict(check, held))
            reread_plan(&check->reread,
                        reread_lane(&check->reread, ledger_name_text(check->ledger, held->source)),
                        held->offset, held->offset + 1);
}

static int read_topic(struct check *check, struct batch *batch, struct escrow_err *err)
{
    struct own *own = check->own;
    own->read_all = false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct view *ack = &batch->items[i]->first;
        if (!needs_record(check, batch->items[i]))
            continue;
        if (check->options->mend)
            plan_conflicts(check, batch->items[i]);
        if (ack->flags & VIEW_PLACED && ack->offset >= 0)
            reread_plan(&check->reread, ack->lane, ack->offset, ack->offset + 1);
        else if (!own->read_all) {
            reread_plan_all(&check->reread);
            own->read_all = true;
        }
    }
    return records_find(check, batch, false, err);
}

/* A verdict needs only the acked line of a file. A repair needs the newest, wherever that is. */
static int read_file_or_tables(struct check *check, struct batch *batch, struct escrow_err *err)
{
    struct own *own = check->own;
    bool wanted = false, whole = check->flow->sql || (check->options->mend && !check->after_repair);
    for (size_t i = 0; i < batch->count; i++)
        wanted |= needs_record(check, batch->items[i]);
    wanted = wanted && reread_repeats(check->flow);
    own->read_all = wanted && whole;
    if (!wanted)
        return 0;
    for (size_t i = 0; i < batch->count && !whole; i++) {
        const struct view *ack = &batch->items[i]->first;
        if (needs_record(check, batch->items[i]))
            reread_plan_line(&check->reread, ack->lane, ack->offset);
    }
    return reread_refresh(&check->reread, err) < 0 ? -1 : records_find(check, batch, false, err);
}

/* Nothing tells which of a proxy client's requests are under way, so they are given time. */
static int barrier(const struct check *check, int64_t patience_ms, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    if (check->flow != &verify_proxy_flow)
        return replay_barrier(options->conf, check->flow, patience_ms, err);
    return meter_wait(options->idle ? 0
                                    : options->settle_ms + options->conf->ledger.sync_interval_ms,
                      err) < 0
               ? -1
               : 1;
}

/* Whatever the index was seen to hold has its ack in the ledger, or its record in the plan. */
static int after(struct check *check, struct batch *batch, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    struct own *own = check->own;
    bool kafka = check->flow->kafka, running = ledger_has_writer(&options->conf->ledger);
    int64_t patience_ms =
        kafka || options->settle_ms > BARRIER_MS ? options->settle_ms : BARRIER_MS;
    int passed = running ? barrier(check, patience_ms, err) : 1;
    if (passed < 0 || (kafka && reread_refresh(&check->reread, err) < 0))
        return -1;
    int grown = check_read_ledger(check, err);
    if (grown < 0 || (grown && judge_load_acks(check, batch, err) < 0))
        return -1;
    struct totals totals;
    totals_load(check->ledger, check->flow->name, &totals);
    own->unsettled =
        !kafka && !options->idle && (running ? !passed : totals.running || totals.pending);
    if (!kafka)
        return read_file_or_tables(check, batch, err);
    plan_unseen(check);
    return read_topic(check, batch, err);
}

/* Whether the ledger is not the one to judge the suspect; it is then counted. */
static bool is_beyond(struct check *check, const struct suspect *suspect)
{
    const struct own *own = check->own;
    const struct view *ack = &suspect->first, *record = &suspect->record;
    if (own->unsettled || own->blind) {
        check->tally.unchecked[own->blind ? BLIND_ELSEWHERE : BLIND_UNSETTLED]++;
        return true;
    }
    if (!check->flow->kafka)
        return false;
    if (ack->flags & VIEW_PLACED && ack->lane < own->lane_count && ack->offset >= 0 &&
        ack->offset + 1 < own->seen[ack->lane].from &&
        ack->offset + 1 < check->reread.lanes[ack->lane].low) {
        check->tally.unchecked[BLIND_ELSEWHERE]++;
        return true;
    }
    if (!suspect->kept || view_same_place(record, ack) || record->flags & VIEW_TRUNCATED ||
        (ack->flags & VIEW_PLACED && record->lane == ack->lane && record->offset < ack->offset &&
         ack->offset < own->seen[ack->lane].to))
        return false;
    const struct seen *seen = &own->seen[record->lane];
    if (record->offset >= seen->from && record->offset < seen->to)
        return false;
    if (record->offset >= seen->to && record->offset >= check->reread.lanes[record->lane].committed)
        check->tally.in_flight++;
    else
        check->tally.unchecked[BLIND_ELSEWHERE]++;
    return true;
}

/* A held change may have landed though its answer was lost. */
static bool may_be_held(const struct check *check, const struct suspect *suspect)
{
    struct hash key = judge_key(check, suspect);
    for (struct ledger_held *held = NULL; (held = ledger_held_next_of(check->ledger, key, held));)
        if (suspect->copy_count == 1 && held->version == suspect->copies[0].view.version &&
            held->retry_ms)
            return true;
    return false;
}

/* Whether this flow may have written a copy from records that nobody here can see any more. */
static bool may_be_older(const struct check *check)
{
    const struct own *own = check->own;
    for (uint32_t i = 0; check->flow->kafka && i < own->lane_count; i++)
        if (own->seen[i].from > 0 && check->reread.lanes[i].low > 0 && conf_flow_keyed(check->flow))
            return true;
    return false;
}

static bool source_shows_gone(const struct check *check, const struct suspect *suspect,
                              enum ownership owner)
{
    const struct own *own = check->own;
    if (suspect->kept && (own->read_all || view_same_place(&suspect->record, &suspect->first)))
        return suspect->record.flags & VIEW_GONE;
    if (suspect->first.flags & VIEW_GONE)
        return true;
    return own->read_all && owner == OWNED_BY_FLOW && !reread_is_trimmed(&check->reread);
}

/* Whether the ID has the form that a position gives, or for the proxy that the cluster gives. */
static bool may_have_expired(struct check *check, str id)
{
    return check->flow == &verify_proxy_flow ? id.len == 20 : !check_is_strangers(check, id);
}

static int judge_unwanted(struct check *check, struct batch *batch, struct suspect *suspect,
                          struct escrow_err *err)
{
    const struct own *own = check->own;
    const struct view *ack = &suspect->first;
    bool unknown = ack->flags & VIEW_UNKNOWN;
    enum ownership owner =
        check_is_strangers(check, suspect->id) ? OWNED_BY_OTHER : judge_owner(check, suspect);
    if (!suspect->copy_count && unknown && repair_sends_all(check)) {
        if (suspect->kept)
            return repair_write(check, batch, suspect, err);
        repair_note_unknown(check, suspect);
    }
    for (uint32_t i = 0; i < suspect->copy_count && !(unknown && owner == OWNED_BY_OTHER); i++) {
        const struct copy *copy = &suspect->copies[i];
        int explained = acks_explain(own->acks, suspect->target, suspect->id, &copy->view, err);
        if (explained < 0)
            return -1;
        if (explained)
            continue;
        if (unknown && !conf_flow_keyed(check->flow) && may_have_expired(check, suspect->id)) {
            check->tally.unchecked[BLIND_EXPIRED] += !check->options->incremental;
            continue;
        }
        if (unknown && may_be_older(check)) {
            check->tally.unchecked[BLIND_ELSEWHERE]++;
            continue;
        }
        report_finding(check, &(struct finding){FINDING_EXTRA, suspect->target, suspect->id, ack,
                                                &copy->view, NULL, NULL});
        if (!repair_wants(check, FINDING_EXTRA))
            continue;
        /* The document is right and its ack is lost, as after `ledger repair`. */
        if (unknown && suspect->copy_count == 1 &&
            judge_content(check, suspect, copy, NULL) == LIKENESS_SAME)
            return repair_write(check, batch, suspect, err);
        if (!source_shows_gone(check, suspect, owner))
            check->tally.unmendable[BLIND_NOT_SHOWN]++;
        else if (repair_delete(check, suspect, copy, unknown ? &suspect->record : ack, err) < 0)
            return -1;
    }
    return 0;
}

/* Whether the document is not as it was acked, and not just written again with the same content. */
static bool differs(struct check *check, const struct suspect *suspect, const struct copy *home,
                    json_t *fields)
{
    const struct view *ack = &suspect->first;
    if (view_agree(ack, &home->view))
        return false;
    bool comparable =
        !(ack->flags & VIEW_MENDED) && (check->flow->sql || view_same_place(&suspect->record, ack));
    enum likeness likeness =
        comparable ? judge_content(check, suspect, home, fields) : LIKENESS_UNKNOWN;
    if (likeness == LIKENESS_UNKNOWN && !(ack->flags & VIEW_MENDED) &&
        view_may_be_rewritten(ack, &home->view)) {
        check->tally.unchecked[BLIND_CONTENT] += home->view.version != ack->own_version;
        likeness = LIKENESS_SAME;
    }
    return likeness != LIKENESS_SAME ||
           (ack->flags & VIEW_BY_FIELD && home->view.version != ack->version) ||
           !str_equal(check_routing(check, suspect->target, ack->routing), home->view.routing);
}

/* Without its record, any table's truncate may have been its own. */
static bool is_truncated(const struct check *check, const struct suspect *suspect)
{
    bool any = false;
    for (uint32_t i = 0; i < suspect->last_count; i++)
        any |= suspect->lasts[i].view.flags & VIEW_TRUNCATED;
    return suspect->kept ? any && !view_present(&suspect->record)
                         : truncates_after(&check->reread.truncates, NULL,
                                           view_position(&suspect->first)) != NULL;
}

static int judge_acked(struct check *check, struct batch *batch, struct suspect *suspect,
                       struct escrow_err *err)
{
    const struct view *ack = &suspect->first;
    const struct copy *home = copies_home(check, suspect, ack);
    if (!home && suspect->acked_elsewhere &&
        check_is_piped(check, suspect->target, str_of(check->flow->pipeline))) {
        check->tally.unchecked[BLIND_REDIRECTED]++;
        return 0;
    }
    if (!home && !suspect->copy_count && is_truncated(check, suspect))
        return 0;
    enum finding_kind kind = home ? FINDING_DIFFERS : FINDING_MISSING;
    json_t *fields = json_array();
    bool wrong = !home || differs(check, suspect, home, fields);
    if ((suspect->is_wrong = wrong))
        report_finding(check, &(struct finding){kind, suspect->target, suspect->id, ack,
                                                home ? &home->view : NULL, fields, NULL});
    json_decref(fields);
    /* A record from before the ack is not the newest. */
    if (!check->flow->sql && (ack->flags & VIEW_FROM_ROW || (suspect->record.lane == ack->lane &&
                                                             suspect->record.offset < ack->offset)))
        suspect->kept = 0;
    int strays = judge_strays(check, suspect, ack, home, err);
    if (strays < 0)
        return -1;
    if (wrong && home && suspect->kept && suspect->record.flags & VIEW_GONE &&
        repair_wants(check, kind))
        return repair_delete(check, suspect, home, &suspect->record, err);
    return (wrong && repair_wants(check, kind)) || strays || repair_sends_all(check)
               ? repair_write(check, batch, suspect, err)
               : 0;
}

static int judge(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err)
{
    const struct view *first = &suspect->first, *now = &suspect->ack;
    if (suspect->acked_by_other)
        return 0;
    if (now->flags != first->flags || now->version != first->version ||
        now->seq_no != first->seq_no || may_be_held(check, suspect)) {
        check->tally.in_flight++;
        return 0;
    }
    if (is_beyond(check, suspect))
        return 0;
    return view_present(first) ? judge_acked(check, batch, suspect, err)
                               : judge_unwanted(check, batch, suspect, err);
}

static void close_own(struct check *check)
{
    struct own *own = check->own;
    if (!own)
        return;
    if (check->finished)
        acks_finish(own->acks, check->clean);
    acks_free(&own->acks);
    free(own->seen);
    free(own);
}

const struct witness witness_ledger = {find, before, after, judge, NULL, close_own};
