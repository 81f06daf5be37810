/* The feed that listens to a replication slot of PostgreSQL. */
#ifndef SOURCE_SQL_JOIN_SLOT_H
#define SOURCE_SQL_JOIN_SLOT_H

#include "source/sql/join/dirty.h"

feed_listen slot_listen;
/* For `check --connect`: whether this user may listen. */
int slot_check_right(const struct conf_sql *sql, struct escrow_err *err);

#endif
