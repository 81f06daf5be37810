/* From the ways in which servers write values to the texts of rows.h. */
#ifndef SOURCE_SQL_VALUE_H
#define SOURCE_SQL_VALUE_H

#include "column/column.h"
#include "source/sql/rows.h"

/*
 * The text of a value that a server wrote as `raw`; binary is written as \x and hex. The result is
 * part of `raw`, a constant, or what `scratch` now holds.
 */
str value_text(enum rows_type type, str raw, struct buf *scratch);
/* The JSON of a value that no rows_type describes, in `scratch`. One that does not fit is a string.
 */
str value_json(struct column_type type, str raw, struct buf *scratch);
/* Rewrites an array as CrateDB prints it, with nothing escaped, as PostgreSQL would. */
str value_escape_array(str raw, struct buf *scratch);
/* The text of MySQL's TIME. */
str value_time(str raw, struct buf *scratch);

#endif
