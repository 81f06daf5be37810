/*
 * Asking the cluster whether events are there already. `create` refuses a second copy only in the
 * index that is written to, and a stream or alias that has rolled over has others. Blocks; one
 * thread.
 */
#ifndef ASK_FINDER_H
#define ASK_FINDER_H

#include "ask/ask.h"

/* Each question has an `event`. `refreshed` is the caller's, and empty at first. */
int finder_answer(const struct conf_elastic *conf, struct table *refreshed, struct ask *ask,
                  struct escrow_err *err);

#endif
