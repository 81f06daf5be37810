/* A stream of PostgreSQL's replication protocol, on rows that were opened with `replicates`. */
#ifndef SOURCE_SQL_REPLICATION_H
#define SOURCE_SQL_REPLICATION_H

#include "source/sql/rows.h"

/* After a failure of any of these, close the rows. */
int replication_call(struct rows *rows, const char *command, struct escrow_err *err);
/* The same for the command that begins the stream. */
int replication_start(struct rows *rows, const char *command, struct escrow_err *err);
/* 1 with the next message in `message_out`; 0 when none came within `wait_ms`. */
int replication_read(struct rows *rows, int64_t wait_ms, struct buf *message_out,
                     struct escrow_err *err);
int replication_write(struct rows *rows, str message, struct escrow_err *err);

#endif
