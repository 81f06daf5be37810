#include <stdio.h>

#include "base/err.h"
#include "cli/cli.h"
#include "daemon/settling.h"

static int accept_flow(const struct conf *conf, const struct conf_flow *flow, const char *why,
                       struct escrow_err *err)
{
    struct settlement settlement = {.doubts = UINT32_MAX, .since_ms = INT64_MAX, .why = why};
    if (settling_ask(conf, flow, &settlement, true, err) < 0)
        return -1;
    printf("flow %s has no doubts now, and takes the settings and the cluster of its next start\n",
           flow->name);
    return EXIT_FINE;
}

static int run(const struct cli_args *args, struct escrow_err *err)
{
    const char *why = cli_flag(args, "why");
    if (!why || !*why)
        return err_set(err, "say with --why what makes the index right as it is");
    struct conf *conf = cli_conf_to_write(args, err);
    if (!conf)
        return -1;
    const struct conf_flow *flow =
        conf_flow_named(conf, args->word_count ? args->words[0] : NULL, err);
    int status = flow ? accept_flow(conf, flow, why, err) : -1;
    conf_free(&conf);
    return status;
}

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    {"why", "TEXT", "The reason, which `status --json` then shows. Required."},
    {0},
};

const struct cli_command cmd_accept = {
    .name = "accept",
    .words = "[FLOW]",
    .most_words = 1,
    .summary = "Clear a flow's doubts, and allow it other settings or another cluster.",
    .flags = flags,
    .run = run,
};
