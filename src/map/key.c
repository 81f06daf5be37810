#include "map/key.h"

#include <assert.h>
#include <ctype.h>

#include "base/err.h"
#include "map/wrapping.h"
#include "plugin/host.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    UUID_BYTES = 16,
    UUID_TEXT_BYTES = 36
};

struct key_format {
    const char *name;
    /* Appends the key as JSON. */
    int (*read)(const struct key_format *format, str key, struct buf *out, struct escrow_err *err);
    size_t bytes; /* of an integer */
};

/* The one JSON value that the key holds, or the absent span. */
static str json_in(str key, struct escrow_err *err)
{
    struct scan scan;
    scan_init(&scan, str_without_bom(key));
    str span = scan_value(&scan);
    return scan_end(&scan, err) < 0 ? STR_ABSENT : span;
}

static int read_text(const struct key_format *format, str key, struct buf *out,
                     struct escrow_err *err)
{
    (void)format;
    if (!span_is_utf8(key))
        return err_set(err, "it is not UTF-8");
    span_quote(key, out);
    return 0;
}

static int read_json(const struct key_format *format, str key, struct buf *out,
                     struct escrow_err *err)
{
    (void)format;
    str span = json_in(key, err), payload = wrapping_payload(&host_table, span);
    buf_add(out, payload.ptr ? payload : span);
    return span.ptr ? 0 : -1;
}

static int read_integer(const struct key_format *format, str key, struct buf *out,
                        struct escrow_err *err)
{
    if (key.len != format->bytes)
        return err_set(err, "it has %zu bytes, not %zu", key.len, format->bytes);
    uint64_t bits = key.ptr[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < key.len; i++)
        bits = bits << 8 | (unsigned char)key.ptr[i];
    buf_add_int(out, (int64_t)bits);
    return 0;
}

static void add_hex(char byte, struct buf *out)
{
    static const char digits[] = "0123456789abcdef";
    buf_add_char(out, digits[(unsigned char)byte >> 4]);
    buf_add_char(out, digits[byte & 15]);
}

static bool is_uuid_text(str key)
{
    bool fits = key.len == UUID_TEXT_BYTES;
    for (size_t i = 0; fits && i < key.len; i++)
        fits = i == 8 || i == 13 || i == 18 || i == 23 ? key.ptr[i] == '-'
                                                       : isxdigit((unsigned char)key.ptr[i]);
    return fits;
}

/* Kafka's UUIDSerializer writes the text, and other producers the bytes. */
static int read_uuid(const struct key_format *format, str key, struct buf *out,
                     struct escrow_err *err)
{
    (void)format;
    bool is_text = is_uuid_text(key);
    if (!is_text && key.len != UUID_BYTES)
        return err_set(err, "it is neither 16 bytes nor a UUID's text");
    buf_add_char(out, '"');
    for (size_t i = 0; i < key.len; i++) {
        if (is_text) {
            buf_add_char(out, (char)tolower((unsigned char)key.ptr[i]));
            continue;
        }
        if (i == 4 || i == 6 || i == 8 || i == 10)
            buf_add_char(out, '-');
        add_hex(key.ptr[i], out);
    }
    buf_add_char(out, '"');
    return 0;
}

static int read_hex(const struct key_format *format, str key, struct buf *out,
                    struct escrow_err *err)
{
    (void)format, (void)err;
    buf_add_char(out, '"');
    for (size_t i = 0; i < key.len; i++)
        add_hex(key.ptr[i], out);
    buf_add_char(out, '"');
    return 0;
}

static const struct key_format formats[] = {
    {"text", read_text, 0},   {"json", read_json, 0},    {"short", read_integer, 2},
    {"int", read_integer, 4}, {"long", read_integer, 8}, {"uuid", read_uuid, 0},
    {"hex", read_hex, 0},
};

static bool has_whole_key(const char *template)
{
    return template && strstr(template, "{key}");
}

void key_reader_open(struct key_reader *reader, const struct conf_flow *flow)
{
    str name = str_of(flow->key_format), format = str_of(flow->format);
    bool is_plain = str_is(format, "json") || str_is(format, "text");
    bool names_documents = (flow->id_from == CONF_ID_KEY && !flow->id_paths) ||
                           has_whole_key(flow->index) || has_whole_key(flow->id_prefix) ||
                           has_whole_key(flow->routing);
    *reader = (struct key_reader){
        .is_packed = !name.ptr || str_is(name, "registry"),
        .must_be_packed = str_is(name, "registry"),
        .must_be_text = !name.ptr && names_documents &&
                        (is_plain || str_is(format, "connect") || str_is(format, "debezium")),
    };
    /* These two take a key for text as it is. */
    if (is_plain && str_is(name, "text"))
        return;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (str_is(name, formats[i].name))
            reader->format = &formats[i];
}

void key_reader_close(struct key_reader *reader)
{
    buf_free(&reader->json);
}

int key_read(struct key_reader *reader, struct escrow_record *record, struct escrow_err *err)
{
    assert(reader->format);
    if (!record->key.ptr)
        return 0;
    reader->json.len = 0;
    if (reader->format->read(reader->format, record->key, &reader->json, err) < 0)
        return err_wrap(err, "the key does not fit key_format = \"%s\"", reader->format->name);
    record->key = buf_str(&reader->json);
    record->json_key = true;
    return 0;
}

static bool is_binary(str key)
{
    for (size_t i = 0; i < key.len; i++)
        if ((unsigned char)key.ptr[i] < ' ' && !memchr("\t\n\r", key.ptr[i], 3))
            return true;
    return !span_is_utf8(key);
}

static int refuse_binary(str key, struct escrow_err *err)
{
    const char *likely = key.len == UUID_BYTES ? "uuid" : NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].bytes == key.len)
            likely = formats[i].name;
    return err_set(
        err,
        "the key is %zu bytes that are not text; set key_format = %s%s%s%s\"hex\" for any "
        "bytes",
        key.len, likely ? "\"" : "", likely ? likely : "", likely ? "\" if it is one, " : "",
        key.len >= 5 && !key.ptr[0] ? "\"registry\" if it starts with a schema's ID, or "
        : likely                    ? "or "
                                    : "");
}

int key_check_closely(str key, struct escrow_err *err)
{
    if (is_binary(key))
        return refuse_binary(key, err);
    struct escrow_err ignored;
    str span = json_in(key, &ignored);
    if (span_kind(span) < ESCROW_STRING)
        return 0;
    if (wrapping_payload(&host_table, span).ptr)
        return err_set(err, "the key is in Kafka Connect's {schema, payload} wrapper; set format = "
                            "\"connect\", or key_format = \"json\" if only keys have it");
    return err_set(
        err,
        "the key is JSON, %s; set key_format = \"json\" to take its value, or \"text\" to "
        "take it as it is written",
        span_kind_name(span));
}

static str chosen_part(const struct conf_flow *flow, const struct event *event, const char *path,
                       struct escrow_err *err)
{
    str part = STR_ABSENT;
    if (flow->id_from == CONF_ID_FIELD && event->doc) {
        part = doc_get(event->doc, str_of(path));
    } else if (event->key.ptr) {
        str key = event->json_key ? event->key : json_in(event->key, err);
        str payload = wrapping_payload(&host_table, key);
        part = span_path(payload.ptr ? payload : key, str_of(path));
    }
    if (span_kind(part) > ESCROW_NULL)
        return part;
    if (flow->id_from == CONF_ID_FIELD && !event->doc)
        err_format(
            err,
            "a tombstone has no field %s to name its document, nor has its key; use id = \"key\"",
            path);
    else
        err_format(err, "the %s field %s is missing, null or empty",
                   flow->id_from == CONF_ID_FIELD ? "ID" : "key's", path);
    return STR_ABSENT;
}

int key_add_chosen_id(const struct conf_flow *flow, const struct event *event, struct buf *id,
                      struct escrow_err *err)
{
    assert(flow->id_paths);
    size_t count = conf_id_path_count(flow);
    struct buf list = {0};
    str parts = STR_ABSENT;
    for (size_t i = 0;
         i < count && (parts = chosen_part(flow, event, conf_id_path(flow, i), err)).ptr; i++)
        if (count > 1) {
            buf_add_char(&list, i ? ',' : '[');
            buf_add(&list, parts);
        }
    if (parts.ptr && count > 1) {
        buf_add_char(&list, ']');
        parts = buf_str(&list);
    }
    int status = parts.ptr ? 0 : -1;
    if (parts.ptr && !span_id(parts, id))
        status = err_set(err, "the ID field %s is missing, null or empty", conf_id_path(flow, 0));
    buf_free(&list);
    return status;
}

bool key_is_in_body(const struct conf_flow *flow)
{
    for (size_t i = 0; flow->id_from == CONF_ID_FIELD && i < conf_id_path_count(flow); i++) {
        str path = str_of(conf_id_path(flow, i));
        if (str_is(str_cut(&path, '.'), "_id"))
            return true;
    }
    return false;
}
