#include "source/sql/follow.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/guard.h"
#include "base/log.h"
#include "base/mem.h"
#include "source/sql/approval.h"
#include "source/sql/horizon.h"
#include "source/sql/outbox.h"

enum {
    SWEEP_REST = 10, /* times as long as it took */
    RECONCILE_REST = 50,
    LEAST_RECONCILE_MS = 10000,
    PATIENCE_MS = 5000, /* a query waits this long for the flow, then lets go of its snapshot */
    APPROVAL_EVERY_MS = 500,
};

enum pass_stage {
    PASS_NONE,
    PASS_READING,
    PASS_DELETING
};

struct follow {
    const struct plan *plan;
    const struct plan_table *table;
    char *path;
    bool once, ended, described;
    struct buf stored; /* the ledger's cursor, until the table is first described */
    _Atomic uint64_t confirmed;
    struct relation relation;
    struct horizon horizon;
    struct outbox outbox;
    struct escrow_err *err;    /* the step's */
    struct buf ids;            /* to look up, each by pack_str() */
    struct resolver *resolver; /* or NULL */
    bool wants_pass;           /* for the resolver; one that is under way began too early */

    bool polling, sweeping;
    struct walk poll;
    int64_t poll_ms, sweep_ms; /* the earliest for the next of each */
    int64_t poll_took_ms, last_sweep_took_ms;

    enum pass_stage stage;
    bool loading; /* the pass is the first load, which polls wait for */
    struct walk pass;
    uint64_t unseen_at, kept;
    int64_t reconcile_ms, unsettled_ms; /* the earliest for the next pass, and while unsettled */
    int64_t pass_took_ms, last_pass_took_ms;
    int64_t approval_ms; /* when to look for one, while the guard has stopped deletes; or 0 */
    struct escrow_err finding, complaint; /* of this pass, and of the last */
};

struct follow *follow_new(const struct follow_options *options, struct escrow_err *err)
{
    struct outbox_cursor cursor;
    if (!outbox_read_cursor(options->cursor, &cursor)) {
        err_format(err, "a newer escrow wrote its cursor in the ledger; upgrade");
        return NULL;
    }
    struct follow *follow = mem_zalloc(1, sizeof *follow);
    follow->plan = options->plan;
    follow->table = &options->plan->tables[options->table];
    follow->path = mem_text(str_of(options->path));
    follow->once = options->once;
    follow->resolver = options->resolver;
    follow->last_sweep_took_ms = follow->last_pass_took_ms = CLOCK_NEVER;
    follow->confirmed = cursor.sequence;
    follow->outbox = (struct outbox){.handoff = options->handoff, .table = options->table};
    buf_add(&follow->stored, options->cursor);
    relation_init(&follow->relation, follow->plan, follow->table);
    follow->relation.takes_likes = options->resolver;
    return follow;
}

void follow_free(struct follow **handle)
{
    struct follow *follow = *handle;
    *handle = NULL;
    if (!follow)
        return;
    sent_close(&follow->outbox.sent);
    handoff_batch_clear(&follow->outbox.batch);
    buf_free(&follow->outbox.cursor);
    horizon_clear(&follow->horizon);
    relation_clear(&follow->relation);
    walk_clear(&follow->poll);
    walk_clear(&follow->pass);
    buf_free(&follow->ids);
    buf_free(&follow->stored);
    free(follow->path);
    free(follow);
}

void follow_confirm(struct follow *follow, str cursor)
{
    struct outbox_cursor read;
    outbox_read_cursor(cursor, &read);
    follow->confirmed = read.sequence;
}

const char *follow_complaint(const struct follow *follow)
{
    return *follow->complaint.text ? follow->complaint.text : NULL;
}

/* A clock that stands still while rows wait for the disk or the flow. */
static int64_t working_ms(const struct follow *follow)
{
    return clock_now_ms() - follow->outbox.waited_ms;
}

/* The shorter of this time and the last, so that one wait for a lock causes no long rest. */
static int64_t usual_ms(int64_t took_ms, int64_t *last_ms)
{
    int64_t shorter_ms = min_i64(took_ms, *last_ms);
    *last_ms = took_ms;
    return shorter_ms;
}

static int flush(struct follow *follow, int64_t until_ms)
{
    const struct horizon *horizon = &follow->horizon;
    struct outbox_cursor cursor = {
        .column = str_of(follow->table->cursor),
        .type = follow->relation.shape.cursor_type,
        .floor = str_of(horizon->settled ? horizon->floor : NULL),
    };
    return outbox_flush(&follow->outbox, cursor, until_ms, follow->err);
}

static int flush_if_full(struct follow *follow)
{
    return outbox_is_full(&follow->outbox) ? flush(follow, CLOCK_NEVER) : 0;
}

static int send_row(void *arg, const struct row *row)
{
    struct follow *follow = arg;
    outbox_offer(&follow->outbox, row, SENT_SOFT_DELETE);
    return outbox_is_full(&follow->outbox) ? flush(follow, clock_now_ms() + PATIENCE_MS) : 0;
}

static int send_looked_up(void *arg, const struct row *row)
{
    struct follow *follow = arg;
    if (!row->gone || follow->plan->deletes)
        outbox_offer(&follow->outbox, row, row->gone ? SENT_NOTHING : SENT_SOFT_DELETE);
    return flush_if_full(follow);
}

/* Sends the rows of follow->ids as they are now, and deletes those that are gone. */
static int look_up(struct follow *follow)
{
    struct unpack in = {.rest = buf_str(&follow->ids)};
    str ids[RELATION_MAX_IDS];
    int result = 0;
    while (result == 0 && in.rest.len) {
        size_t count = 0;
        while (count < COUNT_OF(ids) && in.rest.len)
            ids[count++] = unpack_str(&in);
        result = relation_some(&follow->relation, ids, count, send_looked_up, follow, follow->err);
    }
    buf_free(&follow->ids);
    return result;
}

static int gather_id(void *arg, const struct row *row)
{
    struct follow *follow = arg;
    pack_str(&follow->ids, row->id);
    return 0;
}

/* ---- Polls ---- */

static void start_poll(struct follow *follow)
{
    const struct horizon *horizon = &follow->horizon;
    bool tracking = follow->table->change_tracking;
    follow->polling = horizon->floor != NULL;
    follow->sweeping = tracking || clock_now_ms() >= follow->sweep_ms;
    follow->poll_took_ms = 0;
    walk_start(&follow->poll, tracking ? WALK_CHANGES : WALK_BY_CURSOR,
               follow->sweeping ? horizon->floor : horizon->head);
}

static int end_poll(struct follow *follow)
{
    struct horizon *horizon = &follow->horizon;
    if (follow->table->change_tracking) {
        if (horizon_check_tracking(horizon, &follow->relation, follow->err) < 0)
            return -1;
    } else {
        marks_assign(&horizon->head, follow->poll.started ? buf_text(&follow->poll.last_cursor)
                                                          : follow->poll.since);
    }
    if (follow->sweeping && horizon->marks.final)
        marks_assign(&horizon->floor, horizon->marks.final);
    if (follow->sweeping)
        follow->sweep_ms = clock_now_ms() +
                           SWEEP_REST * usual_ms(follow->poll_took_ms, &follow->last_sweep_took_ms);
    follow->polling = false;
    return 0;
}

static int go_on_polling(struct follow *follow)
{
    bool tracking = follow->table->change_tracking;
    int64_t began_ms = working_ms(follow);
    if (relation_page(&follow->relation, &follow->poll, tracking ? gather_id : send_row, follow,
                      follow->err) < 0 ||
        look_up(follow) < 0)
        return -1;
    follow->poll_took_ms += working_ms(follow) - began_ms;
    return follow->poll.done ? end_poll(follow) : 0;
}

/* ---- Passes ---- */

static void start_pass(struct follow *follow)
{
    follow->stage = PASS_READING;
    follow->loading = follow->outbox.all_new = sent_count(follow->outbox.sent) == 0;
    follow->horizon.settling = follow->horizon.marks.final != NULL;
    follow->unseen_at = follow->kept = 0;
    follow->pass_took_ms = 0;
    sent_start_pass(follow->outbox.sent);
    walk_start(&follow->pass, WALK_BY_KEY, NULL);
}

static void end_pass(struct follow *follow)
{
    int64_t took_ms = usual_ms(follow->pass_took_ms, &follow->last_pass_took_ms);
    int64_t now_ms = clock_now_ms(), rest_ms = RECONCILE_REST * took_ms;
    if (rest_ms < LEAST_RECONCILE_MS)
        rest_ms = LEAST_RECONCILE_MS;
    follow->reconcile_ms =
        now_ms + (follow->plan->reconcile_ms ? follow->plan->reconcile_ms : rest_ms);
    follow->unsettled_ms = now_ms + SWEEP_REST * took_ms;
    follow->horizon.settled |= follow->horizon.settling;
    follow->complaint = follow->finding;
    follow->stage = PASS_NONE;
    follow->loading = follow->outbox.all_new = false;
    sent_end_pass(follow->outbox.sent);
}

static int send_passed(void *arg, const struct row *row)
{
    struct follow *follow = arg;
    follow->kept++;
    return send_row(follow, row);
}

static bool may_be_indexed(str id, uint64_t state)
{
    return (state == SENT_DOUBT || state >= SENT_FIRST_HASH) && !outbox_is_keyless(id);
}

/* Decides whether the unseen rows may be deleted. */
static int end_reading(struct follow *follow)
{
    struct sent *sent = follow->outbox.sent;
    uint64_t gone = 0, state;
    str id;
    for (uint64_t at = 0; (state = sent_next_unseen(sent, &at, &id));)
        gone += may_be_indexed(id, state);
    follow->outbox.all_new = false;
    follow->finding = follow->pass.repeat;
    follow->approval_ms = 0;
    if (follow->plan->deletes &&
        (gone <= approval_take(follow->path) || follow->plan->allow_mass_delete ||
         !guard_refuses(gone, sent_count(sent), follow->kept, follow->plan->most_deletes))) {
        follow->stage = PASS_DELETING;
        return 0;
    }
    if (follow->plan->deletes) {
        follow->approval_ms = clock_now_ms() + APPROVAL_EVERY_MS;
        err_format(&follow->finding,
                   "%llu of %llu rows are gone, and escrow refuses to delete so many documents; if "
                   "that is right, run `escrow approve %s %llu`",
                   (unsigned long long)gone, (unsigned long long)sent_count(sent),
                   follow->plan->flow, (unsigned long long)gone);
    }
    /* Someone may delete these documents by hand, so a row that returns is sent again. */
    for (uint64_t at = 0; (state = sent_next_unseen(sent, &at, &id));) {
        if (state < SENT_FIRST_HASH)
            continue;
        buf_add(&follow->ids, id);
        sent_swap(sent, buf_str(&follow->ids), SENT_DOUBT);
        follow->ids.len = 0;
        if (flush_if_full(follow) < 0)
            return -1;
    }
    end_pass(follow);
    return 0;
}

/* A row can move past the pages while they are read, so each is asked for by its key first. */
static int delete_unseen(struct follow *follow)
{
    struct sent *sent = follow->outbox.sent;
    struct buf keyless = {0};
    uint64_t at = follow->unseen_at;
    size_t count = 0;
    for (str id; count < RELATION_MAX_IDS && sent_next_unseen(sent, &at, &id); count++) {
        if (!outbox_is_keyless(id)) {
            pack_str(&follow->ids, id);
            continue;
        }
        keyless.len = 0;
        buf_add(&keyless, id);
        sent_swap(sent, buf_str(&keyless), SENT_NOTHING);
    }
    buf_free(&keyless);
    if (look_up(follow) < 0)
        return -1;
    follow->unseen_at = at;
    if (count < RELATION_MAX_IDS)
        end_pass(follow);
    return 0;
}

static int go_on_passing(struct follow *follow)
{
    int64_t began_ms = working_ms(follow);
    if (follow->stage == PASS_DELETING)
        return delete_unseen(follow);
    if (follow->pass.done)
        return end_reading(follow);
    if (relation_page(&follow->relation, &follow->pass, send_passed, follow, follow->err) < 0)
        return -1;
    follow->pass_took_ms += working_ms(follow) - began_ms;
    return 0;
}

/* ---- Steps ---- */

/* A floor holds only for the column, and the type, whose value it is. */
static int describe(struct follow *follow)
{
    const struct shape *shape = &follow->relation.shape;
    enum rows_type type = shape->cursor_type;
    if (relation_describe(&follow->relation, follow->err) < 0)
        return -1;
    if (shape->cursor_type != type)
        horizon_clear(&follow->horizon);
    struct outbox_cursor stored;
    outbox_read_cursor(buf_str(&follow->stored), &stored);
    if (stored.floor.len && stored.type == shape->cursor_type &&
        str_equal(stored.column, str_of(follow->table->cursor))) {
        follow->horizon.floor = mem_text(stored.floor);
        follow->horizon.settled = true;
    }
    buf_free(&follow->stored);
    follow->described = true;
    return 0;
}

static int prepare(struct follow *follow)
{
    struct outbox *outbox = &follow->outbox;
    if (!outbox->sent) {
        if (!(outbox->sent = sent_open(&fs_real, follow->path, follow->confirmed, follow->err)))
            return -1;
        if (sent_was_cut(outbox->sent))
            log_warn("flow %s: %s is missing or damaged, so all of %s is sent again; run `escrow "
                     "verify --against sql --repair` to find rows that were deleted meanwhile",
                     follow->plan->flow, follow->path, follow->table->name);
    }
    if ((!follow->described && describe(follow) < 0) || flush(follow, CLOCK_NEVER) < 0)
        return -1;
    if (sent_compact(&outbox->sent, follow->confirmed, follow->err) == 0)
        return 0;
    sent_close(&outbox->sent);
    return -1;
}

/* A reconcile that the user did not time waits for a poll, so that a schedule bounds all load. */
static int64_t own_reconcile_ms(const struct follow *follow)
{
    return follow->plan->reconcile_ms ? follow->reconcile_ms : CLOCK_NEVER;
}

static int start_what_is_due(struct follow *follow)
{
    struct horizon *horizon = &follow->horizon;
    int64_t now_ms = clock_now_ms();
    if (follow->polling || follow->loading)
        return 0;
    bool polls = now_ms >= follow->poll_ms && !follow->once;
    bool passes =
        follow->stage == PASS_NONE &&
        (follow->once || now_ms >= (polls ? follow->reconcile_ms : own_reconcile_ms(follow)));
    if (passes &&
        (describe(follow) < 0 || horizon_check_floor(horizon, &follow->relation, follow->err) < 0))
        return -1;
    if (polls) {
        if (horizon_survey(horizon, &follow->relation, follow->err) < 0)
            return -1;
        follow->poll_ms = plan_next_poll_ms(follow->plan, now_ms);
        passes |= follow->stage == PASS_NONE && !horizon->settled && now_ms >= follow->unsettled_ms;
    }
    if (passes)
        start_pass(follow);
    if (polls && !follow->loading)
        start_poll(follow);
    return 0;
}

/* The first load may take rows for new, so the resolver waits for its end. */
static int follow_join(struct follow *follow)
{
    bool is_idle = follow->stage == PASS_NONE;
    if (!follow->loading && (resolver_next(follow->resolver, &follow->relation, &follow->ids,
                                           &follow->wants_pass, follow->err) < 0 ||
                             look_up(follow) < 0))
        return -1;
    if (!is_idle || !(follow->wants_pass || clock_now_ms() >= own_reconcile_ms(follow)))
        return 0;
    if (describe(follow) < 0)
        return -1;
    follow->wants_pass = false;
    start_pass(follow);
    return 0;
}

static void look_for_approval(struct follow *follow)
{
    if (!follow->approval_ms || clock_now_ms() < follow->approval_ms)
        return;
    follow->approval_ms = clock_now_ms() + APPROVAL_EVERY_MS;
    if (follow->stage != PASS_NONE || !approval_stands(follow->path))
        return;
    follow->wants_pass = follow->resolver;
    follow->reconcile_ms = follow->poll_ms = 0;
}

static int64_t work_due_ms(const struct follow *follow)
{
    if (follow->resolver && follow->stage == PASS_NONE && !follow->wants_pass)
        return follow->described
                   ? min_i64(resolver_due_ms(follow->resolver), own_reconcile_ms(follow))
                   : resolver_due_ms(follow->resolver);
    if (follow->once || !follow->described || follow->polling || follow->stage != PASS_NONE)
        return 0;
    return min_i64(follow->poll_ms, own_reconcile_ms(follow));
}

int64_t follow_due_ms(const struct follow *follow)
{
    return follow->ended ? CLOCK_NEVER
                         : min_i64(work_due_ms(follow),
                                   follow->approval_ms ? follow->approval_ms : CLOCK_NEVER);
}

int follow_step(struct follow *follow, struct escrow_err *err)
{
    follow->err = err;
    look_for_approval(follow);
    int listens = follow->resolver ? resolver_state(follow->resolver, err) : 1;
    if (listens <= 0)
        return listens;
    if (prepare(follow) < 0 ||
        (follow->resolver ? follow_join(follow) : start_what_is_due(follow)) < 0 ||
        (follow->polling && go_on_polling(follow) < 0) || flush_if_full(follow) < 0 ||
        (follow->stage != PASS_NONE && go_on_passing(follow) < 0) ||
        flush(follow, CLOCK_NEVER) < 0) {
        /* The table may have been altered, and a poll costs little to repeat. */
        follow->described = follow->polling = false;
        follow->poll_ms = 0;
        follow->ids.len = 0;
        follow->wants_pass = follow->resolver;
        return -1;
    }
    if (follow->resolver && follow->stage == PASS_NONE && !follow->wants_pass)
        resolver_note_sent(follow->resolver, sent_sequence(follow->outbox.sent), follow->confirmed);
    follow->ended = follow->once && follow->stage == PASS_NONE;
    return 0;
}
