#include "ledger/format.h"

#include <assert.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static const char magic[8] = {'E', 'S', 'C', 'R', 'O', 'W', 'L', 'G'};

enum {
    STATE_REMOVED = 1,
    RELEASE_BYTES = 24,
    HAS_POSITION = 64, /* beside the ledger_flags: the rest of an entry's position follows it */
    POSITION_BYTES = 16,
};

uint64_t format_sum(str bytes, uint64_t salt)
{
    return XXH3_64bits_withSeed(bytes.ptr ? bytes.ptr : "", bytes.len, salt);
}

void header_encode(char to[HEADER_BYTES], const struct header *header)
{
    memcpy(to, magic, sizeof magic);
    store_u64(to + 8, header->format);
    memcpy(to + 16, header->uuid, sizeof header->uuid);
    store_u64(to + 32, header->salt);
    store_u64(to + 40, header->base);
    store_u64(to + 48, header->durable);
    store_u64(to + 56, format_sum((str){to, 56}, 0));
}

bool header_decode(const char from[HEADER_BYTES], struct header *header_out)
{
    header_out->format = load_u32(from + 8);
    memcpy(header_out->uuid, from + 16, sizeof header_out->uuid);
    header_out->salt = load_u64(from + 32);
    header_out->base = load_u64(from + 40);
    header_out->durable = load_u64(from + 48);
    return memcmp(from, magic, sizeof magic) == 0 &&
           load_u64(from + 56) == format_sum((str){from, 56}, 0);
}

static inline char *start(struct buf *out, enum rec_type type, uint32_t flags, size_t size)
{
    assert(size <= REC_MOST_BYTES);
    size_t span = (size + 7) & ~(size_t)7;
    char *to = buf_reserve(out, span);
    out->len += span;
    store_u64(to + span - 8, 0);
    store_u64(to, (uint64_t)size << 32);
    store_u64(to + 8, type | (flags & 0xff) << 8);
    return to;
}

static inline char *copy(char *to, str bytes)
{
    if (bytes.len)
        memcpy(to, bytes.ptr, bytes.len);
    return to + bytes.len;
}

static inline uint32_t stored_length(str bytes)
{
    return bytes.ptr ? (uint32_t)bytes.len : UINT32_MAX;
}

static inline str stored_str(const char *length, const char *bytes)
{
    uint32_t len = load_u32(length);
    return len == UINT32_MAX ? STR_ABSENT : (str){bytes, len};
}

/* From `offset` to the end of the record. */
static inline str rest_of(struct rec rec, size_t offset)
{
    return (str){rec.bytes + offset, load_u32(rec.bytes + 4) - offset};
}

char *rec_add_entry(struct buf *out, enum rec_type type, const struct ledger_entry *entry)
{
    str reason = type == REC_DROP ? entry->reason : STR_ABSENT;
    size_t size = REC_ENTRY_BYTES + entry->id.len + entry->routing.len + reason.len;
    bool has_position = entry->ordinal || entry->epoch ||
                        (entry->flags & LEDGER_ORDERED && entry->own_version != entry->version);
    size_t position_bytes = has_position ? POSITION_BYTES : 0;
    size_t digest_bytes = entry->flags & LEDGER_HEARD ? sizeof entry->digest : 0;
    char *to = start(out, type, entry->flags | (has_position ? HAS_POSITION : 0),
                     size + position_bytes + digest_bytes);
    if (has_position) {
        store_u32(to + size, entry->ordinal);
        store_u32(to + size + 4, entry->epoch);
        store_u64(to + size + 8, (uint64_t)entry->own_version);
    }
    if (digest_bytes)
        store_u64(to + size + position_bytes, entry->digest);
    store_u32(to + 12, entry->flow);
    store_u32(to + 16, entry->source);
    store_u32(to + 20, entry->index);
    store_u32(to + 24, entry->concrete);
    store_u32(to + 28, entry->attempts);
    store_u64(to + 32, (uint64_t)entry->offset);
    store_u64(to + 40, (uint64_t)entry->version);
    store_u64(to + 48, (uint64_t)entry->seq_no);
    store_u64(to + 56, (uint64_t)entry->primary_term);
    store_u64(to + 64, (uint64_t)entry->time_ms);
    store_u32(to + 72, stored_length(entry->id));
    store_u32(to + 76, stored_length(entry->routing));
    copy(copy(copy(to + REC_ENTRY_BYTES, entry->id), entry->routing), reason);
    return to;
}

void rec_entry(struct rec rec, struct ledger_entry *entry_out)
{
    const char *from = rec.bytes;
    str id = stored_str(from + 72, from + REC_ENTRY_BYTES);
    str routing = stored_str(from + 76, from + REC_ENTRY_BYTES + id.len);
    str reason = rest_of(rec, REC_ENTRY_BYTES + id.len + routing.len);
    bool has_digest = from[9] & LEDGER_HEARD && reason.len >= sizeof entry_out->digest;
    reason.len -= has_digest ? sizeof entry_out->digest : 0;
    const char *digest = reason.ptr + reason.len;
    bool has_position = from[9] & HAS_POSITION && reason.len >= POSITION_BYTES;
    reason.len -= has_position ? POSITION_BYTES : 0;
    const char *position = reason.ptr + reason.len;
    *entry_out = (struct ledger_entry){
        .digest = has_digest ? load_u64(digest) : 0,
        .ordinal = has_position ? load_u32(position) : 0,
        .epoch = has_position ? load_u32(position + 4) : 0,
        .own_version = (int64_t)load_u64(has_position ? position + 8 : from + 40),
        .key = {0, 0},
        .flags = 0,
        .flow = load_u32(from + 12),
        .source = load_u32(from + 16),
        .index = load_u32(from + 20),
        .concrete = load_u32(from + 24),
        .attempts = load_u32(from + 28),
        .offset = (int64_t)load_u64(from + 32),
        .version = (int64_t)load_u64(from + 40),
        .seq_no = (int64_t)load_u64(from + 48),
        .primary_term = (int64_t)load_u64(from + 56),
        .time_ms = (int64_t)load_u64(from + 64),
        .id = id,
        .routing = routing,
        .reason = reason.len ? reason : STR_ABSENT,
    };
    /* Stored side by side, the halves go through the stack, and the CPU waits for the hash. */
    struct hash key = id.ptr ? ledger_key(load_u32(from + 20), id) : (struct hash){0};
    entry_out->key.lo = key.lo;
    entry_out->flags = (unsigned char)from[9] & ~HAS_POSITION;
    entry_out->key.hi = key.hi;
}

/* Between a held change's key and what its record has, in either direction. */
static inline struct hash turn_key(uint32_t index, struct hash key)
{
    return key.lo || key.hi ? ledger_key_within(index, key) : key;
}

char *rec_add_held(struct buf *out, const struct ledger_held *held, str payload)
{
    char *to = start(out, REC_HELD, 0, REC_HELD_BYTES + payload.len);
    store_u32(to + 12, held->flow);
    store_u32(to + 16, held->source);
    store_u32(to + 20, held->index);
    store_u32(to + 24, held->cause);
    store_u32(to + 28, (held->flags & 0xff) | held->epoch << 8);
    store_u32(to + 32, held->attempts);
    store_u32(to + 36, held->ordinal);
    store_u64(to + 40, held->number);
    struct hash key = turn_key(held->index, held->key);
    store_u64(to + 48, key.lo);
    store_u64(to + 56, key.hi);
    store_u64(to + 64, (uint64_t)held->offset);
    store_u64(to + 72, (uint64_t)held->version);
    store_u64(to + 80, (uint64_t)held->time_ms);
    store_u64(to + 88, (uint64_t)held->retry_ms);
    copy(to + REC_HELD_BYTES, payload);
    return to;
}

void rec_held(struct rec rec, struct ledger_held *held_out)
{
    const char *from = rec.bytes;
    *held_out = (struct ledger_held){
        .flow = load_u32(from + 12),
        .source = load_u32(from + 16),
        .index = load_u32(from + 20),
        .cause = load_u32(from + 24),
        .flags = (unsigned char)from[28],
        .epoch = load_u32(from + 28) >> 8,
        .attempts = load_u32(from + 32),
        .ordinal = load_u32(from + 36),
        .number = load_u64(from + 40),
        .key =
            turn_key(load_u32(from + 20), (struct hash){load_u64(from + 48), load_u64(from + 56)}),
        .offset = (int64_t)load_u64(from + 64),
        .version = (int64_t)load_u64(from + 72),
        .time_ms = (int64_t)load_u64(from + 80),
        .retry_ms = (int64_t)load_u64(from + 88),
        .bytes = load_u32(from + 4) - REC_HELD_BYTES,
    };
}

str rec_held_payload(struct rec rec)
{
    return rest_of(rec, REC_HELD_BYTES);
}

char *rec_add_release(struct buf *out, uint64_t number)
{
    char *to = start(out, REC_RELEASE, 0, RELEASE_BYTES);
    store_u64(to + 16, number);
    return to;
}

uint64_t rec_release(struct rec rec)
{
    return load_u64(rec.bytes + 16);
}

char *rec_add_name(struct buf *out, uint32_t number, str text)
{
    char *to = start(out, REC_NAME, 0, 16 + text.len);
    store_u32(to + 12, number);
    copy(to + 16, text);
    return to;
}

str rec_name(struct rec rec, uint32_t *number_out)
{
    *number_out = load_u32(rec.bytes + 12);
    return rest_of(rec, 16);
}

char *rec_add_state(struct buf *out, str name, str value)
{
    char *to = start(out, REC_STATE, value.ptr ? 0 : STATE_REMOVED, 16 + name.len + value.len);
    store_u32(to + 12, (uint32_t)name.len);
    copy(copy(to + 16, name), value);
    return to;
}

str rec_state(struct rec rec, str *value_out)
{
    str name = {rec.bytes + 16, load_u32(rec.bytes + 12)};
    *value_out = rec.bytes[9] & STATE_REMOVED ? STR_ABSENT : rest_of(rec, 16 + name.len);
    return name;
}

char *rec_add_commit(struct buf *out, const struct commit *commit)
{
    char *to = start(out, REC_COMMIT, 0, REC_COMMIT_BYTES);
    store_u32(to + 12, commit->names);
    store_u64(to + 16, commit->address);
    store_u64(to + 24, commit->chain);
    store_u64(to + 32, commit->durable);
    store_u64(to + 40, commit->first);
    store_u64(to + 48, commit->expired[LIFETIME_DELETES]);
    store_u64(to + 56, commit->expired[LIFETIME_EXPIRING]);
    store_u64(to + 64, commit->next_held);
    store_u64(to + 72, commit->ids);
    store_u64(to + 80, commit->indexed);
    return to;
}

void rec_commit(struct rec rec, struct commit *commit_out)
{
    const char *from = rec.bytes;
    *commit_out = (struct commit){
        .names = load_u32(from + 12),
        .address = load_u64(from + 16),
        .chain = load_u64(from + 24),
        .durable = load_u64(from + 32),
        .first = load_u64(from + 40),
        .expired = {load_u64(from + 48), load_u64(from + 56)},
        .next_held = load_u64(from + 64),
        .ids = load_u64(from + 72),
        .indexed = load_u64(from + 80),
    };
}

char *rec_add_gap(struct buf *out, uint64_t bytes)
{
    char *to = start(out, REC_GAP, 0, REC_LEAST_BYTES);
    store_u32(to + 12, (uint32_t)(bytes / 8));
    return to;
}

uint64_t rec_gap(struct rec rec)
{
    return (uint64_t)load_u32(rec.bytes + 12) * 8;
}

/* Bytes 8-11 as they should be. */
static inline uint32_t guarded(struct rec rec, uint64_t salt)
{
    uint64_t shape = load_u32(rec.bytes + 4) | (uint64_t)rec_type(rec) << 32;
    return (load_u32(rec.bytes + 8) & 0xffff) | (uint32_t)((shape ^ salt) * FORMAT_PRIME >> 48)
                                                    << 16;
}

static inline uint64_t sum_of(struct rec rec, uint64_t salt)
{
    return XXH3_64bits_withSeed(rec.bytes + 4, rec_span(rec) - 4, salt);
}

uint64_t rec_sign(char *bytes, size_t len, uint64_t salt, uint64_t chain)
{
    /* Two passes: hashing bytes that were stored a moment ago would stall the CPU. */
    for (char *at = bytes; at < bytes + len; at += rec_span((struct rec){at, 0}))
        store_u32(at + 8, guarded((struct rec){at, 0}, salt));
    for (char *at = bytes; at < bytes + len; at += rec_span((struct rec){at, 0})) {
        uint64_t sum = sum_of((struct rec){at, 0}, salt);
        store_u32(at, (uint32_t)sum);
        chain = format_chain(chain, sum);
    }
    return chain;
}

bool rec_plausible(struct rec rec, uint64_t salt)
{
    uint32_t size = load_u32(rec.bytes + 4);
    return size >= REC_LEAST_BYTES && size <= REC_MOST_BYTES &&
           load_u32(rec.bytes + 8) == guarded(rec, salt);
}

bool rec_well_formed(struct rec rec)
{
    const char *from = rec.bytes;
    uint64_t size = load_u32(from + 4);
    /* Every name took a record, which bounds their numbers and so the memory for them. */
    bool sane_name = load_u32(from + 12) <= rec.address / REC_LEAST_BYTES + 1;
    switch (rec_type(rec)) {
    case REC_ACK:
    case REC_DROP:
        return size >= REC_ENTRY_BYTES &&
               size - REC_ENTRY_BYTES >=
                   (uint64_t)stored_str(from + 72, from).len + stored_str(from + 76, from).len;
    case REC_HELD:
        return size >= REC_HELD_BYTES;
    case REC_RELEASE:
        return size == RELEASE_BYTES;
    case REC_NAME:
        return size >= 16 && load_u32(from + 12) > 0 && sane_name;
    case REC_STATE:
        return size >= 16 && size - 16 >= load_u32(from + 12);
    case REC_COMMIT:
        return size == REC_COMMIT_BYTES && sane_name && load_u64(from + 16) == rec.address &&
               load_u64(from + 32) <= rec.address && load_u64(from + 40) <= rec.address;
    case REC_GAP:
        return size == REC_LEAST_BYTES && rec_gap(rec) >= REC_LEAST_BYTES;
    }
    return false;
}

bool rec_intact(struct rec rec, uint64_t salt, uint64_t *sum_out)
{
    *sum_out = sum_of(rec, salt);
    return (uint32_t)*sum_out == load_u32(rec.bytes) && rec_well_formed(rec);
}
