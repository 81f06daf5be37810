/*
 * Each ID's last change in each lane, of the records that were shown to it. Past a few megabytes it
 * lives in temporary files, of which the kernel keeps in memory what it has room for.
 */
#ifndef ASK_NEWEST_H
#define ASK_NEWEST_H

#include "base/position.h"
#include "base/table.h"
#include "map/map.h"
#include "outcome/truncates.h"

struct newest_entry {
    struct hash key;
    struct position last;
    int64_t top; /* the highest own version */
    /* The last whole document or delete; without one, the first change. Later ones build on it. */
    int64_t base_offset;
    uint32_t base_ordinal;
    uint32_t record_hash; /* the low half of the last change's */
    uint32_t table;       /* map_table() */
    bool has_whole;
    bool had_partial; /* any of its changes lacked columns */
    bool marked;      /* the caller's */
};

struct newest_region {
    char *bytes;
    size_t size;
    int fd; /* 1 + the descriptor of its file; 0 while it is in memory */
};

/* A zeroed one is empty. */
struct newest {
    struct newest_region entries, cells;
    size_t count;
    struct truncates truncates;
};

static inline bool newest_is_partial(const struct newest_entry *entry)
{
    return !entry->has_whole || entry->base_offset != entry->last.offset ||
           entry->base_ordinal != entry->last.ordinal;
}

void newest_clear(struct newest *newest);

/* Whether a change counts: one that names no document, or that no document can come of, does not.
 */
static inline bool newest_counts(const struct mapped *mapped)
{
    return mapped->index.ptr && mapped->id.ptr &&
           (mapped->verdict == ESCROW_KEEP || mapped->is_delete ||
            (mapped->verdict == ESCROW_FAIL && mapped->failure->class != FAILURE_DECODE));
}

/* In the lane of that number, and epoch 0. */
struct position newest_position(size_t lane, const struct record *record,
                                const struct mapped *mapped);
/* Each lane's changes come in order. The entry is valid until the next; NULL when the disk fails.
 */
struct newest_entry *newest_note(struct newest *newest, struct hash key,
                                 const struct position *position, bool is_partial, uint32_t table,
                                 uint64_t record_hash, struct escrow_err *err);
/* Whether its last change is a write that a truncate has ended. */
bool newest_is_truncated(const struct newest *newest, const struct newest_entry *entry);
/* Walks an ID's entries, one for each lane, from *at = 0. */
const struct newest_entry *newest_next(const struct newest *newest, struct hash key, size_t *at);
/* The entry of another lane whose last change is newer than `position`, or NULL. */
const struct newest_entry *newest_elsewhere(const struct newest *newest, struct hash key,
                                            const struct position *position, int64_t top);
/* The entry of that lane, or NULL. */
const struct newest_entry *newest_in(const struct newest *newest, struct hash key, uint32_t lane);

#endif
