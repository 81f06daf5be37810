#include <inttypes.h>
#include <stdio.h>

#include "admin/holdings.h"
#include "base/err.h"
#include "cli/clearing.h"
#include "cli/print.h"
#include "json/failure_text.h"

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    CLI_FLAGS_SELECTORS,
    {"list", NULL, "One line for each change."},
    {"drop", NULL, "Discard the selected changes for good."},
    {"all", NULL, "With --drop and no selector: every held change is meant."},
    {"why", "TEXT", "The reason to record with --drop."},
    {"json", NULL, "Print JSON with the documents, which `escrow test` reads."},
    {0},
};

static void write_line(struct ledger *ledger, const struct ledger_held *held,
                       const struct held_payload *payload, struct buf *out)
{
    struct buf reason = {0};
    str cause[3];
    held_cause_parts(ledger_name_text(ledger, held->cause), cause);
    failure_add_cause(payload->error, &reason);
    str cells[] = {ledger_name_text(ledger, held->flow), ledger_name_text(ledger, held->index),
                   payload->id, ledger_name_text(ledger, held->source)};
    buf_printf(out, "%" PRIu64, held->number);
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        buf_add_char(out, '\t');
        buf_add_printable(out, cells[i]);
    }
    buf_printf(out, "@%" PRId64 "\t%.*s\t", held->offset, STR_ARG(cause[0]));
    buf_add_printable(out, buf_str(&reason));
    buf_free(&reason);
}

static int print_changes(const struct selection *selection, bool as_json, const char *between,
                         struct escrow_err *err)
{
    struct buf bytes = {0}, line = {0};
    int result = 0;
    for (size_t i = 0; i < selection->count && !ferror(stdout); i++) {
        struct held_payload payload;
        if ((result = held_load(selection->ledger, selection->held[i], &bytes, &payload, err)) < 0)
            break;
        line.len = 0;
        (as_json ? holdings_write : write_line)(selection->ledger, selection->held[i], &payload,
                                                &line);
        buf_add(&line, str_of(i + 1 < selection->count ? between : "\n"));
        fwrite(line.ptr, 1, line.len, stdout);
    }
    buf_free(&bytes);
    buf_free(&line);
    return result;
}

static void print_causes(const struct selection *selection, const json_t *causes)
{
    size_t i;
    const json_t *cause;
    json_array_foreach(causes, i, cause)
    {
        long long retrying = number_at(cause, "retrying");
        printf("%7lld", number_at(cause, "count"));
        print_member("  flow ", cause, "flow", "");
        print_member(", class ", cause, "class", "");
        print_member(", type ", cause, "type", "");
        print_member(", field ", cause, "field", "");
        if (retrying)
            printf(" (%lld retry by themselves)", retrying);
        print_member("\n         ", cause, "reason", "");
        print_member("\n         such as ID ", cause, "id", "");
        putchar('\n');
    }
    if (!selection->count) {
        puts(selection->narrowed ? "No held change matches." : "Nothing is held.");
        return;
    }
    printf("%zu held. Mend the cause, then run ", selection->count);
    selection_print_command(selection, "replay --held");
    puts(".");
}

static int print_summary(const struct selection *selection, bool as_json, struct escrow_err *err)
{
    json_t *causes = holdings_causes(selection->ledger, selection->held, selection->count, err);
    int result = causes ? 0 : -1;
    if (causes && as_json) {
        printf("{\"held\":%zu,\"causes\":", selection->count);
        json_dumpf(causes, stdout, JSON_COMPACT);
        fputs(",\"changes\":[\n", stdout);
        result = print_changes(selection, true, ",\n", err);
        puts("]}");
    } else if (causes) {
        print_causes(selection, causes);
    }
    json_decref(causes);
    return result;
}

static int act(struct selection *selection, const struct cli_args *args, struct escrow_err *err)
{
    bool as_json = cli_flag(args, "json");
    if (cli_flag(args, "drop") && !selection->narrowed && !cli_flag(args, "all"))
        return err_set(err, "--drop discards changes for good; name them with a selector such as "
                            "--class or --id, or give --all");
    if (cli_flag(args, "drop"))
        return clearing_drop(selection, err);
    int result = cli_flag(args, "list") ? print_changes(selection, as_json, "\n", err)
                                        : print_summary(selection, as_json, err);
    return result < 0 ? -1 : selection->count ? EXIT_FOUND : EXIT_FINE;
}

static int held(const struct cli_args *args, struct escrow_err *err)
{
    struct conf *conf = cli_conf(args, err);
    if (!conf)
        return -1;
    struct selection selection;
    int status = selection_open(&selection, conf, args, err) < 0 ? -1 : act(&selection, args, err);
    selection_close(&selection);
    conf_free(&conf);
    return status;
}

const struct cli_command cmd_held = {"held", "",  0, 0, "The held changes, grouped by cause.",
                                     flags,  held};
