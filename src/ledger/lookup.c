/* Reads that go through the index, or in a snapshot through the hints, and then to the disk. */
#include "ledger/internal.h"

#include <inttypes.h>

#include "base/err.h"
#include "base/mem.h"

enum {
    PREFETCH_HINTS = 16,
    NEAR_BYTES = 8 << 10,
    READ_AHEAD_AFTER = 4,
};

static int hints_of(struct ledger *ledger, struct segment *segment, unsigned shard,
                    struct buf *room, str *hints_out, struct escrow_err *err)
{
    int sound = seal_hints(&ledger->folder, segment, shard, room, hints_out, err);
    if (sound == 0 && (sound = seal_rebuild(&ledger->folder, segment, err)) == 0)
        sound = seal_hints(&ledger->folder, segment, shard, room, hints_out, err);
    return sound < 0 ? -1 : 0;
}

int ledger_load_shard(struct ledger *ledger, unsigned shard, struct escrow_err *err)
{
    struct folder *folder = &ledger->folder;
    struct idmap *map = &ledger->idmap;
    uint64_t most = 0, likely = ledger->now.indexed / IDMAP_SHARDS;
    for (size_t i = 0; i < folder->count; i++)
        most += seal_hint_count(&folder->segments[i], shard);
    idmap_resize(map, shard, most < likely ? most : likely);

    struct buf room = {0};
    int result = 0;
    for (size_t i = 0; i < folder->count && result == 0; i++) {
        str hints;
        result = hints_of(ledger, &folder->segments[i], shard, &room, &hints, err);
        for (size_t at = 0; result == 0 && at < hints.len; at += HINT_BYTES) {
            size_t ahead = at + PREFETCH_HINTS * HINT_BYTES;
            if (ahead < hints.len && map->shards[shard].count)
                idmap_prefetch(map, shard, hint_at(hints.ptr + ahead));
            struct slot slot = hint_at(hints.ptr + at);
            if (ledger_forgot(ledger, slot))
                idmap_remove(map, shard, slot);
            else
                idmap_put(map, shard, slot);
        }
    }
    buf_free(&room);
    return result;
}

/* Looks for the identity of *slot, newest first, and replaces *slot with what it finds. */
static int search_hints(struct ledger *ledger, unsigned shard, struct slot *slot,
                        struct escrow_err *err)
{
    struct buf room = {0};
    int found = 0;
    for (size_t i = ledger->folder.count; i > 0 && !found; i--) {
        str hints;
        found = hints_of(ledger, &ledger->folder.segments[i - 1], shard, &room, &hints, err);
        for (size_t at = found ? 0 : hints.len; at > 0 && !found; at -= HINT_BYTES) {
            struct slot hint = hint_at(hints.ptr + at - HINT_BYTES);
            if ((found = slot_same_identity(hint, *slot)))
                *slot = hint;
        }
    }
    buf_free(&room);
    return found > 0 ? !ledger_forgot(ledger, *slot) : found;
}

static int find_slot(struct ledger *ledger, struct hash key, enum rec_type type,
                     struct slot *slot_out, struct escrow_err *err)
{
    *slot_out = slot_of(key, ledger->folder.identity.salt, type, 0, 0);
    if (!ledger->folder.writable)
        return search_hints(ledger, idmap_shard(key), slot_out, err);
    const struct slot *slot = idmap_get(&ledger->idmap, idmap_shard(key), *slot_out);
    if (slot)
        *slot_out = *slot;
    return slot != NULL;
}

/* The address may come from a hint, so it is not taken on trust. */
static bool is_in_frame(const struct ledger *ledger, uint64_t address)
{
    uint64_t offset = address - ledger_end(ledger), len = ledger->frame.len;
    if (offset >= len || len - offset < REC_LEAST_BYTES)
        return false;
    struct rec rec = {ledger->frame.ptr + offset, address};
    return rec_span(rec) <= len - offset && rec_well_formed(rec);
}

/* Always a copy, so that the caller may pass its strings straight to a write. */
static int read_record(struct ledger *ledger, struct logscan *scan, uint64_t address,
                       enum rec_type type, struct rec *rec_out, struct escrow_err *err)
{
    uint64_t end = ledger_end(ledger);
    int found = 0;
    if (address < end) {
        scan->address = address;
        found = logscan_expect(scan, &ledger->folder, folder_find(&ledger->folder, address),
                               rec_out, err);
    } else if (is_in_frame(ledger, address)) {
        struct rec rec = {ledger->frame.ptr + (address - end), address};
        scan->window.len = 0;
        buf_add(&scan->window, (str){rec.bytes, rec_span(rec)});
        *rec_out = (struct rec){scan->window.ptr, address};
        scan->window.len = 0; /* it is not signed, so no later read may take it for the disk's */
        found = 1;
    }
    if (found > 0 && rec_type(*rec_out) == type)
        return 0;
    if (found >= 0)
        folder_damaged(&ledger->folder, address, err);
    return -1;
}

static int find(struct ledger *ledger, struct hash key, enum rec_type type,
                struct ledger_entry *entry_out, struct escrow_err *err)
{
    struct slot slot;
    int found = find_slot(ledger, key, type, &slot, err);
    if (found <= 0)
        return found;
    struct rec rec;
    if (read_record(ledger, &ledger->lookup, slot_address(slot, ledger_floor(ledger)), type, &rec,
                    err) < 0)
        return -1;
    rec_entry(rec, entry_out);
    return hash_equal(entry_out->key, key);
}

int ledger_find_ack(struct ledger *ledger, struct hash key, struct ledger_entry *entry_out,
                    struct escrow_err *err)
{
    return find(ledger, key, REC_ACK, entry_out, err);
}

int ledger_find_drop(struct ledger *ledger, struct hash key, struct ledger_entry *entry_out,
                     struct escrow_err *err)
{
    return find(ledger, key, REC_DROP, entry_out, err);
}

bool ledger_is_deleted(struct ledger *ledger, struct hash key)
{
    if (ledger->folder.writable && !idmap_has_deletes(&ledger->idmap))
        return false;
    struct slot slot;
    struct escrow_err err;
    return find_slot(ledger, key, REC_ACK, &slot, &err) > 0 && slot.rest & SLOT_DELETED;
}

void ledger_prefetch(struct ledger *ledger, struct hash key)
{
    idmap_prefetch(&ledger->idmap, idmap_shard(key),
                   slot_of(key, ledger->folder.identity.salt, REC_ACK, 0, 0));
}

int ledger_held_payload(struct ledger *ledger, const struct ledger_held *held, str *payload_out,
                        struct escrow_err *err)
{
    const struct held_node *node = heldset_get(&ledger->held, held->number);
    if (!node)
        return err_set(err, "held change %" PRIu64 " has been released", held->number);
    /* Listing and replaying go through the log in order, and are then worth reading ahead for. */
    bool in_order = node->address + node->held.bytes - ledger->payloads.address < NEAR_BYTES;
    ledger->payloads_in_order = in_order ? ledger->payloads_in_order + 1 : 0;
    ledger->payloads.exact = ledger->payloads_in_order < READ_AHEAD_AFTER;
    struct rec rec;
    if (read_record(ledger, &ledger->payloads, node->address, REC_HELD, &rec, err) < 0)
        return -1;
    *payload_out = rec_held_payload(rec);
    return 0;
}
