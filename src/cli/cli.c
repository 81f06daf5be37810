#include "cli/cli.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/err.h"
#include "ledger/ledger.h"

const char *cli_flag(const struct cli_args *args, const char *name)
{
    for (size_t i = 0; args->command->flags[i].name; i++)
        if (strcmp(args->command->flags[i].name, name) == 0)
            return args->values[i];
    return NULL;
}

int cli_flag_count(const struct cli_args *args, const char *name, int64_t *value,
                   struct escrow_err *err)
{
    const char *text = cli_flag(args, name);
    if (!text)
        return 0;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < 0)
        return err_set(err, "--%s takes a whole number, 0 or more, not \"%s\"", name, text);
    *value = number;
    return 0;
}

const char *cli_conf_path(const struct cli_args *args)
{
    const char *flag = cli_flag(args, "config"), *variable = getenv("ESCROW_CONFIG");
    if (flag)
        return flag;
    if (variable && *variable)
        return variable;
    struct stat file;
    if (lstat("escrow.lua", &file) < 0)
        return access(ESCROW_SERVICE_CONFIG, R_OK) == 0 ? ESCROW_SERVICE_CONFIG : NULL;
    /* A config can load plugins, so one that another user left in this folder must be named. */
    return file.st_uid == geteuid() || file.st_uid == 0 ? "escrow.lua" : NULL;
}

struct conf *cli_conf(const struct cli_args *args, struct escrow_err *err)
{
    const char *path = cli_conf_path(args);
    if (path)
        return conf_load(path, err);
    err_format(err,
               "`escrow %s` needs a config file, and this folder has no escrow.lua of yours: give "
               "-c FILE or set ESCROW_CONFIG; `escrow run FLAGS --print-config` writes one",
               args->command->name);
    return NULL;
}

struct conf *cli_conf_to_write(const struct cli_args *args, struct escrow_err *err)
{
    struct conf *conf = cli_conf(args, err);
    if (conf && ledger_check_user(conf->ledger.dir, err) < 0)
        conf_free(&conf);
    return conf;
}

void cli_print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(value);
}

void cli_print_text(str text)
{
    struct buf safe = {0};
    buf_add_printable(&safe, text);
    fputs(buf_text(&safe), stdout);
    buf_free(&safe);
}
