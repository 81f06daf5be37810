#include <stdlib.h>

#include "base/err.h"
#include "cli/run.h"

static const struct cli_flag flags[] = {
    {"url", "URL", "The cluster."},
    {"listen", "HOST:PORT", "Where clients connect; 127.0.0.1:9201 by default."},
    {"observe", NULL, "Only record: send nothing again, and leave the answers as they are."},
    {"rules", "FILE", "Lua rules for failures."},
    {"ledger", "DIR", "The ledger's folder; ./ledger by default."},
    {0},
};

static int proxy(const struct cli_args *args, struct escrow_err *err)
{
    if (!cli_flag(args, "url"))
        return err_set(err, "give the cluster's --url; or put `proxy = {}` in a config file, and "
                            "use `escrow run -c FILE`");
    /* The key is for replays only. */
    json_t *table =
        json_pack("{s:{s:s*}, s:{s:[s], s:s*}, s:s*, s:{s:s*, s:b}}", "ledger", "dir",
                  cli_flag(args, "ledger"), "elastic", "urls", cli_flag(args, "url"), "api_key",
                  getenv("ESCROW_API_KEY"), "rules", cli_flag(args, "rules"), "proxy", "listen",
                  cli_flag(args, "listen"), "observe", cli_flag(args, "observe") != NULL);
    if (!table)
        return err_set(err, "a flag's value is not UTF-8");
    struct conf *conf = conf_from_json(table, err);
    json_decref(table);
    if (!conf)
        return -1;
    int status = run_daemon(conf, false, err);
    conf_free(&conf);
    return status;
}

const struct cli_command cmd_proxy = {
    "proxy", "", 0, 0, "Run the _bulk proxy alone, without a config file.", flags, proxy};
