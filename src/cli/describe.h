/* The command and flag tables, as the manual page and the shells' completion need them. */
#ifndef CLI_DESCRIBE_H
#define CLI_DESCRIBE_H

#include "cli/cli.h"

/* Prints a subsection of roff for the command. */
void describe_for_manual(const struct cli_command *command);
/* Prints `word` on a line if it starts with `typed`. */
void describe_offer(str word, const char *typed);
/*
 * Prints what the last of the `count` words after the command may become, one a line. It prints
 * nothing where any text may come, and the shell then offers file names.
 */
void describe_completions(const struct cli_command *command, char **words, int count);

#endif
