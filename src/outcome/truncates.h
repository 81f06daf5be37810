/* The last truncate of each table in each lane. It is newer than every change of its table before
 * it. */
#ifndef OUTCOME_TRUNCATES_H
#define OUTCOME_TRUNCATES_H

#include <stddef.h>

#include "base/position.h"
#include "ledger/ledger.h"

struct truncate {
    uint32_t table; /* map_table() */
    struct position position;
};

/* A zeroed one is empty. */
struct truncates {
    struct truncate *items;
    size_t count;
};

void truncates_clear(struct truncates *truncates);
void truncates_note(struct truncates *truncates, uint32_t table, struct position position);
/* One that came after that change of the table, or of any table with NULL; or NULL. */
const struct truncate *truncates_after(const struct truncates *truncates, const uint32_t *table,
                                       struct position change);
/* Whether one came between two changes of the table. */
bool truncates_between(const struct truncates *truncates, const uint32_t *table,
                       struct position earlier, struct position later);
/* The ledger keeps a flow's, since retention removes them before the held changes that they end. */
void truncates_load(struct ledger *ledger, const char *flow, struct truncates *truncates_out);
void truncates_store(struct ledger *ledger, const char *flow, const struct truncates *truncates);

#endif
