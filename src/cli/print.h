/* A report is built once, as JSON. Its text is read off that, with these. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include "cli/cli.h"

/* With --json prints the report as it is, otherwise has `as_text` print it. */
void print_report(const struct cli_args *args, json_t *report,
                  void (*as_text)(const struct cli_args *args, json_t *report));
/* If the member is a string, prints it between the two, its control characters escaped. */
void print_member(const char *before, const json_t *object, const char *name, const char *after);
/* Prints `escrow COMMAND` for the user to paste, with their -c and those of `flags` that they gave.
 */
void print_command(const struct cli_args *args, const char *command, const char *const *flags,
                   size_t flag_count);

/* NULL and 0 for a member that is missing. */
static inline const char *text_at(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static inline long long number_at(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

#endif
