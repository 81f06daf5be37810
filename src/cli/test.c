/* Reads cases, compares what becomes of each with what it expects, and reports. */
#include <ctype.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/err.h"
#include "base/mem.h"
#include "cli/cli.h"
#include "cli/trial.h"
#include "source/joiner.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MAX_INPUT_BYTES = 1 << 30
};

/* A case that has been run, and is not reported yet. */
struct result {
    str name; /* in the input */
    struct buf changes;
    struct buf faults, differences; /* JSON objects, with commas between them */
};

struct run {
    struct trial *trial;
    struct simulation *simulation; /* or NULL */
    bool json, events;
    int64_t cases, reported, failed;
    struct result *results; /* of the cases after the `reported` */
    size_t room;
    const char *at; /* the case being run, or the fault in the input */
    struct buf wrapped, report;
};

/* ---- Comparing. Numbers are compared as written, since keeping their digits is the point. ---- */

static bool next_item(struct scan *scan, bool named, str *name_out)
{
    return named ? scan_member(scan, name_out) : scan_element(scan);
}

static bool same_text(str a, str b)
{
    struct buf text = {0};
    span_text(a, &text);
    bool same = span_name_is((str){b.ptr + 1, b.len - 2}, buf_str(&text));
    buf_free(&text);
    return same;
}

/* `name` is raw, as the scanner gives it. */
static str member_like(str object, str name)
{
    struct buf text = {0};
    span_text(span_of_name(name), &text);
    str value = span_member(object, buf_str(&text));
    buf_free(&text);
    return value;
}

static bool same(str a, str b)
{
    enum escrow_kind kind = span_kind(a);
    if (str_equal(a, b) || kind != span_kind(b) || kind < ESCROW_STRING)
        return str_equal(a, b);
    if (kind == ESCROW_STRING)
        return same_text(a, b);
    bool named = kind == ESCROW_OBJECT;
    struct scan x, y;
    str name, other_name;
    scan_init(&x, a);
    scan_init(&y, b);
    scan_enter(&x, *a.ptr);
    scan_enter(&y, *b.ptr);
    while (next_item(&x, named, &name)) {
        if (!next_item(&y, named, &other_name))
            return false;
        str other = scan_value(&y);
        if (!same(scan_value(&x),
                  named && !str_equal(name, other_name) ? member_like(b, name) : other))
            return false;
    }
    return !next_item(&y, named, &other_name);
}

static void add_fault(struct result *result, str name, str expected, str got)
{
    buf_printf(&result->faults, "%s{\"what\":\"%.*s\",\"expected\":%.*s,\"got\":%.*s}",
               result->faults.len ? "," : "", STR_ARG(name), STR_ARG(expected),
               STR_ARG(got.ptr ? got : STR("null")));
}

/* Only the members that are named count, of the change and of its error; null is "absent". */
static void compare(struct result *result, str expected, str got)
{
    struct scan scan;
    scan_init(&scan, expected);
    scan_enter(&scan, '{');
    for (str name; scan_member(&scan, &name);) {
        str wanted = scan_value(&scan), found = member_like(got, name);
        if (str_is(name, "error") && span_kind(wanted) == ESCROW_OBJECT && found.ptr)
            compare(result, wanted, found);
        else if (!same(wanted, found.ptr ? found : STR("null")))
            add_fault(result, name, wanted, found);
    }
}

/* An array without its brackets; any other value as it is. */
static str inside(str array)
{
    return span_kind(array) == ESCROW_ARRAY ? (str){array.ptr + 1, array.len - 2} : array;
}

/* Takes the first of some values with commas between them; absent after the last. */
static str take_value(str *list)
{
    if (str_is_blank(*list))
        return STR_ABSENT;
    struct scan scan;
    scan_init(&scan, *list);
    str value = scan_value(&scan);
    *list = str_after(*list, (size_t)(scan.at - list->ptr));
    str_cut(list, ',');
    return value;
}

static int judge(struct result *result, str expect, struct escrow_err *err)
{
    for (str changes = inside(buf_str(&result->changes)), wishes = inside(expect);;) {
        str got = take_value(&changes), expected = take_value(&wishes);
        if (!got.ptr && !expected.ptr)
            return 0;
        if (expected.ptr && span_kind(expected) != ESCROW_OBJECT)
            return err_set(err, "`expect` must be an object, such as {\"outcome\": \"index\"}, or "
                                "a list with one for each change");
        if (expected.ptr && got.ptr)
            compare(result, expected, got);
        else if (expect.ptr)
            add_fault(result, STR("change"), expected.ptr ? expected : STR("null"), got);
        if (span_member(got, STR("broken")).ptr && !span_member(expected, STR("broken")).ptr)
            add_fault(result, STR("broken"), STR("null"), STR("true"));
    }
}

static void add_difference(void *arg, int64_t case_number, str what, str ours, str theirs)
{
    struct run *run = arg;
    struct buf *out = &run->results[case_number - run->reported - 1].differences;
    buf_add(out, out->len ? STR(",{\"what\":") : STR("{\"what\":"));
    span_quote(what, out);
    if (ours.ptr)
        buf_printf(out, ",\"escrow\":%.*s", STR_ARG(ours));
    if (theirs.ptr)
        buf_printf(out, ",\"cluster\":%.*s", STR_ARG(theirs));
    buf_add_char(out, '}');
}

/* ---- Reporting ---- */

static void show_text(struct buf *out, const char *lead, str span)
{
    if (!span.ptr)
        return;
    struct buf text = {0};
    span_text(span, &text);
    buf_add(out, str_of(lead));
    buf_add_printable(out, buf_str(&text));
    buf_free(&text);
}

/* Still the same JSON, but on one line and with nothing that a terminal would obey. */
static void show_json(struct buf *out, const char *lead, str span)
{
    if (!span.ptr)
        return;
    buf_add(out, str_of(lead));
    for (size_t i = 0; i < span.len; i++) {
        unsigned char c = (unsigned char)span.ptr[i];
        if (c == 0xC2 && (unsigned char)span.ptr[i + 1] < 0xA0)
            buf_printf(out, "\\u%04x", (unsigned char)span.ptr[++i]);
        else if (c == 0x7F)
            buf_add(out, STR("\\u007f"));
        else
            buf_add_char(out, (char)(c < ' ' ? ' ' : c));
    }
}

static void show_side(struct buf *out, const char *lead, str json)
{
    show_json(out, lead, json.ptr ? json : STR("absent"));
}

static void show_case(struct run *run, const struct result *result)
{
    static const char *const parts[][2] = {
        {"outcome", ": "},
        {"index", " "},
        {"id", "/"},
        {"routing", ", routing "},
        {"pipeline", ", pipeline "},
        {"version", ", version "},
        {"after_ms", ", after_ms "},
        {"error.class", "\n  failure: "},
        {"error.field", " of "},
        {"error.reason", ": "},
        {"rule", "\n  rule: "},
        {"why", "\n  why: "},
    };
    struct buf *out = &run->report;
    str item;
    for (str rest = inside(buf_str(&result->changes)); (item = take_value(&rest)).ptr;) {
        buf_printf(out, "case %lld", (long long)run->reported);
        show_text(out, ", ", result->name);
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            str span = span_path(item, str_of(parts[i][0]));
            show_text(out, parts[i][1], str_is(span, "\"\"") ? STR_ABSENT : span);
        }
        show_json(out, "\n  doc: ", span_member(item, STR("doc")));
        buf_add_char(out, '\n');
    }
    for (str rest = buf_str(&result->faults); (item = take_value(&rest)).ptr;) {
        show_text(out, "  FAILED: ", span_member(item, STR("what")));
        show_json(out, " is ", span_member(item, STR("got")));
        show_json(out, ", expected ", span_member(item, STR("expected")));
        buf_add_char(out, '\n');
    }
    for (str rest = buf_str(&result->differences); (item = take_value(&rest)).ptr;) {
        show_text(out, "  DIFFERS: ", span_member(item, STR("what")));
        show_side(out, " is ", span_member(item, STR("escrow")));
        show_side(out, ", but in the cluster ", span_member(item, STR("cluster")));
        buf_add_char(out, '\n');
    }
}

static bool has_failed(const struct result *result)
{
    return result->faults.len || result->differences.len;
}

static void report_case(struct run *run, const struct result *result)
{
    struct buf *out = &run->report;
    buf_printf(out, "%s{\"case\":%lld", out->len ? "," : "", (long long)run->reported);
    show_json(out, ",\"name\":", result->name);
    buf_printf(out, ",\"passed\":%s", has_failed(result) ? "false" : "true");
    show_json(out, ",\"changes\":", buf_str(&result->changes));
    show_json(out, ",\"faults\":[", buf_str(&result->faults));
    if (run->simulation)
        show_json(out, "],\"differences\":[", buf_str(&result->differences));
    buf_add(out, STR("]}"));
}

/* Among thousands of samples, a person wants to see only those that differ. */
static int report_results(struct run *run, struct escrow_err *err)
{
    if (run->simulation && simulation_run(run->simulation, add_difference, run, err) < 0) {
        run->at = NULL;
        return -1;
    }
    for (const struct result *result = run->results; run->reported < run->cases; result++) {
        run->reported++;
        run->failed += has_failed(result);
        if (run->json)
            report_case(run, result);
        else if (!run->simulation || has_failed(result))
            show_case(run, result);
    }
    return 0;
}

/* ---- Reading ---- */

static struct result *add_result(struct run *run)
{
    size_t index = (size_t)(run->cases++ - run->reported);
    if (index == run->room) {
        run->results = mem_resize(run->results, ++run->room, sizeof *run->results);
        run->results[index] = (struct result){0};
    }
    struct result *result = &run->results[index];
    result->changes.len = result->faults.len = result->differences.len = 0;
    return result;
}

static int try_case(struct run *run, str test_case, struct escrow_err *err)
{
    struct result *result = add_result(run);
    result->name = span_member(test_case, STR("name"));
    if (trial_run(run->trial, test_case, run->cases, &result->changes, err) < 0 ||
        judge(result, span_member(test_case, STR("expect")), err) < 0)
        return -1;
    return run->simulation && !simulation_is_full(run->simulation) ? 0 : report_results(run, err);
}

static int run_case(struct run *run, str span, struct escrow_err *err)
{
    run->at = span.ptr;
    if (span_kind(span) != ESCROW_OBJECT)
        return err_set(err, "a case is an object, not %s", span_kind_name(span));
    if (!run->events && trial_is_case(span))
        return try_case(run, span, err);
    run->wrapped.len = 0;
    buf_printf(&run->wrapped, "{\"value\":%.*s}", STR_ARG(span));
    return try_case(run, buf_str(&run->wrapped), err);
}

static int try_text(struct run *run, str text, struct escrow_err *err)
{
    run->wrapped.len = 0;
    buf_add(&run->wrapped, STR("{\"value_base64\":\""));
    base64_encode(text, &run->wrapped);
    buf_add(&run->wrapped, STR("\"}"));
    return try_case(run, buf_str(&run->wrapped), err);
}

static int run_lines(struct run *run, const struct conf_multiline *multiline, str input,
                     struct escrow_err *err)
{
    struct joiner *joiner = multiline ? joiner_new(multiline, err) : NULL;
    struct joined joined = {0};
    int result = multiline && !joiner ? -1 : 0;
    while (input.len && result == 0) {
        struct record line = {.value = str_cut(&input, '\n')};
        if (str_is_blank(str_without_bom(line.value)))
            continue;
        if (joined.lines && !joiner_continues(joiner, &joined, &line)) {
            result = try_text(run, buf_str(&joined.text), err);
            joined.lines = 0;
        }
        if (!joined.lines && result == 0)
            run->at = line.value.ptr;
        if (joiner)
            joiner_add(joiner, &joined, &line);
        else
            result = try_text(run, line.value, err);
    }
    if (joined.lines && result == 0)
        result = try_text(run, buf_str(&joined.text), err);
    joined_free(&joined);
    joiner_free(&joiner);
    return result;
}

static bool is_held_report(str span)
{
    return span_member(span, STR("held")).ptr && span_member(span, STR("changes")).ptr;
}

static bool starts_with_case(str input)
{
    struct scan scan;
    scan_init(&scan, str_without_bom(input));
    str first = scan_value(&scan);
    str cases = inside(first);
    return trial_is_case(take_value(&cases)) || is_held_report(first);
}

/* One case, a list of them, or what `escrow held --json` prints. */
static int run_value(struct run *run, str span, struct escrow_err *err)
{
    bool is_held = !run->events && is_held_report(span);
    struct scan scan;
    scan_init(&scan, is_held ? span_member(span, STR("changes")) : span);
    if (!scan_enter(&scan, '['))
        return run_case(run, span, err);
    while (scan_element(&scan))
        if (run_case(run, scan_value(&scan), err) < 0)
            return -1;
    return 0;
}

static int run_all(struct run *run, str input, struct escrow_err *err)
{
    const struct conf_flow *text_flow = trial_text_flow(run->trial);
    if (text_flow && (run->events || !starts_with_case(input)))
        return run_lines(run, text_flow->multiline, input, err);
    for (str rest = input;;) {
        while (rest.len && isspace((unsigned char)*rest.ptr))
            rest = str_after(rest, 1);
        if (!(rest = str_without_bom(rest)).len)
            return 0;
        if (isspace((unsigned char)*rest.ptr))
            continue;
        struct scan scan;
        scan_init(&scan, rest);
        str span = scan_value(&scan);
        run->at = scan.at;
        if (scan.fault)
            return err_set(err, "this is not JSON in UTF-8: %s", scan.fault);
        if (run_value(run, span, err) < 0)
            return -1;
        rest = str_after(rest, (size_t)(scan.at - rest.ptr));
    }
}

static int run_file(struct run *run, const char *path, struct escrow_err *err)
{
    if (!path && isatty(STDIN_FILENO))
        return err_set(err, "give a file of cases, or pipe them in: "
                            "escrow held -c FILE --json | escrow test -c FILE");
    struct buf input = {0};
    bool piped = !path || strcmp(path, "-") == 0;
    int result = buf_add_file(&input, piped ? "/dev/stdin" : path, MAX_INPUT_BYTES, err);
    if (result == 0 && (result = run_all(run, buf_str(&input), err)) == 0) {
        result = report_results(run, err);
    } else if (run->at) {
        long line = 1;
        for (const char *c = input.ptr; c < run->at; c++)
            line += *c == '\n';
        result = err_wrap(err, "%s:%ld", piped ? "standard input" : path, line);
    }
    buf_free(&input);
    return result;
}

static int open_run(struct run *run, const struct conf *conf, const struct cli_args *args,
                    struct escrow_err *err)
{
    const char *stored = cli_flag(args, "pipeline");
    if (stored && !cli_flag(args, "simulate"))
        return err_set(err, "--pipeline goes with --simulate");
    if (cli_flag(args, "simulate") && !(run->simulation = simulation_open(conf, stored, err)))
        return -1;
    return (run->trial = trial_open(conf, cli_flag(args, "flow"), run->simulation, err)) ? 0 : -1;
}

static int run_test(const struct cli_args *args, struct escrow_err *err)
{
    struct run run = {.json = cli_flag(args, "json"), .events = cli_flag(args, "events")};
    struct conf *conf = cli_conf(args, err);
    int status = -1;
    if (conf && open_run(&run, conf, args, err) == 0 &&
        run_file(&run, args->word_count ? args->words[0] : NULL, err) == 0) {
        long long cases = run.cases, failed = run.failed;
        if (run.json)
            printf("{\"cases\":%lld,\"failed\":%lld,\"results\":[", cases, failed);
        fputs(buf_text(&run.report), stdout);
        if (run.json)
            puts("]}");
        else
            printf("%lld %s%s, %lld failed\n", cases, cases == 1 ? "case" : "cases",
                   run.simulation ? " compared with the cluster" : "", failed);
        status = failed ? EXIT_FOUND : EXIT_FINE;
    }
    trial_close(&run.trial);
    simulation_close(&run.simulation);
    conf_free(&conf);
    buf_free(&run.wrapped);
    for (size_t i = 0; i < run.room; i++) {
        buf_free(&run.results[i].changes);
        buf_free(&run.results[i].faults);
        buf_free(&run.results[i].differences);
    }
    free(run.results);
    buf_free(&run.report);
    return status;
}

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    {"flow", "NAME", "The flow of cases that name none."},
    {"events", NULL, "Take every object as a record's value, even one that looks like a case."},
    {"simulate", NULL, "Also run the filters in the cluster, and show each difference."},
    {"pipeline", "NAME", "With --simulate: run this pipeline of the cluster's instead."},
    CLI_FLAG_JSON,
    {0},
};

const struct cli_command cmd_test = {
    .name = "test",
    .words = "[CASES]",
    .most_words = 1,
    .summary = "Run sample events and recorded failures through the filters and rules, offline.",
    .flags = flags,
    .run = run_test,
};
