/*
 * What a Lua pattern will cost. Lua's matcher backtracks and cannot be interrupted, so the sandbox
 * first walks the same search here, where it can stop.
 */
#ifndef CONF_PATTERN_H
#define CONF_PATTERN_H

#include <stdint.h>

#include "abi/escrow.h"

enum pattern_use {
    PATTERN_PLAIN,
    PATTERN_FIND,
    PATTERN_MATCH,
    PATTERN_GMATCH,
    PATTERN_GSUB
};

/* The steps of a search from byte `start`; it gives up once they pass `limit`. */
int64_t pattern_cost(struct escrow_str subject, size_t start, struct escrow_str pattern,
                     enum pattern_use use, int64_t limit);
/* Where a match that starts at byte `start` ends, or -1. Lets tests compare the walk with Lua's. */
int64_t pattern_match_end(struct escrow_str subject, size_t start, struct escrow_str pattern);

#endif
