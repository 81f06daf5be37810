/* `replay --held --to-topic`: hands a watch flow's held changes back to the other shipper. */
#ifndef CLI_PRODUCE_H
#define CLI_PRODUCE_H

#include "cli/selection.h"

#define CLI_FLAG_TO_TOPIC                                                                          \
    {"to-topic", "TOPIC", "With --held: produce a watch flow's records, for its shipper to send."}

/* Prints what it did, and gives the exit status or -1. */
int produce_selection(const struct selection *selection, const struct cli_args *args,
                      struct escrow_err *err);

#endif
