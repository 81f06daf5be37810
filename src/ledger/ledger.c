/* Opening and closing, and the writes and reads that touch only memory. */
#include "ledger/internal.h"

#include <assert.h>
#include <sys/statvfs.h>

#include "base/err.h"
#include "base/mem.h"

struct ledger *ledger_new(const struct conf_ledger *conf, const struct ledger_options *options,
                          struct escrow_err *err)
{
    struct ledger *ledger = mem_zalloc(1, sizeof *ledger);
    ledger->conf = *conf;
    ledger->conf.dir = NULL;
    ledger->options = *options;
    ledger->frame_number = 1;
    ledger->lookup.exact = true;
    if (folder_open(&ledger->folder, conf->dir, options->fs, options->mode == LEDGER_WRITE, err) <
        0)
        ledger_close(&ledger);
    return ledger;
}

struct ledger *ledger_open(const struct conf_ledger *conf, const struct ledger_options *options,
                           struct escrow_err *err)
{
    struct ledger *ledger = ledger_new(conf, options, err);
    if (ledger && ledger_recover(ledger, false, err) < 0)
        ledger_close(&ledger);
    return ledger;
}

void ledger_close(struct ledger **ledger_in)
{
    struct ledger *ledger = *ledger_in;
    *ledger_in = NULL;
    if (!ledger)
        return;
    syncer_close(&ledger->syncer);
    folder_close(&ledger->folder);
    idmap_free(&ledger->idmap);
    heldset_free(&ledger->held);
    catalog_free(&ledger->catalog);
    logscan_free(&ledger->lookup);
    logscan_free(&ledger->payloads);
    logscan_free(&ledger->compaction);
    for (size_t i = 0; i < COUNT_OF(ledger->expiry); i++)
        logscan_free(&ledger->expiry[i].scan);
    buf_free(&ledger->frame);
    free(ledger);
}

int ledger_catch_up(struct ledger *ledger, struct escrow_err *err)
{
    if (ledger->folder.writable)
        return 0;
    struct conf_ledger conf = ledger->conf;
    conf.dir = ledger->folder.dir;
    struct ledger *fresh = ledger_new(&conf, &ledger->options, err);
    if (!fresh)
        return -1;
    const struct header *known = &ledger->folder.identity, *found = &fresh->folder.identity;
    bool same_files = ledger_end(fresh) == ledger_end(ledger) &&
                      memcmp(known->uuid, found->uuid, sizeof known->uuid) == 0;
    if (same_files || ledger_recover(fresh, false, err) < 0) {
        ledger_close(&fresh);
        return same_files ? 0 : -1;
    }
    int result = ledger_end(fresh) != ledger_end(ledger);
    if (ledger_end(ledger) && strcmp(fresh->uuid, ledger->uuid) != 0)
        result = err_set(err, "the ledger %s was replaced while it was being read", conf.dir);
    if (result > 0) {
        catalog_take_names(&fresh->catalog, &ledger->catalog);
        struct ledger old = *ledger;
        *ledger = *fresh;
        *fresh = old;
    }
    ledger_close(&fresh);
    return result;
}

bool ledger_has_writer(const struct conf_ledger *conf)
{
    const struct fs *fs = &fs_real;
    int fd = folder_open_file(&(struct folder){.fs = fs, .dir = conf->dir}, FS_READ, "lock");
    if (fd < 0)
        return false;
    bool locked = fs->is_locked(fs->self, fd) > 0;
    fs->close(fs->self, fd);
    return locked;
}

const char *ledger_uuid(const struct ledger *ledger)
{
    return ledger->uuid;
}

static void apply_held(struct ledger *ledger, struct rec rec)
{
    struct ledger_held held;
    str id = ledger->options.only_held_of;
    rec_held(rec, &held);
    if (held.number >= ledger->now.next_held)
        ledger->now.next_held = held.number + 1;
    if (ledger->options.no_held || (id.ptr && !hash_equal(held.key, ledger_key(held.index, id))))
        heldset_remove(&ledger->held, held.number, rec.address);
    else
        heldset_put(&ledger->held, &held, rec.address);
}

void ledger_apply(struct ledger *ledger, struct rec rec)
{
    enum rec_type type = rec_type(rec);
    if (type == REC_HELD)
        apply_held(ledger, rec);
    else if (type == REC_RELEASE)
        heldset_remove(&ledger->held, rec_release(rec), rec.address);
    else if (type == REC_NAME || type == REC_STATE)
        catalog_put(&ledger->catalog, rec);
}

void ledger_wrote(struct ledger *ledger, const char *bytes)
{
    struct rec rec = ledger_in_frame(ledger, bytes);
    ledger_apply(ledger, rec);
    heldset_settle(&ledger->held);
    /* What is written to a snapshot stays in its memory. */
    if (!ledger->folder.writable)
        return;
    seal_note(folder_head(&ledger->folder), rec);
    ledger->written = ledger->frame_number;
}

uint32_t ledger_name_find(const struct ledger *ledger, str text)
{
    const struct kept *kept = text.ptr ? table_get(&ledger->catalog.names, hash_of(text, 0)) : NULL;
    uint32_t number = 0;
    if (kept)
        rec_name(kept_rec(kept), &number);
    return number;
}

uint32_t ledger_name(struct ledger *ledger, str text)
{
    uint32_t number = ledger_name_find(ledger, text);
    if (number || !text.ptr)
        return number;
    number = ledger->catalog.name_count + 1;
    ledger_wrote(ledger, rec_add_name(&ledger->frame, number, text));
    return number;
}

str ledger_name_text(const struct ledger *ledger, uint32_t name)
{
    if (!name)
        return STR_ABSENT;
    const struct catalog *catalog = &ledger->catalog;
    const struct kept *kept = name <= catalog->name_count ? catalog->numbered[name - 1] : NULL;
    return kept ? rec_name(kept_rec(kept), &name) : STR("(lost)");
}

static inline void add_entry(struct ledger *ledger, enum rec_type type,
                             const struct ledger_entry *entry)
{
    assert(ledger->folder.writable);
    struct rec rec = ledger_in_frame(ledger, rec_add_entry(&ledger->frame, type, entry));
    ledger->written = ledger->frame_number;
    if (!entry->id.ptr)
        return;
    unsigned shard = idmap_shard(entry->key);
    struct slot slot =
        slot_of(entry->key, ledger->folder.identity.salt, type, entry->flags, rec.address);
    seal_note_entry(folder_head(&ledger->folder), shard, slot, rec_span(rec));
    idmap_put(&ledger->idmap, shard, slot);
}

void ledger_ack(struct ledger *ledger, const struct ledger_entry *entry)
{
    add_entry(ledger, REC_ACK, entry);
}

void ledger_drop(struct ledger *ledger, const struct ledger_entry *entry)
{
    add_entry(ledger, REC_DROP, entry);
}

struct ledger_held *ledger_hold(struct ledger *ledger, const struct ledger_held *held, str payload)
{
    struct ledger_held copy = *held;
    if (!copy.number)
        copy.number = ledger->now.next_held;
    ledger_wrote(ledger, rec_add_held(&ledger->frame, &copy, payload));
    struct ledger_held *stored = ledger_held_get(ledger, copy.number);
    stored->busy = copy.busy;
    return stored;
}

void ledger_release(struct ledger *ledger, struct ledger_held *held)
{
    ledger_wrote(ledger, rec_add_release(&ledger->frame, held->number));
}

struct ledger_held *ledger_held_get(struct ledger *ledger, uint64_t number)
{
    return (struct ledger_held *)heldset_get(&ledger->held, number);
}

struct ledger_held *ledger_held_next(struct ledger *ledger, const struct ledger_held *after)
{
    return (struct ledger_held *)heldset_next(&ledger->held, after ? after->number : 0);
}

struct ledger_held *ledger_held_next_of(struct ledger *ledger, struct hash key,
                                        const struct ledger_held *after)
{
    return ledger->held.count ? ledger_held_next_at(ledger, key, after, INT64_MIN, INT64_MAX)
                              : NULL;
}

struct ledger_held *ledger_held_next_at(struct ledger *ledger, struct hash key,
                                        const struct ledger_held *after, int64_t lowest,
                                        int64_t highest)
{
    return (struct ledger_held *)heldkeys_next(heldset_keys(&ledger->held), key, after, lowest,
                                               highest);
}

struct ledger_held *ledger_held_previous_of(struct ledger *ledger, struct hash key,
                                            const struct ledger_held *before)
{
    return (struct ledger_held *)heldkeys_previous(heldset_keys(&ledger->held), key, before);
}

void ledger_state_put(struct ledger *ledger, str name, str value)
{
    ledger_wrote(ledger, rec_add_state(&ledger->frame, name, value));
}

str ledger_state_get(struct ledger *ledger, str name)
{
    const struct kept *kept = table_get(&ledger->catalog.states, hash_of(name, 0));
    str value = STR_ABSENT;
    if (kept)
        rec_state(kept_rec(kept), &value);
    return value;
}

void ledger_each_state(struct ledger *ledger, str prefix,
                       void (*visit)(void *arg, str name, str value), void *arg)
{
    size_t at = 0;
    for (const struct kept *kept; (kept = table_next(&ledger->catalog.states, &at));) {
        str value, name = rec_state(kept_rec(kept), &value);
        if (str_starts(name, prefix))
            visit(arg, name, value);
    }
}

uint64_t ledger_held_budget(const struct ledger *ledger)
{
    uint64_t usual = UINT64_C(1) << 30;
    struct statvfs disk;
    if (ledger->conf.held_budget)
        return (uint64_t)ledger->conf.held_budget;
    uint64_t share =
        statvfs(ledger->folder.dir, &disk) == 0 ? disk.f_blocks * disk.f_frsize / 10 : 0;
    return share && share < usual ? share : usual;
}

void ledger_stats(struct ledger *ledger, struct ledger_stats *stats_out)
{
    *stats_out = (struct ledger_stats){
        .ids = ledger->folder.writable ? idmap_count_acks(&ledger->idmap) : ledger->now.ids,
        .held = ledger->held.count,
        .segments = ledger->folder.count,
    };
    for (size_t i = 0; i < ledger->folder.count; i++)
        stats_out->disk_bytes += ledger->folder.segments[i].file_bytes;
}
