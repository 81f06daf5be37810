#include <stdio.h>

#include "base/err.h"
#include "cli/cli.h"
#include "source/source.h"
#include "json/span.h"

static int approve_flow(const struct conf *conf, const struct conf_flow *flow, const char *count,
                        struct escrow_err *err)
{
    const struct source_type *source = source_type_of(flow);
    int64_t deletes;
    if (!source->approve)
        return err_set(err, "only an SQL flow has reconciles; a repair takes --allow-mass-delete");
    if (!span_int(str_of(count), &deletes) || deletes < 0)
        return err_set(err, "give the number of documents that may go, as `escrow status` has it");
    if (source->approve(conf, flow, (uint64_t)deletes, err) < 0)
        return -1;
    printf("the next reconcile of flow %s may delete up to %s documents\n", flow->name, count);
    return EXIT_FINE;
}

static int run(const struct cli_args *args, struct escrow_err *err)
{
    struct conf *conf = cli_conf_to_write(args, err);
    if (!conf)
        return -1;
    const struct conf_flow *flow = conf_flow_named(conf, args->words[0], err);
    int status = flow ? approve_flow(conf, flow, args->words[1], err) : -1;
    conf_free(&conf);
    return status;
}

static const struct cli_flag flags[] = {CLI_FLAG_CONFIG, {0}};

const struct cli_command cmd_approve = {
    "approve", "FLOW COUNT", 2, 2, "Let an SQL flow's next reconcile delete so many documents.",
    flags,     run};
