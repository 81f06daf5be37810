/* Canal writes every value as a string. A message's `mysqlType` says what each one is. */
#ifndef CANAL_COLUMNS_H
#define CANAL_COLUMNS_H

#include "cdc/cache.h"
#include "cdc/tables.h"
#include "source/sql/zone.h"

struct columns {
    struct tables *tables;
    struct zone *zone; /* of Canal's TIMESTAMPs, or NULL */
    struct cache definitions;
    const struct definition *current;
    struct row scratch;
    struct escrow_buf text, labels;
};

int columns_open(struct columns *columns, struct tables *tables, const char *timezone,
                 struct escrow_err *err);
void columns_close(struct columns *columns);
/* Begins a message, given its `mysqlType`, which may be absent. */
void columns_enter(struct columns *columns, str types);
/* Replaces what `out` holds by the converted row, and makes `row` point there. */
int columns_convert(struct columns *columns, struct row *row, struct escrow_buf *out,
                    struct escrow_err *err);

#endif
