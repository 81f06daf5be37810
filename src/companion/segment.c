#include "companion/segment.h"

#include <zlib.h>

#include "base/err.h"
#include "base/pack.h"

enum {
    BLOCK_BYTES = 32768,
    HEADER_BYTES = 13
};

struct fragment {
    char type;
    uint32_t total;
    str bytes;
};

static uint32_t unpack_big(struct unpack *in)
{
    return __builtin_bswap32(unpack_u32(in));
}

bool segment_is_one(str bytes)
{
    return str_is(bytes, "1") || str_starts(bytes, STR("1c")) || str_starts(bytes, STR("1s"));
}

static size_t left_in_block(const struct segment *segment)
{
    return BLOCK_BYTES - (segment->at - 1) % BLOCK_BYTES;
}

/* NULL, or what is wrong. Where a length cannot be trusted, only the next block can be found. */
static const char *read_fragment(struct segment *segment, struct fragment *fragment_out)
{
    size_t room = left_in_block(segment);
    struct unpack in = {.rest = str_after(segment->bytes, segment->at)};
    str type = unpack_bytes(&in, 1);
    uint32_t length = unpack_big(&in);
    fragment_out->total = unpack_big(&in);
    uint32_t crc = unpack_big(&in);
    bool is_record = type.ptr && *type.ptr && strchr("csme", *type.ptr);
    if (!is_record || length > room - HEADER_BYTES) {
        segment->at += room;
        return "no record starts here, so the rest of the block is unreadable";
    }
    fragment_out->type = *type.ptr;
    fragment_out->bytes = unpack_bytes(&in, length);
    segment->at += HEADER_BYTES + length;
    if (in.broken)
        return "the segment ends inside an entry; is Logstash still writing it?";
    return crc32(0, (const Bytef *)fragment_out->bytes.ptr, length) == crc
               ? NULL
               : "a record's checksum is wrong";
}

static const char *read_fields(str entry, struct segment_letter *letter)
{
    struct unpack in = {.rest = entry};
    str fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = unpack_bytes(&in, unpack_big(&in));
    letter->time = fields[0];
    letter->event = fields[1];
    letter->reason = fields[4];
    return in.broken ? "an entry lacks some of its five fields" : NULL;
}

int segment_next(struct segment *segment, struct segment_letter *letter_out, struct escrow_err *err)
{
    const char *fault = NULL;
    bool started = false;
    size_t total = 0;
    segment->at += !segment->at;
    segment->entry.len = 0;
    /* An entry that just fills its block has no 'e', so its length says where it ends. */
    while (!fault && (!started || segment->entry.len < total)) {
        if (left_in_block(segment) <= HEADER_BYTES)
            segment->at += left_in_block(segment);
        size_t at = segment->at;
        if (!started)
            letter_out->at = at;
        if (at >= segment->bytes.len && !started)
            return 0;
        struct fragment fragment;
        fault = at < segment->bytes.len ? read_fragment(segment, &fragment)
                                        : "the segment ends inside an entry";
        if (fault)
            break;
        bool starts = fragment.type == 'c' || fragment.type == 's';
        if (starts && started) {
            segment->at = at;
            fault = "an entry lacks its end";
        } else if (starts || started) {
            if (starts)
                total = fragment.type == 'c' ? fragment.bytes.len : fragment.total;
            started = true;
            segment->lost = false;
            buf_add(&segment->entry, fragment.bytes);
        } else if (!segment->lost && fragment.bytes.len) {
            fault = "an entry lacks its start";
        }
    }
    if (!fault)
        fault = read_fields(buf_str(&segment->entry), letter_out);
    segment->lost = fault;
    return fault ? err_set(err, "%s", fault) : 1;
}
