/* From the ways in which servers write values to the texts of rows.h. */
#ifndef SOURCE_SQL_VALUE_H
#define SOURCE_SQL_VALUE_H

#include "source/sql/rows.h"

/*
 * The text of a value that a server wrote as `raw`; binary is written as \x and hex. The result is
 * part of `raw`, a constant, or what `scratch` now holds.
 */
str value_text(enum rows_type type, str raw, struct buf *scratch);
/* Appends a PostgreSQL array literal as JSON; one that is malformed, as a string. */
void value_add_array(enum rows_type element, str raw, struct buf *out);

#endif
