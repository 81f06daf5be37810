#include <stdio.h>

#include "admin/report.h"
#include "base/err.h"
#include "cli/clearing.h"
#include "cli/print.h"
#include "daemon/erasing.h"

static int erase(const struct conf *conf, const struct cli_args *args, struct escrow_err *err)
{
    str index = str_of(args->words[0]), id = str_of(args->words[1]);
    json_t *shown = report_ask_show(conf, index, id, err);
    if (!shown)
        return -1;
    bool is_known = strcmp(text_at(shown, "state"), "unknown") != 0,
         is_pending = strcmp(text_at(shown, "state"), "pending") == 0;
    json_decref(shown);
    if (is_pending)
        return err_set(err,
                       "a change of it is on its way; run this again once that has an outcome");
    struct selection selection;
    int result = selection_open_id(&selection, conf, args, index, id, err);
    if (result == 0 && selection.count)
        result = clearing_drop(&selection, err);
    selection_close(&selection);
    if (result < 0 || erasing_ask(conf, index, id, err) < 0)
        return -1;
    puts(is_known
             ? "the ledger has nothing of it now"
             : "the ledger did not know it by that index, and has been rewritten all the same");
    return is_known ? EXIT_FINE : EXIT_FOUND;
}

static int run(const struct cli_args *args, struct escrow_err *err)
{
    struct conf *conf = cli_conf_to_write(args, err);
    int status = conf ? erase(conf, args, err) : -1;
    conf_free(&conf);
    return status;
}

static const struct cli_flag flags[] = {CLI_FLAG_CONFIG, {0}};

const struct cli_command cmd_erase = {
    "erase", "INDEX ID", 2, 2, "Remove an ID, and what is held of it, from the ledger's files.",
    flags,   run};
