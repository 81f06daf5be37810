#include "cli/cli.h"

const struct cli_command cmd_held = {.name = "held", .summary = "Not built yet."};
