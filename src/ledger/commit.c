/* Writes frames, rolls segments and tracks what is durable. */
#include "ledger/internal.h"

#include <errno.h>
#include <inttypes.h>

#include "base/err.h"

enum {
    SPARE_FRAME_BYTES = 1 << 20
};

/* Leaves room within the index's reach for the frame that the caller is still filling. */
#define MOST_LOG_BYTES (IDMAP_REACH / 16 * 15)

uint64_t ledger_written(const struct ledger *ledger)
{
    return ledger->written;
}

uint64_t ledger_durable(const struct ledger *ledger)
{
    return ledger->durable.frame;
}

size_t ledger_uncommitted_bytes(const struct ledger *ledger)
{
    return ledger->frame.len;
}

int ledger_fd(const struct ledger *ledger)
{
    return ledger->syncer ? syncer_fd(ledger->syncer) : -1;
}

enum ledger_result ledger_break(struct ledger *ledger, const struct escrow_err *err)
{
    ledger->broken = true;
    ledger->why_broken = *err;
    return LEDGER_BROKEN;
}

static enum ledger_result health(const struct ledger *ledger, struct escrow_err *err)
{
    if (!ledger->folder.writable)
        err_format(err, "the ledger %s is open only for reading", ledger->folder.dir);
    else if (ledger->broken)
        *err = ledger->why_broken;
    else
        return LEDGER_OK;
    return LEDGER_BROKEN;
}

enum ledger_result ledger_hear(struct ledger *ledger, bool wait, struct escrow_err *err)
{
    if (health(ledger, err) != LEDGER_OK)
        return LEDGER_BROKEN;
    if (syncer_news(ledger->syncer, wait, &ledger->durable, err) < 0)
        return ledger_break(ledger, err);
    return LEDGER_OK;
}

/* Takes back what a failed write left after the head segment's last frame. */
static enum ledger_result write_failed(struct ledger *ledger, struct escrow_err *err)
{
    const struct fs *fs = ledger->folder.fs;
    struct segment *head = folder_head(&ledger->folder);
    bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    err_format(err, "cannot write to the ledger %s: %m; %s", ledger->folder.dir,
               full ? "make room on its disk" : "check the disk, then start escrow again");
    head->file_bytes = segment_offset(head, head->end);
    if (!full || fs->resize(fs->self, head->fd, head->file_bytes) < 0)
        return ledger_break(ledger, err);
    return LEDGER_FULL;
}

void ledger_recount(struct ledger *ledger)
{
    struct tally total = {0};
    for (size_t i = 0; i + 1 < ledger->folder.count; i++) {
        const struct segment *segment = &ledger->folder.segments[i];
        if (segment->base < ledger->now.first)
            continue;
        total.bytes += segment->tally.bytes;
        for (size_t lifetime = 0; lifetime <= LIFETIME_FOREVER; lifetime++)
            total.count[lifetime] += segment->tally.count[lifetime];
    }
    ledger->tally = total;
}

enum ledger_result ledger_roll(struct ledger *ledger, struct escrow_err *err)
{
    struct folder *folder = &ledger->folder;
    uint64_t end = ledger_end(ledger);
    if (seal_write(folder, folder_head(folder)) < 0)
        return write_failed(ledger, err);
    if (folder_add(folder, end, ledger->durable.address) < 0) {
        enum ledger_result result = write_failed(ledger, err);
        /* The old segment goes on past this base, so the file must never come back. */
        if (result == LEDGER_FULL && folder_remove(folder, end) < 0) {
            folder_failed(folder, "remove", end, err);
            return ledger_break(ledger, err);
        }
        return result;
    }
    struct segment *head = folder_head(folder), *sealed = head - 1;
    seal_pass_digest(head, sealed);
    syncer_retire(ledger->syncer, sealed->fd, head->fd);
    sealed->fd = -1;
    ledger->chain = end;
    ledger_recount(ledger);
    return LEDGER_OK;
}

static enum ledger_result write_frame(struct ledger *ledger, struct escrow_err *err)
{
    const struct fs *fs = ledger->folder.fs;
    struct segment *head = folder_head(&ledger->folder);
    struct buf *frame = &ledger->frame;
    uint64_t salt = ledger->folder.identity.salt;
    if (head->end + frame->len - ledger->now.first > MOST_LOG_BYTES) {
        err_format(err, "the ledger %s has reached its limit of %" PRIu64 " GiB",
                   ledger->folder.dir, MOST_LOG_BYTES >> 30);
        return LEDGER_FULL;
    }
    buf_reserve(frame, REC_COMMIT_BYTES);
    ledger->chain = rec_sign(frame->ptr + ledger->signed_bytes, frame->len - ledger->signed_bytes,
                             salt, ledger->chain);
    ledger->signed_bytes = frame->len;

    struct commit commit = ledger->now;
    commit.address = head->end + frame->len;
    commit.chain = ledger->chain;
    commit.durable = ledger->durable.address;
    commit.ids = idmap_count_acks(&ledger->idmap);
    commit.indexed = idmap_count(&ledger->idmap);
    commit.names = ledger->catalog.name_count;
    uint64_t chain = rec_sign(rec_add_commit(frame, &commit), REC_COMMIT_BYTES, salt, commit.chain);
    if (fs->write(fs->self, head->fd, buf_str(frame), segment_offset(head, head->end)) < 0) {
        frame->len -= REC_COMMIT_BYTES;
        return write_failed(ledger, err);
    }
    head->end += frame->len;
    head->file_bytes = segment_offset(head, head->end);
    ledger->chain = chain;
    if (frame->cap / 8 > frame->len + SPARE_FRAME_BYTES)
        buf_free(frame);
    frame->len = ledger->signed_bytes = ledger->copied_bytes = 0;
    ledger->must_commit = false;
    return LEDGER_OK;
}

enum ledger_result ledger_commit(struct ledger *ledger, struct escrow_err *err)
{
    enum ledger_result result = health(ledger, err);
    if (result != LEDGER_OK || (!ledger->frame.len && !ledger->must_commit))
        return result;
    result = write_frame(ledger, err);
    ledger->full = result == LEDGER_FULL;
    if (result != LEDGER_OK)
        return result;

    /* The frame is written, so a roll that finds no room can wait for the next one. */
    struct folder *folder = &ledger->folder;
    const struct segment *head = folder_head(folder);
    if ((head->end - head->base >= (uint64_t)ledger->conf.segment_bytes || ledger->wants_purge) &&
        (result = ledger_roll(ledger, err)) == LEDGER_BROKEN)
        return LEDGER_BROKEN;
    if (ledger->wants_purge && result == LEDGER_OK) {
        ledger->wants_purge = false;
        ledger->compact_until = ledger_end(ledger);
    }
    size_t doomed = (size_t)(folder_find(folder, ledger->now.first) - folder->segments);
    syncer_request(ledger->syncer, (struct sync_point){ledger->frame_number++, ledger_end(ledger)},
                   doomed);
    folder_forget(folder, 0, doomed);
    return LEDGER_OK;
}

enum ledger_result ledger_sync(struct ledger *ledger, struct escrow_err *err)
{
    /* With a full disk, the frames before this one still become durable. */
    enum ledger_result result = ledger_commit(ledger, err);
    return ledger_hear(ledger, true, err) == LEDGER_OK ? result : LEDGER_BROKEN;
}
