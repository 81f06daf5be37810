/* Once a value has been read, the library's getters cannot fail for the type that its node names.
 */
#include "avro/datum.h"

#include <float.h>
#include <math.h>

#include "avro/guard.h"
#include "cdc/base64.h"

static int put_value(struct datum *datum, const struct node *node, avro_value_t *value,
                     struct escrow_err *err);

/* With no more digits than it takes to read back the same, and never like an integer. */
static void put_real(struct escrow_buf *out, double value, bool is_float)
{
    if (!isfinite(value)) {
        put(out, isnan(value) ? "\"NaN\"" : value < 0 ? "\"-Infinity\"" : "\"Infinity\"");
        return;
    }
    char text[32];
    for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((is_float ? (double)strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    put(out, text);
    put(out, strpbrk(text, ".e") ? "" : ".0");
}

static int put_text(struct datum *datum, str text, struct escrow_err *err)
{
    if (!datum->host->is_utf8(text))
        return escrow_fail(err, "a string is not UTF-8");
    datum->host->quote(text, &datum->json);
    return 0;
}

static int64_t integer_of(const struct node *node, avro_value_t *value)
{
    int32_t narrow = 0;
    int64_t wide = 0;
    if (node->type == AVRO_INT32)
        avro_value_get_int(value, &narrow);
    else
        avro_value_get_long(value, &wide);
    return wide + narrow;
}

static str bytes_of(const struct node *node, avro_value_t *value)
{
    const void *bytes = NULL;
    size_t len = 0;
    if (node->type == AVRO_FIXED)
        avro_value_get_fixed(value, &bytes, &len);
    else
        avro_value_get_bytes(value, &bytes, &len);
    return (str){bytes, len};
}

static int put_logical(struct datum *datum, const struct node *node, avro_value_t *value,
                       struct escrow_err *err)
{
    if (node->logical->kind == LOGICAL_DECIMAL)
        return logical_put_decimal(bytes_of(node, value), node->scale, &datum->json, err);
    if (logical_is_time(node->logical)) {
        logical_put_time(node->logical, integer_of(node, value), &datum->json);
        return 0;
    }
    avro_value_t scale, unscaled;
    if (avro_value_get_by_index(value, 0, &scale, NULL) ||
        avro_value_get_by_index(value, 1, &unscaled, NULL))
        abort();
    return logical_put_decimal(bytes_of(node->children[1], &unscaled),
                               integer_of(node->children[0], &scale), &datum->json, err);
}

/* A record, array or map. */
static int put_parts(struct datum *datum, const struct node *node, avro_value_t *value,
                     struct escrow_err *err)
{
    struct escrow_buf *out = &datum->json;
    size_t count = 0;
    avro_value_get_size(value, &count);
    escrow_buf_add_char(out, node->type == AVRO_ARRAY ? '[' : '{');
    for (size_t i = 0; i < count; i++) {
        avro_value_t part;
        const char *key = "";
        if (avro_value_get_by_index(value, i, &part, node->type == AVRO_MAP ? &key : NULL))
            abort();
        if (node->type == AVRO_RECORD)
            put_name(out, node->names[i]);
        else
            put_comma(out);
        if (node->type == AVRO_MAP) {
            if (put_text(datum, (str){key, strlen(key)}, err) < 0)
                return -1;
            escrow_buf_add_char(out, ':');
        }
        if (put_value(datum, node->children[node->type == AVRO_RECORD ? i : 0], &part, err) < 0)
            return -1;
    }
    escrow_buf_add_char(out, node->type == AVRO_ARRAY ? ']' : '}');
    return 0;
}

static int put_scalar(struct datum *datum, const struct node *node, avro_value_t *value,
                      struct escrow_err *err)
{
    struct escrow_buf *out = &datum->json;
    str text = {"", 1};
    int index = 0;
    float narrow = 0;
    double wide = 0;
    switch (node->type) {
    case AVRO_STRING:
        avro_value_get_string(value, &text.ptr, &text.len);
        return put_text(datum, (str){text.ptr, text.len - 1}, err); /* it counts a last NUL */
    case AVRO_ENUM:
        avro_value_get_enum(value, &index);
        return put_text(datum, node->names[index], err);
    case AVRO_BYTES:
    case AVRO_FIXED:
        base64_quote(bytes_of(node, value), out);
        break;
    case AVRO_INT32:
    case AVRO_INT64:
        datum->host->add_int(integer_of(node, value), out);
        break;
    case AVRO_FLOAT:
        avro_value_get_float(value, &narrow);
        put_real(out, narrow, true);
        break;
    case AVRO_DOUBLE:
        avro_value_get_double(value, &wide);
        put_real(out, wide, false);
        break;
    case AVRO_BOOLEAN:
        avro_value_get_boolean(value, &index);
        put(out, index ? "true" : "false");
        break;
    default:
        put(out, "null");
    }
    return 0;
}

static int put_value(struct datum *datum, const struct node *node, avro_value_t *value,
                     struct escrow_err *err)
{
    if (datum->json.len > MAX_ROW_BYTES)
        return escrow_fail(err, "as JSON it would take more than %d MiB", MAX_ROW_BYTES >> 20);
    if (node->logical && datum->logical)
        return put_logical(datum, node, value, err);
    if (node->type == AVRO_RECORD || node->type == AVRO_ARRAY || node->type == AVRO_MAP)
        return put_parts(datum, node, value, err);
    if (node->type != AVRO_UNION)
        return put_scalar(datum, node, value, err);
    int index;
    avro_value_t branch;
    if (avro_value_get_discriminant(value, &index) || avro_value_get_current_branch(value, &branch))
        abort();
    return put_value(datum, node->children[index], &branch, err);
}

int datum_read(struct datum *datum, const struct schema *schema, str bytes, struct escrow_err *err)
{
    if (guard_check(schema->root, bytes, err) < 0)
        return -1;
    datum->json.len = 0;
    arena_use(&datum->arena);
    avro_reader_t reader = avro_reader_memory(bytes.ptr, (int64_t)bytes.len);
    avro_value_t all, value;
    int status;
    if (!reader || avro_generic_value_new(schema->class, &all) ||
        avro_value_set_branch(&all, schema->branch, &value) || avro_value_read(reader, &value))
        status = escrow_fail(err, "reading it would take more than %d MiB", ARENA_MAX_BYTES >> 20);
    else
        status = put_value(datum, schema->root, &value, err);
    arena_reset(&datum->arena);
    return status;
}

void datum_free(struct datum *datum)
{
    arena_free(&datum->arena);
    free(datum->json.ptr);
}
