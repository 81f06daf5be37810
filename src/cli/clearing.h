/* The two ends of selected held changes: `replay --held` and `held --drop`. */
#ifndef CLI_CLEARING_H
#define CLI_CLEARING_H

#include "cli/selection.h"

/* Each prints what it did, and gives the exit status or -1. It may close the selection. */
int clearing_replay(struct selection *selection, struct escrow_err *err);
int clearing_drop(struct selection *selection, struct escrow_err *err);

#endif
