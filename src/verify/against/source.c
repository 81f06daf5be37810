/* The witness that needs no ledger: the flow's own topic, tables or file, through its filters. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/meter.h"
#include "outcome/held.h"
#include "outcome/scope.h"
#include "verify/against/database.h"
#include "verify/against/judge.h"
#include "verify/against/merged.h"
#include "verify/against/witness.h"
#include "verify/doubts.h"
#include "verify/repair.h"
#include "verify/report.h"
#include "verify/scan/image.h"
#include "verify/suspect/content.h"
#include "verify/suspect/copies.h"
#include "verify/suspect/records.h"

enum {
    OVERDUE_MS = 60000, /* an uncommitted record of this age is no longer just in flight */
    BARRIER_MS = 10000,
    MANY_RAISED = 10000, /* and a twentieth of all: then one reading of the content costs less */
};

/* Kafka's, for each lane. */
struct extent {
    int64_t read;    /* where the first reading ended */
    int64_t settled; /* records before this had their outcomes before the suspects were looked up */
};

struct own {
    struct extent *extents;
    uint32_t lane_count;
    struct fields fields; /* of a flow that merges */
    bool has_drops;
    bool delivers;  /* some flow is known to read the topic */
    bool unsettled; /* the daemon is stuck on what it has read */
};

/* What a lane's acks are worth where their records are gone. */
struct recall {
    uint32_t epoch;
    int64_t sure_from; /* the ledger has seen all that came after an ack from here on */
};

struct reading {
    struct check *check;
    struct compare compare;
    bool content;           /* is read, whether the run is about it or not */
    struct recall *recalls; /* by lane */
    uint32_t recall_count;
    struct escrow_err *err;
};

/* Without a version that can be worked out again, only the content shows a stale document. */
static bool needs_content(const struct check *check)
{
    const struct conf_flow *flow = check->flow;
    bool has_no_version = !flow->kafka || (flow->watch && flow->watch->same_body);
    return !flow->merges && (check->options->content ||
                             (has_no_version && !flow->version_field && conf_flow_keyed(flow)));
}

/* A record that names no document. If the ledger has seen it, it was held or dropped. */
static int take_nameless(struct reading *reading, const struct view *view)
{
    struct check *check = reading->check;
    struct progress progress;
    bool seen =
        progress_load(check->ledger, check->flow->name, check->reread.lanes[view->lane].name,
                      &progress) &&
        (check->flow->sql || (view->offset >= progress.seen_from && view->offset < progress.next));
    check->tally.unreadable += seen;
    check->tally.unchecked[BLIND_UNREADABLE] += !seen;
    return 0;
}

static int take_change(void *arg, const struct reread_change *change)
{
    struct reading *reading = arg;
    struct check *check = reading->check;
    const struct mapped *mapped = change->mapped;
    if (reading->compare.image)
        image_note(reading->compare.image, change);
    if (mapped_is_truncate(mapped) && conf_flow_keyed(check->flow))
        return 0;
    if (!mapped->index.ptr || !mapped->id.ptr)
        return take_nameless(reading, &change->view);
    uint32_t target;
    if (check_target(check, check_index_of(check, mapped), &target, reading->err) < 0)
        return -1;
    struct view view = change->view;
    if (check->flow->merges && mapped->verdict == ESCROW_KEEP)
        fields_learn(&((struct own *)check->own)->fields, NULL, NULL, mapped->body);
    if (reading->content && mapped->body.ptr) {
        view.flags |= VIEW_DIGEST;
        view.digest = content_digest(mapped->body, &check->options->ignored);
        if (!needs_content(check))
            view.flags |= VIEW_EITHER;
        else if (mapped->unchanged.ptr ||
                 (target != CHECK_NO_TARGET && check_is_piped(check, target, mapped->pipeline)))
            view.flags |= VIEW_DOUBTFUL;
    }
    return target == CHECK_NO_TARGET
               ? 0
               : compare_want(&reading->compare, target, mapped->id, &view, reading->err);
}

/* While one of these stands, an ack may not be the last word on its document. */
static bool acks_are_doubted(const struct check *check)
{
    return conf_flow_keyed(check->flow) &&
           check->doubts & ~(doubt_bit(DOUBT_FUTURE) | doubt_bit(DOUBT_OPEN_TRANSACTION));
}

static struct recall recall_of(const struct check *check, uint32_t number)
{
    const struct reread_lane *lane = &check->reread.lanes[number];
    struct progress progress;
    progress_load(check->ledger, check->flow->name, lane->name, &progress);
    struct recall recall = {progress.epoch, min_i64(progress.seen_from, lane->low) - 1};
    if (progress.settled_from == progress.seen_from || !conf_flow_keyed(check->flow))
        recall.sure_from = -1;
    if (acks_are_doubted(check) || (conf_flow_keyed(check->flow) && progress.read < lane->low))
        recall.sure_from = INT64_MAX;
    return recall;
}

/* Where retention has removed a record, its ack still says what the index should hold. */
static int take_old_ack(void *arg, const struct ledger_entry *ack)
{
    struct reading *reading = arg;
    struct check *check = reading->check;
    if (meter_step(reading->err) < 0)
        return -1;
    if (ack->flags & LEDGER_DELETED || ack->offset < 0 || !judge_is_own(check, ack))
        return 0;
    uint32_t target,
        lane = reread_lane(&check->reread, ledger_name_text(check->ledger, ack->source));
    if (lane >= reading->recall_count)
        return 0;
    const struct recall *recall = &reading->recalls[lane];
    bool is_old = ack->epoch != recall->epoch;
    if (is_old ? recall->sure_from == INT64_MAX : ack->offset >= check->reread.lanes[lane].low)
        return 0;
    str index = check->options->index ? str_of(check->options->index)
                                      : scope_index(check->ledger, check->flow->name, ack->index);
    if (check_target(check, index, &target, reading->err) < 0)
        return -1;
    if (target == CHECK_NO_TARGET || judge_is_retired(check, target, ack->concrete, 0))
        return 0;
    struct view view = judge_view_of_ack(check, target, ack);
    view.flags = (view.flags & ~(uint32_t)VIEW_STAMPED) | VIEW_RECALLED;
    if (is_old) {
        view.flags |= VIEW_OLD_LOG;
        view.offset = -1;
        view.own_version = view.top = 0;
    }
    if (view.offset < recall->sure_from)
        view.flags |= VIEW_UNSURE;
    /* An ack does not say whose table was truncated, so it may as well be gone. */
    if (truncates_after(&check->reread.truncates, NULL, view_position(&view)))
        view.flags |= VIEW_OLD_LOG;
    return compare_want(&reading->compare, target, ack->id, &view, reading->err);
}

static int recall_trimmed(struct reading *reading, struct escrow_err *err)
{
    struct check *check = reading->check;
    if (!reread_is_trimmed(&check->reread) || check->options->since_ms >= 0)
        return 0;
    if (check->flow->merges) {
        check->tally.unchecked[BLIND_TRIMMED]++;
        return 0;
    }
    reading->recall_count = check->reread.lane_count;
    reading->recalls = mem_zalloc(reading->recall_count, sizeof *reading->recalls);
    for (uint32_t i = 0; i < reading->recall_count; i++)
        reading->recalls[i] = recall_of(check, i);
    meter_phase("reading the ledger", 0);
    int result = ledger_each_ack(check->ledger, take_old_ack, reading, err);
    free(reading->recalls);
    return result;
}

static int open_image(struct reading *reading, struct escrow_err *err)
{
    const struct conf *conf = reading->check->options->conf;
    mkdir(conf->ledger.dir, 0700);
    char *path = check_path(conf, reading->check->flow,
                            needs_content(reading->check) ? "content"
                            : reading->content            ? "digests"
                                                          : "versions");
    if (!path)
        return err_set(err, "--incremental keeps a file in %s, so run it as that folder's owner",
                       conf->ledger.dir);
    reading->compare.image = image_open(&reading->compare, path, err);
    free(path);
    return reading->compare.image ? 0 : -1;
}

static int plan_reading(struct check *check, struct escrow_err *err)
{
    struct reread *reread = &check->reread;
    struct reader *reader = reread->reader;
    struct own *own = check->own;
    own->lane_count = reread->lane_count;
    own->extents = mem_resize(own->extents, own->lane_count + 1, sizeof *own->extents);
    if (reader_narrow(reader, check->options->since_ms, -1, err) < 0)
        return -1;
    for (size_t i = 0; check->options->since_ms >= 0 && i < reader->count; i++) {
        uint32_t number = reread_lane(reread, str_of(reader->lanes[i].name));
        reread->lanes[number].known_offset = reader->lanes[i].from - 1;
    }
    for (size_t i = 0; check->only && i < check->only->count; i++)
        reread_plan_id(reread, check->only->items[i]);
    for (uint32_t i = 0; i < own->lane_count; i++) {
        own->extents[i] = (struct extent){.read = reread->lanes[i].high};
        reread_plan(reread, i, reread->lanes[i].known_offset + 1, INT64_MAX);
    }
    return 0;
}

static int compare_all(struct reading *reading, struct escrow_err *err)
{
    struct check *check = reading->check;
    compare_init(&reading->compare, check);
    reading->compare.source = reading->content ? "true" : NULL;
    for (uint32_t i = 0; i < check->reread.lane_count; i++)
        check->reread.lanes[i].known_offset = -1;
    bool failed = (check->options->incremental && open_image(reading, err) < 0) ||
                  recall_trimmed(reading, err) < 0 ||
                  (reading->compare.image && image_reuse_source(reading->compare.image, err) < 0) ||
                  plan_reading(check, err) < 0 ||
                  reread_read(&check->reread, "reading the source", take_change, reading, err) ||
                  compare_read_index(&reading->compare, err) < 0 ||
                  compare_finish(&reading->compare, err) < 0;
    compare_clear(&reading->compare);
    return failed ? -1 : 0;
}

/* Each raised version makes a suspect, and an older escrow has raised nearly all. */
static bool had_better_read_content(const struct reading *reading)
{
    const struct check *check = reading->check;
    uint64_t count = reading->compare.other_versions;
    return !reading->content && !check->flow->merges && !check->flow->version_field &&
           count > MANY_RAISED && count > check->tally.checked / 20;
}

static bool last_run_read_content(const struct check *check)
{
    char *path = check->options->incremental
                     ? check_path(check->options->conf, check->flow, "digests")
                     : NULL;
    bool is_there = path && access(path, F_OK) == 0;
    free(path);
    return is_there;
}

static int find(struct check *check, struct escrow_err *err)
{
    struct reading reading = {.check = check, .content = needs_content(check), .err = err};
    bool has_versions = !check->flow->watch || check->flow->version_field;
    const char *what = check->flow->merges ? "the flow's fields"
                       : reading.content   ? "whole documents"
                       : has_versions      ? "IDs and versions"
                                           : "IDs";
    if (check->only && check->options->method != VERIFY_METHOD_SCAN)
        check_method(check, "mget", "%s of %zu listed IDs", what, check->only->count);
    else if (check->options->since_ms >= 0)
        check_method(check, "mget", "%s of the records since then", what);
    else if (check->options->incremental)
        check_method(check, "incremental", "%s that changed since the last such run", what);
    else
        check_method(check, "scan", "%s of the whole source and index", what);
    check->own = mem_zalloc(1, sizeof(struct own));
    if (doubts_await_transactions(check, err) < 0 || check_own_targets(check, err) < 0 ||
        doubts_gather(check, err) < 0)
        return -1;
    if (check->flow->merges)
        fields_load(&((struct own *)check->own)->fields, check->ledger, check->flow);
    if (!check->database)
        judge_recall_truncates(check);
    reading.content |= last_run_read_content(check);
    if (compare_all(&reading, err) < 0)
        return -1;
    if (!had_better_read_content(&reading))
        return 0;
    log_info("many documents have versions that name no record, so their content is read too");
    check_start_again(check);
    reading.content = true;
    return compare_all(&reading, err);
}

/* Gives a running daemon the time to deliver what the table or file holds now. */
static int let_settle(struct check *check, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    struct own *own = check->own;
    bool is_running = ledger_has_writer(&options->conf->ledger);
    if (options->idle || check->after_repair || (!is_running && !check->database))
        return 0;
    const struct conf_sql *sql = check->database ? NULL : check->flow->sql;
    meter_phase("letting changes settle", 0);
    if (meter_wait(options->settle_ms + (sql && !sql->schedule ? sql->interval_ms : 0), err) < 0)
        return -1;
    int passed = check->database ? database_is_caught_up(check, BARRIER_MS, err)
                                 : replay_barrier(options->conf, check->flow, BARRIER_MS, err);
    own->unsettled |= passed == 0;
    return passed < 0 ? -1 : 0;
}

static int before(struct check *check, struct batch *batch, struct escrow_err *err)
{
    struct own *own = check->own;
    bool kafka = check->flow->kafka;
    if ((kafka ? reread_refresh(&check->reread, err) : let_settle(check, err)) < 0 ||
        check_read_ledger(check, err) < 0 || check_survey_all_again(check, err) < 0 ||
        judge_load_acks(check, batch, err) < 0)
        return -1;
    struct totals totals;
    totals_load(check->ledger, check->flow->name, &totals);
    own->has_drops = totals.dropped;
    for (uint32_t i = 0; kafka && i < own->lane_count; i++) {
        const struct reread_lane *lane = &check->reread.lanes[i];
        struct progress progress;
        bool known = progress_load(check->ledger, check->flow->name, lane->name, &progress);
        int64_t settled = check->options->idle ? lane->high : lane->committed;
        own->extents[i].settled =
            progress.next > settled && progress.next <= lane->high ? progress.next : settled;
        own->delivers |= known || lane->committed >= 0;
    }
    return 0;
}

static int after(struct check *check, struct batch *batch, struct escrow_err *err)
{
    const struct own *own = check->own;
    struct reread *reread = &check->reread;
    if (reread_refresh(reread, err) < 0)
        return -1;
    for (uint32_t i = 0; check->flow->kafka && i < own->lane_count; i++)
        reread_plan(reread, i, own->extents[i].read, INT64_MAX);
    bool has_extras = false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct view *first = &batch->items[i]->first;
        has_extras |= !view_present(first);
        if (check->flow->kafka && first->flags & VIEW_PLACED)
            reread_plan(reread, first->lane, first->offset, first->offset + 1);
    }
    if (records_find(check, batch, check->flow->kafka, err) < 0)
        return -1;
    /* A row may have come and gone between the two readings, and its delete be on its way. */
    return has_extras && !check->flow->kafka ? let_settle(check, err) : 0;
}

/* All that is known of one suspect. */
struct trial {
    struct check *check;
    struct batch *batch;
    struct suspect *suspect;
    const struct view *wanted;
    struct copy *home;
    struct escrow_err *err;
};

static bool is_uncommitted(const struct own *own, const struct view *view)
{
    return view->flags & VIEW_PLACED && !(view->flags & VIEW_RECALLED) &&
           view->lane < own->lane_count && view->offset >= own->extents[view->lane].settled;
}

static bool is_pending(const struct trial *trial)
{
    const struct own *own = trial->check->own;
    const struct view *wanted = trial->wanted, *first = &trial->suspect->first;
    for (uint32_t i = 0; trial->check->flow->kafka && i < trial->suspect->last_count; i++)
        if (view_is_apart(&trial->suspect->lasts[i].view, wanted) &&
            is_uncommitted(own, &trial->suspect->lasts[i].view))
            return true;
    if (trial->check->flow->kafka)
        return is_uncommitted(own, wanted);
    uint32_t state = VIEW_GONE | VIEW_UNKNOWN | VIEW_FAILED;
    if (wanted->flags & first->flags & VIEW_TRUNCATED)
        return false;
    /* A row that was sent meanwhile may have changed and changed back between the readings. */
    if (trial->check->flow->sql && !trial->check->after_repair &&
        !(trial->suspect->ack.flags & VIEW_UNKNOWN) &&
        trial->suspect->acked_ms > trial->check->began_ms)
        return true;
    return (wanted->flags & state) != (first->flags & state) || wanted->version != first->version ||
           wanted->offset != first->offset ||
           (first->flags & VIEW_DIGEST && !hash_equal(wanted->digest, first->digest));
}

static int count_pending(const struct trial *trial)
{
    struct check *check = trial->check;
    const struct own *own = check->own;
    struct record record = {0};
    struct mapped mapped;
    if (trial->suspect->kept &&
        records_get(check, trial->batch, trial->suspect, &record, &mapped, trial->err) < 0)
        return -1;
    bool behind = check->flow->kafka &&
                  trial->wanted->offset < own->extents[trial->wanted->lane].read &&
                  (!own->delivers || record.time_ms < check->began_ms - OVERDUE_MS);
    check->tally.unchecked[BLIND_BEHIND] += behind;
    check->tally.in_flight += !behind;
    return 0;
}

/* Whether the stored document is the one that the ledger had acknowledged. */
static bool is_as_acked(const struct trial *trial)
{
    return trial->home && view_agree(&trial->suspect->ack, &trial->home->view);
}

/* Whether a rule, a pipeline or an operator discarded the wanted change: 1, 0 or -1. */
static int is_dropped(const struct trial *trial)
{
    struct check *check = trial->check;
    struct ledger_entry drop;
    const struct own *own = check->own;
    int found = own->has_drops ? ledger_find_drop(check->ledger, judge_key(check, trial->suspect),
                                                  &drop, trial->err)
                               : 0;
    if (found <= 0 || !judge_is_own(check, &drop) || drop.flags & LEDGER_DELETED)
        return found < 0 ? -1 : trial->suspect->expected->state == EXPECTED_DROPPED;
    if (check->flow->sql)
        return drop.time_ms >= trial->suspect->acked_ms;
    return drop.offset == trial->wanted->offset &&
           str_is(ledger_name_text(check->ledger, drop.source),
                  check->reread.lanes[trial->wanted->lane].name);
}

/* The wanted change, if it is held. */
static const struct ledger_held *find_held(const struct trial *trial)
{
    struct check *check = trial->check;
    struct hash key = judge_key(check, trial->suspect);
    for (struct ledger_held *held = NULL; (held = ledger_held_next_of(check->ledger, key, held));)
        if (!(held->flags & HELD_REDELETE) &&
            (check->flow->sql || held->offset == trial->wanted->offset))
            return held;
    return NULL;
}

/* Reports the wanted change as not in force, unless that is on purpose. 1 if repair should send it.
 */
static int convict(struct trial *trial, enum finding_kind kind, json_t *fields)
{
    struct check *check = trial->check;
    struct suspect *suspect = trial->suspect;
    int dropped = trial->wanted->flags & VIEW_TRUNCATED ? 0 : is_dropped(trial);
    check->tally.dropped += dropped > 0;
    if (dropped)
        return dropped < 0 ? -1 : 0;
    const struct ledger_held *held = find_held(trial);
    if (kind == FINDING_MISSING && !held &&
        judge_is_retired(check, suspect->target, suspect->acked_in,
                         trial->wanted->own_version >= VIEW_LEAST_TIMED
                             ? trial->wanted->own_version >> RECORD_OFFSET_BITS
                             : INT64_MAX)) {
        check->tally.retired++;
        return 0;
    }
    suspect->is_wrong = true;
    report_finding(check, &(struct finding){kind, suspect->target, suspect->id, trial->wanted,
                                            trial->home ? &trial->home->view : NULL, fields,
                                            held ? "held"
                                            : trial->wanted->flags & VIEW_TRUNCATED
                                                ? "truncated"
                                                : suspect->expected->failure});
    bool stuck = held && !check->database && !judge_is_conflict(check, held);
    check->tally.left_held += stuck && repair_wants(check, kind);
    return !stuck && repair_wants(check, kind);
}

/* Whether the ledger's ack is of the wanted change. */
static bool is_acked(const struct trial *trial)
{
    const struct view *ack = &trial->suspect->ack;
    if (trial->check->flow->sql)
        return view_present(ack) && !trial->check->database;
    return view_present(ack) && view_same_place(ack, trial->wanted) && !(ack->flags & VIEW_OLD_LOG);
}

static int judge_stored(struct trial *trial, json_t *fields)
{
    struct check *check = trial->check;
    const struct suspect *suspect = trial->suspect;
    const struct view *wanted = trial->wanted, *stored = &trial->home->view;
    const struct expected *expected = suspect->expected;
    bool is_vouched = is_acked(trial) && is_as_acked(trial), content = needs_content(check);
    bool same_version = wanted->version == stored->version || wanted->version == VIEW_ANY_VERSION;
    bool is_out_of_place =
        !str_equal(check_routing(check, suspect->target, wanted->routing), stored->routing);
    if (suspect->ack.flags & VIEW_MENDED && is_as_acked(trial) && (is_vouched || check->database)) {
        check->tally.rule_mended++;
        return 0;
    }
    if (!content && !(wanted->flags & VIEW_FAILED) && !is_out_of_place && same_version)
        return 0;
    enum likeness likeness = judge_content(check, suspect, trial->home, fields);
    /* A later change could not pass a version field that is wrong. */
    if (wanted->flags & VIEW_FAILED || is_out_of_place || expected->state == EXPECTED_DROPPED ||
        expected->failure ||
        (wanted->flags & VIEW_BY_FIELD && !same_version && !is_vouched &&
         (stored->version < wanted->version || is_acked(trial))))
        return convict(trial, FINDING_DIFFERS, fields);
    bool may_vary = expected->varies || (!content && check_is_piped(check, suspect->target,
                                                                    str_of(expected->pipeline)));
    if (likeness == LIKENESS_DIFFERENT && !may_vary)
        return convict(trial, FINDING_DIFFERS, fields);
    /* An SQL flow's ack does not say which state of the row it is of. */
    if (likeness == LIKENESS_SAME ||
        (is_vouched && !check->flow->sql && (!content || likeness == LIKENESS_DIFFERENT)))
        return 0;
    if (wanted->flags & VIEW_RECALLED && view_may_be_rewritten(wanted, stored)) {
        check->tally.unchecked[BLIND_CONTENT] += content || stored->version != wanted->own_version;
        return 0;
    }
    /* Only its version is left to go by. Delivery raises one, and never lowers it. */
    if (!same_version && !is_vouched && likeness != LIKENESS_SAME_SO_FAR &&
        (stored->version < wanted->version || is_acked(trial)))
        return convict(trial, FINDING_DIFFERS, fields);
    check->tally.unchecked[BLIND_CONTENT]++;
    return 0;
}

static int judge_present(struct trial *trial)
{
    struct check *check = trial->check;
    struct suspect *suspect = trial->suspect;
    if (suspect->expected->state == EXPECTED_REDIRECTED) {
        check->tally.unchecked[BLIND_REDIRECTED]++;
        return 0;
    }
    json_t *fields = json_array();
    int send = trial->home ? judge_stored(trial, fields) : convict(trial, FINDING_MISSING, NULL);
    json_decref(fields);
    int strays =
        send < 0 ? -1 : judge_strays(check, suspect, trial->wanted, trial->home, trial->err);
    if (strays < 0)
        return -1;
    return send || strays || repair_sends_all(check)
               ? repair_write(check, trial->batch, suspect, trial->err)
               : 0;
}

/* Why the source's silence does not show that the document should be gone; or BLIND_KINDS. */
static enum blind_spot blind_spot_of_silence(const struct trial *trial, enum ownership owner)
{
    const struct check *check = trial->check;
    const struct view *ack = &trial->suspect->ack;
    bool is_placed = check->flow->kafka && ack->flags & VIEW_PLACED &&
                     !(ack->flags & VIEW_OLD_LOG) && ack->offset >= 0;
    /* Compaction takes an ID's last write only after a tombstone. */
    if (is_placed && ack->offset >= check->reread.lanes[ack->lane].low &&
        !check->tally.unchecked[BLIND_UNREADABLE])
        return BLIND_KINDS;
    if (ack->flags & VIEW_GONE &&
        (!check->flow->kafka || (ack->offset >= recall_of(check, ack->lane).sure_from)))
        return BLIND_KINDS;
    if (owner == OWNED_BY_ANYONE && ack->flags & VIEW_UNKNOWN)
        return BLIND_SHARED;
    if (check->tally.unchecked[BLIND_UNREADABLE])
        return BLIND_UNREADABLE;
    /* A replaced file has lost its earlier lines too. */
    return reread_is_trimmed(&check->reread) || (view_present(ack) && check->flow->file)
               ? BLIND_TRIMMED
               : BLIND_KINDS;
}

/* Whether the ledger may speak for a document of which the source says nothing. */
static bool is_excused(const struct trial *trial)
{
    const struct check *check = trial->check;
    const struct view *ack = &trial->suspect->ack;
    if (check->flow->sql || !is_as_acked(trial) || trial->suspect->copy_count != 1)
        return false;
    return check->flow->file || !conf_flow_keyed(check->flow) || ack->flags & VIEW_MENDED ||
           (ack->flags & VIEW_OLD_LOG && !acks_are_doubted(check));
}

static int judge_absent(struct trial *trial)
{
    struct check *check = trial->check;
    struct suspect *suspect = trial->suspect;
    bool silent = trial->wanted->flags & VIEW_UNKNOWN;
    if (!suspect->copy_count) {
        if (silent && repair_sends_all(check))
            repair_note_unknown(check, suspect);
        return 0;
    }
    enum ownership owner = judge_owner(check, suspect);
    /* What a watch flow's shipper wrote is acked as another flow's. */
    if ((suspect->acked_by_other && (silent || !check->flow->watch)) ||
        (silent && owner == OWNED_BY_OTHER))
        return 0;
    if (check->flow->sql && !check->flow->sql->deletes && view_present(&trial->suspect->ack))
        return 0;
    if (silent &&
        (is_excused(trial) || (!conf_flow_keyed(check->flow) && suspect->ack.flags & VIEW_UNKNOWN)))
        return 0;
    enum blind_spot blind = silent ? blind_spot_of_silence(trial, owner) : BLIND_KINDS;
    if (blind != BLIND_KINDS) {
        check->tally.unchecked[blind]++;
        return 0;
    }
    for (uint32_t i = 0; i < suspect->copy_count; i++) {
        trial->home = &suspect->copies[i];
        int send = convict(trial, FINDING_EXTRA, NULL);
        const struct view *cause =
            silent && !check->flow->sql ? &trial->suspect->ack : trial->wanted;
        if (send < 0 || (send && repair_delete(check, suspect, trial->home, cause, trial->err) < 0))
            return -1;
    }
    return 0;
}

/* Whether a repair from the database came after the topic's last word, and still stands. */
static bool is_as_row_was(const struct trial *trial)
{
    const struct suspect *suspect = trial->suspect;
    if (!trial->check->flow->kafka || !(suspect->ack.flags & VIEW_FROM_ROW) ||
        suspect->acked_ms <= trial->wanted->own_version >> RECORD_OFFSET_BITS)
        return false;
    return view_present(&suspect->ack)
               ? suspect->copy_count == 1 && view_agree(&suspect->ack, &suspect->copies->view)
               : !suspect->copy_count;
}

static int judge(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err)
{
    const struct own *own = check->own;
    struct trial trial = {check, batch, suspect, &suspect->record, .err = err};
    if (is_pending(&trial))
        return count_pending(&trial);
    if (own->unsettled) {
        check->tally.unchecked[BLIND_UNSETTLED]++;
        return 0;
    }
    trial.home = copies_home(check, suspect,
                             trial.wanted->flags & VIEW_UNKNOWN ? &suspect->ack : trial.wanted);
    if (check->flow->merges)
        return merged_judge(check, batch, suspect, trial.home, &own->fields, err);
    if (is_as_row_was(&trial)) {
        check->tally.from_rows++;
        return 0;
    }
    /* In a shared index the last writer wins. */
    if (suspect->acked_by_other && check->flow->shared_index)
        return 0;
    return view_present(trial.wanted) ? judge_present(&trial) : judge_absent(&trial);
}

static void close_own(struct check *check)
{
    struct own *own = check->own;
    if (own) {
        free(own->extents);
        fields_clear(&own->fields);
    }
    free(own);
}

const struct witness witness_source = {find, before, after, judge, NULL, close_own};
