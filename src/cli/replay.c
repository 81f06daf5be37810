#include "cli/cli.h"

const struct cli_command cmd_replay = {.name = "replay", .summary = "Not built yet."};
