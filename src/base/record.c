#include "base/record.h"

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
