#include "cli/cli.h"

const struct cli_command cmd_options = {.name = "options", .summary = "Not built yet."};
