#include "debezium/mongo.h"

#include "cdc/bytes.h"
#include "cdc/logical.h"

enum {
    UUID_BYTES = 16,
    /* The first byte of a vector says what its elements are. */
    VECTOR_OF_INT8 = 0x03,
    VECTOR_OF_FLOAT32 = 0x27,
};

void mongo_free(struct mongo *mongo)
{
    free(mongo->text.ptr);
    free(mongo->bytes.ptr);
}

/* A number that is written in a string. "NaN" and "Infinity" stay strings. */
static str unquoted_number(const struct escrow_host *host, str value)
{
    struct escrow_err ignored;
    str number = whole_value(host, raw_text(value), &ignored);
    return escrow_kind_of(number) == ESCROW_NUMBER ? number : value;
}

static bool put_uuid(str bytes, struct escrow_buf *out)
{
    if (bytes.len != UUID_BYTES)
        return false;
    escrow_buf_add_char(out, '"');
    for (size_t i = 0; i < bytes.len; i++)
        out->len += (size_t)snprintf(escrow_buf_reserve(out, 4), 4,
                                     i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
                                     (unsigned char)bytes.ptr[i]);
    escrow_buf_add_char(out, '"');
    return true;
}

static bool put_vector(const struct escrow_host *host, str bytes, struct escrow_buf *out)
{
    if (bytes.len >= 2 && bytes.ptr[0] == VECTOR_OF_FLOAT32)
        return column_put(host, (struct column_type){.kind = COLUMN_VECTOR}, after(bytes, 2), out);
    if (bytes.len < 2 || bytes.ptr[0] != VECTOR_OF_INT8)
        return false;
    escrow_buf_add_char(out, '[');
    for (size_t i = 2; i < bytes.len; i++) {
        put_comma(out);
        host->add_int((signed char)bytes.ptr[i], out);
    }
    escrow_buf_add_char(out, ']');
    return true;
}

/* The old kind of UUID, subtype 3, has a byte order of each driver's own, and stays base64. */
static void put_binary(struct mongo *mongo, str base64, str subtype, struct escrow_buf *out)
{
    bool is_uuid = escrow_str_is(subtype, "\"04\""), is_vector = escrow_str_is(subtype, "\"09\"");
    mongo->bytes.len = 0;
    if ((is_uuid || is_vector) && raw_text(base64).ptr &&
        bytes_read(raw_text(base64), &mongo->bytes) &&
        (is_uuid ? put_uuid(escrow_buf_str(&mongo->bytes), out)
                 : put_vector(mongo->host, escrow_buf_str(&mongo->bytes), out)))
        return;
    escrow_buf_add(out, base64);
}

static bool put_regex(str pattern, str options, struct escrow_buf *out)
{
    if (!raw_text(pattern).ptr)
        return false;
    put(out, "\"/");
    escrow_buf_add(out, raw_text(pattern));
    put(out, "/");
    escrow_buf_add(out, raw_text(options));
    put(out, "\"");
    return true;
}

/*
 * Appends the plain form of an object such as {"$oid": ...}, in either version of extended JSON,
 * given its first member and the value of its second. False for a name that has none.
 */
static bool put_wrapped(struct mongo *mongo, str name, str value, str second,
                        struct escrow_buf *out)
{
    const struct escrow_host *host = mongo->host;
    int64_t ms;
    if (escrow_str_is(name, "$binary")) {
        str inner = host->member(value, ESCROW_STR("base64"));
        put_binary(mongo, inner.ptr ? inner : value,
                   inner.ptr ? host->member(value, ESCROW_STR("subType")) : second, out);
        return true;
    }
    if (escrow_str_is(name, "$regex"))
        return put_regex(value, second, out);
    if (escrow_str_is(name, "$regularExpression"))
        return put_regex(host->member(value, ESCROW_STR("pattern")),
                         host->member(value, ESCROW_STR("options")), out);
    if (name.ptr && starts(name, ESCROW_STR("$number"))) {
        value = unquoted_number(host, value);
    } else if (escrow_str_is(name, "$date")) {
        str inner = host->member(value, ESCROW_STR("$numberLong"));
        if (host->to_int(inner.ptr ? unquoted_number(host, inner) : value, &ms)) {
            logical_put_time(logical_named(ESCROW_STR("instant_ms")), ms, out);
            return true;
        }
    } else if (escrow_str_is(name, "$minKey") || escrow_str_is(name, "$maxKey")) {
        value = name.ptr[2] == 'i' ? ESCROW_STR("\"MinKey\"") : ESCROW_STR("\"MaxKey\"");
    } else if (escrow_str_is(name, "$undefined")) {
        value = ESCROW_STR("null");
    } else if (!escrow_str_is(name, "$oid") && !escrow_str_is(name, "$uuid") &&
               !escrow_str_is(name, "$symbol") && !escrow_str_is(name, "$timestamp") &&
               (!escrow_str_is(name, "$code") || second.ptr)) {
        return false;
    }
    escrow_buf_add(out, value);
    return true;
}

/* After the name of an object's first member: if it is a wrapper, appends it and passes the rest.
 */
static bool take_wrapped(struct mongo *mongo, str name, struct escrow_scan *scan,
                         struct escrow_buf *out)
{
    const struct escrow_host *host = mongo->host;
    struct escrow_scan ahead = *scan;
    str value = host->scan_value(&ahead), second = ESCROW_NONE;
    for (str other; host->scan_member(&ahead, &other);)
        second = host->scan_value(&ahead);
    if (!put_wrapped(mongo, name, value, second, out))
        return false;
    *scan = ahead;
    return true;
}

/* The text was checked, which also bounds the depth. */
static void put_plain(struct mongo *mongo, struct escrow_scan *scan, bool is_document,
                      struct escrow_buf *out)
{
    const struct escrow_host *host = mongo->host;
    if (host->scan_enter(scan, '[')) {
        escrow_buf_add_char(out, '[');
        while (host->scan_element(scan)) {
            put_comma(out);
            put_plain(mongo, scan, false, out);
        }
        escrow_buf_add_char(out, ']');
        return;
    }
    if (!host->scan_enter(scan, '{')) {
        escrow_buf_add(out, host->scan_value(scan));
        return;
    }
    str name;
    bool more = host->scan_member(scan, &name);
    if (more && !is_document && starts(name, ESCROW_STR("$")) &&
        take_wrapped(mongo, name, scan, out))
        return;
    escrow_buf_add_char(out, '{');
    for (; more; more = host->scan_member(scan, &name)) {
        if (is_document && escrow_str_is(name, "_id")) {
            host->scan_value(scan);
        } else {
            put_name(out, name);
            put_plain(mongo, scan, false, out);
        }
    }
    escrow_buf_add_char(out, '}');
}

/* The driver writes a double that is not finite as a bare word, which is no JSON. */
static void quote_words(struct mongo *mongo)
{
    struct escrow_buf text = mongo->text, *out = &mongo->text;
    *out = mongo->bytes;
    out->len = 0;
    bool quoted = false, escaped = false;
    for (str rest = escrow_buf_str(&text); rest.len;) {
        size_t word = quoted                                  ? 0
                      : starts(rest, ESCROW_STR("NaN"))       ? strlen("NaN")
                      : starts(rest, ESCROW_STR("Infinity"))  ? strlen("Infinity")
                      : starts(rest, ESCROW_STR("-Infinity")) ? strlen("-Infinity")
                                                              : 0;
        quoted ^= *rest.ptr == '"' && !escaped;
        escaped = *rest.ptr == '\\' && !escaped;
        if (word)
            mongo->host->quote((str){rest.ptr, word}, out);
        else
            escrow_buf_add_char(out, *rest.ptr);
        rest = after(rest, word ? word : 1);
    }
    mongo->bytes = text;
}

str mongo_decode(struct mongo *mongo, str encoded, bool is_document, struct escrow_buf *out,
                 struct escrow_err *err)
{
    mongo->text.len = out->len = 0;
    mongo->host->text(encoded, &mongo->text);
    str value = whole_value(mongo->host, escrow_buf_str(&mongo->text), err);
    if (!value.ptr) {
        quote_words(mongo);
        value = whole_value(mongo->host, escrow_buf_str(&mongo->text), err);
    }
    if (!value.ptr)
        return ESCROW_NONE;
    if (is_document && escrow_kind_of(value) != ESCROW_OBJECT) {
        escrow_say(err, "it is not a document");
        return ESCROW_NONE;
    }
    struct escrow_scan scan = escrow_scan_of(value);
    put_plain(mongo, &scan, is_document, out);
    return escrow_buf_str(out);
}

str mongo_updated_fields(struct mongo *mongo, str description, struct escrow_buf *out)
{
    const struct escrow_host *host = mongo->host;
    str updated = host->member(description, ESCROW_STR("updatedFields"));
    if (!raw_text(updated).ptr || host->path(description, ESCROW_STR("removedFields.0")).ptr ||
        host->path(description, ESCROW_STR("truncatedArrays.0")).ptr)
        return ESCROW_NONE;
    struct escrow_err ignored;
    str fields = mongo_decode(mongo, updated, true, out, &ignored);
    struct escrow_scan scan = escrow_scan_of(fields);
    if (host->scan_enter(&scan, '{'))
        for (str name; host->scan_member(&scan, &name); host->scan_value(&scan))
            if (memchr(name.ptr, '.', name.len))
                return ESCROW_NONE;
    return fields;
}
