/* Sends on those rows of one table that changed, and the cursor after them. The source's thread. */
#ifndef SOURCE_SQL_OUTBOX_H
#define SOURCE_SQL_OUTBOX_H

#include "source/sql/handoff.h"
#include "source/sql/sent.h"
#include "source/sql/shape.h"

/* What the ledger stores for a table. */
struct outbox_cursor {
    uint64_t sequence; /* of sent.h */
    str column;        /* whose value the floor is; absent with Change Tracking */
    enum rows_type type;
    str floor; /* or absent */
};

struct outbox {
    struct handoff *handoff;
    size_t table;
    struct sent *sent;
    bool all_new; /* no row that comes was sent before */
    struct handoff_batch batch;
    struct buf cursor; /* the last one given */
    int64_t waited_ms; /* for the disk and the flow, in all */
};

/* The absent string is the cursor of a new table. False when a newer escrow wrote it. */
bool outbox_read_cursor(str stored, struct outbox_cursor *cursor_out);
/* Adds the row, unless it is as last sent. `absent` is what a missing document stands for. */
void outbox_offer(struct outbox *outbox, const struct row *row, enum sent_state absent);
/* Whether the ID stands for a row without a key, which has no document. */
bool outbox_is_keyless(str id);
bool outbox_is_full(const struct outbox *outbox);
/* Fills in the cursor's sequence. 1 when the flow had no room by `until_ms`. */
int outbox_flush(struct outbox *outbox, struct outbox_cursor cursor, int64_t until_ms,
                 struct escrow_err *err);

#endif
