#include "cli/cli.h"

const struct cli_command cmd_check = {.name = "check", .summary = "Not built yet."};
