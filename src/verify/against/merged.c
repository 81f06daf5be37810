#include "verify/against/merged.h"

#include "verify/against/judge.h"
#include "verify/repair.h"
#include "verify/report.h"
#include "verify/suspect/content.h"
#include "verify/suspect/records.h"
#include "json/span.h"

struct trial {
    struct check *check;
    struct batch *batch;
    struct suspect *suspect;
    str stored;        /* or absent */
    struct table seen; /* the fields that a newer record has spoken for */
    json_t *differing; /* their names */
    struct buf steps;  /* that mend them, the newest first */
    bool has_write;
    struct escrow_err *err;
};

static bool is_first_word(struct trial *trial, struct hash name)
{
    bool is_first = !table_get(&trial->seen, name);
    table_put(&trial->seen, name, trial);
    return is_first;
}

/* `value` is absent where the field should be. */
static bool differs(struct trial *trial, str name, str value)
{
    struct buf sides[2] = {0};
    str values[] = {value, span_member(trial->stored, name)};
    for (int i = 0; i < 2; i++) {
        buf_add_char(&sides[i], '{');
        if (values[i].ptr) {
            span_quote(name, &sides[i]);
            buf_add_char(&sides[i], ':');
            buf_add(&sides[i], values[i]);
        }
        buf_add_char(&sides[i], '}');
    }
    bool found = content_differs(buf_str(&sides[0]), buf_str(&sides[1]),
                                 &trial->check->options->ignored, NULL, trial->differing);
    buf_free(&sides[0]);
    buf_free(&sides[1]);
    return found;
}

static bool has_wrong_field(struct trial *trial, const struct mapped *mapped)
{
    struct field_walk walk = {0};
    bool found = false;
    for (field_walk_start(&walk, mapped->body); field_walk_next(&walk);)
        if (is_first_word(trial, walk.hash) &&
            (!mapped->depends || !span_member(trial->stored, buf_str(&walk.name)).ptr))
            found |= differs(trial, buf_str(&walk.name), walk.value);
    field_walk_clear(&walk);
    trial->has_write = true;
    return found;
}

static bool has_left_field(struct trial *trial, const struct fields *fields)
{
    bool found = false;
    for (struct unpack in = {.rest = buf_str(&fields->names)}; in.rest.len;) {
        str name = unpack_str(&in);
        if (is_first_word(trial, hash_of(name, 0)))
            found |= differs(trial, name, STR_ABSENT);
    }
    return found;
}

/* From the newest record back to a tombstone: 1 if any is not in force, 0 or -1. */
static int compare(struct trial *trial, const struct fields *fields)
{
    struct check *check = trial->check;
    const struct suspect *suspect = trial->suspect;
    bool any = false;
    for (uint64_t place = suspect->kept; place;) {
        struct job_step step = {.verb = JOB_RECORD,
                                .lane = check->reread.lanes[suspect->record.lane].name,
                                .id = suspect->id};
        struct mapped mapped;
        if (records_walk(check, trial->batch, &place, &step.record, &mapped, trial->err) < 0)
            return -1;
        bool is_wrong = mapped.is_delete
                            ? has_left_field(trial, fields)
                            : mapped.verdict != ESCROW_KEEP || has_wrong_field(trial, &mapped);
        step.index = mapped.index;
        step.ordinal = mapped.ordinal;
        if ((is_wrong || repair_sends_all(check)) && mapped.verdict != ESCROW_FAIL)
            job_step_pack(&trial->steps, &step);
        any |= is_wrong;
    }
    return any;
}

/* Whether a rule or an operator has had the last word on one of its changes: 1, 0 or -1. */
static int is_overruled(const struct trial *trial)
{
    struct check *check = trial->check;
    struct ledger_entry drop;
    check->tally.rule_mended += !!(trial->suspect->ack.flags & VIEW_MENDED);
    if (trial->suspect->ack.flags & VIEW_MENDED)
        return 1;
    int found =
        ledger_find_drop(check->ledger, judge_key(check, trial->suspect), &drop, trial->err);
    if (found <= 0)
        return found;
    /* A filter's drop is no record of the flow's, and so explains nothing. */
    for (struct unpack in = {.rest = buf_str(&trial->steps)}; in.rest.len;) {
        struct job_step step;
        job_step_unpack(&in, &step);
        if (!check->flow->sql && step.record.offset != drop.offset)
            return 0;
    }
    check->tally.dropped++;
    return 1;
}

static int convict(struct trial *trial, const struct copy *home, enum finding_kind kind)
{
    struct check *check = trial->check;
    struct suspect *suspect = trial->suspect;
    int overruled = suspect->kept ? is_overruled(trial) : 0;
    if (overruled)
        return overruled < 0 ? -1 : 0;
    bool is_held = ledger_held_next_of(check->ledger, judge_key(check, suspect), NULL);
    report_finding(check,
                   &(struct finding){kind, suspect->target, suspect->id, &suspect->record,
                                     home ? &home->view : NULL, home ? trial->differing : NULL,
                                     is_held ? "held" : NULL});
    check->tally.unmendable[BLIND_NO_RECORD] +=
        !trial->steps.len && !is_held && repair_wants(check, kind);
    check->tally.left_held += !trial->steps.len && is_held && repair_wants(check, kind);
    return repair_wants(check, kind);
}

int merged_judge(struct check *check, struct batch *batch, struct suspect *suspect,
                 const struct copy *home, const struct fields *fields, struct escrow_err *err)
{
    const struct hidden *hidden =
        home ? check->targets[suspect->target]->concretes[home->view.concrete].hidden : NULL;
    if ((!home && check->flow->has_owner) || (!suspect->kept && reread_is_trimmed(&check->reread)))
        return 0;
    if (suspect->last_count > 1 || suspect->record.flags & VIEW_TRUNCATED ||
        (home && !home->source) || (hidden && hidden_outside(hidden, STR("{}"), STR("{}")))) {
        check->tally.unchecked[BLIND_CONTENT]++;
        return 0;
    }
    struct trial trial = {check,
                          batch,
                          suspect,
                          home ? str_of(home->source) : STR_ABSENT,
                          .differing = json_array(),
                          .err = err};
    int result = suspect->kept ? compare(&trial, fields) : has_left_field(&trial, fields);
    if (result > 0)
        result = convict(&trial, home,
                         !home             ? FINDING_MISSING
                         : trial.has_write ? FINDING_DIFFERS
                                           : FINDING_EXTRA);
    bool sends = result > 0 || (result == 0 && repair_sends_all(check));
    for (struct unpack in = {.rest = buf_str(&trial.steps)}; sends && result >= 0 && in.rest.len;) {
        struct job_step step;
        job_step_unpack(&in, &step);
        result = repair_note(check, suspect, &step, err);
    }
    table_free(&trial.seen);
    json_decref(trial.differing);
    buf_free(&trial.steps);
    return result < 0 ? -1 : 0;
}
