/* `replay --dead-letters`. */
#ifndef CLI_DEAD_LETTERS_H
#define CLI_DEAD_LETTERS_H

#include "cli/cli.h"
#include "replay/sender.h"

/* Gives the sender the record of each of its flow's letters that the selectors name. */
int dead_letters_read(struct sender *sender, const struct cli_args *args, struct escrow_err *err);

#endif
