#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/meter.h"
#include "replay/sender.h"
#include "verify/against/witness.h"
#include "verify/doubts.h"
#include "verify/report.h"
#include "verify/schedule.h"

enum {
    SAMPLES = 20
};

static const char *const kind_names[] = {"missing", "extra", "differs"};

/* Each follows a count. */
static const struct {
    const char *name, *text;
} blind_spots[BLIND_KINDS] = {
    [BLIND_TRIMMED] = {"trimmed",
                       "may come from records that the source no longer has, and this ledger "
                       "cannot vouch for them; use --since, the ledger of the host that wrote "
                       "them, or a CDC flow's database, or settle its doubts with `escrow accept`"},
    [BLIND_BEHIND] = {"behind",
                      "have changes that the flow has yet to deliver; let it catch up, or "
                      "add --idle to count them as findings"},
    [BLIND_UNREADABLE] = {"unreadable", "cannot be told apart from records that the flow's decoder "
                                        "cannot name; check `format` and `id`"},
    [BLIND_SHARED] = {"shared", "may be another flow's, since the index is shared; give each flow "
                                "its own id_prefix"},
    [BLIND_ELSEWHERE] = {"elsewhere",
                         "have changes that this ledger has not seen; use --against kafka"},
    [BLIND_UNSETTLED] = {"unsettled", "may have changes under way, since the flow is stuck or did "
                                      "not end cleanly; let it catch up, or add --idle"},
    [BLIND_EXPIRED] = {"expired",
                       "are events whose acks have expired; add --since to check the topic's "
                       "records, or --incremental to check only what is still known"},
    [BLIND_CONTENT] =
        {"content", "have content that cannot be compared: _source is synthetic or leaves fields "
                    "out, a filter's result depends on the time or on a data file, a pipeline "
                    "cannot be simulated, or earlier records are gone; --ignore leaves fields out"},
    [BLIND_REDIRECTED] = {"redirected", "are sent to another index or ID by an ingest pipeline"},
    [BLIND_NO_RECORD] = {"no_record", "have no record in the source any more"},
    [BLIND_NOT_SHOWN] = {"not_shown", "are not shown by the source to be gone"},
    [BLIND_IN_STREAM] = {"in_stream", "are in a data stream or a rolled-over index, where nothing "
                                      "can be written over; delete them, and repair again"},
};

static bool has_version(const struct view *view)
{
    return view && view->version > VIEW_NO_VERSION && !(view->flags & VIEW_UNKNOWN);
}

static void add_version(const struct check *check, const struct view *view, struct buf *out)
{
    if (!has_version(view))
        buf_add(out, STR("-1"));
    else if (check->options->query.timestamps)
        clock_format(out, view->version);
    else
        buf_add_int(out, view->version);
}

static void format_scrutineer(const struct check *check, const struct finding *finding,
                              struct buf *line)
{
    static const char *const names[] = {"NOTINSECONDARY", "NOTINPRIMARY", "MISMATCH"};
    buf_printf(line, "%s\t", names[finding->kind]);
    buf_add_printable(line, finding->id);
    buf_add_char(line, '\t');
    add_version(check, finding->kind == FINDING_EXTRA ? finding->stored : finding->wanted, line);
    if (finding->kind == FINDING_DIFFERS) {
        buf_add(line, STR("\tsecondaryVersion="));
        add_version(check, finding->stored, line);
    }
}

static void set_text(json_t *object, const char *name, str text)
{
    if (text.len)
        json_object_set_new(object, name, failure_json_text(text));
}

static void set_version(const struct check *check, json_t *object, const char *name,
                        const struct view *view)
{
    struct buf time = {0};
    if (has_version(view) && check->options->query.timestamps)
        clock_format(&time, view->version);
    else if (has_version(view))
        json_object_set_new(object, name, json_integer(view->version));
    set_text(object, name, buf_str(&time));
    buf_free(&time);
}

static json_t *finding_to_json(const struct check *check, const struct finding *finding)
{
    const struct survey *survey = check->targets[finding->target];
    const struct view *wanted = finding->wanted, *stored = finding->stored;
    const char *index =
        stored && survey->count > 1 ? survey->concretes[stored->concrete].name : survey->name;
    json_t *object =
        json_pack("{sssoso}", "kind", kind_names[finding->kind], "id",
                  failure_json_text(finding->id), "index", failure_json_text(str_of(index)));
    if (wanted && view_present(wanted))
        set_version(check, object, "wanted", wanted);
    set_version(check, object, "stored", stored);
    if (json_array_size(finding->fields))
        json_object_set(object, "fields", finding->fields);
    set_text(object, "routing", stored ? stored->routing : wanted ? wanted->routing : STR_ABSENT);
    struct buf position = {0};
    if (wanted && wanted->flags & VIEW_PLACED && wanted->offset >= 0)
        reread_add_position(&check->reread, wanted, &position);
    set_text(object, "position", buf_str(&position));
    buf_free(&position);
    set_text(object, "note", str_of(finding->note));
    return object;
}

static void add_value(const json_t *value, struct buf *line)
{
    if (json_is_integer(value))
        buf_add_int(line, json_integer_value(value));
    else if (json_is_string(value))
        buf_add_printable(line, (str){json_string_value(value), json_string_length(value)});
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (i)
            buf_add_char(line, ',');
        add_value(json_array_get(value, i), line);
    }
}

/* The kind, the ID and the index, and then name=value. */
static void format_text(json_t *object, struct buf *line)
{
    int column = 0;
    const char *name;
    const json_t *value;
    json_object_foreach(object, name, value)
    {
        if (column++)
            buf_add_char(line, '\t');
        if (column > 3)
            buf_printf(line, "%s=", name);
        add_value(value, line);
    }
}

void report_start(struct check *check)
{
    check->samples = json_array();
    if (check->options->format == VERIFY_FORMAT_JSON)
        fputs("{\"findings\":[", stdout);
}

static uint64_t sum(const uint64_t *counts, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += counts[i];
    return total;
}

static bool is_foreign(const struct finding *finding)
{
    const struct view *wanted = finding->wanted;
    return finding->kind == FINDING_DIFFERS && wanted && finding->stored &&
           wanted->flags & VIEW_PLACED && !(wanted->flags & VIEW_BY_FIELD) &&
           wanted->version >= VIEW_LEAST_TIMED && finding->stored->version < VIEW_LEAST_TIMED;
}

void report_finding(struct check *check, const struct finding *finding)
{
    enum verify_format format = check->options->format;
    if (check->options->mend == VERIFY_MEND_MISSING && finding->kind != FINDING_MISSING)
        return;
    json_t *object = finding_to_json(check, finding);
    struct buf line = {0};
    meter_clear();
    if (check->after_repair) {
        format_text(object, &line);
        if (check->tally.still_wrong++ < SAMPLES)
            fprintf(stderr, "not mended: %s\n", buf_text(&line));
    } else if (format == VERIFY_FORMAT_JSON) {
        if (json_array_size(check->samples))
            putchar(',');
        json_dumpf(object, stdout, JSON_COMPACT);
    } else if (format != VERIFY_FORMAT_NONE) {
        if (format == VERIFY_FORMAT_SCRUTINEER)
            format_scrutineer(check, finding, &line);
        else
            format_text(object, &line);
        puts(buf_text(&line));
    }
    check->tally.findings[finding->kind] += !check->after_repair;
    check->tally.foreign += is_foreign(finding);
    if (!check->after_repair && json_array_size(check->samples) < SAMPLES)
        json_array_append(check->samples, object);
    json_decref(object);
    buf_free(&line);
}

static void add_count(struct buf *out, uint64_t count, const char *what)
{
    if (count)
        buf_printf(out, "; %" PRIu64 " %s", count, what);
}

static void describe(const struct check *check, const char *state, const char *source_checked,
                     struct buf *out)
{
    const struct tally *tally = &check->tally;
    bool is_ledger = check->witness == &witness_ledger;
    if (is_ledger && strcmp(state, "clean") == 0)
        state = "agrees with the ledger";
    buf_printf(out, "%s: %" PRIu64 " missing, %" PRIu64 " extra, %" PRIu64 " differing of %" PRIu64,
               state, tally->findings[FINDING_MISSING], tally->findings[FINDING_EXTRA],
               tally->findings[FINDING_DIFFERS], tally->checked);
    add_count(out, tally->in_flight, "in flight");
    add_count(out, tally->dropped, "dropped on purpose");
    add_count(out, tally->rule_mended, "edited by a rule");
    add_count(out, tally->retired, "retired by their stream");
    add_count(out, tally->from_rows, "mended from the database");
    add_count(out, tally->unreadable, "records name no document");
    add_count(out, tally->held + tally->left_held, "held, for `escrow replay --held`");
    if (check->witness == &witness_source && reread_is_trimmed(&check->reread))
        buf_add(out, STR("; retention has removed the topic's earlier records"));
    if (is_ledger && reread_repeats(check->flow))
        buf_printf(out, "; the source %s%s",
                   source_checked ? "was last checked " : "has never been checked",
                   source_checked ? source_checked : "");
    if (check->options->mend) {
        buf_add(out, STR("; "));
        sender_describe(check->options->dry_run, tally->writes + tally->deletes, &tally->sent, out);
        add_count(out, tally->deletes, "of those are deletes");
        add_count(out, tally->still_wrong, "still wrong");
    }
}

bool report_is_blind(const struct check *check)
{
    return sum(check->tally.unchecked, BLIND_KINDS);
}

void report_add_blind_spots(const struct check *check, struct buf *out)
{
    const struct tally *tally = &check->tally;
    doubts_describe(check, out);
    for (int mending = 0; mending < 2; mending++)
        for (size_t i = 0; i < BLIND_KINDS; i++) {
            uint64_t count = mending ? tally->unmendable[i] : tally->unchecked[i];
            if (count)
                buf_printf(out, "%scould not %s %" PRIu64 " documents: they %s",
                           out->len ? ". Also, " : "", mending ? "mend" : "check", count,
                           blind_spots[i].text);
        }
}

static int fail_if_blind(const struct check *check, struct escrow_err *err)
{
    struct buf text = {0};
    report_add_blind_spots(check, &text);
    int result = text.len ? err_set(err, "%s", buf_text(&text)) : 0;
    buf_free(&text);
    return result;
}

static json_t *blind_spots_to_json(const uint64_t *counts)
{
    json_t *object = json_object();
    for (size_t i = 0; i < BLIND_KINDS; i++)
        if (counts[i])
            json_object_set_new(object, blind_spots[i].name, json_integer((json_int_t)counts[i]));
    return object;
}

static json_t *summarize(const struct check *check, const char *state, const char *error)
{
    const struct tally *tally = &check->tally;
    struct buf text = {0}, time = {0};
    int64_t now_ms = clock_wall_ms();
    clock_format(&time, now_ms);
    json_t *last = check->flow ? schedule_last_result(check->options->conf, check->flow) : NULL;
    const char *source_checked =
        check->witness == &witness_source && check->clean && check_is_whole(check)
            ? buf_text(&time)
            : json_string_value(json_object_get(last, "source_checked"));
    describe(check, state, source_checked, &text);
    json_t *summary = json_pack(
        "{ss ss* ss ss* ss sI sI sI sI sI sI sI sI sI sI so ss}", "state", state, "flow",
        check->flow ? check->flow->name : NULL, "against", check->against, "method", check->method,
        "finished", buf_text(&time), "took_ms", (json_int_t)(now_ms - check->began_ms), "checked",
        (json_int_t)tally->checked, "fetched", (json_int_t)tally->fetched, "missing",
        (json_int_t)tally->findings[FINDING_MISSING], "extra",
        (json_int_t)tally->findings[FINDING_EXTRA], "differs",
        (json_int_t)tally->findings[FINDING_DIFFERS], "in_flight", (json_int_t)tally->in_flight,
        "dropped", (json_int_t)tally->dropped, "edited_by_rule", (json_int_t)tally->rule_mended,
        "held", (json_int_t)(tally->held + tally->left_held), "unchecked",
        blind_spots_to_json(tally->unchecked), "summary", buf_text(&text));
    if (check->options->mend) {
        json_t *repair = outcome_counts_to_json(&tally->sent);
        json_object_update_new(repair,
                               json_pack("{sIsIsIso}", "writes", (json_int_t)tally->writes,
                                         "deletes", (json_int_t)tally->deletes, "still_wrong",
                                         (json_int_t)tally->still_wrong, "unmended",
                                         blind_spots_to_json(tally->unmendable)));
        json_object_set_new(summary, "repair", repair);
    }
    json_t *doubts = json_array();
    for (int doubt = 0; doubt < DOUBT_COUNT; doubt++)
        if (doubts_standing(check) & doubt_bit((enum doubt)doubt))
            json_array_append_new(doubts, json_string(doubt_name((enum doubt)doubt)));
    json_object_set_new(summary, "doubts", doubts);
    json_object_set_new(summary, "retired", json_integer((json_int_t)tally->retired));
    set_text(summary, "source_checked", str_of(source_checked));
    json_decref(last);
    set_text(summary, "error", str_of(error));
    buf_free(&text);
    buf_free(&time);
    return summary;
}

/* A run over a part of the flow says nothing about the whole, and one that was stopped, nothing. */
static void keep(const struct check *check, json_t *summary)
{
    const struct verify_options *options = check->options;
    struct escrow_err err;
    if (!check_is_whole(check) || meter_tick(&err) < 0)
        return;
    char *path = check_path(options->conf, check->flow, "result");
    json_object_set(summary, "first_findings", check->samples);
    if (path && spool_put_summary(path, summary, &err) < 0)
        log_warn("%s", err.text);
    free(path);
}

static void advise(const struct check *check)
{
    if (check->options->mend || !check->flow || check->flow == &verify_proxy_flow)
        return;
    if (check->tally.foreign && check->witness == &witness_source)
        log_info("%" PRIu64
                 " of the differing have another writer's versions, so their bodies were "
                 "compared; if it added fields of its own, --ignore leaves them out",
                 check->tally.foreign);
    log_info("to mend them from the source, run this again with --repair");
}

int report_end(struct check *check, int result, struct escrow_err *err)
{
    const struct verify_options *options = check->options;
    const struct tally *tally = &check->tally;
    bool found = sum(tally->findings, FINDING_KINDS);
    bool mended = options->mend && !options->dry_run && !tally->still_wrong && !tally->left_held &&
                  !tally->sent.held;
    const char *state = result < 0                                 ? "failed"
                        : (result = fail_if_blind(check, err)) < 0 ? "incomplete"
                        : !found                                   ? "clean"
                        : mended                                   ? "mended"
                                                                   : "findings";
    check->clean = result == 0 && (!found || (mended && options->mend == VERIFY_MEND_FINDINGS));
    json_t *summary = summarize(check, state, result < 0 ? err->text : NULL);
    if (options->format == VERIFY_FORMAT_JSON) {
        char *members = json_dumps(summary, JSON_COMPACT | JSON_EMBED);
        printf("],%s}\n", members);
        free(members);
    }
    fflush(stdout);
    keep(check, summary);
    meter_clear();
    if (check->finished)
        log_info("%s", json_string_value(json_object_get(summary, "summary")));
    if (check->finished && found)
        advise(check);
    json_decref(summary);
    json_decref(check->samples);
    if (check->clean && doubts_settle(check, err) < 0)
        return -1;
    return result < 0 ? -1 : (found && !mended) || tally->sent.held;
}
