#include "cli/cli.h"

const struct cli_command cmd_status = {.name = "status", .summary = "Not built yet."};
