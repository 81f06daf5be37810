/* Little-endian numbers and counted strings, for what escrow stores. */
#ifndef BASE_PACK_H
#define BASE_PACK_H

#include <endian.h>

#include "base/buf.h"

/* Reads past the end give zeros and set `broken`, so a reader checks once, when it is done. */
struct unpack {
    str rest;
    bool broken;
};

static inline uint32_t load_u32(const char *from)
{
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return le32toh(value);
}

static inline uint64_t load_u64(const char *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return le64toh(value);
}

static inline void store_u32(char *to, uint32_t value)
{
    value = htole32(value);
    memcpy(to, &value, sizeof value);
}

static inline void store_u64(char *to, uint64_t value)
{
    value = htole64(value);
    memcpy(to, &value, sizeof value);
}

static inline void pack_u64(struct buf *out, uint64_t value)
{
    value = htole64(value);
    buf_add(out, (str){(const char *)&value, sizeof value});
}

static inline void pack_u32(struct buf *out, uint32_t value)
{
    value = htole32(value);
    buf_add(out, (str){(const char *)&value, sizeof value});
}

/* A 32-bit length, all ones for the absent string, and the bytes. */
static inline void pack_str(struct buf *out, str bytes)
{
    pack_u32(out, bytes.ptr ? (uint32_t)bytes.len : UINT32_MAX);
    buf_add(out, bytes);
}

static inline str unpack_bytes(struct unpack *in, size_t len)
{
    if (in->broken || !in->rest.ptr || in->rest.len < len) {
        in->broken = true;
        return STR_ABSENT;
    }
    str bytes = {in->rest.ptr, len};
    in->rest = str_after(in->rest, len);
    return bytes;
}

static inline uint64_t unpack_u64(struct unpack *in)
{
    uint64_t value = 0;
    str bytes = unpack_bytes(in, sizeof value);
    if (bytes.ptr)
        memcpy(&value, bytes.ptr, sizeof value);
    return le64toh(value);
}

static inline uint32_t unpack_u32(struct unpack *in)
{
    uint32_t value = 0;
    str bytes = unpack_bytes(in, sizeof value);
    if (bytes.ptr)
        memcpy(&value, bytes.ptr, sizeof value);
    return le32toh(value);
}

static inline str unpack_str(struct unpack *in)
{
    uint32_t len = unpack_u32(in);
    return len == UINT32_MAX ? STR_ABSENT : unpack_bytes(in, len);
}

#endif
