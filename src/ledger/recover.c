/* Opening: where the log ends, whether that is a torn tail or damage, and what it holds. */
#include "ledger/internal.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/err.h"
#include "base/log.h"

/* A writer verifies this much of the newest log. Older records are verified when they are read. */
#define VERIFIED_BYTES (UINT64_C(256) << 20)

int ledger_begin(struct folder *folder, uint64_t base, struct escrow_err *err)
{
    const struct fs *fs = folder->fs;
    struct header *identity = &folder->identity;
    if (!folder->has_identity) {
        char random[sizeof identity->uuid + 8];
        if (fs->random(fs->self, random, sizeof random) < 0)
            return err_set(err, "cannot get random bytes for a new ledger: %m");
        *identity = (struct header){FORMAT_VERSION, .salt = load_u64(random)};
        memcpy(identity->uuid, random + 8, sizeof identity->uuid);
        folder->has_identity = true;
    }
    if (folder_add(folder, base, base) < 0 || fs->sync(fs->self, folder_head(folder)->fd) < 0 ||
        fs->sync_dir(fs->self, folder->dir) < 0)
        return folder_failed(folder, "create", base, err);
    return 0;
}

/* Verifies from segment `from` on. Gives the index of the one in which the log ends. */
static int64_t verify_from(struct folder *folder, size_t from, struct frames *frames,
                           struct escrow_err *err)
{
    for (size_t i = from;; i++) {
        struct segment *segment = &folder->segments[i];
        frames_start(frames, segment);
        if (frames_verify(frames, folder, segment, err) < 0)
            return -1;
        if (frames->end != segment->end || i + 1 == folder->count || !segment[1].has_header)
            return (int64_t)i;
    }
}

/* The same, from far enough back to cover all that may be torn and to meet a commit. */
static int64_t find_end(struct folder *folder, struct frames *frames, struct escrow_err *err)
{
    uint64_t durable = folder->identity.durable;
    uint64_t back = folder->writable ? VERIFIED_BYTES : 1;
    size_t from =
        (size_t)(folder_find(folder, durable > back ? durable - back : 0) - folder->segments);
    for (size_t i = 0; i <= from; i++)
        if (!folder->segments[i].has_header)
            return folder_damaged(folder, folder->segments[i].base, err);
    int64_t last = verify_from(folder, from, frames, err);
    while (last >= 0 && !frames->has_commit && from > 0)
        last = verify_from(folder, --from, frames, err);
    if (last < 0 || frames_hear_witnesses(folder, frames->end, err) < 0)
        return -1;
    return frames->end < folder->identity.durable ? folder_damaged(folder, frames->bad, err) : last;
}

/*
 * After a kill, what was read may be only in the kernel's memory. It is synced here, since the
 * caller will act on it.
 */
static int cut_and_sync(struct folder *folder, size_t last, uint64_t end, struct escrow_err *err)
{
    uint64_t torn = folder_head(folder)->end - end;
    for (size_t i = folder->count - 1; i > last; i--)
        if (folder_remove(folder, folder->segments[i].base) < 0)
            return folder_failed(folder, "remove", folder->segments[i].base, err);
    for (size_t i = 0; i <= last; i++) {
        struct segment *segment = &folder->segments[i];
        uint64_t bytes = i == last ? segment_offset(segment, end) : segment->file_bytes;
        if ((i == last || segment->end >= folder->identity.durable) &&
            folder_resize(folder, segment, bytes, err) < 0)
            return -1;
    }
    if (folder->fs->sync_dir(folder->fs->self, folder->dir) < 0)
        return err_set(err, "cannot sync the ledger's folder %s: %m", folder->dir);
    if (torn)
        log_info("ledger: cut %" PRIu64 " bytes that were left unfinished and never synced", torn);
    return 0;
}

/* Leaves the folder with just the live log, and ledger->now as its last commit has it. */
static int settle(struct ledger *ledger, bool forgive, struct escrow_err *err)
{
    struct folder *folder = &ledger->folder;
    struct frames frames = {0};
    int64_t last = find_end(folder, &frames, err);
    if (last < 0)
        return -1;
    ledger->now = frames.commit;
    ledger->chain = frames.chain;
    if (ledger->now.first < ledger_floor(ledger) && !forgive)
        return folder_damaged(folder, ledger->now.first, err);
    if (folder->writable && cut_and_sync(folder, (size_t)last, frames.end, err) < 0)
        return -1;
    folder_forget(folder, (size_t)last + 1, folder->count - (size_t)last - 1);
    folder_head(folder)->end = frames.end;

    size_t compacted = (size_t)(folder_find(folder, ledger->now.first) - folder->segments);
    for (size_t i = 0; i < compacted && folder->writable; i++)
        if (folder_remove(folder, folder->segments[i].base) < 0)
            return folder_failed(folder, "remove", folder->segments[i].base, err);
    folder_forget(folder, 0, compacted);
    ledger->now.first = ledger_floor(ledger);
    return 0;
}

static int load_summary(struct ledger *ledger, struct segment *segment, struct buf *room,
                        struct escrow_err *err)
{
    struct folder *folder = &ledger->folder;
    int sound = segment == folder_head(folder) ? 0 : seal_load(folder, segment, err);
    if (sound > 0)
        sound = seal_summary(folder, segment, room, err);
    if (sound == 0 && (sound = seal_rebuild(folder, segment, err)) == 0)
        sound = seal_summary(folder, segment, room, err);
    if (sound < 0)
        return -1;
    str summary = buf_str(room);
    for (struct rec rec; seal_summary_next(&summary, &rec);)
        ledger_apply(ledger, rec);
    return 0;
}

/* Repair may have put a gap over the record at which expiry stood. */
static int resume_expiry(struct ledger *ledger, enum lifetime lifetime, struct escrow_err *err)
{
    uint64_t *expired = &ledger->now.expired[lifetime];
    struct segment *segment = folder_find(&ledger->folder, *expired);
    struct logscan *scan = &ledger->expiry[lifetime].scan;
    int found = 1;
    for (scan->address = segment->base; scan->address < *expired && found > 0;)
        found = logscan_expect(scan, &ledger->folder, segment, &(struct rec){0}, err);
    *expired = scan->address;
    ledger->expiry[lifetime].oldest_ms = INT64_MIN;
    return found < 0 ? -1 : 0;
}

/* If saving fails, the next start rebuilds the seal again. */
static bool save_rebuilt_seal(struct folder *folder, struct segment *segment)
{
    const struct fs *fs = folder->fs;
    return segment->digest &&
           fs->resize(fs->self, segment->fd, segment_offset(segment, segment->end)) == 0 &&
           seal_write(folder, segment) == 0;
}

static int start_writing(struct ledger *ledger, struct escrow_err *err)
{
    struct folder *folder = &ledger->folder;
    for (enum lifetime lifetime = 0; lifetime < LIFETIME_FOREVER; lifetime++)
        if (resume_expiry(ledger, lifetime, err) < 0)
            return -1;
    for (unsigned shard = 0; shard < IDMAP_SHARDS; shard++) {
        if (ledger_load_shard(ledger, shard, err) < 0)
            return -1;
        idmap_shrink(&ledger->idmap, shard);
    }
    for (struct segment *segment = folder->segments; segment < folder_head(folder); segment++) {
        save_rebuilt_seal(folder, segment);
        seal_unload(segment);
        folder_close_segment(folder, segment);
    }
    seal_expect(folder_head(folder), (uint64_t)ledger->conf.segment_bytes);
    heldset_keys(&ledger->held); /* now, and not amid delivery */
    ledger_recount(ledger);
    ledger->compaction.address = ledger->now.first;
    ledger->durable.address = ledger_end(ledger);
    ledger->syncer = syncer_open(folder, ledger_end(ledger), !ledger->options.no_threads, err);
    return ledger->syncer ? 0 : -1;
}

int ledger_recover(struct ledger *ledger, bool forgive, struct escrow_err *err)
{
    struct folder *folder = &ledger->folder;
    if (folder_is_new(folder)) {
        folder_forget(folder, 0, folder->count);
        if (folder->writable && ledger_begin(folder, 0, err) < 0)
            return -1;
    } else if (!folder->count) {
        return folder_damaged(folder, 0, err);
    }
    for (size_t i = 0; i < sizeof folder->identity.uuid; i++)
        snprintf(ledger->uuid + 2 * i, 3, "%02x", folder->identity.uuid[i]);

    int result = folder->count ? settle(ledger, forgive, err) : 0;
    ledger->now.next_held += !ledger->now.next_held;
    catalog_reserve_names(&ledger->catalog, ledger->now.names);
    struct buf room = {0};
    for (size_t i = 0; i < folder->count && result == 0; i++)
        result = load_summary(ledger, &folder->segments[i], &room, err);
    buf_free(&room);
    heldset_settle(&ledger->held);
    return result == 0 && folder->writable ? start_writing(ledger, err) : result;
}
