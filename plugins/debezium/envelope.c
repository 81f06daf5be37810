#include "debezium/envelope.h"

#include "map/wrapping.h"

void envelope_open(struct envelope *envelope, const struct escrow_host *host)
{
    *envelope = (struct envelope){.host = host};
    wrapper_open(&envelope->wrapper, host);
}

void envelope_close(struct envelope *envelope)
{
    wrapper_close(&envelope->wrapper);
    free(envelope->members.columns);
    free(envelope->after_columns.columns);
}

static bool is_other_envelope_member(str name)
{
    return starts(name, ESCROW_STR("ts_")) || escrow_str_is(name, "transaction") ||
           escrow_str_is(name, "updateDescription") || escrow_str_is(name, "message") ||
           escrow_str_is(name, "patch") || escrow_str_is(name, "filter");
}

static int read_payload(struct envelope *envelope, str text, struct escrow_err *err)
{
    const struct escrow_host *host = envelope->host;
    struct escrow_scan scan = escrow_scan_of(text);
    envelope->before = envelope->after = envelope->source = envelope->op = ESCROW_NONE;
    envelope->members.count = envelope->after_columns.count = 0;
    envelope->foreign = false;
    if (!host->scan_enter(&scan, '{')) {
        envelope->payload = host->scan_value(&scan);
        return host->scan_end(&scan, err);
    }
    const char *start = scan.at - 1;
    for (str name; host->scan_member(&scan, &name);) {
        bool is_after = escrow_str_is(name, "after");
        str value =
            is_after ? row_scan(host, &scan, &envelope->after_columns) : host->scan_value(&scan);
        row_add_scanned(&envelope->members, &scan, name, value);
        if (is_after)
            envelope->after = value;
        else if (escrow_str_is(name, "before"))
            envelope->before = value;
        else if (escrow_str_is(name, "source"))
            envelope->source = value;
        else if (escrow_str_is(name, "op"))
            envelope->op = value;
        else if (!is_other_envelope_member(name))
            envelope->foreign = true;
    }
    envelope->payload = (str){start, (size_t)(scan.at - start)};
    return host->scan_end(&scan, err);
}

static bool read_with_known_schema(struct envelope *envelope, str value)
{
    const struct type *type = NULL;
    struct escrow_err ignored;
    str payload = wrapper_skip_known(&envelope->wrapper, value, &type);
    if (!payload.ptr || read_payload(envelope, payload, &ignored) < 0)
        return false;
    envelope->type = type;
    return true;
}

str envelope_unwrap(const struct row *members)
{
    if (members->count != 2)
        return ESCROW_NONE;
    enum escrow_kind schema = escrow_kind_of(row_get(members, ESCROW_STR("schema")));
    return schema == ESCROW_OBJECT || schema == ESCROW_NULL
               ? row_get(members, ESCROW_STR("payload"))
               : ESCROW_NONE;
}

static int read_any(struct envelope *envelope, str value, struct escrow_err *err)
{
    if (read_payload(envelope, value, err) < 0) {
        wrapping_explain(envelope->host, value, err);
        return fail_in(err, "the value is not JSON");
    }
    str payload = envelope_unwrap(&envelope->members);
    if (!payload.ptr)
        return 0;
    str schema = row_get(&envelope->members, ESCROW_STR("schema"));
    if (wrapper_learn(&envelope->wrapper, schema, &envelope->type, err) < 0)
        return -1;
    return read_payload(envelope, payload, err);
}

static bool has(const struct envelope *envelope, const char *name)
{
    return row_get(&envelope->members, (str){name, strlen(name)}).ptr;
}

/* A flattened row may have columns named `op` or `status`, so no one member decides. */
static enum shape shape_of(const struct envelope *envelope)
{
    if (envelope->op.ptr && !envelope->foreign)
        return SHAPE_CHANGE;
    if (envelope->members.count == 1 && has(envelope, "ts_ms"))
        return SHAPE_HEARTBEAT;
    bool has_source = envelope->host->member(envelope->source, ESCROW_STR("connector")).ptr;
    if (envelope->op.ptr && has_source)
        return SHAPE_CHANGE;
    if (has(envelope, "data_collections") && has(envelope, "event_count") &&
        has(envelope, "status"))
        return SHAPE_TRANSACTION;
    if (escrow_kind_of(envelope->source) == ESCROW_OBJECT && has(envelope, "databaseName") &&
        (has(envelope, "ddl") || has(envelope, "tableChanges")))
        return SHAPE_SCHEMA_CHANGE;
    return SHAPE_OTHER;
}

int envelope_read(struct envelope *envelope, str value, struct escrow_err *err)
{
    envelope->type = NULL;
    envelope->source = ESCROW_NONE;
    envelope->shape = SHAPE_TOMBSTONE;
    if (!value.ptr)
        return 0;
    value = without_bom(value);
    if (!read_with_known_schema(envelope, value) && read_any(envelope, value, err) < 0) {
        envelope->source = ESCROW_NONE;
        return -1;
    }
    if (escrow_kind_of(envelope->payload) == ESCROW_OBJECT)
        envelope->shape = shape_of(envelope);
    else if (is_set(envelope->payload))
        return escrow_fail(err, "the value is not a JSON object; check the flow's `format`");
    return 0;
}
