/* Protobuf's wire format: tags and the values after them. */
#ifndef PROTOBUF_WIRE_H
#define PROTOBUF_WIRE_H

#include "protobuf/proto.h"

enum wire {
    WIRE_VARINT,
    WIRE_64_BITS,
    WIRE_BYTES,
    WIRE_GROUP,
    WIRE_GROUP_END,
    WIRE_32_BITS,
};

struct wire_value {
    enum wire wire;
    uint64_t bits;
    str bytes; /* of WIRE_BYTES and WIRE_GROUP */
};

static inline bool wire_take_varint(str *rest, uint64_t *value_out)
{
    *value_out = 0;
    for (size_t i = 0; i < rest->len && i < 10; i++) {
        *value_out |= (uint64_t)(rest->ptr[i] & 127) << 7 * i;
        if (!(rest->ptr[i] & 128)) {
            *rest = after(*rest, i + 1);
            return true;
        }
    }
    return false;
}

static inline int64_t wire_unzigzag(uint64_t bits)
{
    return (int64_t)(bits >> 1) ^ -(int64_t)(bits & 1);
}

/* Takes a value that is no group. False when it runs past the end. */
static inline bool wire_take(str *rest, struct wire_value *value)
{
    uint64_t len = value->wire == WIRE_64_BITS ? 8 : 4;
    if (value->wire == WIRE_VARINT)
        return wire_take_varint(rest, &value->bits);
    if ((value->wire == WIRE_BYTES && !wire_take_varint(rest, &len)) || len > rest->len)
        return false;
    value->bytes = (str){rest->ptr, len};
    value->bits = 0;
    for (size_t i = 0; value->wire != WIRE_BYTES && i < len; i++)
        value->bits |= (uint64_t)(unsigned char)rest->ptr[i] << 8 * i;
    *rest = after(*rest, len);
    return true;
}

/* Takes a tag and its value. A group's bytes are what lies between its two tags. */
static inline bool wire_take_field(str *rest, uint64_t *number_out, struct wire_value *value_out)
{
    uint64_t tag;
    if (!wire_take_varint(rest, &tag))
        return false;
    *number_out = tag >> 3;
    *value_out = (struct wire_value){(enum wire)(tag & 7), 0, {rest->ptr, 0}};
    if (!*number_out || value_out->wire == WIRE_GROUP_END || value_out->wire > WIRE_32_BITS)
        return false;
    if (value_out->wire != WIRE_GROUP)
        return wire_take(rest, value_out);
    for (size_t depth = 1; depth;) {
        value_out->bytes.len = (size_t)(rest->ptr - value_out->bytes.ptr);
        if (!wire_take_varint(rest, &tag))
            return false;
        struct wire_value inner = {.wire = (enum wire)(tag & 7)};
        if (inner.wire == WIRE_GROUP)
            depth++;
        else if (inner.wire == WIRE_GROUP_END)
            depth--;
        else if (inner.wire > WIRE_32_BITS || !wire_take(rest, &inner))
            return false;
    }
    return tag >> 3 == *number_out;
}

#endif
