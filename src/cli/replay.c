#include "base/err.h"
#include "cli/selection.h"

static const struct cli_flag flags[] = {
    CLI_FLAG_CONFIG,
    {"held", NULL, "Send the held changes again, or those that the selectors name."},
    CLI_FLAGS_SELECTORS,
    {"unchecked", NULL, "Do not look in the topic for later changes that another host has sent."},
    {"dry-run", NULL, "Say what would be sent, and send nothing."},
    {"rate", "N", "Send at most this many changes a second."},
    CLI_FLAG_JSON,
    {0},
};

static int replay(const struct cli_args *args, struct escrow_err *err)
{
    if (!cli_flag(args, "held"))
        return err_set(err, "say what to replay: --held");
    struct conf *conf = cli_conf(args, err);
    if (!conf)
        return -1;
    struct selection selection;
    int status = selection_open(&selection, conf, args, err) < 0
                     ? -1
                     : selection_replay(&selection, args, err);
    selection_close(&selection);
    conf_free(&conf);
    return status;
}

const struct cli_command cmd_replay = {"replay", "", 0, 0, "Send changes again.", flags, replay};
