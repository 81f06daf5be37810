/* Reads stretches of a backlog, and marks the records that need not be sent. */
#ifndef ASK_STRETCHES_H
#define ASK_STRETCHES_H

#include "ask/ask.h"
#include "map/map.h"
#include "source/reader.h"

/* The reader has just been refreshed. `patience_ms` is for the decoder. */
int stretches_mark(struct ask *ask, struct reader *reader, struct map *map, int64_t patience_ms,
                   struct escrow_err *err);

#endif
