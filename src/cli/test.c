#include "cli/cli.h"

const struct cli_command cmd_test = {.name = "test", .summary = "Not built yet."};
