/* Reads a segment's records in order, verified, through a small window. Zero a scan before use. */
#ifndef LEDGER_LOGSCAN_H
#define LEDGER_LOGSCAN_H

#include "ledger/folder.h"

enum logscan_result {
    LOGSCAN_FAILED = -1, /* the disk failed, and `err` is set */
    LOGSCAN_END,
    LOGSCAN_RECORD,
    LOGSCAN_BAD, /* no intact record starts at `address` */
};

struct logscan {
    uint64_t address; /* of the next record; the caller may set it */
    uint64_t sum;     /* of the last one */
    bool exact;       /* read little ahead: the caller wants one record */
    struct buf window;
    uint64_t window_address;
};

/* What verifying a segment's frames has found so far. */
struct frames {
    uint64_t end;   /* of the last whole frame */
    uint64_t chain; /* there */
    uint64_t bad;   /* the record at which verifying stopped */
    bool after_gap;
    bool has_commit;
    struct commit commit; /* the last */
};

/* The record is valid until a call for which logscan_buffered() was false. */
enum logscan_result logscan_next(struct logscan *scan, struct folder *folder,
                                 struct segment *segment, struct rec *rec_out,
                                 struct escrow_err *err);
/* The same where every record should be intact: 1, 0 at the end, or -1. */
int logscan_expect(struct logscan *scan, struct folder *folder, struct segment *segment,
                   struct rec *rec_out, struct escrow_err *err);
bool logscan_buffered(const struct logscan *scan);
/* Moves on to the next intact record, or to the segment's end. */
int logscan_resync(struct logscan *scan, struct folder *folder, struct segment *segment,
                   struct escrow_err *err);
/* The next intact record of the whole log, past any damage: 1, 0 at the end, or -1. */
int logscan_salvage(struct logscan *scan, struct folder *folder, struct rec *rec_out,
                    struct escrow_err *err);
void logscan_free(struct logscan *scan);

/* Readies `frames` for a segment; the last commit is kept. */
void frames_start(struct frames *frames, const struct segment *segment);
/* Verifies frames from frames->end for as long as they are whole. */
int frames_verify(struct frames *frames, struct folder *folder, struct segment *segment,
                  struct escrow_err *err);
/* Raises the folder's `durable` to what any intact commit from this address on vouches for. */
int frames_hear_witnesses(struct folder *folder, uint64_t address, struct escrow_err *err);

#endif
