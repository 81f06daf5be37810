#include "map/misread.h"

#include "base/err.h"
#include "json/scan.h"
#include "json/span.h"

/* As milliseconds, these are in the first hour of 1970, and after the year 5000. */
#define MOST_DAYS INT64_C(3000000)
#define LEAST_MICROS INT64_C(100000000000000)

enum {
    LARGEST_FILE = 16 << 20
};

enum field_kind {
    FIELD_OTHER,
    FIELD_DATE,
    FIELD_NUMBER,
    FIELD_UNSIGNED
};

bool misread_matters(const struct conf_flow *flow)
{
    str format = str_of(flow->format);
    return (str_is(format, "debezium") || str_is(format, "connect")) && !flow->pipeline &&
           !flow->watch;
}

static enum field_kind kind_of(const json_t *field)
{
    static const char *const numbers[] = {"double", "float",   "half_float", "scaled_float",
                                          "long",   "integer", "short"};
    str type = str_of(json_string_value(json_object_get(field, "type")));
    const char *format = json_string_value(json_object_get(field, "format"));
    if (str_starts(type, STR("date")) && (!format || strstr(format, "epoch_millis")))
        return FIELD_DATE;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (str_is(type, numbers[i]))
            return FIELD_NUMBER;
    return str_is(type, "unsigned_long") ? FIELD_UNSIGNED : FIELD_OTHER;
}

static json_t *fields_of(const struct conf_flow *flow, const json_t *mappings)
{
    json_t *fields = json_object(), *field;
    const char *name;
    json_object_foreach(json_object_get(mappings, "properties"), name, field)
    {
        if (kind_of(field) && !json_object_get(json_object_get(flow->decoder, "types"), name))
            json_object_set_new(fields, name, json_integer(kind_of(field)));
    }
    return fields;
}

/* Whoever creates the index from the file reports what is wrong with it. */
void misread_open(struct misread *misread, const struct conf_flow *flow)
{
    struct buf text = {0};
    struct escrow_err ignored;
    *misread = (struct misread){.flow = flow};
    if (misread_matters(flow) && flow->index_file &&
        buf_add_file(&text, flow->index_file, LARGEST_FILE, &ignored) == 0) {
        str json = str_without_bom(buf_str(&text));
        json_t *index = json_loadb(json.ptr, json.len, 0, NULL);
        misread->by_file = fields_of(flow, json_object_get(index, "mappings"));
        json_decref(index);
    }
    buf_free(&text);
}

void misread_learn(struct misread *misread, json_t *mappings)
{
    const char *index;
    json_t *each;
    if (!misread_matters(misread->flow) || !json_object_size(mappings))
        return;
    json_decref(misread->by_index);
    misread->by_index = json_object();
    json_object_foreach(mappings, index, each)
    {
        json_object_set_new(misread->by_index, index, fields_of(misread->flow, each));
    }
}

void misread_close(struct misread *misread)
{
    json_decref(misread->by_file);
    json_decref(misread->by_index);
    *misread = (struct misread){0};
}

/* Four digits are a number in a string, and base64 too. Only what is no number can be told. */
static bool is_base64(str value)
{
    if (span_kind(value) != ESCROW_STRING || value.len < 6 || (value.len - 2) % 4)
        return false;
    char *end;
    strtod(value.ptr + 1, &end); /* the closing quote stops it */
    return end != value.ptr + value.len - 1;
}

/* The entry for the decoder's `types` that the value calls for, or NULL. */
static const char *likely_type(enum field_kind kind, str value, bool has_schema)
{
    int64_t count;
    if (span_kind(value) == ESCROW_ARRAY)
        value = span_path(value, STR("0"));
    if (kind == FIELD_UNSIGNED && span_int(value, &count) && count < 0)
        return "unsigned";
    if (has_schema)
        return NULL;
    if (kind != FIELD_DATE)
        return is_base64(value) ? "decimal(SCALE)" : NULL;
    if (!span_int(value, &count) || !count)
        return NULL;
    if (count > -MOST_DAYS && count < MOST_DAYS)
        return "date";
    return count <= -LEAST_MICROS || count >= LEAST_MICROS ? "timestamp_us" : NULL;
}

static int refuse(str column, str value, const char *type, struct escrow_err *err)
{
    bool is_unsigned = strcmp(type, "unsigned") == 0;
    return err_set(err,
                   "the column %.*s has %.*s, which its field would misread or refuse; %s, or name "
                   "it in the decoder's `types`, likely as \"%s\", and replay",
                   STR_ARG(column), STR_ARG(str_clip(value, 40)),
                   is_unsigned ? "set the connector's bigint.unsigned.handling.mode to precise"
                               : "turn the converter's schemas.enable on",
                   type);
}

int misread_check(const struct misread *misread, str index, str value, str body,
                  struct escrow_err *err)
{
    const json_t *fields = json_object_getn(misread->by_index, index.ptr, index.len);
    bool has_schema = misread->flow->avro || str_starts(value, STR("{\"schema\":{"));
    struct scan scan;
    scan_init(&scan, body);
    if (!json_object_size(fields = fields ? fields : misread->by_file) || !scan_enter(&scan, '{'))
        return 0;
    for (str name; scan_member(&scan, &name);) {
        str found = scan_value(&scan);
        json_int_t kind = json_integer_value(json_object_getn(fields, name.ptr, name.len));
        const char *type = kind ? likely_type((enum field_kind)kind, found, has_schema) : NULL;
        if (type)
            return refuse(name, found, type, err);
    }
    return 0;
}
