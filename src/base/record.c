#include "base/record.h"

#include "base/table.h"

#define EXCERPT_HEADER STR("escrow.excerpt")

void record_pack(struct buf *out, const struct record *record)
{
    pack_str(out, record->topic);
    pack_u32(out, (uint32_t)record->partition);
    pack_u32(out, record->flags);
    pack_u64(out, (uint64_t)record->offset);
    pack_u64(out, (uint64_t)record->time_ms);
    pack_str(out, record->key);
    pack_str(out, record->value);
    pack_str(out, record->headers);
}

void record_unpack(struct unpack *in, struct record *record_out)
{
    record_out->topic = unpack_str(in);
    record_out->partition = (int32_t)unpack_u32(in);
    record_out->flags = unpack_u32(in);
    record_out->offset = (int64_t)unpack_u64(in);
    record_out->time_ms = (int64_t)unpack_u64(in);
    record_out->key = unpack_str(in);
    record_out->value = unpack_str(in);
    record_out->headers = unpack_str(in);
}

str record_header(const struct record *record, str name)
{
    str found = STR_ABSENT;
    struct unpack in = {.rest = record->headers};
    while (in.rest.len && !in.broken) {
        bool wanted = str_equal(unpack_str(&in), name);
        str value = unpack_str(&in);
        if (wanted)
            found = value;
    }
    return found;
}

void excerpt_pack(struct buf *headers, const struct excerpt *excerpt)
{
    struct buf value = {0};
    pack_u32(&value, excerpt->ordinal);
    pack_u32(&value, excerpt->writes_before);
    pack_u32(&value, (uint32_t)excerpt->is_delete | (uint32_t)excerpt->json_key << 1);
    pack_u64(&value, excerpt->hash);
    pack_u64(&value, excerpt->id_hash);
    pack_str(&value, excerpt->key);
    pack_str(&value, excerpt->unchanged);
    pack_u32(&value, excerpt->table);
    pack_str(headers, EXCERPT_HEADER);
    pack_str(headers, buf_str(&value));
    buf_free(&value);
}

struct excerpt excerpt_of(const struct record *record)
{
    struct unpack in = {.rest = record_header(record, EXCERPT_HEADER)};
    struct excerpt excerpt = {.ordinal = unpack_u32(&in)};
    excerpt.writes_before = unpack_u32(&in);
    uint32_t flags = unpack_u32(&in);
    excerpt.is_delete = flags & 1;
    excerpt.json_key = flags & 2;
    excerpt.hash = unpack_u64(&in);
    excerpt.id_hash = unpack_u64(&in);
    excerpt.key = unpack_str(&in);
    excerpt.unchanged = unpack_str(&in);
    excerpt.table = unpack_u32(&in);
    return excerpt;
}

uint64_t record_hash(const struct record *record)
{
    if (record->flags & RECORD_EXCERPT)
        return excerpt_of(record).hash;
    uint64_t time = record->flags & RECORD_TIMELESS ? 0 : (uint64_t)record->time_ms;
    uint64_t hash = hash_of(record->value, hash_of(record->key, time).lo).lo;
    return record->headers.len ? hash_of(record->headers, hash).lo : hash;
}
