#include "ledger/logscan.h"

enum {
    WINDOW_BYTES = 128 << 10,
    EXACT_BYTES = 1 << 10,
};

static inline bool covers(const struct logscan *scan, size_t len)
{
    return scan->window.ptr && scan->address >= scan->window_address &&
           scan->address + len <= scan->window_address + scan->window.len;
}

static inline struct rec current(const struct logscan *scan)
{
    return (struct rec){scan->window.ptr + (scan->address - scan->window_address), scan->address};
}

/* Moves the window to the scan's address. LOGSCAN_RECORD when it then has `len` bytes. */
static enum logscan_result fill(struct logscan *scan, struct folder *folder,
                                struct segment *segment, size_t len, struct escrow_err *err)
{
    uint64_t left = segment->end - scan->address, offset = segment_offset(segment, scan->address);
    if (len > left || offset + len > segment->file_bytes)
        return LOGSCAN_BAD;
    size_t want = scan->exact ? EXACT_BYTES : WINDOW_BYTES;
    want = want < len ? len : want > left ? (size_t)left : want;
    if (scan->window.cap / 4 > want + WINDOW_BYTES)
        buf_free(&scan->window);
    scan->window.len = 0;
    scan->window_address = scan->address;
    int64_t count =
        folder_read(folder, segment, buf_reserve(&scan->window, want), want, offset, err);
    if (count < 0)
        return LOGSCAN_FAILED;
    scan->window.len = (size_t)count;
    return covers(scan, len) ? LOGSCAN_RECORD : LOGSCAN_BAD;
}

enum logscan_result logscan_next(struct logscan *scan, struct folder *folder,
                                 struct segment *segment, struct rec *rec_out,
                                 struct escrow_err *err)
{
    if (scan->address >= segment->end)
        return LOGSCAN_END;
    enum logscan_result result;
    if (!covers(scan, REC_LEAST_BYTES) &&
        (result = fill(scan, folder, segment, REC_LEAST_BYTES, err)) != LOGSCAN_RECORD)
        return result;
    if (!rec_plausible(current(scan), folder->identity.salt))
        return LOGSCAN_BAD;
    uint64_t span = rec_span(current(scan));
    if (!covers(scan, span) && (result = fill(scan, folder, segment, span, err)) != LOGSCAN_RECORD)
        return result;
    struct rec rec = current(scan);
    /* A writer that found the disk full may have replaced these bytes between the two reads. */
    if (rec_span(rec) != span || !rec_intact(rec, folder->identity.salt, &scan->sum))
        return LOGSCAN_BAD;
    if (rec_type(rec) == REC_GAP)
        span = rec_gap(rec);
    if (span > segment->end - scan->address)
        return LOGSCAN_BAD;
    scan->address += span;
    *rec_out = rec;
    return LOGSCAN_RECORD;
}

int logscan_expect(struct logscan *scan, struct folder *folder, struct segment *segment,
                   struct rec *rec_out, struct escrow_err *err)
{
    enum logscan_result result = logscan_next(scan, folder, segment, rec_out, err);
    if (result != LOGSCAN_BAD)
        return result;
    folder_damaged(folder, scan->address, err);
    return -1;
}

bool logscan_buffered(const struct logscan *scan)
{
    return covers(scan, REC_LEAST_BYTES) && covers(scan, rec_span(current(scan)));
}

int logscan_resync(struct logscan *scan, struct folder *folder, struct segment *segment,
                   struct escrow_err *err)
{
    for (; segment_offset(segment, scan->address) < segment->file_bytes; scan->address += 8) {
        struct rec rec;
        enum logscan_result result = logscan_next(scan, folder, segment, &rec, err);
        if (result == LOGSCAN_FAILED)
            return -1;
        if (result == LOGSCAN_END)
            break;
        if (result == LOGSCAN_RECORD) {
            scan->address = rec.address;
            return 0;
        }
    }
    scan->address = segment->end;
    return 0;
}

int logscan_salvage(struct logscan *scan, struct folder *folder, struct rec *rec_out,
                    struct escrow_err *err)
{
    while (folder->count) {
        struct segment *segment = folder_find(folder, scan->address);
        enum logscan_result result = logscan_next(scan, folder, segment, rec_out, err);
        if (result == LOGSCAN_END)
            break;
        if (result == LOGSCAN_RECORD)
            return 1;
        if (result == LOGSCAN_FAILED || logscan_resync(scan, folder, segment, err) < 0)
            return -1;
    }
    return 0;
}

void logscan_free(struct logscan *scan)
{
    buf_free(&scan->window);
}

void frames_start(struct frames *frames, const struct segment *segment)
{
    frames->end = frames->chain = frames->bad = segment->base;
    frames->after_gap = false;
}

int frames_verify(struct frames *frames, struct folder *folder, struct segment *segment,
                  struct escrow_err *err)
{
    struct logscan scan = {.address = frames->end};
    uint64_t chain = frames->chain;
    enum logscan_result result;
    struct rec rec;
    frames->bad = scan.address;
    while ((result = logscan_next(&scan, folder, segment, &rec, err)) == LOGSCAN_RECORD) {
        enum rec_type type = rec_type(rec);
        if (type == REC_COMMIT) {
            struct commit commit;
            rec_commit(rec, &commit);
            if (commit.chain != chain && !frames->after_gap)
                break;
            chain = commit.chain;
            frames->commit = commit;
            frames->has_commit = true;
        }
        chain = format_chain(chain, scan.sum);
        frames->bad = scan.address;
        if (type == REC_COMMIT || type == REC_GAP) {
            frames->end = scan.address;
            frames->chain = chain;
            frames->after_gap = type == REC_GAP;
        }
    }
    logscan_free(&scan);
    return result == LOGSCAN_FAILED ? -1 : 0;
}

int frames_hear_witnesses(struct folder *folder, uint64_t address, struct escrow_err *err)
{
    struct logscan scan = {.address = address};
    struct rec rec;
    int found;
    while ((found = logscan_salvage(&scan, folder, &rec, err)) > 0) {
        if (rec_type(rec) != REC_COMMIT)
            continue;
        struct commit commit;
        rec_commit(rec, &commit);
        if (commit.durable > folder->identity.durable)
            folder->identity.durable = commit.durable;
    }
    logscan_free(&scan);
    return found;
}
