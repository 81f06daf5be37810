#include "ledger/seal.h"

#include "base/mem.h"
#include "base/pack.h"
#include "ledger/catalog.h"
#include "ledger/logscan.h"

enum {
    AT_END = IDMAP_SHARDS * 8,
    AT_SUMMARY_BYTES = AT_END + 8,
    AT_SUMMARY_SUM = AT_END + 16,
    AT_TALLY = AT_END + 24,
    AT_SUM = AT_END + 56,
    FOOTER_BYTES = AT_SUM + 8,
    WRITE_BYTES = 256 << 10,
};

struct seal {
    char footer[FOOTER_BYTES];
};

static size_t summarised_bytes(struct rec rec)
{
    return rec_type(rec) == REC_HELD ? REC_HELD_BYTES : rec_span(rec);
}

static void summarise(struct buf *summary, struct rec rec)
{
    pack_u64(summary, rec.address);
    size_t start = summary->len;
    buf_add(summary, (str){rec.bytes, summarised_bytes(rec)});
    /* Unsigned, so that repair cannot take the copy for a record. */
    memset(summary->ptr + start, 0, 4);
    memset(summary->ptr + start + 10, 0, 2);
}

bool seal_summary_next(str *summary, struct rec *rec_out)
{
    if (summary->len < 8 + REC_LEAST_BYTES)
        return false;
    struct rec rec = {summary->ptr + 8, load_u64(summary->ptr)};
    if (summarised_bytes(rec) > summary->len - 8 || !rec_well_formed(rec))
        return false;
    *summary = str_after(*summary, 8 + summarised_bytes(rec));
    *rec_out = rec;
    return true;
}

void seal_note(struct segment *segment, struct rec rec)
{
    struct digest *digest = segment->digest;
    if (rec_type(rec) != REC_STATE) {
        summarise(&digest->summary, rec);
        return;
    }
    str value;
    struct hash key = hash_of(rec_state(rec, &value), 0);
    struct kept *old = table_get(&digest->states, key);
    table_put(&digest->states, key, kept_new(rec));
    free(old);
}

static void add_summary(struct buf *out, const struct digest *digest)
{
    buf_add(out, buf_str(&digest->summary));
    size_t at = 0;
    for (const struct kept *kept; (kept = table_next(&digest->states, &at));)
        summarise(out, kept_rec(kept));
}

void seal_expect(struct segment *segment, uint64_t bytes)
{
    size_t room = (size_t)(bytes / REC_ENTRY_BYTES / IDMAP_SHARDS * HINT_BYTES * 5 / 4);
    for (unsigned shard = 0; shard < IDMAP_SHARDS; shard++) {
        struct buf *hints = &segment->digest->hints[shard];
        if (hints->cap < room)
            hints->ptr = mem_resize(hints->ptr, hints->cap = room, 1);
    }
}

void seal_pass_digest(struct segment *segment, struct segment *from)
{
    struct digest *digest = segment->digest = from->digest;
    from->digest = NULL;
    for (unsigned shard = 0; shard < IDMAP_SHARDS; shard++)
        digest->hints[shard].len = 0;
    buf_free(&digest->summary);
    kept_free_all(&digest->states);
}

void seal_unload(struct segment *segment)
{
    struct digest *digest = segment->digest;
    if (digest) {
        for (unsigned shard = 0; shard < IDMAP_SHARDS; shard++)
            buf_free(&digest->hints[shard]);
        buf_free(&digest->summary);
        kept_free_all(&digest->states);
    }
    free(digest);
    free(segment->seal);
    segment->digest = NULL;
    segment->seal = NULL;
}

int seal_write(struct folder *folder, struct segment *segment)
{
    const struct fs *fs = folder->fs;
    uint64_t salt = folder->identity.salt, offset = segment_offset(segment, segment->end);
    char footer[FOOTER_BYTES];
    struct buf out = {0};
    size_t count = 0;
    int result = 0;
    for (size_t shard = 0; shard < IDMAP_SHARDS && result == 0; shard++) {
        str hints = buf_str(&segment->digest->hints[shard]);
        count += hints.len / HINT_BYTES;
        store_u32(footer + shard * 8, (uint32_t)count);
        store_u32(footer + shard * 8 + 4, (uint32_t)format_sum(hints, salt));
        buf_add(&out, hints);
        if (out.len >= WRITE_BYTES) {
            result = fs->write(fs->self, segment->fd, buf_str(&out), offset);
            offset += out.len;
            out.len = 0;
        }
    }
    if (result == 0) {
        size_t start = out.len;
        add_summary(&out, segment->digest);
        store_u64(footer + AT_END, segment->end);
        store_u64(footer + AT_SUMMARY_BYTES, out.len - start);
        store_u64(footer + AT_SUMMARY_SUM, format_sum(str_after(buf_str(&out), start), salt));
        for (size_t i = 0; i <= LIFETIME_FOREVER; i++)
            store_u64(footer + AT_TALLY + i * 8, segment->tally.count[i]);
        store_u64(footer + AT_TALLY + 24, segment->tally.bytes);
        store_u64(footer + AT_SUM, ~format_sum((str){footer, AT_SUM}, salt));
        buf_add(&out, (str){footer, sizeof footer});
        result = fs->write(fs->self, segment->fd, buf_str(&out), offset);
    }
    if (result == 0)
        segment->file_bytes = offset + out.len;
    buf_free(&out);
    return result;
}

/* The number of hints in the shards before this one. */
static uint64_t hints_before(const struct seal *seal, size_t shard)
{
    return shard ? load_u32(seal->footer + (shard - 1) * 8) : 0;
}

static uint64_t hints_offset(const struct segment *segment, const struct seal *seal, size_t shard)
{
    return segment_offset(segment, segment->end) + hints_before(seal, shard) * HINT_BYTES;
}

static bool fits(const struct seal *seal, const struct segment *segment)
{
    for (size_t shard = 0; shard < IDMAP_SHARDS; shard++)
        if (hints_before(seal, shard) > hints_before(seal, shard + 1))
            return false;
    uint64_t summary_bytes = load_u64(seal->footer + AT_SUMMARY_BYTES);
    return load_u64(seal->footer + AT_END) == segment->end && summary_bytes < segment->file_bytes &&
           hints_offset(segment, seal, IDMAP_SHARDS) + summary_bytes + FOOTER_BYTES ==
               segment->file_bytes;
}

int seal_load(struct folder *folder, struct segment *segment, struct escrow_err *err)
{
    struct seal seal;
    if (segment->file_bytes < FOOTER_BYTES)
        return 0;
    int64_t count = folder_read(folder, segment, seal.footer, FOOTER_BYTES,
                                segment->file_bytes - FOOTER_BYTES, err);
    if (count < FOOTER_BYTES || !fits(&seal, segment))
        return count < 0 ? -1 : 0;
    uint64_t sum = format_sum((str){seal.footer, AT_SUM}, folder->identity.salt);
    if (load_u64(seal.footer + AT_SUM) != ~sum)
        return 0;
    seal_unload(segment);
    segment->seal = memcpy(mem_alloc(sizeof seal), &seal, sizeof seal);
    for (size_t i = 0; i <= LIFETIME_FOREVER; i++)
        segment->tally.count[i] = load_u64(seal.footer + AT_TALLY + i * 8);
    segment->tally.bytes = load_u64(seal.footer + AT_TALLY + 24);
    return 1;
}

int seal_rebuild(struct folder *folder, struct segment *segment, struct escrow_err *err)
{
    struct segment built = {.digest = mem_zalloc(1, sizeof *built.digest)};
    struct logscan scan = {.address = segment->base};
    struct rec rec;
    int result;
    while ((result = logscan_expect(&scan, folder, segment, &rec, err)) > 0) {
        enum rec_type type = rec_type(rec);
        if (rec_is_entry(rec)) {
            struct ledger_entry entry;
            rec_entry(rec, &entry);
            struct slot slot =
                slot_of(entry.key, folder->identity.salt, type, entry.flags, rec.address);
            if (entry.id.ptr)
                seal_note_entry(&built, idmap_shard(entry.key), slot, rec_span(rec));
        } else if (type != REC_COMMIT && type != REC_GAP) {
            seal_note(&built, rec);
        }
    }
    logscan_free(&scan);
    seal_unload(result < 0 ? &built : segment);
    if (result == 0) {
        segment->digest = built.digest;
        segment->tally = built.tally;
    }
    return result;
}

size_t seal_hint_count(const struct segment *segment, unsigned shard)
{
    if (segment->digest)
        return segment->digest->hints[shard].len / HINT_BYTES;
    return hints_before(segment->seal, shard + 1) - hints_before(segment->seal, shard);
}

/* 1 when the low half of the sum is right. */
static int read_part(struct folder *folder, struct segment *segment, uint64_t offset, size_t len,
                     uint32_t sum, struct buf *out, struct escrow_err *err)
{
    out->len = 0;
    int64_t count = len ? folder_read(folder, segment, buf_reserve(out, len), len, offset, err) : 0;
    if (count < 0)
        return -1;
    out->len = (size_t)count;
    return out->len == len && (uint32_t)format_sum(buf_str(out), folder->identity.salt) == sum;
}

int seal_hints(struct folder *folder, struct segment *segment, unsigned shard, struct buf *room,
               str *hints_out, struct escrow_err *err)
{
    if (segment->digest) {
        *hints_out = buf_str(&segment->digest->hints[shard]);
        return 1;
    }
    int result = read_part(folder, segment, hints_offset(segment, segment->seal, shard),
                           seal_hint_count(segment, shard) * HINT_BYTES,
                           load_u32(segment->seal->footer + (size_t)shard * 8 + 4), room, err);
    *hints_out = buf_str(room);
    return result;
}

int seal_summary(struct folder *folder, struct segment *segment, struct buf *summary_out,
                 struct escrow_err *err)
{
    if (segment->digest) {
        summary_out->len = 0;
        add_summary(summary_out, segment->digest);
        return 1;
    }
    const struct seal *seal = segment->seal;
    return read_part(folder, segment, hints_offset(segment, seal, IDMAP_SHARDS),
                     load_u64(seal->footer + AT_SUMMARY_BYTES),
                     load_u32(seal->footer + AT_SUMMARY_SUM), summary_out, err);
}
