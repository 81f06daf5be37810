/*
 * Which columns a table has. An update leaves out large columns that did not change, and says
 * nothing of it; an insert lists them all.
 */
#ifndef WAL2JSON_KNOWN_H
#define WAL2JSON_KNOWN_H

#include "cdc/cache.h"
#include "cdc/tables.h"

struct known {
    const struct escrow_host *host;
    struct cache partitions, tables;
    uint64_t run, runs;
    struct escrow_buf name, option_text, missing;
    struct row option, columns;
};

/* `option` lists columns that a table has until its inserts say otherwise. */
void known_open(struct known *known, const struct escrow_host *host,
                const struct escrow_value *option);
void known_close(struct known *known);
/* Call for every record. */
void known_see(struct known *known, const struct escrow_record *record);
void known_insert(struct known *known, const struct tables *tables, const struct row *row);
/* What an update's row lacks, in the form of an event's `unchanged`. */
str known_update(struct known *known, const struct tables *tables, const struct row *row);

#endif
