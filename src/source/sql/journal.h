/*
 * The file under sent.h: entries that are only ever appended, in checked blocks. One thread.
 *
 *   file   "escrowS1", then blocks
 *   block  u64 checksum (XXH3 of the rest of the block), u64 sequence, u64 length, entries
 *   entry  u64 state, u32 length, the row's ID, zeros up to a multiple of 8 bytes
 *
 * Numbers are little-endian. An entry's place is its offset divided by 8. The file ends at the
 * first block that fails its check.
 */
#ifndef SOURCE_SQL_JOURNAL_H
#define SOURCE_SQL_JOURNAL_H

#include "base/buf.h"
#include "base/fs.h"

enum {
    JOURNAL_BLOCK_BYTES = 1 << 20 /* a good time to write */
};

struct journal;

struct journal_entry {
    uint32_t place;
    uint64_t state;
    str id;
};

typedef void journal_visit(void *arg, const struct journal_entry *entry, uint64_t sequence);

/* Creates the file and its folder when they are absent, and cuts a torn end. */
struct journal *journal_open(const struct fs *fs, const char *path, struct escrow_err *err);
void journal_close(struct journal **handle);
/* The last written block's; 0 when there is none. */
uint64_t journal_sequence(const struct journal *journal);
/* Visits the entries of the blocks, so far, whose sequence is at least `least`. */
void journal_each(struct journal *journal, uint64_t least, journal_visit *visit, void *arg);
/* Valid until the next read. A failed read gives zeros, and fails every later write. */
void journal_read(struct journal *journal, uint32_t place, struct journal_entry *entry_out);
/* Gives its place. */
uint32_t journal_add(struct journal *journal, str id, uint64_t state);
size_t journal_unwritten_bytes(const struct journal *journal);
/* Makes a durable block of what was added. After a failure it may be tried again. */
int journal_write(struct journal *journal, uint64_t sequence, struct escrow_err *err);
/* Moves the file over another, durably. */
int journal_replace(struct journal *journal, const char *path, struct escrow_err *err);

#endif
