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
/*
 * Appends each :name of a query to `names_out`, by pack_str(). Given a connection, it also appends
 * the query to `sql_out`, with markers in their places.
 */
int statement_bind_names(str text, const struct rows *rows, struct buf *sql_out,
                         struct buf *names_out, struct escrow_err *err);

#endif
