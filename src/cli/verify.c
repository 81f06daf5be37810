#include "cli/cli.h"

const struct cli_command cmd_verify = {.name = "verify", .summary = "Not built yet."};
