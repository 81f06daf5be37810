/*
 * The Avro library trusts its input: it allocates what a length claims, and recurses as deep as the
 * data goes. So it reads only schemas, and a datum is turned into JSON here, in one pass.
 */
#include "avro/datum.h"

#include <endian.h>

#include "cdc/bytes.h"
#include "column/number.h"

struct reader {
    const struct escrow_host *host;
    bool logical;
    str bytes, rest;
    size_t values;
    struct escrow_buf *out, *plain, *scratch;
    struct escrow_err *err;
};

static bool refuse(struct reader *reader, const char *fault)
{
    escrow_say(reader->err, "%s, at byte %zu of the datum", fault,
               reader->bytes.len - reader->rest.len);
    return false;
}

static inline bool take(struct reader *reader, uint64_t count, str *bytes_out)
{
    if (count > reader->rest.len)
        return refuse(reader, "a value runs past the end");
    *bytes_out = (str){reader->rest.ptr, count};
    reader->rest = after(reader->rest, count);
    return true;
}

static inline bool take_number(struct reader *reader, int64_t least, int64_t most,
                               int64_t *value_out)
{
    uint64_t zigzag = 0;
    for (unsigned shift = 0;; shift += 7) {
        str next = STR("");
        if (!take(reader, 1, &next))
            return false;
        uint64_t byte = (unsigned char)*next.ptr;
        if (shift == 63 && byte > 1)
            return refuse(reader, "a number has more than 64 bits");
        zigzag |= (byte & 127) << shift;
        if (byte < 128)
            break;
    }
    *value_out = (int64_t)(zigzag >> 1) ^ -(int64_t)(zigzag & 1);
    return (*value_out >= least && *value_out <= most) ||
           refuse(reader, "a number, length or index is out of range");
}

static bool take_integer(struct reader *reader, const struct node *node, int64_t *value_out)
{
    int64_t most = node->type == AVRO_INT32 ? INT32_MAX : INT64_MAX;
    return take_number(reader, -most - 1, most, value_out);
}

static bool take_counted(struct reader *reader, str *bytes_out)
{
    int64_t len;
    return take_number(reader, 0, INT64_MAX, &len) && take(reader, (uint64_t)len, bytes_out);
}

static bool take_bytes(struct reader *reader, const struct node *node, str *bytes_out)
{
    return node->type == AVRO_FIXED ? take(reader, node->count, bytes_out)
                                    : take_counted(reader, bytes_out);
}

static bool put_text(struct reader *reader, str text)
{
    if (!reader->host->is_utf8(text))
        return refuse(reader, "a string is not UTF-8");
    reader->host->quote(text, reader->out);
    return true;
}

static bool put_real(struct reader *reader, bool is_float)
{
    str bytes;
    union {
        uint32_t narrow_bits;
        uint64_t wide_bits;
        float narrow;
        double wide;
    } number;
    if (!take(reader, is_float ? sizeof(float) : sizeof(double), &bytes))
        return false;
    memcpy(&number, bytes.ptr, bytes.len);
    if (is_float)
        number.narrow_bits = le32toh(number.narrow_bits);
    else
        number.wide_bits = le64toh(number.wide_bits);
    number_put_real(is_float ? number.narrow : number.wide, is_float, reader->out);
    return true;
}

static bool put_logical(struct reader *reader, const struct node *node)
{
    int64_t number = node->scale;
    str unscaled;
    if (logical_is_time(node->logical)) {
        if (!take_integer(reader, node, &number))
            return false;
        logical_put_time(node->logical, number, reader->out);
        return true;
    }
    bool taken =
        node->logical->kind == LOGICAL_DECIMAL
            ? take_bytes(reader, node, &unscaled)
            : take_integer(reader, node->children[0], &number) && take_counted(reader, &unscaled);
    return taken && logical_put_decimal(unscaled, number, reader->out, reader->err) == 0;
}

static bool put_scalar(struct reader *reader, const struct node *node)
{
    int64_t number;
    str bytes;
    switch (node->type) {
    case AVRO_STRING:
        return take_counted(reader, &bytes) && put_text(reader, bytes);
    case AVRO_ENUM:
        return take_number(reader, 0, (int64_t)node->count - 1, &number) &&
               put_text(reader, node->names[number]);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return put_real(reader, node->type == AVRO_FLOAT);
    case AVRO_BYTES:
    case AVRO_FIXED:
        if (!take_bytes(reader, node, &bytes))
            return false;
        bytes_quote(bytes, reader->out);
        return true;
    case AVRO_INT32:
    case AVRO_INT64:
        if (!take_integer(reader, node, &number))
            return false;
        reader->host->add_int(number, reader->out);
        return true;
    case AVRO_BOOLEAN:
        if (!take(reader, 1, &bytes))
            return false;
        put(reader->out, *bytes.ptr ? "true" : "false");
        return (unsigned char)*bytes.ptr <= 1 || refuse(reader, "a boolean is neither 0 nor 1");
    default:
        put(reader->out, "null");
        return true;
    }
}

static bool put_value(struct reader *reader, const struct node *node, int depth);

static bool put_record(struct reader *reader, const struct node *node, int depth)
{
    escrow_buf_add_char(reader->out, '{');
    for (size_t i = 0; i < node->count; i++) {
        put_name(reader->out, node->names[i]);
        if (!put_value(reader, node->children[i], depth + 1))
            return false;
    }
    escrow_buf_add_char(reader->out, '}');
    return true;
}

static bool put_item(struct reader *reader, const struct node *node, int depth)
{
    str key;
    put_comma(reader->out);
    if (node->type == AVRO_MAP) {
        if (!take_counted(reader, &key) || !put_text(reader, key))
            return false;
        escrow_buf_add_char(reader->out, ':');
    }
    return put_value(reader, node->children[0], depth + 1);
}

/* An array or map comes in counted blocks. A negative count is followed by the block's size. */
static bool put_blocks(struct reader *reader, const struct node *node, int depth)
{
    escrow_buf_add_char(reader->out, node->type == AVRO_ARRAY ? '[' : '{');
    for (int64_t count, size; take_number(reader, -INT64_MAX, INT64_MAX, &count);) {
        if (count == 0) {
            escrow_buf_add_char(reader->out, node->type == AVRO_ARRAY ? ']' : '}');
            return true;
        }
        if (count < 0 && !take_number(reader, 0, INT64_MAX, &size))
            return false;
        for (count = count < 0 ? -count : count; count > 0; count--)
            if (!put_item(reader, node, depth))
                return false;
    }
    return false;
}

/* Converts the JSON that Kafka Connect would have written for the value. */
static bool put_by_json(struct reader *reader, const struct node *node, int depth)
{
    size_t start = reader->out->len;
    reader->logical = false;
    bool fits = put_value(reader, node, depth);
    reader->logical = true;
    if (!fits)
        return false;
    reader->plain->len = 0;
    escrow_buf_add(reader->plain, after(escrow_buf_str(reader->out), start));
    reader->out->len = start;
    logical_put_json(reader->host, node->logical, escrow_buf_str(reader->plain), reader->scratch,
                     reader->out);
    return true;
}

static bool put_value(struct reader *reader, const struct node *node, int depth)
{
    int64_t branch;
    if (depth > DATUM_MAX_DEPTH)
        return refuse(reader, "it is nested more than 200 deep");
    if (++reader->values > DATUM_MAX_VALUES)
        return refuse(reader, "it has more than a million values");
    if (reader->out->len > MAX_ROW_BYTES)
        return refuse(reader, "as JSON it would take more than 64 MiB");
    if (node->logical && reader->logical)
        return logical_is_json(node->logical) ? put_by_json(reader, node, depth)
                                              : put_logical(reader, node);
    switch (node->type) {
    case AVRO_UNION:
        return take_number(reader, 0, (int64_t)node->count - 1, &branch) &&
               put_value(reader, node->children[branch], depth + 1);
    case AVRO_RECORD:
        return put_record(reader, node, depth);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return put_blocks(reader, node, depth);
    default:
        return put_scalar(reader, node);
    }
}

int datum_read(struct datum *datum, const struct writer *writer, str bytes, struct escrow_err *err)
{
    struct reader reader = {datum->host,  datum->logical, bytes,           bytes, 0,
                            &datum->json, &datum->plain,  &datum->scratch, err};
    datum->json.len = 0;
    bool is_whole = put_value(&reader, writer->root, 0) &&
                    (!reader.rest.len || refuse(&reader, "bytes are left over"));
    return is_whole ? 0 : -1;
}

void datum_free(struct datum *datum)
{
    free(datum->json.ptr);
    free(datum->plain.ptr);
    free(datum->scratch.ptr);
}
