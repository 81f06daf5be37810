/* Turns the messages of PostgreSQL's pgoutput, version 1, into dirty rows. No I/O. */
#ifndef SOURCE_SQL_JOIN_PGOUTPUT_H
#define SOURCE_SQL_JOIN_PGOUTPUT_H

#include "base/table.h"
#include "source/sql/join/dirty.h"

/* Zero it, and set `depends`. */
struct pgoutput {
    const struct depends *depends;
    struct table relations; /* by OID */
    struct buf values;      /* of the last tuple, each a str */
    uint32_t xid;
    bool in_transaction;
    uint64_t heard; /* no transaction that committed before this position is still to come */
};

/* Takes one message of the replication stream. 1 if the server wants a reply. */
int pgoutput_take(struct pgoutput *pgoutput, str message, struct dirty_rows *rows,
                  struct escrow_err *err);
void pgoutput_clear(struct pgoutput *pgoutput);
/* Appends a reply. `asks`: the server is to answer it, and so show that it is there. */
void pgoutput_add_reply(uint64_t heard, uint64_t confirmed, bool asks, struct buf *out);

#endif
