/* Reads cases, compares what becomes of each with what it expects, and reports. */
#include <ctype.h>
#include <unistd.h>

#include "base/err.h"
#include "cli/cli.h"
#include "cli/trial.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MAX_INPUT_BYTES = 1 << 30
};

struct run {
    struct trial *trial;
    bool json, events;
    int64_t cases, failed;
    const char *at; /* the case being run, or the fault in the input */
    struct buf wrapped, changes, faults, report;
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

static void add_fault(struct run *run, str name, str expected, str got)
{
    buf_printf(&run->faults, "%s{\"what\":\"%.*s\",\"expected\":%.*s,\"got\":%.*s}",
               run->faults.len ? "," : "", STR_ARG(name), STR_ARG(expected),
               STR_ARG(got.ptr ? got : STR("null")));
}

/* Only the members that are named count, of the change and of its error; null is "absent". */
static void compare(struct run *run, str expected, str got)
{
    struct scan scan;
    scan_init(&scan, expected);
    scan_enter(&scan, '{');
    for (str name; scan_member(&scan, &name);) {
        str wanted = scan_value(&scan), found = member_like(got, name);
        if (str_is(name, "error") && span_kind(wanted) == ESCROW_OBJECT && found.ptr)
            compare(run, wanted, found);
        else if (!same(wanted, found.ptr ? found : STR("null")))
            add_fault(run, name, wanted, found);
    }
}

static str nth(str list, size_t n)
{
    struct scan scan;
    scan_init(&scan, list);
    for (bool more = scan_enter(&scan, '['); more && scan_element(&scan); n--) {
        str element = scan_value(&scan);
        if (n == 0)
            return element;
    }
    return STR_ABSENT;
}

static int judge(struct run *run, str expect, struct escrow_err *err)
{
    run->faults.len = 0;
    for (size_t i = 0;; i++) {
        str got = nth(buf_str(&run->changes), i);
        str expected = span_kind(expect) == ESCROW_ARRAY ? nth(expect, i) : i ? STR_ABSENT : expect;
        if (!got.ptr && !expected.ptr)
            return 0;
        if (expected.ptr && span_kind(expected) != ESCROW_OBJECT)
            return err_set(err, "`expect` must be an object, such as {\"outcome\": \"index\"}, or "
                                "a list with one for each change");
        if (expected.ptr && got.ptr)
            compare(run, expected, got);
        else if (expect.ptr)
            add_fault(run, STR("change"), expected.ptr ? expected : STR("null"), got);
        if (span_member(got, STR("broken")).ptr && !span_member(expected, STR("broken")).ptr)
            add_fault(run, STR("broken"), STR("null"), STR("true"));
    }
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

static void show_case(struct run *run, str name)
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
    for (size_t n = 0; (item = nth(buf_str(&run->changes), n)).ptr; n++) {
        buf_printf(out, "case %lld", (long long)run->cases);
        show_text(out, ", ", name);
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            str span = span_path(item, str_of(parts[i][0]));
            show_text(out, parts[i][1], str_is(span, "\"\"") ? STR_ABSENT : span);
        }
        show_json(out, "\n  doc: ", span_member(item, STR("doc")));
        buf_add_char(out, '\n');
    }
    struct scan scan;
    scan_init(&scan, buf_str(&run->faults));
    for (; scan.at < scan.end && (item = scan_value(&scan)).ptr; scan.at += scan.at < scan.end) {
        show_text(out, "  FAILED: ", span_member(item, STR("what")));
        show_json(out, " is ", span_member(item, STR("got")));
        show_json(out, ", expected ", span_member(item, STR("expected")));
        buf_add_char(out, '\n');
    }
}

static void report_case(struct run *run, str name)
{
    struct buf *out = &run->report;
    buf_printf(out, "%s{\"case\":%lld", out->len ? "," : "", (long long)run->cases);
    show_json(out, ",\"name\":", name);
    buf_printf(out, ",\"passed\":%s", run->faults.len ? "false" : "true");
    show_json(out, ",\"changes\":", buf_str(&run->changes));
    show_json(out, ",\"faults\":[", buf_str(&run->faults));
    buf_add(out, STR("]}"));
}

/* ---- Reading ---- */

static int run_case(struct run *run, str span, struct escrow_err *err)
{
    run->at = span.ptr;
    if (span_kind(span) != ESCROW_OBJECT)
        return err_set(err, "a case is an object, not %s", span_kind_name(span));
    if (run->events || !trial_is_case(span)) {
        run->wrapped.len = 0;
        buf_printf(&run->wrapped, "{\"value\":%.*s}", STR_ARG(span));
        span = buf_str(&run->wrapped);
    }
    run->changes.len = 0;
    if (trial_run(run->trial, span, ++run->cases, &run->changes, err) < 0 ||
        judge(run, span_member(span, STR("expect")), err) < 0)
        return -1;
    run->failed += run->faults.len > 0;
    (run->json ? report_case : show_case)(run, span_member(span, STR("name")));
    return 0;
}

/* One case, a list of them, or what `escrow held --json` prints. */
static int run_value(struct run *run, str span, struct escrow_err *err)
{
    bool is_held =
        !run->events && span_member(span, STR("held")).ptr && span_member(span, STR("changes")).ptr;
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
    if (result == 0 && run_all(run, buf_str(&input), err) < 0) {
        long line = 1;
        for (const char *c = input.ptr; c < run->at; c++)
            line += *c == '\n';
        result = err_wrap(err, "%s:%ld", piped ? "standard input" : path, line);
    }
    buf_free(&input);
    return result;
}

static int run_test(const struct cli_args *args, struct escrow_err *err)
{
    struct run run = {.json = cli_flag(args, "json"), .events = cli_flag(args, "events")};
    struct conf *conf = cli_conf(args, err);
    int status = -1;
    if (conf && (run.trial = trial_open(conf, cli_flag(args, "flow"), err)) &&
        run_file(&run, args->word_count ? args->words[0] : NULL, err) == 0) {
        long long cases = run.cases, failed = run.failed;
        if (run.json)
            printf("{\"cases\":%lld,\"failed\":%lld,\"results\":[", cases, failed);
        fputs(buf_text(&run.report), stdout);
        if (run.json)
            puts("]}");
        else
            printf("%lld %s, %lld failed\n", cases, cases == 1 ? "case" : "cases", failed);
        status = failed ? EXIT_FOUND : EXIT_FINE;
    }
    trial_close(&run.trial);
    conf_free(&conf);
    buf_free(&run.wrapped);
    buf_free(&run.changes);
    buf_free(&run.faults);
    buf_free(&run.report);
    return status;
}

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    {"flow", "NAME", "The flow of cases that name none."},
    {"events", NULL, "Take every object as a record's value, even one that looks like a case."},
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
