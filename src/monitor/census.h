/*
 * Held changes by cause, counted a slice at a time, so that the loop goes on however many there
 * are. Changes come and go during a count, so it is of no one instant.
 */
#ifndef MONITOR_CENSUS_H
#define MONITOR_CENSUS_H

#include "ledger/ledger.h"

enum {
    CENSUS_SLICE = 8192,        /* held changes that one step visits */
    CENSUS_COUNTED = 10000,     /* causes that are told apart */
    CENSUS_SHOWN = 50,          /* the largest of those */
    CENSUS_SAMPLE_BYTES = 2048, /* of a sample's document */
};

struct census;

/* `config_path` goes into the replay commands. The ledger outlives the census. */
struct census *census_new(struct ledger *ledger, const char *config_path);
void census_free(struct census **census);
/*
 * Starts a count unless the last is recent, and lends a recent result, or NULL: {causes,
 * others}. A cause is that of holdings_causes() with `command`, `sample` and `sample_cut`; `others`
 * is the number of changes in causes that are not shown.
 */
json_t *census_ask(struct census *census, int64_t now_ms);
/* True while a count is under way. */
bool census_step(struct census *census);

#endif
