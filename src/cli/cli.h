/* What every command shares: its description, its parsed arguments and its exit status. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <jansson.h>

#include "conf/conf.h"

enum {
    EXIT_FINE = 0,
    EXIT_FOUND = 1,
    EXIT_UNABLE = 2
};
enum {
    CLI_MAX_FLAGS = 48
};

struct cli_flag {
    const char *name;  /* without the dashes; NULL ends a list */
    const char *value; /* its name in the help; NULL for a switch */
    const char *help;
};

#define CLI_FLAG_CONFIG                                                                            \
    {"config", "FILE", "Also -c. Else $ESCROW_CONFIG, ./escrow.lua or the service's."}
#define CLI_FLAG_JSON {"json", NULL, "Print JSON."}

struct cli_args {
    const struct cli_command *command;
    const char *values[CLI_MAX_FLAGS];
    char **words; /* what is not a flag */
    int word_count;
};

struct cli_command {
    const char *name;
    const char *words; /* for the usage line */
    int least_words, most_words;
    const char *summary;
    const struct cli_flag *flags;
    /* Gives the exit status, or -1 to have `err` printed and EXIT_UNABLE returned. */
    int (*run)(const struct cli_args *args, struct escrow_err *err);
};

#define COMMAND(name) extern const struct cli_command cmd_##name;
#include "cli/commands.def"
#undef COMMAND

/* The flag's value, "" for a switch that was given, or NULL. */
const char *cli_flag(const struct cli_args *args, const char *name);
/* Leaves *value alone when the flag was not given. */
int cli_flag_count(const struct cli_args *args, const char *name, int64_t *value,
                   struct escrow_err *err);
/* The first there is of -c, $ESCROW_CONFIG, ./escrow.lua and the service's config; or NULL. */
const char *cli_conf_path(const struct cli_args *args);
/* Loads that file. */
struct conf *cli_conf(const struct cli_args *args, struct escrow_err *err);
/* The same for a command that makes files in the ledger's folder. */
struct conf *cli_conf_to_write(const struct cli_args *args, struct escrow_err *err);
/* Prints a line, and consumes the value. */
void cli_print_json(json_t *value);
/* Prints users' text with its control characters escaped. */
void cli_print_text(str text);

#endif
