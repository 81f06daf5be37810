/* The held changes that a command's selectors name. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include "cli/cli.h"
#include "ledger/ledger.h"

#define CLI_FLAGS_SELECTORS                                                                        \
    {"flow", "NAME", "Only this flow's changes."},                                                 \
        {"class", "CLASS", "Only failures of this class, such as mapping."},                       \
        {"type", "TYPE", "Only failures of this error type."},                                     \
        {"field", "PATH", "Only failures of this field."},                                         \
        {"index", "NAME", "Only changes for this index."},                                         \
        {"id", "ID", "Only changes of this document."},                                            \
        {"number", "N", "Only the held change with this number."}

struct selection {
    const struct conf *conf;
    const struct cli_args *args;
    struct ledger *ledger; /* a snapshot */
    struct ledger_held **held;
    size_t count;
    bool narrowed; /* a selector was given */
};

int selection_open(struct selection *selection, const struct conf *conf,
                   const struct cli_args *args, struct escrow_err *err);
int selection_open_id(struct selection *selection, const struct conf *conf,
                      const struct cli_args *args, str index, str id, struct escrow_err *err);
/* Frees the snapshot and `held`; the rest stays. It may be called again. */
void selection_close(struct selection *selection);
/* As print_command(), with the same selectors. */
void selection_print_command(const struct selection *selection, const char *command);

#endif
