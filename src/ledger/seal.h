/*
 * A seal follows the records of a finished segment and saves reading them at start. It says nothing
 * new: a missing or damaged one is rebuilt from the records. A digest is the same in memory.
 *
 *   hints     a struct slot (idmap.h) for each ack or drop with an ID; by shard, then in log order
 *   summary   u64 address and a copy, checksum and guard zeroed, of each name, release and held
 *             record (without its payload) in log order, then of each state's last record
 *   footer    for each of 256 shards: u32 hints so far, u32 low half of H(its hints)
 *             2048 u64 end address, size of summary, H(summary), tally.count[3], tally.bytes
 *             2104 u64 H(bytes 0-2103 of the footer), inverted
 */
#ifndef LEDGER_SEAL_H
#define LEDGER_SEAL_H

#include "ledger/folder.h"
#include "ledger/idmap.h"

enum {
    HINT_BYTES = 16
};

struct digest {
    struct buf hints[IDMAP_SHARDS];
    struct buf summary;
    struct table states; /* of struct kept */
};

static inline struct slot hint_at(const char *bytes)
{
    return (struct slot){load_u64(bytes), load_u64(bytes + 8)};
}

/* Notes an ack or a drop in the digest of its segment. */
static inline void seal_note_entry(struct segment *segment, unsigned shard, struct slot slot,
                                   size_t span)
{
    struct buf *hints = &segment->digest->hints[shard];
    char *to = buf_reserve(hints, HINT_BYTES);
    store_u64(to, slot.hash);
    store_u64(to + 8, slot.rest);
    __builtin_prefetch(to + 64, 1); /* the CPU does not follow 256 streams by itself */
    hints->len += HINT_BYTES;
    segment->tally.count[slot_lifetime(slot)]++;
    segment->tally.bytes += span;
}

/* The same for a name, state, held or release record. */
void seal_note(struct segment *segment, struct rec rec);
/* Makes room for the hints of a segment of that size, which growing by steps would overshoot. */
void seal_expect(struct segment *segment, uint64_t bytes);
/* Gives `segment` an empty digest, reusing the memory of `from`'s, which it takes. */
void seal_pass_digest(struct segment *segment, struct segment *from);
/* Writes the segment's digest after its records. Sets errno. */
int seal_write(struct folder *folder, struct segment *segment);

/* Reads the footer: 1, or 0 when the segment has no sound one. */
int seal_load(struct folder *folder, struct segment *segment, struct escrow_err *err);
/* Makes the digest from the records. */
int seal_rebuild(struct folder *folder, struct segment *segment, struct escrow_err *err);
/* Frees the footer and the digest. */
void seal_unload(struct segment *segment);

/* These need a footer or a digest. They give 1, or 0 when the seal proves damaged. */
int seal_hints(struct folder *folder, struct segment *segment, unsigned shard, struct buf *room,
               str *hints_out, struct escrow_err *err);
int seal_summary(struct folder *folder, struct segment *segment, struct buf *summary_out,
                 struct escrow_err *err);
size_t seal_hint_count(const struct segment *segment, unsigned shard);
/* Takes the next record off a summary; false at its end. */
bool seal_summary_next(str *summary, struct rec *rec_out);

#endif
