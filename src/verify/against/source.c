/* The witness that needs no ledger: the flow's own topic, tables or file, through its filters. */
#include <sys/stat.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "outcome/held.h"
#include "verify/against/judge.h"
#include "verify/against/witness.h"
#include "verify/repair.h"
#include "verify/report.h"
#include "verify/scan/image.h"
#include "verify/suspect/content.h"
#include "verify/suspect/copies.h"
#include "verify/suspect/records.h"

enum {
    OVERDUE_MS = 60000, /* an uncommitted record of this age is no longer just in flight */
    BARRIER_MS = 10000
};

/* Kafka's, for each lane. */
struct extent {
    int64_t read;    /* where the first reading ended */
    int64_t settled; /* records before this had their outcomes before the suspects were looked up */
};

struct own {
    struct extent *extents;
    uint32_t lane_count;
    bool has_drops;
    bool delivers;  /* some flow is known to read the topic */
    bool unsettled; /* the daemon is stuck on what it has read */
};

struct reading {
    struct check *check;
    struct compare compare;
    bool content;
    struct escrow_err *err;
};

/* Without a version that can be worked out again, only the content shows a stale document. */
static bool needs_content(const struct check *check)
{
    const struct conf_flow *flow = check->flow;
    bool has_no_version = !flow->kafka || (flow->watch && flow->watch->same_body);
    return check->options->content ||
           (has_no_version && !flow->version_field && conf_flow_keyed(flow));
}

/* A record that names no document. If the ledger has seen it, it was held or dropped. */
static int take_nameless(struct reading *reading, const struct view *view)
{
    struct check *check = reading->check;
    if (!check->ledger && check_read_ledger(check, reading->err) < 0)
        return -1;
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
    if (!mapped->index.ptr || !mapped->id.ptr)
        return take_nameless(reading, &change->view);
    uint32_t target;
    if (check_target(check, check_index_of(check, mapped), &target, reading->err) < 0)
        return -1;
    struct view view = change->view;
    if (reading->content && mapped->body.ptr) {
        view.flags |= VIEW_DIGEST;
        view.digest = content_digest(mapped->body, &check->options->ignored);
        if (mapped->unchanged.ptr || check_is_piped(check, target, mapped->pipeline))
            view.flags |= VIEW_DOUBTFUL;
    }
    return target == CHECK_NO_TARGET
               ? 0
               : compare_want(&reading->compare, target, mapped->id, &view, reading->err);
}

/* Where retention has removed a record, its ack still says what the index should hold. */
static int take_old_ack(void *arg, const struct ledger_entry *ack)
{
    struct reading *reading = arg;
    struct check *check = reading->check;
    uint32_t target = CHECK_NO_TARGET;
    if (meter_step(reading->err) < 0)
        return -1;
    if (ack->flags & LEDGER_DELETED || !judge_is_own(check, ack))
        return 0;
    uint32_t lane = reread_lane(&check->reread, ledger_name_text(check->ledger, ack->source));
    if (ack->offset >= 0 && ack->offset < check->reread.lanes[lane].low &&
        check_target(check, ledger_name_text(check->ledger, ack->index), &target, reading->err) < 0)
        return -1;
    if (target == CHECK_NO_TARGET)
        return 0;
    struct view view = judge_view_of_ack(check, target, ack);
    view.flags &= ~(uint32_t)VIEW_STAMPED;
    return compare_want(&reading->compare, target, ack->id, &view, reading->err);
}

static int recall_trimmed(struct reading *reading, struct escrow_err *err)
{
    struct check *check = reading->check;
    if (!reread_is_trimmed(&check->reread))
        return 0;
    meter_phase("reading the ledger", 0);
    return check_read_ledger(check, err) < 0
               ? -1
               : ledger_each_ack(check->ledger, take_old_ack, reading, err);
}

static int open_image(struct reading *reading, struct escrow_err *err)
{
    const struct conf *conf = reading->check->options->conf;
    mkdir(conf->ledger.dir, 0700);
    char *path = check_path(conf, reading->check->flow, reading->content ? "content" : "versions");
    if (!path)
        return err_set(err, "--incremental keeps a file in %s, so run it as that folder's owner",
                       conf->ledger.dir);
    reading->compare.image = image_open(&reading->compare, path, err);
    free(path);
    return reading->compare.image ? 0 : -1;
}

static int compare_all(struct reading *reading, struct escrow_err *err)
{
    struct check *check = reading->check;
    struct reread *reread = &check->reread;
    if (reread_refresh(reread, err) < 0 || check_own_targets(check, err) < 0 ||
        (check->options->incremental && open_image(reading, err) < 0) ||
        recall_trimmed(reading, err) < 0 ||
        (reading->compare.image && image_reuse_source(reading->compare.image, err) < 0))
        return -1;
    struct own *own = check->own = mem_zalloc(1, sizeof *own);
    own->extents = mem_zalloc(reread->lane_count, sizeof *own->extents);
    own->lane_count = reread->lane_count;
    for (uint32_t i = 0; i < reread->lane_count; i++) {
        own->extents[i].read = reread->lanes[i].high;
        reread_plan(reread, i, reread->lanes[i].known_offset + 1, INT64_MAX);
    }
    if (reread_read(reread, "reading the source", take_change, reading, err) ||
        compare_read_index(&reading->compare, err) < 0)
        return -1;
    return compare_finish(&reading->compare, err);
}

static int find(struct check *check, struct escrow_err *err)
{
    struct reading reading = {.check = check, .content = needs_content(check), .err = err};
    bool has_versions = !check->flow->watch || check->flow->version_field;
    const char *what = reading.content ? "whole documents"
                       : has_versions  ? "IDs and versions"
                                       : "IDs";
    if (check->only && check->options->method != VERIFY_METHOD_SCAN)
        check_method(check, "mget", "%s of %zu listed IDs", what, check->only->count);
    else if (check->options->incremental)
        check_method(check, "incremental", "%s that changed since the last such run", what);
    else
        check_method(check, "scan", "%s of the whole source and index", what);
    compare_init(&reading.compare, check);
    reading.compare.source = reading.content ? "true" : NULL;
    int result = compare_all(&reading, err);
    compare_clear(&reading.compare);
    return result;
}

/* Gives a running daemon the time to deliver what the table or file holds now. */
static int let_settle(struct check *check, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    struct own *own = check->own;
    if (options->idle || check->after_repair || !ledger_has_writer(&options->conf->ledger))
        return 0;
    const struct conf_sql *sql = check->flow->sql;
    meter_phase("letting changes settle", 0);
    if (meter_wait(options->settle_ms + (sql && !sql->schedule ? sql->interval_ms : 0), err) < 0)
        return -1;
    int passed = replay_barrier(options->conf, check->flow, BARRIER_MS, err);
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
    if (records_find(check, batch, err) < 0)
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

static bool is_pending(const struct trial *trial)
{
    const struct own *own = trial->check->own;
    const struct view *wanted = trial->wanted, *first = &trial->suspect->first;
    if (trial->check->flow->kafka)
        return wanted->flags & VIEW_PLACED && wanted->offset >= own->extents[wanted->lane].settled;
    uint32_t state = VIEW_GONE | VIEW_UNKNOWN | VIEW_FAILED;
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
    const struct suspect *suspect = trial->suspect;
    int dropped = is_dropped(trial);
    check->tally.dropped += dropped > 0;
    if (dropped)
        return dropped < 0 ? -1 : 0;
    const struct ledger_held *held = find_held(trial);
    report_finding(check, &(struct finding){kind, suspect->target, suspect->id, trial->wanted,
                                            trial->home ? &trial->home->view : NULL, fields,
                                            held ? "held" : suspect->expected->failure});
    bool stuck = held && !judge_is_conflict(check, held);
    check->tally.left_held += stuck && repair_wants(check, kind);
    return !stuck && repair_wants(check, kind);
}

static int judge_stored(struct trial *trial, json_t *fields)
{
    struct check *check = trial->check;
    const struct view *wanted = trial->wanted, *stored = &trial->home->view;
    bool in_place =
        str_equal(check_routing(check, trial->suspect->target, wanted->routing), stored->routing);
    bool acked = check->flow->sql ? view_present(&trial->suspect->ack)
                                  : view_same_place(&trial->suspect->ack, wanted);
    bool vouched = acked && is_as_acked(trial);
    if (vouched && trial->suspect->ack.flags & VIEW_MENDED) {
        check->tally.rule_mended++;
        return 0;
    }
    bool same_version = wanted->version == stored->version;
    bool content = needs_content(check), failed = wanted->flags & VIEW_FAILED;
    if (!content && !failed && in_place &&
        (same_version || wanted->version == VIEW_ANY_VERSION ||
         (vouched && check->flow->kafka && stored->version >= wanted->version)))
        return 0;
    enum likeness likeness = judge_content(check, trial->suspect, trial->home, fields);
    /* A version that was raised does not make a document wrong. */
    bool wrong_version =
        (wanted->flags & VIEW_BY_FIELD && stored->version < wanted->version) ||
        (acked && check->flow->kafka && trial->suspect->ack.version != VIEW_ANY_VERSION &&
         stored->version > trial->suspect->ack.version);
    if (likeness == LIKENESS_UNKNOWN && !same_version && wanted->version != VIEW_ANY_VERSION)
        wrong_version |= stored->version < wanted->version || !reread_is_trimmed(&check->reread);
    if (likeness == LIKENESS_DIFFERENT || wrong_version || failed || !in_place ||
        trial->suspect->expected->state == EXPECTED_DROPPED || trial->suspect->expected->failure)
        return convict(trial, FINDING_DIFFERS, fields);
    if (likeness == LIKENESS_UNKNOWN || (content && likeness == LIKENESS_SAME_SO_FAR))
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
static enum blind_spot doubt_of_silence(const struct trial *trial, enum ownership owner)
{
    const struct check *check = trial->check;
    if (trial->suspect->ack.flags & VIEW_GONE)
        return BLIND_KINDS;
    if (owner == OWNED_BY_ANYONE && !view_present(&trial->suspect->ack))
        return BLIND_SHARED;
    if (check->tally.unchecked[BLIND_UNREADABLE])
        return BLIND_UNREADABLE;
    /* A rebuilt topic or a replaced file has lost its earlier records too. */
    if (reread_is_trimmed(&check->reread) ||
        (view_present(&trial->suspect->ack) && !check->flow->sql))
        return BLIND_TRIMMED;
    return BLIND_KINDS;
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
    /* Its record is gone, but the ledger remembers it. */
    if (!check->flow->sql && is_as_acked(trial) && suspect->copy_count == 1 &&
        (silent || (trial->suspect->ack.lane != trial->wanted->lane &&
                    view_follow(&trial->suspect->ack, trial->wanted))))
        return 0;
    enum blind_spot doubt = silent ? doubt_of_silence(trial, owner) : BLIND_KINDS;
    if (doubt != BLIND_KINDS) {
        check->tally.unchecked[doubt]++;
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

static int judge(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err)
{
    const struct own *own = check->own;
    const struct view *first = &suspect->first;
    struct trial trial = {check, batch, suspect, &suspect->record, .err = err};
    /* Retention may have taken the record since an earlier run read it. */
    if (!suspect->kept && first->flags & VIEW_PLACED &&
        first->offset < check->reread.lanes[first->lane].low)
        trial.wanted = first;
    if (is_pending(&trial))
        return count_pending(&trial);
    if (own->unsettled) {
        check->tally.unchecked[BLIND_UNSETTLED]++;
        return 0;
    }
    trial.home = copies_home(check, suspect,
                             trial.wanted->flags & VIEW_UNKNOWN ? &suspect->ack : trial.wanted);
    /* In a shared index the last writer wins. */
    if (suspect->acked_by_other && check->flow->shared_index)
        return 0;
    return view_present(trial.wanted) ? judge_present(&trial) : judge_absent(&trial);
}

static void close_own(struct check *check)
{
    struct own *own = check->own;
    if (own)
        free(own->extents);
    free(own);
}

const struct witness witness_source = {find, before, after, judge, NULL, close_own};
