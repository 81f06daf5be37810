/* The tables of options, flags and plugins as Markdown: all of docs/reference.md. */
#ifndef CLI_REFERENCE_H
#define CLI_REFERENCE_H

#include "cli/cli.h"

/* Prints a subsection for each section of the config. */
void reference_print_options(void);
/* Prints the page. Fails if a bundled plugin cannot be loaded. */
int reference_print(const struct cli_command *const *commands, size_t count,
                    struct escrow_err *err);

#endif
