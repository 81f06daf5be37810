/* An SQL flow's rows as they are now, as the records that its source makes. Blocks; one thread. */
#ifndef SOURCE_SQL_CURRENT_H
#define SOURCE_SQL_CURRENT_H

#include "base/record.h"
#include "conf/conf.h"

struct current;

/*
 * The offset is 0, and the time is from just before the query. Non-zero ends the reading and is
 * returned.
 */
typedef int current_visit(void *arg, const struct record *record);

/* Connects, and checks every table's columns. */
struct current *current_open(const struct conf_flow *flow, struct escrow_err *err);
void current_close(struct current **handle);
/* Makes the call under way, and every later one, fail soon. Any thread, but no signal handler. */
void current_cancel(struct current *current);
size_t current_tables(const struct current *current);
/* The lane's name, and its records' topic. */
const char *current_name(const struct current *current, size_t table);
/*
 * Visits every row that is not soft-deleted. Pages are read at different times. Fails at the end if
 * several rows have one key.
 */
int current_all(struct current *current, size_t table, current_visit *visit, void *arg,
                struct escrow_err *err);
/* Visits a record for each ID (span_id() of a key), in no order: its row, or else a tombstone. */
int current_some(struct current *current, size_t table, const str *ids, size_t count,
                 current_visit *visit, void *arg, struct escrow_err *err);

#endif
