/* The source that follows SQL tables. See source.h. */
#ifndef SOURCE_SQL_SQL_H
#define SOURCE_SQL_SQL_H

#include "source/source.h"

struct source *sql_source_open(const struct source_context *context, struct escrow_err *err);
/* Checks the flow's options, without asking the database. */
int sql_source_validate(const struct conf_flow *flow, struct escrow_err *err);
int sql_source_check(const struct conf_flow *flow, struct buf *found_out, struct escrow_err *err);

#endif
