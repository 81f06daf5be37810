#include "cli/cli.h"

const struct cli_command cmd_show = {.name = "show", .summary = "Not built yet."};
