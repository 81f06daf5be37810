#include <stdio.h>

#include "base/err.h"
#include "cli/cli.h"
#include "daemon/control.h"
#include "daemon/identity.h"
#include "outcome/progress.h"
#include "json/failure_text.h"

static int accept_here(const struct conf *conf, const char *flow, const char *why,
                       struct escrow_err *err)
{
    struct ledger *ledger =
        ledger_open(&conf->ledger, &(struct ledger_options){.mode = LEDGER_WRITE}, err);
    if (!ledger)
        return -1;
    progress_change_doubts(ledger, flow, 0, UINT32_MAX);
    identity_forget(ledger, flow, str_of(why));
    enum ledger_result result = ledger_sync(ledger, err);
    ledger_close(&ledger);
    return result == LEDGER_OK ? 0 : -1;
}

static int accept_flow(const struct conf *conf, const struct conf_flow *flow, const char *why,
                       struct escrow_err *err)
{
    json_t *answer;
    int result = control_call(conf,
                              json_pack("{s:s, s:s, s:o}", "op", "accept", "flow", flow->name,
                                        "why", failure_json_text(str_of(why))),
                              STR_ABSENT, &answer, err);
    json_decref(answer);
    if (result < 0 || (result == 0 && accept_here(conf, flow->name, why, err) < 0))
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
    {"why", "TEXT", "The reason, for the log. Required."},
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
