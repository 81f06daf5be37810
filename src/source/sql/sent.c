#include "source/sql/sent.h"

#include <xxhash.h>

#include "base/mem.h"
#include "source/sql/journal.h"

enum {
    TAG_FREE,
    TAG_REMOVED,
    SPARE_SLOTS = 1024,
    SPARE_ENTRIES = 10000, /* dead ones that are not worth a rewrite */
};

/* A bit for each place in the journal. */
struct places {
    uint64_t *words;
    size_t count;
};

struct sent {
    const struct fs *fs;
    char *path;
    struct journal *journal;
    uint64_t count, entries;
    struct places live;   /* each ID's latest entry, unless that is SENT_NOTHING */
    struct places unseen; /* those of them that the pass has not come by */
    bool passing, was_cut;
    /* Open addressing from an ID to its live place. A tag spares most reads of the wrong entry. */
    uint16_t *tags;
    uint32_t *slots;
    size_t size, used; /* the size is 0 until a look-up needs the table */
    int failed;        /* while opening */
    struct escrow_err *err;
};

static void include(struct places *places, uint32_t place)
{
    size_t word = place / 64, count = word + word / 8 + 64;
    if (word >= places->count) {
        places->words = mem_resize(places->words, count, sizeof *places->words);
        memset(places->words + places->count, 0, (count - places->count) * sizeof *places->words);
        places->count = count;
    }
    places->words[word] |= UINT64_C(1) << place % 64;
}

static void exclude(struct places *places, uint32_t place)
{
    if (place / 64 < places->count)
        places->words[place / 64] &= ~(UINT64_C(1) << place % 64);
}

/* Reads the entry of the first place from *at on, and moves past it. */
static bool next_entry(struct sent *sent, const struct places *places, uint64_t *at,
                       struct journal_entry *entry_out)
{
    for (; *at / 64 < places->count; *at += 64 - *at % 64) {
        uint64_t word = places->words[*at / 64] >> *at % 64;
        if (word) {
            *at += (uint64_t)__builtin_ctzll(word) + 1;
            journal_read(sent->journal, (uint32_t)(*at - 1), entry_out);
            return true;
        }
    }
    return false;
}

static size_t home_of(const struct sent *sent, str id, uint16_t *tag_out)
{
    uint64_t hash = XXH3_64bits(id.ptr, id.len);
    *tag_out = (uint16_t)hash > TAG_REMOVED ? (uint16_t)hash : UINT16_MAX;
    return (size_t)((hash >> 32) * sent->size >> 32);
}

static size_t after(const struct sent *sent, size_t slot)
{
    return slot + 1 == sent->size ? 0 : slot + 1;
}

/* From the journal, so that the old table and the new are never in memory together. */
static void rebuild(struct sent *sent)
{
    free(sent->tags);
    free(sent->slots);
    sent->size = sent->count * 10 / 7 + SPARE_SLOTS;
    sent->tags = mem_zalloc(sent->size, sizeof *sent->tags);
    sent->slots = mem_zalloc(sent->size, sizeof *sent->slots);
    sent->used = sent->count;
    struct journal_entry entry;
    for (uint64_t at = 0; next_entry(sent, &sent->live, &at, &entry);) {
        uint16_t tag;
        size_t slot = home_of(sent, entry.id, &tag);
        while (sent->tags[slot] != TAG_FREE)
            slot = after(sent, slot);
        sent->tags[slot] = tag;
        sent->slots[slot] = entry.place;
    }
}

/* Where an ID is in the table, or would go. */
struct spot {
    size_t slot;
    uint16_t tag;
    uint64_t state;
};

static struct spot find(struct sent *sent, str id)
{
    if (sent->used >= sent->size / 10 * 9)
        rebuild(sent);
    struct spot spot = {.state = SENT_NOTHING};
    for (spot.slot = home_of(sent, id, &spot.tag); sent->tags[spot.slot] != TAG_FREE;
         spot.slot = after(sent, spot.slot)) {
        if (sent->tags[spot.slot] != spot.tag)
            continue;
        struct journal_entry entry;
        journal_read(sent->journal, sent->slots[spot.slot], &entry);
        if (str_equal(entry.id, id)) {
            spot.state = entry.state;
            break;
        }
    }
    return spot;
}

/* Makes the entry at `place` the latest of the spot's ID. */
static void settle(struct sent *sent, struct spot spot, uint32_t place, uint64_t state)
{
    sent->entries++;
    if (spot.state != SENT_NOTHING) {
        exclude(&sent->live, sent->slots[spot.slot]);
        sent->tags[spot.slot] = TAG_REMOVED;
        sent->count--;
    }
    if (state != SENT_NOTHING) {
        include(&sent->live, place);
        sent->used += spot.state == SENT_NOTHING;
        sent->tags[spot.slot] = spot.tag;
        sent->slots[spot.slot] = place;
        sent->count++;
    }
}

uint64_t sent_swap(struct sent *sent, str id, uint64_t state)
{
    struct spot spot = find(sent, id);
    if (spot.state != SENT_NOTHING)
        exclude(&sent->unseen, sent->slots[spot.slot]);
    if (spot.state != state)
        settle(sent, spot, journal_add(sent->journal, id, state), state);
    return spot.state;
}

void sent_add(struct sent *sent, str id, uint64_t state)
{
    include(&sent->live, journal_add(sent->journal, id, state));
    sent->count++;
    sent->entries++;
    sent->size = 0;
}

static void replay(void *arg, const struct journal_entry *entry, uint64_t sequence)
{
    (void)sequence;
    settle(arg, find(arg, entry->id), entry->place, entry->state);
}

static void doubt(void *arg, const struct journal_entry *entry, uint64_t sequence)
{
    struct sent *sent = arg;
    uint64_t state = find(sent, entry->id).state;
    (void)sequence;
    if (sent->failed || state == SENT_DOUBT || state == SENT_DOUBT_DELETE)
        return;
    sent_swap(sent, entry->id, state >= SENT_FIRST_HASH ? SENT_DOUBT : SENT_DOUBT_DELETE);
    /* Under the old sequence, so that after another crash the doubting starts over. */
    if (sent_wants_sync(sent))
        sent->failed = journal_write(sent->journal, journal_sequence(sent->journal), sent->err);
}

struct sent *sent_open(const struct fs *fs, const char *path, uint64_t confirmed,
                       struct escrow_err *err)
{
    struct journal *journal = journal_open(fs, path, err);
    if (!journal)
        return NULL;
    struct sent *sent = mem_alloc(sizeof *sent);
    uint64_t last = journal_sequence(journal);
    *sent = (struct sent){.fs = fs,
                          .path = mem_text(str_of(path)),
                          .journal = journal,
                          .was_cut = last < confirmed,
                          .err = err};
    journal_each(journal, 0, replay, sent);
    journal_each(journal, sent->was_cut ? 0 : confirmed + 1, doubt, sent);
    if (sent->failed || journal_write(journal, sent->was_cut ? confirmed : last, err) < 0)
        sent_close(&sent);
    return sent;
}

void sent_close(struct sent **handle)
{
    struct sent *sent = *handle;
    *handle = NULL;
    if (!sent)
        return;
    journal_close(&sent->journal);
    free(sent->live.words);
    free(sent->unseen.words);
    free(sent->tags);
    free(sent->slots);
    free(sent->path);
    free(sent);
}

bool sent_was_cut(const struct sent *sent)
{
    return sent->was_cut;
}

uint64_t sent_count(const struct sent *sent)
{
    return sent->count;
}

uint64_t sent_state_of(str document)
{
    uint64_t hash = XXH3_64bits(document.ptr, document.len);
    return hash < SENT_FIRST_HASH ? ~hash : hash;
}

bool sent_wants_sync(const struct sent *sent)
{
    return journal_unwritten_bytes(sent->journal) >= JOURNAL_BLOCK_BYTES;
}

int sent_sync(struct sent *sent, struct escrow_err *err)
{
    bool changed = journal_unwritten_bytes(sent->journal) > 0;
    return journal_write(sent->journal, sent_sequence(sent) + changed, err);
}

uint64_t sent_sequence(const struct sent *sent)
{
    return journal_sequence(sent->journal);
}

void sent_start_pass(struct sent *sent)
{
    sent_end_pass(sent);
    sent->passing = true;
    sent->unseen.count = sent->live.count;
    sent->unseen.words = mem_zalloc(sent->live.count + 1, sizeof *sent->live.words);
    if (sent->live.count)
        memcpy(sent->unseen.words, sent->live.words, sent->live.count * sizeof *sent->live.words);
}

void sent_end_pass(struct sent *sent)
{
    free(sent->unseen.words);
    sent->unseen = (struct places){0};
    sent->passing = false;
}

uint64_t sent_next_unseen(struct sent *sent, uint64_t *at, str *id_out)
{
    struct journal_entry entry;
    if (!next_entry(sent, &sent->unseen, at, &entry))
        return SENT_NOTHING;
    *id_out = entry.id;
    return entry.state;
}

static int copy_live(struct sent *sent, struct journal *fresh, struct escrow_err *err)
{
    uint64_t sequence = sent_sequence(sent);
    struct journal_entry entry;
    for (uint64_t at = 0; next_entry(sent, &sent->live, &at, &entry);) {
        journal_add(fresh, entry.id, entry.state);
        if (journal_unwritten_bytes(fresh) >= JOURNAL_BLOCK_BYTES &&
            journal_write(fresh, sequence, err) < 0)
            return -1;
    }
    /* The old journal's write tells whether any read of it failed. */
    if (journal_write(sent->journal, sequence, err) < 0 || journal_write(fresh, sequence, err) < 0)
        return -1;
    return journal_replace(fresh, sent->path, err);
}

int sent_compact(struct sent **handle, uint64_t confirmed, struct escrow_err *err)
{
    struct sent *sent = *handle;
    if (sent->entries < 2 * sent->count + SPARE_ENTRIES || sent->passing ||
        journal_unwritten_bytes(sent->journal) || confirmed != sent_sequence(sent))
        return 0;
    char *path = mem_text(str_of(sent->path)), *draft = mem_printf("%s.new", path);
    const struct fs *fs = sent->fs;
    fs->remove(fs->self, draft);
    struct journal *fresh = journal_open(fs, draft, err);
    int result = fresh ? copy_live(sent, fresh, err) : -1;
    journal_close(&fresh);
    fs->remove(fs->self, draft);
    if (result == 0) {
        sent_close(handle);
        result = (*handle = sent_open(fs, path, confirmed, err)) ? 0 : -1;
    }
    free(draft);
    free(path);
    return result;
}
