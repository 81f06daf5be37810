#include "debezium/mongo.h"

#include "cdc/logical.h"

/* A number that is written in a string. "NaN" and "Infinity" stay strings. */
static str unquoted_number(const struct escrow_host *host, str value)
{
    struct escrow_err ignored;
    str number = whole_value(host, raw_text(value), &ignored);
    return escrow_kind_of(number) == ESCROW_NUMBER ? number : value;
}

/* Appends the plain form of {"$oid": ...} and the like. False for a name that has none. */
static bool put_wrapped(const struct escrow_host *host, str name, struct escrow_scan *scan,
                        struct escrow_buf *out)
{
    str value, inner;
    int64_t ms;
    if (escrow_str_is(name, "$oid") || escrow_str_is(name, "$uuid") ||
        escrow_str_is(name, "$symbol")) {
        value = host->scan_value(scan);
    } else if (starts(name, ESCROW_STR("$number"))) {
        value = unquoted_number(host, host->scan_value(scan));
    } else if (escrow_str_is(name, "$binary")) {
        value = host->scan_value(scan);
        inner = host->member(value, ESCROW_STR("base64"));
        value = inner.ptr ? inner : value;
    } else if (escrow_str_is(name, "$date")) {
        value = host->scan_value(scan);
        inner = host->member(value, ESCROW_STR("$numberLong"));
        if (host->to_int(inner.ptr ? unquoted_number(host, inner) : value, &ms)) {
            logical_put_time(logical_named(ESCROW_STR("instant_ms")), ms, out);
            return true;
        }
    } else {
        return false;
    }
    escrow_buf_add(out, value);
    return true;
}

/* The text was checked, which also bounds the depth. */
static void put_plain(const struct escrow_host *host, struct escrow_scan *scan, bool is_document,
                      struct escrow_buf *out)
{
    if (host->scan_enter(scan, '[')) {
        escrow_buf_add_char(out, '[');
        while (host->scan_element(scan)) {
            put_comma(out);
            put_plain(host, scan, false, out);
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
    if (more && !is_document && put_wrapped(host, name, scan, out)) {
        while (host->scan_member(scan, &name))
            host->scan_value(scan);
        return;
    }
    escrow_buf_add_char(out, '{');
    for (; more; more = host->scan_member(scan, &name)) {
        if (is_document && escrow_str_is(name, "_id")) {
            host->scan_value(scan);
        } else {
            put_name(out, name);
            put_plain(host, scan, false, out);
        }
    }
    escrow_buf_add_char(out, '}');
}

str mongo_decode(struct mongo *mongo, str encoded, bool is_document, struct escrow_buf *out,
                 struct escrow_err *err)
{
    mongo->text.len = out->len = 0;
    mongo->host->text(encoded, &mongo->text);
    str value = whole_value(mongo->host, escrow_buf_str(&mongo->text), err);
    if (!value.ptr)
        return ESCROW_NONE;
    if (is_document && escrow_kind_of(value) != ESCROW_OBJECT) {
        escrow_say(err, "it is not a document");
        return ESCROW_NONE;
    }
    struct escrow_scan scan = escrow_scan_of(value);
    put_plain(mongo->host, &scan, is_document, out);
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
