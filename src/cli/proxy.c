#include "cli/cli.h"

const struct cli_command cmd_proxy = {.name = "proxy", .summary = "Not built yet."};
