#include "cli/cli.h"

const struct cli_command cmd_ledger = {.name = "ledger", .summary = "Not built yet."};
