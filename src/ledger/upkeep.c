/*
 * Expiry and compaction, in short steps.
 *
 * Compaction always takes the oldest segment and copies its live records to the frame being filled.
 * Whatever hides an older record (a release, a removed state, a forgotten ack) therefore outlasts
 * it. The step's result is in that frame's commit, together with any uncommitted write that made a
 * record dead, so a crash finds both or neither.
 */
#include "ledger/internal.h"

enum {
    BATCH = 32,           /* records whose index slots are fetched together */
    STEP_BYTES = 2 << 20, /* of the log, read by one job in one poll */
    COPY_BYTES = 1 << 20, /* what a frame may take, beside twice the caller's bytes */
    UNSYNCED_FRAMES = 2,  /* of upkeep's own, before it waits for the disk */
    FULL_RETRY_MS = 1000,
};

struct item {
    struct rec rec;
    bool indexed; /* an entry with an ID that has not been forgotten; only then the rest is set */
    unsigned shard;
    struct slot slot;
    int64_t time_ms;
};

/* Reads records of one segment and starts to fetch their slots. Gives their count, or -1. */
static int read_batch(struct ledger *ledger, struct logscan *scan, struct segment *segment,
                      struct item items[BATCH], struct escrow_err *err)
{
    int count = 0;
    do {
        struct item *item = &items[count];
        int found = logscan_expect(scan, &ledger->folder, segment, &item->rec, err);
        if (found <= 0)
            return found < 0 ? -1 : count;
        count++;
        item->indexed = false;
        if (!rec_is_entry(item->rec))
            continue;
        struct ledger_entry entry;
        rec_entry(item->rec, &entry);
        item->shard = idmap_shard(entry.key);
        item->slot = slot_of(entry.key, ledger->folder.identity.salt, rec_type(item->rec),
                             entry.flags, item->rec.address);
        item->time_ms = entry.time_ms;
        item->indexed = entry.id.ptr && !ledger_forgot(ledger, item->slot);
        if (item->indexed)
            idmap_prefetch(&ledger->idmap, item->shard, item->slot);
    } while (count < BATCH && logscan_buffered(scan));
    return count;
}

static bool is_latest(const struct ledger *ledger, const struct item *item)
{
    const struct slot *slot = idmap_get(&ledger->idmap, item->shard, item->slot);
    return slot && slot->rest == item->slot.rest;
}

static bool is_old(const struct ledger *ledger, enum lifetime lifetime, int64_t time_ms,
                   int64_t now_ms)
{
    const struct conf_ledger *conf = &ledger->conf;
    return time_ms <=
           now_ms - (lifetime == LIFETIME_DELETES ? conf->keep_deletes_ms : conf->expire_after_ms);
}

static uint64_t excess_of(const struct ledger *ledger, enum lifetime lifetime)
{
    uint64_t count = idmap_count_lifetime(&ledger->idmap, lifetime);
    uint64_t most = (uint64_t)ledger->conf.expire_above;
    return lifetime == LIFETIME_EXPIRING && count > most ? count - most : 0;
}

/* Forgets what is due in a batch. False when it stopped at an entry that is to stay. */
static bool expire_batch(struct ledger *ledger, enum lifetime lifetime, const struct item *items,
                         int count, int64_t now_ms)
{
    struct expiry *expiry = &ledger->expiry[lifetime];
    uint64_t excess = excess_of(ledger, lifetime);
    for (const struct item *item = items; item < items + count; item++) {
        if (!item->indexed || slot_lifetime(item->slot) != lifetime || !is_latest(ledger, item))
            continue;
        if (!excess && !is_old(ledger, lifetime, item->time_ms, now_ms)) {
            expiry->scan.address = item->rec.address;
            expiry->oldest_ms = item->time_ms;
            return false;
        }
        idmap_remove(&ledger->idmap, item->shard, item->slot);
        idmap_shrink(&ledger->idmap, item->shard);
        excess -= excess > 0;
        ledger->must_commit = true;
    }
    return true;
}

/* Moves now.expired[lifetime] along the log. 1 when there is more to do. */
static int expire(struct ledger *ledger, enum lifetime lifetime, int64_t now_ms,
                  struct escrow_err *err)
{
    struct expiry *expiry = &ledger->expiry[lifetime];
    struct logscan *scan = &expiry->scan;
    uint64_t *expired = &ledger->now.expired[lifetime], end = ledger_end(ledger);
    if (!idmap_count_lifetime(&ledger->idmap, lifetime))
        *expired = end;
    if (*expired < ledger->now.first)
        *expired = ledger->now.first;
    if (scan->address == *expired && !excess_of(ledger, lifetime) &&
        !is_old(ledger, lifetime, expiry->oldest_ms, now_ms))
        return 0;
    expiry->oldest_ms = INT64_MIN;
    scan->address = *expired;
    for (uint64_t read = 0; read < STEP_BYTES && *expired < end; *expired = scan->address) {
        struct segment *segment = folder_find(&ledger->folder, scan->address);
        if (!segment->tally.count[lifetime]) {
            scan->address = segment->end;
            continue;
        }
        struct item items[BATCH];
        int count = read_batch(ledger, scan, segment, items, err);
        if (count < 0)
            return -1;
        read += scan->address - *expired;
        if (!expire_batch(ledger, lifetime, items, count, now_ms)) {
            *expired = scan->address;
            return 0;
        }
    }
    return *expired < end;
}

/* The index does not know the sizes of entries, so the live ones are taken to be average. */
static bool mostly_garbage(const struct ledger *ledger)
{
    const struct tally *sealed = &ledger->tally, *head = &folder_head(&ledger->folder)->tally;
    uint64_t entries = 0;
    for (size_t lifetime = 0; lifetime <= LIFETIME_FOREVER; lifetime++)
        entries += sealed->count[lifetime] + head->count[lifetime];
    uint64_t average = entries ? (sealed->bytes + head->bytes) / entries + 1 : 0;
    uint64_t live =
        idmap_count(&ledger->idmap) * average + ledger->held.bytes + ledger->catalog.bytes;
    return ledger_end(ledger) - ledger->now.first >
           2 * (live + (uint64_t)ledger->conf.segment_bytes);
}

static struct rec copy(struct ledger *ledger, struct rec rec)
{
    size_t span = rec_span(rec);
    buf_add(&ledger->frame, (str){rec.bytes, span});
    ledger->copied_bytes += span;
    return ledger_in_frame(ledger, ledger->frame.ptr + ledger->frame.len - span);
}

/* Where memory keeps the address of what this record is about, or NULL. */
static uint64_t *address_of(struct ledger *ledger, struct rec rec)
{
    if (rec_type(rec) == REC_HELD) {
        struct ledger_held held;
        rec_held(rec, &held);
        struct held_node *node = heldset_get(&ledger->held, held.number);
        return node ? &node->address : NULL;
    }
    bool catalogued = rec_type(rec) == REC_NAME || rec_type(rec) == REC_STATE;
    struct kept *kept = catalogued ? catalog_current(&ledger->catalog, rec) : NULL;
    return kept ? &kept->address : NULL;
}

static void carry(struct ledger *ledger, const struct item *item)
{
    if (item->indexed) {
        if (!is_latest(ledger, item))
            return;
        struct slot slot = slot_moved(item->slot, copy(ledger, item->rec).address);
        idmap_put(&ledger->idmap, item->shard, slot);
        seal_note_entry(folder_head(&ledger->folder), item->shard, slot, rec_span(item->rec));
        return;
    }
    uint64_t *address = address_of(ledger, item->rec);
    if (address && *address == item->rec.address) {
        struct rec moved = copy(ledger, item->rec);
        *address = moved.address;
        seal_note(folder_head(&ledger->folder), moved);
    }
}

static bool callers_frame(const struct ledger *ledger)
{
    return ledger->written == ledger->frame_number;
}

/* Copying at twice the caller's pace bounds the log, and costs the caller's commits little. */
static bool may_copy(const struct ledger *ledger)
{
    size_t callers = ledger->frame.len - ledger->copied_bytes;
    return !ledger->full && ledger->copied_bytes < COPY_BYTES + 2 * callers &&
           (callers || ledger->frame_number - ledger->durable.frame <= UNSYNCED_FRAMES);
}

/* The segment to compact, or NULL. One that was begun is finished. */
static struct segment *victim(const struct ledger *ledger)
{
    struct segment *oldest = folder_find(&ledger->folder, ledger->now.first);
    bool wanted = ledger->compaction.address > oldest->base ||
                  oldest->base < ledger->compact_until || mostly_garbage(ledger);
    return wanted && oldest != folder_head(&ledger->folder) ? oldest : NULL;
}

static int compact(struct ledger *ledger, struct escrow_err *err)
{
    struct logscan *scan = &ledger->compaction;
    uint64_t stop = scan->address + STEP_BYTES;
    for (struct segment *segment;
         scan->address < stop && may_copy(ledger) && (segment = victim(ledger));) {
        struct item items[BATCH];
        int count = read_batch(ledger, scan, segment, items, err);
        if (count < 0)
            return -1;
        for (int i = 0; i < count; i++)
            carry(ledger, &items[i]);
        if (scan->address == segment->end) {
            ledger->now.first = segment->end;
            ledger->must_commit = true;
            if (segment->base < ledger->compact_until)
                ledger->purge_frame = ledger->frame_number;
            ledger_recount(ledger);
        }
    }
    return 0;
}

/* One step of each job. *expiring_out says whether expiry has more to do. */
static enum ledger_result step(struct ledger *ledger, int64_t now_ms, bool *expiring_out,
                               struct escrow_err *err)
{
    *expiring_out = false;
    for (enum lifetime lifetime = 0; lifetime < LIFETIME_FOREVER; lifetime++) {
        int more = expire(ledger, lifetime, now_ms, err);
        if (more < 0)
            return ledger_break(ledger, err);
        *expiring_out |= more;
    }
    /* Copying what is about to be forgotten would be a waste, and would make it look young. */
    if (!*expiring_out && compact(ledger, err) < 0)
        return ledger_break(ledger, err);
    return LEDGER_OK;
}

enum ledger_result ledger_poll(struct ledger *ledger, int64_t now_ms, bool *busy_out,
                               struct escrow_err *err)
{
    *busy_out = false;
    bool expiring;
    if (ledger_hear(ledger, false, err) != LEDGER_OK ||
        step(ledger, now_ms, &expiring, err) != LEDGER_OK)
        return LEDGER_BROKEN;
    /* With writes of the caller's in the frame, upkeep's wait for the caller's commit. */
    bool due = ledger->frame.len || (ledger->must_commit && !expiring);
    if (due && !callers_frame(ledger) && (!ledger->full || now_ms >= ledger->retry_ms)) {
        if (ledger_commit(ledger, err) == LEDGER_BROKEN)
            return LEDGER_BROKEN;
        ledger->retry_ms = now_ms + FULL_RETRY_MS;
    }
    *busy_out = expiring || (may_copy(ledger) && victim(ledger)) ||
                (ledger->options.no_threads && ledger->durable.frame + 1 < ledger->frame_number);
    return LEDGER_OK;
}

enum ledger_result ledger_compact(struct ledger *ledger, int64_t now_ms, struct escrow_err *err)
{
    enum ledger_result result = ledger_sync(ledger, err);
    if (result == LEDGER_OK && ledger_end(ledger) > folder_head(&ledger->folder)->base)
        result = ledger_roll(ledger, err);
    if (result != LEDGER_OK)
        return result;
    ledger->compact_until = ledger_end(ledger);
    ledger->wants_purge = false;
    for (bool expiring = true;
         result == LEDGER_OK && (expiring || ledger->now.first < ledger->compact_until);) {
        result = step(ledger, now_ms, &expiring, err);
        if (result == LEDGER_OK)
            result = ledger_commit(ledger, err);
        /* The next steps go on beside the fsync, as far as they may. */
        if (result == LEDGER_OK)
            result = ledger_hear(ledger, !may_copy(ledger), err);
    }
    return result == LEDGER_OK ? ledger_sync(ledger, err) : result;
}

void ledger_purge(struct ledger *ledger)
{
    ledger->wants_purge = ledger->must_commit = true;
}

bool ledger_is_purging(const struct ledger *ledger)
{
    return ledger->wants_purge || ledger->now.first < ledger->compact_until ||
           ledger->durable.frame < ledger->purge_frame;
}

void ledger_forget(struct ledger *ledger, struct hash key)
{
    for (enum rec_type type = REC_ACK; type <= REC_DROP; type++) {
        struct slot slot = slot_of(key, ledger->folder.identity.salt, type, 0, 0);
        const struct slot *found = idmap_get(&ledger->idmap, idmap_shard(key), slot);
        if (found)
            idmap_remove(&ledger->idmap, idmap_shard(key), *found);
    }
}
