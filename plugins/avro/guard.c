#include "avro/guard.h"

struct guard {
    str rest;
    size_t values;
    const char *fault;
};

static bool refuse(struct guard *guard, const char *fault)
{
    guard->fault = fault;
    return false;
}

static bool skip(struct guard *guard, uint64_t count)
{
    if (count > guard->rest.len)
        return refuse(guard, "a value runs past the end");
    guard->rest = after(guard->rest, count);
    return true;
}

static bool read_number(struct guard *guard, int64_t least, int64_t most, int64_t *value_out)
{
    uint64_t zigzag = 0;
    for (unsigned shift = 0;; shift += 7) {
        const char *at = guard->rest.ptr;
        if (!skip(guard, 1))
            return false;
        uint64_t byte = (unsigned char)*at;
        if (shift == 63 && byte > 1)
            return refuse(guard, "a number has more than 64 bits");
        zigzag |= (byte & 127) << shift;
        if (byte < 128)
            break;
    }
    *value_out = (int64_t)(zigzag >> 1) ^ -(int64_t)(zigzag & 1);
    return (*value_out >= least && *value_out <= most) ||
           refuse(guard, "a number, length or index is out of range");
}

static bool skip_bytes(struct guard *guard, bool is_map_key)
{
    int64_t len;
    if (!read_number(guard, 0, INT64_MAX, &len) || !skip(guard, (uint64_t)len))
        return false;
    /* The library would cut the key short there. */
    return !is_map_key || !memchr(guard->rest.ptr - len, '\0', (size_t)len) ||
           refuse(guard, "a map's key holds a NUL");
}

static bool check(struct guard *guard, const struct node *node, int depth);

static bool check_blocks(struct guard *guard, const struct node *node, int depth)
{
    for (int64_t count, size; read_number(guard, -INT64_MAX, INT64_MAX, &count);) {
        if (count == 0)
            return true;
        if (count < 0 && !read_number(guard, 0, INT64_MAX, &size))
            return false;
        for (count = count < 0 ? -count : count; count > 0; count--)
            if ((node->type == AVRO_MAP && !skip_bytes(guard, true)) ||
                !check(guard, node->children[0], depth + 1))
                return false;
    }
    return false;
}

static bool check(struct guard *guard, const struct node *node, int depth)
{
    int64_t number;
    if (depth > GUARD_MAX_DEPTH)
        return refuse(guard, "it is nested more than 200 deep");
    if (++guard->values > GUARD_MAX_VALUES)
        return refuse(guard, "it has more than a million values");
    switch (node->type) {
    case AVRO_BOOLEAN:
        return skip(guard, 1) && ((unsigned char)guard->rest.ptr[-1] <= 1 ||
                                  refuse(guard, "a boolean is neither 0 nor 1"));
    case AVRO_INT32:
        return read_number(guard, INT32_MIN, INT32_MAX, &number);
    case AVRO_INT64:
        return read_number(guard, INT64_MIN, INT64_MAX, &number);
    case AVRO_FLOAT:
        return skip(guard, 4);
    case AVRO_DOUBLE:
        return skip(guard, 8);
    case AVRO_FIXED:
        return skip(guard, node->count);
    case AVRO_STRING:
    case AVRO_BYTES:
        return skip_bytes(guard, false);
    case AVRO_ENUM:
        return read_number(guard, 0, (int64_t)node->count - 1, &number);
    case AVRO_UNION:
        return read_number(guard, 0, (int64_t)node->count - 1, &number) &&
               check(guard, node->children[number], depth + 1);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return check_blocks(guard, node, depth);
    case AVRO_RECORD:
        for (size_t i = 0; i < node->count; i++)
            if (!check(guard, node->children[i], depth + 1))
                return false;
        return true;
    default:
        return true;
    }
}

int guard_check(const struct node *root, str bytes, struct escrow_err *err)
{
    struct guard guard = {.rest = bytes};
    if (check(&guard, root, 0) && guard.rest.len == 0)
        return 0;
    return escrow_fail(err, "%s, at byte %zu of the datum",
                       guard.fault ? guard.fault : "bytes are left over",
                       bytes.len - guard.rest.len);
}
