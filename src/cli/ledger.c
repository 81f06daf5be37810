/* escrow ledger check|dump|repair|compact */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "cli/cli.h"
#include "ledger/fsck.h"
#include "outcome/doubt.h"
#include "outcome/progress.h"

static const struct {
    const char *name, *meaning;
} kinds[] = {
    [LEDGER_TORN_TAIL] = {"torn_tail", "an unfinished write; harmless, a start cuts it"},
    [LEDGER_BAD_SEAL] = {"bad_seal", "damaged hints; harmless, a start rebuilds them"},
    [LEDGER_BAD_HEADER] = {"bad_header", "a damaged header; no record is lost"},
    [LEDGER_BAD_RECORDS] = {"bad_records", "synced records are wrong or missing"},
    [LEDGER_LOST_SEGMENTS] = {"lost_segments", "the segments before this one are missing"},
    [LEDGER_UNREADABLE] = {"unreadable", "no header is left, so nothing in it can be verified"},
};

static uint64_t lost_bytes(const struct ledger_report *report)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < report->problem_count; i++)
        if (report->problems[i].kind >= LEDGER_BAD_RECORDS)
            bytes += report->problems[i].bytes;
    return bytes;
}

static json_t *report_json(const struct ledger_report *report)
{
    json_t *problems = json_array();
    for (size_t i = 0; i < report->problem_count; i++) {
        const struct ledger_problem *problem = &report->problems[i];
        json_array_append_new(problems, json_pack("{s:s, s:s, s:I, s:I, s:s*}", "kind",
                                                  kinds[problem->kind].name, "file", problem->file,
                                                  "offset", (json_int_t)problem->offset, "bytes",
                                                  (json_int_t)problem->bytes, "set_aside",
                                                  *problem->set_aside ? problem->set_aside : NULL));
    }
    return json_pack("{s:b, s:I, s:I, s:I, s:o}", "damaged", report->damaged, "segments",
                     (json_int_t)report->segments, "disk_bytes", (json_int_t)report->disk_bytes,
                     "lost_bytes", (json_int_t)lost_bytes(report), "problems", problems);
}

static void print_problems(FILE *out, const struct ledger_report *report)
{
    for (size_t i = 0; i < report->problem_count; i++) {
        const struct ledger_problem *problem = &report->problems[i];
        fprintf(out, "%s, byte %" PRIu64 ", %" PRIu64 " bytes: %s%s%s\n", problem->file,
                problem->offset, problem->bytes, kinds[problem->kind].meaning,
                *problem->set_aside ? "; kept in " : "", problem->set_aside);
    }
}

static void print_no_ledger(const struct conf_ledger *conf)
{
    fputs("There is no ledger in ", stdout);
    cli_print_text(str_of(conf->dir));
    puts(" yet.");
}

static void print_sound(const struct conf_ledger *conf, const struct ledger_report *report)
{
    if (report->segments)
        printf("The ledger is sound: %" PRIu64 " bytes in %" PRIu64 " segment%s.\n",
               report->disk_bytes, report->segments, report->segments == 1 ? "" : "s");
    else
        print_no_ledger(conf);
}

static int check(const struct conf_ledger *conf, bool json, struct ledger_report *report,
                 struct escrow_err *err)
{
    if (ledger_check(conf, NULL, report, err) < 0)
        return -1;
    if (json) {
        cli_print_json(report_json(report));
        return 0;
    }
    print_problems(stdout, report);
    if (report->damaged)
        puts("The ledger is damaged. Stop the daemon and run `escrow ledger repair`.");
    else
        print_sound(conf, report);
    return 0;
}

/* One line of key=value, the values as in JSON. */
static void print_fields(json_t *object)
{
    const char *key, *separator = "";
    json_t *value;
    json_object_foreach(object, key, value)
    {
        printf("%s%s=", separator, key);
        json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        separator = " ";
    }
    putchar('\n');
}

static bool print_lines(void *out, str lines)
{
    return fwrite(lines.ptr, 1, lines.len, out) == lines.len;
}

static int dump(const struct conf_ledger *conf, bool json, struct ledger_report *report,
                struct escrow_err *err)
{
    if (ledger_dump(conf, NULL, &(struct ledger_printer){json, print_lines, stdout}, report, err) <
        0)
        return -1;
    print_problems(stderr, report);
    return 0;
}

static void print_losses(const struct ledger_report *report)
{
    if (!lost_bytes(report)) {
        puts("The ledger is repaired, and nothing was lost.");
        return;
    }
    for (size_t i = 0; i < json_array_size(report->lost_held); i++) {
        fputs("lost held change: ", stdout);
        print_fields(json_array_get(report->lost_held, i));
    }
    if (report->lost_names)
        printf("%" PRIu64 " names of flows, sources, indices or causes now read \"(lost)\".\n",
               report->lost_names);
    printf("The ledger is repaired. %" PRIu64 " bytes of records are lost; every other record is "
           "kept.\n"
           "They may have been acks, deletes or held changes, and the source will not send those\n"
           "again by itself. For each flow, run `escrow verify FLOW --against kafka --repair`\n"
           "(or --against sql), or read its file again.\n",
           lost_bytes(report));
}

static void collect_flow(void *names, str flow, const struct totals *totals)
{
    (void)totals;
    pack_str(names, flow);
}

static int raise_doubts(const struct conf_ledger *conf, struct escrow_err *err)
{
    struct ledger *ledger = ledger_open(conf, &(struct ledger_options){.mode = LEDGER_WRITE}, err);
    struct buf names = {0};
    if (!ledger)
        return -1;
    totals_each(ledger, collect_flow, &names);
    for (struct unpack in = {.rest = buf_str(&names)}; in.rest.len;) {
        char *flow = mem_text(unpack_str(&in));
        progress_raise_doubt(ledger, flow, DOUBT_REPAIRED_LEDGER);
        free(flow);
    }
    buf_free(&names);
    enum ledger_result result = ledger_sync(ledger, err);
    ledger_close(&ledger);
    return result == LEDGER_OK ? 0 : -1;
}

static int repair(const struct conf_ledger *conf, bool json, struct ledger_report *report,
                  struct escrow_err *err)
{
    if (ledger_repair(conf, NULL, report, err) < 0 ||
        (report->damaged && raise_doubts(conf, err) < 0))
        return -1;
    if (json) {
        json_t *object = report_json(report);
        json_object_set_new(object, "lost_names", json_integer((json_int_t)report->lost_names));
        json_object_set_new(object, "lost_held",
                            report->lost_held ? json_incref(report->lost_held) : json_array());
        cli_print_json(object);
        return 0;
    }
    print_problems(stdout, report);
    if (report->damaged)
        print_losses(report);
    else
        print_sound(conf, report);
    return 0;
}

static int compact(const struct conf_ledger *conf, bool json, struct ledger_report *report,
                   struct escrow_err *err)
{
    (void)report;
    struct ledger_stats before, after = {0};
    struct ledger *ledger =
        ledger_open(conf, &(struct ledger_options){.mode = LEDGER_READ, .no_held = true}, err);
    if (!ledger)
        return -1;
    ledger_stats(ledger, &before);
    ledger_close(&ledger);
    if (before.segments) {
        ledger = ledger_open(conf, &(struct ledger_options){.mode = LEDGER_WRITE}, err);
        bool done = ledger && ledger_compact(ledger, clock_now_ms(), err) == LEDGER_OK;
        if (done)
            ledger_stats(ledger, &after);
        ledger_close(&ledger);
        if (!done)
            return -1;
    }
    if (json)
        cli_print_json(json_pack("{s:I, s:I, s:I, s:I, s:I}", "ids", (json_int_t)after.ids, "held",
                                 (json_int_t)after.held, "segments", (json_int_t)after.segments,
                                 "disk_bytes", (json_int_t)after.disk_bytes, "disk_bytes_before",
                                 (json_int_t)before.disk_bytes));
    else if (before.segments)
        printf("Compacted %" PRIu64 " bytes to %" PRIu64 ": %" PRIu64 " IDs, %" PRIu64 " held.\n",
               before.disk_bytes, after.disk_bytes, after.ids, after.held);
    else
        print_no_ledger(conf);
    return 0;
}

static int run(const struct cli_args *args, struct escrow_err *err)
{
    static const char *const names[] = {"check", "dump", "repair", "compact"};
    static int (*const jobs[])(const struct conf_ledger *, bool, struct ledger_report *,
                               struct escrow_err *) = {check, dump, repair, compact};
    size_t job = 0;
    while (job < COUNT_OF(names) && strcmp(names[job], args->words[0]) != 0)
        job++;
    if (job == COUNT_OF(names))
        return err_set(err, "`escrow ledger` has no \"%s\"; did you mean \"%s\"?", args->words[0],
                       conf_nearest(args->words[0], names, COUNT_OF(names)));
    struct conf *conf = cli_conf(args, err);
    if (!conf)
        return -1;
    struct ledger_report report = {0};
    int status = jobs[job](&conf->ledger, cli_flag(args, "json") != NULL, &report, err);
    if (status == 0)
        status = report.damaged ? EXIT_FOUND : EXIT_FINE;
    ledger_report_free(&report);
    conf_free(&conf);
    return status;
}

const struct cli_command cmd_ledger = {
    .name = "ledger",
    .words = "check|dump|repair|compact",
    .least_words = 1,
    .most_words = 1,
    .summary = "Check, print, repair or compact the ledger's files.",
    .flags = (const struct cli_flag[]){CLI_FLAG_CONFIG, CLI_FLAG_JSON, {0}},
    .run = run,
};
