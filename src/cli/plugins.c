#include "cli/cli.h"

const struct cli_command cmd_plugins = {.name = "plugins", .summary = "Not built yet."};
