/*
 * What a table's source has handed to its flow: for each row's ID, a hash of the document. It keeps
 * unchanged rows from being sent again, and names the rows that are gone. The IDs stay on disk, and
 * memory takes 7 to 10 bytes for each. One thread.
 *
 * A row is written here before it is handed on, and the ledger's cursor confirms it after its
 * outcome. So after a crash no document is unknown, and none is wrongly taken to have arrived.
 */
#ifndef SOURCE_SQL_SENT_H
#define SOURCE_SQL_SENT_H

#include "base/buf.h"
#include "base/fs.h"

struct sent;

/* A row's state is one of these, or else its document's hash. */
enum sent_state {
    SENT_NOTHING,      /* never sent, or deleted since */
    SENT_DOUBT,        /* some document may be in the index */
    SENT_DOUBT_DELETE, /* a delete was decided on, and may not have arrived */
    SENT_SOFT_DELETE,  /* deleted, though the row is still there */
    SENT_FIRST_HASH,
};

/* `confirmed` is the last sequence in the ledger's cursor, or 0. Later rows are put in doubt. */
struct sent *sent_open(const struct fs *fs, const char *path, uint64_t confirmed,
                       struct escrow_err *err);
/* Writes nothing, so it also stands for a crash. */
void sent_close(struct sent **handle);
/* Whether the file lacked rows that the ledger had confirmed. Then all are in doubt. */
bool sent_was_cut(const struct sent *sent);
/* The IDs with any state but SENT_NOTHING. */
uint64_t sent_count(const struct sent *sent);

uint64_t sent_state_of(str document);
/* Sets a row's state, counts it as seen, and gives the state that it had. */
uint64_t sent_swap(struct sent *sent, str id, uint64_t state);
/* The same, only quicker, for an ID that is known to be new. */
void sent_add(struct sent *sent, str id, uint64_t state);
/* Whether so much is unwritten that it is time to sync. */
bool sent_wants_sync(const struct sent *sent);
/* Makes the states durable under the next sequence. After a failure it may be tried again. */
int sent_sync(struct sent *sent, struct escrow_err *err);
uint64_t sent_sequence(const struct sent *sent);

/* From now until the pass ends, every row is unseen until its state is set. */
void sent_start_pass(struct sent *sent);
void sent_end_pass(struct sent *sent);
/* Walks the unseen rows from *at = 0; SENT_NOTHING at the end. The ID lasts until the next call. */
uint64_t sent_next_unseen(struct sent *sent, uint64_t *at, str *id_out);

/*
 * Rewrites the file, if it is mostly dead entries, all of it is `confirmed` and no pass is under
 * way. After a failure, close it and open it again.
 */
int sent_compact(struct sent **handle, uint64_t confirmed, struct escrow_err *err);

#endif
