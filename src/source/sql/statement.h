/* A user's query, made fit to be a subquery. */
#ifndef SOURCE_SQL_STATEMENT_H
#define SOURCE_SQL_STATEMENT_H

#include "source/sql/rows.h"

#define STATEMENT_PLACEHOLDER ":sql_last_value"
/* Stands where the placeholder is to be bound. */
#define STATEMENT_HOLE '\1'

/* Both are without a closing semicolon or ORDER BY. */
struct statement {
    struct buf since; /* the rows after a value */
    /* All rows: each plain `column > :sql_last_value` is true, so a NULL there hides nothing. */
    struct buf all;
};

/* Refuses what gives only some of the rows, since the others would pass for deleted. */
int statement_parse(str text, enum rows_dialect dialect, struct statement *statement_out,
                    struct escrow_err *err);
void statement_clear(struct statement *statement);

#endif
