/* Reads a flow's source again, from the side: no commit or cursor moves. Blocks; one thread. */
#ifndef SOURCE_READER_H
#define SOURCE_READER_H

#include <stdatomic.h>

#include "source/source.h"

struct reader_lane {
    char *name;  /* as the ledger knows it */
    char *topic; /* what its records give as theirs */
    int32_t partition;
    /* The first retained offset, and the first that cannot be read; INT64_MAX if only reading
     * tells. */
    int64_t low, high;
    struct source_commit committed;
    int64_t from, to; /* what reader_read() reads; a table has no offsets, and is read whole */
};

/* Non-zero ends the reading and is returned. */
typedef int reader_visit(void *arg, size_t lane, const struct record *record);

struct reader_ops {
    int (*refresh)(struct reader *reader, struct escrow_err *err);
    /* Each lane's first offset with that time or a later one, or its `high`. NULL without times. */
    int (*offsets_at)(struct reader *reader, int64_t time_ms, int64_t *offsets_out,
                      struct escrow_err *err);
    /* Each lane's end, with the records that cannot be read yet. NULL where there are none. */
    int (*ends)(struct reader *reader, int64_t *offsets_out, struct escrow_err *err);
    int (*read)(struct reader *reader, reader_visit *visit, void *arg, struct escrow_err *err);
    void (*close)(struct reader *reader);
    /* The least time for which compaction spares a tombstone. NULL where nothing is compacted. */
    int64_t (*keeps_deletes_ms)(struct reader *reader);
};

/* The first member of each reader's own struct. */
struct reader {
    const struct reader_ops *ops;
    struct reader_lane *lanes; /* a refresh may move them and add more, and keeps their order */
    size_t count;
    uint64_t breaks; /* rises at a refresh if what was read before may be so no more */
    const struct conf_multiline *multiline; /* or NULL */
    const str *keys; /* the caller's, or NULL: of a table, only these rows need be read */
    size_t key_count;
    const atomic_bool *stop; /* the caller's, or NULL: a read fails soon after it is set */
};

/* Opens and refreshes the reader of whichever source the flow has. */
struct reader *reader_open(const struct conf_flow *flow, struct escrow_err *err);
void reader_close(struct reader **reader);
/* Asks again for the lanes, their extents and their commits, and sets each to be read whole. */
int reader_refresh(struct reader *reader, struct escrow_err *err);
/* Narrows each lane to the offsets between two record times; -1 leaves that end alone. */
int reader_narrow(struct reader *reader, int64_t since_ms, int64_t until_ms,
                  struct escrow_err *err);
/*
 * Visits [from, to) of every lane, each in order. Fails rather than miss a record. Where lines are
 * joined, it visits the whole events that begin there.
 */
int reader_read(struct reader *reader, reader_visit *visit, void *arg, struct escrow_err *err);
/* For a source's own reader. It copies the names. */
struct reader_lane *reader_add_lane(struct reader *reader, const char *name, const char *topic);

#endif
