#include "map/misread.h"

#include <assert.h>

#include "base/err.h"
#include "json/scan.h"
#include "json/span.h"

/* As milliseconds, these are in the first hour of 1970, and after the year 5000. */
#define MOST_DAYS INT64_C(3000000)
#define LEAST_MICROS INT64_C(100000000000000)

enum {
    LARGEST_FILE = 16 << 20
};

static bool needs_check(const struct conf_flow *flow)
{
    str format = str_of(flow->format);
    return (str_is(format, "debezium") || str_is(format, "connect")) && !flow->avro &&
           !flow->pipeline;
}

/* Whoever creates the index from the file reports what is wrong with it. */
void misread_open(struct misread *misread, const struct conf_flow *flow)
{
    struct buf text = {0};
    struct escrow_err ignored;
    if (needs_check(flow) && flow->index_file &&
        buf_add_file(&text, flow->index_file, LARGEST_FILE, &ignored) == 0) {
        str json = str_without_bom(buf_str(&text));
        json_t *index = json_loadb(json.ptr, json.len, 0, NULL);
        misread_learn(misread, flow, json_object_get(index, "mappings"));
        json_decref(index);
    }
    buf_free(&text);
}

void misread_learn(struct misread *misread, const struct conf_flow *flow, const json_t *mappings)
{
    static const char *const numbers[] = {"double", "float",   "half_float", "scaled_float",
                                          "long",   "integer", "short",      "unsigned_long"};
    misread_close(misread);
    const char *name;
    json_t *field;
    json_object_foreach(needs_check(flow) ? json_object_get(mappings, "properties") : NULL, name,
                        field)
    {
        str type = str_of(json_string_value(json_object_get(field, "type")));
        const char *format = json_string_value(json_object_get(field, "format"));
        bool is_date = str_starts(type, STR("date")) && (!format || strstr(format, "epoch_millis"));
        bool is_known = is_date;
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            is_known |= str_is(type, numbers[i]);
        if (!is_known || json_object_get(json_object_get(flow->decoder, "types"), name))
            continue;
        if (!misread->fields)
            misread->fields = json_object();
        json_object_set_new(misread->fields, name, json_boolean(is_date));
    }
}

void misread_close(struct misread *misread)
{
    json_decref(misread->fields);
    misread->fields = NULL;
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
static const char *likely_type(bool is_date, str value)
{
    int64_t count;
    if (span_kind(value) == ESCROW_ARRAY)
        value = span_path(value, STR("0"));
    if (!is_date)
        return is_base64(value) ? "decimal(SCALE)" : NULL;
    if (!span_int(value, &count) || !count)
        return NULL;
    if (count > -MOST_DAYS && count < MOST_DAYS)
        return "date";
    return count <= -LEAST_MICROS || count >= LEAST_MICROS ? "timestamp_us" : NULL;
}

int misread_check(const struct misread *misread, str value, str body, struct escrow_err *err)
{
    assert(misread->fields);
    struct scan scan;
    scan_init(&scan, body);
    if (str_starts(value, STR("{\"schema\":{")) || !scan_enter(&scan, '{'))
        return 0;
    for (str name; scan_member(&scan, &name);) {
        str found = scan_value(&scan);
        const json_t *is_date = json_object_getn(misread->fields, name.ptr, name.len);
        const char *type = is_date ? likely_type(json_is_true(is_date), found) : NULL;
        if (type)
            return err_set(
                err,
                "the column %.*s has %.*s for a %s field, and no schema says how to read "
                "that; turn the converter's schemas.enable on, or name it in the decoder's "
                "`types`, likely as \"%s\", and replay",
                STR_ARG(name), STR_ARG(str_clip(found, 40)),
                json_is_true(is_date) ? "date" : "number", type);
    }
    return 0;
}
