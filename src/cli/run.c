#include "cli/cli.h"

const struct cli_command cmd_run = {.name = "run", .summary = "Not built yet."};
