/* The held changes that a command's selectors name, and what `held` and `replay` do with them. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include "cli/cli.h"
#include "flow/replay.h"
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
    struct ledger *ledger; /* a snapshot */
    struct ledger_held **held;
    size_t count;
    bool narrowed; /* a selector was given */
};

int selection_open(struct selection *selection, const struct conf *conf,
                   const struct cli_args *args, struct escrow_err *err);
void selection_close(struct selection *selection);
/* Each of these prints what it did, and gives the exit status or -1. */
int selection_replay(const struct selection *selection, const struct cli_args *args,
                     struct escrow_err *err);
int selection_drop(const struct selection *selection, const struct cli_args *args,
                   struct escrow_err *err);

#endif
