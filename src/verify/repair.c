#include <inttypes.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/guard.h"
#include "replay/sender.h"
#include "verify/against/database.h"
#include "verify/doubts.h"
#include "verify/repair.h"
#include "verify/report.h"
#include "verify/suspect/copies.h"
#include "verify/suspect/records.h"
#include "verify/suspect/suspects.h"

bool repair_wants(const struct check *check, enum finding_kind kind)
{
    enum verify_mend mend = check->after_repair ? VERIFY_MEND_NOTHING : check->options->mend;
    return mend == VERIFY_MEND_MISSING ? kind == FINDING_MISSING : mend != VERIFY_MEND_NOTHING;
}

bool repair_sends_all(const struct check *check)
{
    return check->options->mend == VERIFY_MEND_LISTED && !check->after_repair;
}

void repair_note_unknown(struct check *check, const struct suspect *suspect)
{
    struct hash key = hash_of(suspect->id, 0);
    uintptr_t times = (uintptr_t)table_get(&check->unknown_ids, key) + 1;
    table_put(&check->unknown_ids, key, (void *)times);
    check->tally.unmendable[BLIND_NO_RECORD] += times == check->target_count;
}

int repair_note(struct check *check, const struct suspect *suspect, const struct job_step *step,
                struct escrow_err *err)
{
    bool deletes = step->verb == JOB_DELETE;
    check->scratch.len = 0;
    job_step_pack(&check->scratch, step);
    if (spool_add(deletes ? check->deletes : check->writes, buf_str(&check->scratch), err) < 0)
        return -1;
    ++*(deletes ? &check->tally.deletes : &check->tally.writes);
    check->mended_count++;
    return check_pack_suspect(check, check->mended, suspect->target, suspect->id,
                              suspect->kept ? &suspect->record : &suspect->first, err);
}

/* It has no place in the topic, and is as new as the time when the table was read. */
static struct record as_row(int64_t time_ms)
{
    return (struct record){.flags = RECORD_ROW, .offset = -1, .time_ms = time_ms};
}

int repair_write(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err)
{
    if (!suspect->kept || suspect->record.flags & VIEW_GONE) {
        check->tally.unmendable[BLIND_NO_RECORD] += !suspect->kept;
        return 0;
    }
    const struct copy *home = copies_home(check, suspect, &suspect->record);
    const struct survey *survey = check->targets[suspect->target];
    bool is_event = !conf_flow_keyed(check->flow);
    if (is_event && home &&
        (survey->count > 1 || str_starts(str_of(survey->concretes->name), STR(".ds-")))) {
        check->tally.unmendable[BLIND_IN_STREAM] += suspect->is_wrong;
        return 0;
    }
    struct job_step step = {.verb = JOB_RECORD,
                            .stored = home ? home->view.version : 0,
                            .overwrites = home || !is_event,
                            .lane = check->database
                                        ? database_lane(check->database)
                                        : check->reread.lanes[suspect->record.lane].name,
                            .id = suspect->id};
    struct expected whole = {0};
    struct mapped mapped;
    int result = 0;
    if (suspect->record.flags & VIEW_PARTIAL || check->database)
        result = records_expect(check, batch, suspect, &whole, err);
    if (!result && !(result = records_get(check, batch, suspect, &step.record, &mapped, err))) {
        step.index = mapped.index;
        step.ordinal = mapped.ordinal;
        /* Its unchanged columns must come from the source, not from a lost or wrong document. */
        if (whole.state == EXPECTED_WHOLE) {
            step.verb = JOB_WRITE;
            step.body = buf_str(&whole.body);
            step.routing = mapped.routing;
            step.pipeline = mapped.pipeline;
            step.field_version = mapped.version;
        }
        if (check->database)
            step.record = as_row(step.record.time_ms);
        if (!check->database || whole.state == EXPECTED_WHOLE)
            result = repair_note(check, suspect, &step, err);
        else
            check->tally.left_held++;
    }
    expected_clear(&whole);
    return result;
}

int repair_delete(struct check *check, struct suspect *suspect, const struct copy *copy,
                  const struct view *cause, struct escrow_err *err)
{
    const struct survey *survey = check->targets[suspect->target];
    bool placed = cause->flags & VIEW_PLACED && cause->flags & VIEW_GONE;
    struct job_step step = {
        .verb = JOB_DELETE,
        .stored = copy->view.version,
        .overwrites = true,
        .lane = placed || check->reread.lane_count
                    ? check->reread.lanes[placed ? cause->lane : 0].name
                    : check->flow->name,
        .record = {.offset = placed ? cause->offset : -1,
                   .time_ms = placed && check->flow->kafka
                                  ? cause->own_version >> RECORD_OFFSET_BITS
                                  : clock_wall_ms()},
        .field_version = placed && cause->flags & VIEW_BY_FIELD ? cause->version : -1,
        .index =
            str_of(survey->count > 1 ? survey->concretes[copy->view.concrete].name : survey->name),
        .id = suspect->id,
        .routing = copy->view.routing,
    };
    if (check->database) {
        step.lane = database_lane(check->database);
        step.record = as_row(clock_wall_ms());
    }
    return repair_note(check, suspect, &step, err);
}

static int send_all(struct check *check, struct spool *items, uint64_t count,
                    struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    /* With findings to print, a dry run leaves it at those. */
    struct sender sender = {
        .conf = options->conf,
        .flow = options->flow,
        .job = {.rate = options->rate, .index = options->index, .fingerprint = check->fingerprint},
        .dry_run = options->dry_run,
        .lists = options->format == VERIFY_FORMAT_TEXT && options->mend == VERIFY_MEND_LISTED};
    sender_meter(&sender, count);
    int result = 0;
    str bytes;
    for (uint64_t at = 0; !result && (result = spool_next(items, &at, &bytes, err)) > 0;) {
        struct job_step step;
        job_step_unpack(&(struct unpack){.rest = bytes}, &step);
        result = sender_add(&sender, &step, err);
    }
    return sender_close(&sender, result, &check->tally.sent, err);
}

/* Fails if the deletes must not be sent. */
static int guard_deletes(struct check *check, struct escrow_err *err)
{
    const struct tally *tally = &check->tally;
    uint64_t stored = 0;
    if (check->flow->never_deletes)
        return err_set(err, "%" PRIu64 " extra documents stay, since the flow has deletes = false",
                       tally->deletes);
    struct buf why = {0};
    /* A tombstone that the source shows is a tombstone, whatever retention took before it. */
    if (doubts_standing(check) & ~doubt_bit(DOUBT_GAP) || report_is_blind(check)) {
        report_add_blind_spots(check, &why);
        err_format(err, "nothing was deleted, since the check could not see everything: %s",
                   buf_text(&why));
        buf_free(&why);
        return -1;
    }
    for (uint32_t i = 0; i < check->target_count; i++) {
        struct page page = {0};
        if (check->targets[i]->count &&
            search_count(&check->search, check->targets[i]->name, -1, STR("{\"match_all\":{}}"),
                         NULL, &page, err) < 0)
            return -1;
        stored += (uint64_t)page.total;
    }
    if (check->options->mass_delete ||
        !guard_refuses(tally->deletes, stored, check->only ? stored - 1 : tally->checked,
                       check->flow->most_deletes))
        return 0;
    return err_set(err,
                   "refusing to delete %" PRIu64 " of %" PRIu64 " documents, so none was deleted; "
                   "if the source is whole and this is meant, add --allow-mass-delete",
                   tally->deletes, stored);
}

int repair_run(struct check *check, struct escrow_err *err)
{
    struct tally *tally = &check->tally;
    struct escrow_err refusal;
    bool refused = tally->deletes && guard_deletes(check, &refusal) < 0;
    if (refused)
        tally->deletes = 0;
    /* Deletes go first: that of a stray copy takes the place of the ID's ack. */
    if ((tally->deletes && send_all(check, check->deletes, tally->deletes, err) < 0) ||
        (tally->writes && send_all(check, check->writes, tally->writes, err) < 0))
        return -1;
    if (refused)
        return err_set(err, "%s", refusal.text);
    if (check->options->dry_run)
        return 0;
    struct tally before = *tally;
    check->after_repair = true;
    int result = suspects_judge(check, check->mended, check->mended_count, err);
    before.still_wrong = tally->still_wrong;
    /* What cannot be judged now is not known to be mended. */
    for (size_t i = 0; i < BLIND_KINDS; i++)
        before.still_wrong += tally->unchecked[i] - before.unchecked[i];
    *tally = before;
    return result;
}
