#include "cli/cli.h"

const struct cli_command cmd_import = {.name = "import", .summary = "Not built yet."};
