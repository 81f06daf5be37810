#include <stdio.h>

#include "admin/report.h"
#include "base/mem.h"
#include "cli/print.h"

static const struct cli_flag flags[] = {CLI_FLAG_CONFIG, CLI_FLAG_JSON, {0}};

static const char *const columns[] = {"read", "acked",   "superseded", "dropped",
                                      "held", "pending", "lag"};

static void print_notes(const json_t *flow)
{
    size_t i, j;
    const json_t *trouble, *lane, *gap;
    json_array_foreach(json_object_get(flow, "troubles"), i, trouble)
    {
        print_member("", flow, "name", ": ");
        print_member("", trouble, "text", "\n");
    }
    long long partial = 0, inherited = 0;
    json_array_foreach(json_object_get(flow, "sources"), i, lane)
    {
        partial += json_is_false(json_object_get(lane, "seen_whole"));
        inherited += number_at(lane, "inherited");
        json_array_foreach(json_object_get(lane, "gaps"), j, gap)
        {
            printf("%s: gap: retention removed offsets %lld to %lld of ", text_at(flow, "name"),
                   number_at(gap, "first"), number_at(gap, "last"));
            print_member("", lane, "name", " unread\n");
        }
    }
    if (number_at(flow, "partitions_elsewhere"))
        printf("%s: other hosts read %lld partitions; their acks and held changes are in their "
               "ledgers\n",
               text_at(flow, "name"), number_at(flow, "partitions_elsewhere"));
    if (number_at(flow, "replica_failures"))
        printf("%s: a replica failed for %lld acks; see the cluster's health\n",
               text_at(flow, "name"), number_at(flow, "replica_failures"));
    if (text_at(json_object_get(flow, "verify"), "summary")) {
        print_member("", flow, "name", ": last verify: ");
        print_member("", json_object_get(flow, "verify"), "summary", "\n");
    }
    if (partial)
        printf("%s: this ledger has not seen the earlier records of %lld partitions; `verify "
               "--against kafka` covers those too\n",
               text_at(flow, "name"), partial);
    if (inherited)
        printf("%s: up to %lld changes that another host held are yet to be taken over\n",
               text_at(flow, "name"), inherited);
}

static void print_table(const json_t *flows)
{
    size_t i;
    const json_t *flow;
    int width = (int)strlen("flow");
    json_array_foreach(flows, i, flow) if ((int)strlen(text_at(flow, "name")) > width) width =
        (int)strlen(text_at(flow, "name"));
    printf("%-*s", width, "flow");
    for (size_t column = 0; column < COUNT_OF(columns); column++)
        printf(" %10s", columns[column]);
    printf(" %8s  state\n", "oldest");
    json_array_foreach(flows, i, flow)
    {
        const json_t *oldest = json_object_get(flow, "oldest_pending");
        printf("%-*s", width, text_at(flow, "name"));
        for (size_t column = 0; column < COUNT_OF(columns); column++)
            printf(" %10lld", number_at(flow, columns[column]));
        if (json_is_number(oldest))
            printf(" %7.1fs", json_number_value(oldest));
        else
            printf(" %8s", "-");
        const char *state = text_at(flow, "state"),
                   *kind = text_at(json_array_get(json_object_get(flow, "troubles"), 0), "kind");
        printf(kind && strcmp(kind, state) != 0 ? "  %s (%s)\n" : "  %s\n", state, kind);
    }
    json_array_foreach(flows, i, flow) print_notes(flow);
}

static void print_text(const struct cli_args *args, json_t *report)
{
    print_table(json_object_get(report, "flows"));
    if (!number_at(report, "held"))
        return;
    printf("%lld held; see why with ", number_at(report, "held"));
    print_command(args, "held", NULL, 0);
    puts(".");
}

static int status(const struct cli_args *args, struct escrow_err *err)
{
    struct conf *conf = cli_conf(args, err);
    if (!conf)
        return -1;
    json_t *report = report_ask_status(conf, err);
    conf_free(&conf);
    if (!report)
        return -1;
    print_report(args, report, print_text);
    int exit_status = number_at(report, "held") || json_is_false(json_object_get(report, "healthy"))
                          ? EXIT_FOUND
                          : EXIT_FINE;
    json_decref(report);
    return exit_status;
}

const struct cli_command cmd_status = {
    "status", "", 0, 0, "Each flow's counts, lag and oldest pending change.", flags, status};
