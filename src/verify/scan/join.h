/*
 * A full outer join of two unsorted streams, in bounded memory. Entries are spread over parts by
 * the hash of their key and spilled; each part is then joined through a table of its left side. A
 * part that does not fit is spread again. Keys are compared byte for byte, never by hash alone.
 */
#ifndef VERIFY_JOIN_H
#define VERIFY_JOIN_H

#include "base/buf.h"

struct join;

enum {
    JOIN_LEAST_MEMORY = 1024 * 1024
};

enum join_side {
    JOIN_LEFT, /* one entry a key survives */
    JOIN_RIGHT /* every entry is visited */
};

struct join_entry {
    str key;
    int64_t version;
    str extra;
};

struct join_visitor {
    /*
     * One of the two may be NULL. `again`: an earlier right entry had this left one too. Non-zero
     * ends the join and is returned.
     */
    int (*pair)(void *arg, const struct join_entry *left, const struct join_entry *right,
                bool again);
    /*
     * Whether a left entry replaces one of its key that was added before. It may edit the `extra`
     * of the one that stays, and may be shown a pair again. NULL: by version.
     */
    bool (*replaces)(void *arg, const struct join_entry *later, const struct join_entry *earlier);
    void *arg;
};

struct join *join_new(size_t memory_bytes);
void join_free(struct join **join);
/* Each side may be filled by a thread of its own. */
int join_add(struct join *join, enum join_side side, const struct join_entry *entry,
             struct escrow_err *err);
uint64_t join_count(const struct join *join, enum join_side side);
/* Once, after both sides are whole. Pairs come in no order. */
int join_run(struct join *join, const struct join_visitor *visitor, struct escrow_err *err);

#endif
