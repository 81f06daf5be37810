#include "cli/reference.h"

static int run(const struct cli_args *args, struct escrow_err *err)
{
    (void)args;
    (void)err;
    reference_print_options();
    return EXIT_FINE;
}

const struct cli_command cmd_options = {
    .name = "options",
    .words = "",
    .summary = "Print every option of the config file, as Markdown.",
    .flags = (const struct cli_flag[]){{0}},
    .run = run,
};
