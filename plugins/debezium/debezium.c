/* Debezium's change events: what each one does, and the row that it carries. */
#include "cdc/verdicts.h"
#include "debezium/envelope.h"
#include "debezium/key.h"
#include "debezium/placeholder.h"

enum {
    /* PostgreSQL moves no shorter value out of its row. */
    MIN_TOAST_BYTES = 24
};

struct debezium {
    const struct escrow_host *host;
    const struct escrow_config *config;
    bool flattened;
    struct type *types;
    struct placeholders placeholders;
    struct converter converter;
    struct mongo mongo;
    struct envelope envelope;
    struct key_reader key;
    struct row before;
    struct escrow_buf row, unchanged, table;
};

/* A row as it came. */
struct source_row {
    const struct row *columns;
    str text; /* absent once `columns` differs from it */
    const struct type *type;
    str before; /* where an unchanged column's value may be found, or absent */
};

static void debezium_close(void *instance)
{
    struct debezium *self = instance;
    type_free(self->types);
    envelope_close(&self->envelope);
    key_reader_close(&self->key);
    placeholders_close(&self->placeholders);
    converter_free(&self->converter);
    mongo_free(&self->mongo);
    free(self->before.columns);
    free(self->row.ptr);
    free(self->unchanged.ptr);
    free(self->table.ptr);
    free(self);
}

static int debezium_open(const struct escrow_host *host, const struct escrow_config *config,
                         void **self_out, struct escrow_err *err)
{
    struct type *types;
    if (type_from_option(host, escrow_value_of(config, "types")->json, &types, err) < 0)
        return -1;
    struct debezium *self = must(calloc(1, sizeof *self));
    self->host = self->converter.host = self->mongo.host = host;
    self->flattened = escrow_value_of(config, "flattened")->flag;
    self->config = config;
    self->types = types;
    self->key = (struct key_reader){.converter = &self->converter,
                                    .mongo = &self->mongo,
                                    .types = types,
                                    .topics.free_value = free};
    envelope_open(&self->envelope, host);
    placeholders_open(&self->placeholders, host, escrow_value_of(config, "placeholder"));
    *self_out = self;
    return 0;
}

/*
 * Unless the replica identity is FULL, `before` fills the columns that it does not know with null
 * or a default. A value too short to have been left out is one of those.
 */
static str value_before(struct debezium *self, str name)
{
    str value = row_get(&self->before, name);
    return value.len >= MIN_TOAST_BYTES && !is_placeholder(&self->placeholders, value)
               ? value
               : ESCROW_NONE;
}

static bool has_placeholder(const struct debezium *self, const struct row *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (is_placeholder(&self->placeholders, row->columns[i].value))
            return true;
    return false;
}

/* Sets the event's row, and its unchanged columns. Most rows are passed on as they came. */
static int set_row(struct debezium *self, struct source_row source, struct escrow_event *event,
                   struct escrow_err *err)
{
    bool partial = has_placeholder(self, source.columns);
    if (source.text.ptr && !source.type && !self->types && !partial) {
        event->row = source.text;
        return 0;
    }
    if (partial && source.columns != &self->before)
        row_read(self->host, source.before, &self->before, err);
    put_first(&self->row, '{');
    put_first(&self->unchanged, '[');
    for (size_t i = 0; i < source.columns->count; i++) {
        str name = source.columns->columns[i].name, value = source.columns->columns[i].value;
        if (partial && is_placeholder(&self->placeholders, value) &&
            !(value = value_before(self, name)).ptr) {
            put_raw_text(&self->unchanged, name);
            continue;
        }
        if (type_put_column(&self->converter, source.type, self->types,
                            (struct column){name, value}, &self->row, err) < 0)
            return -1;
    }
    event->row = put_last(&self->row, '}');
    if (self->unchanged.len > 1 && !event->is_delete)
        event->unchanged = put_last(&self->unchanged, ']');
    return 0;
}

/* `is_new`: the row was not there under this key, so no stored document has its values. */
static int write_row(struct debezium *self, struct source_row source, bool is_new,
                     struct escrow_decoded *out, struct escrow_err *err)
{
    struct escrow_event *event = &out->events[0];
    if (set_row(self, source, event, err) < 0)
        return ESCROW_FAIL;
    if (!is_new || !event->unchanged.ptr)
        return ESCROW_KEEP;
    out->type = "key_change";
    return escrow_fail(err,
                       "the row has a new key, and the event lacks the large columns %.*s; set "
                       "REPLICA IDENTITY FULL on the table and update the row, or take an "
                       "incremental snapshot of it: either supersedes this change",
                       ESCROW_STR_ARG(event->unchanged));
}

/* The old row serves only an ID or version field, so a delete goes ahead without it. */
static int delete_row(struct debezium *self, struct source_row source, struct escrow_decoded *out)
{
    struct escrow_err ignored;
    out->events[0].is_delete = true;
    if (source.columns->count)
        set_row(self, source, &out->events[0], &ignored);
    return ESCROW_KEEP;
}

static int decode_delete(struct debezium *self, struct escrow_decoded *out)
{
    const struct envelope *envelope = &self->envelope;
    struct escrow_err ignored;
    if (raw_text(envelope->before).ptr)
        out->events[0].row =
            mongo_decode(&self->mongo, envelope->before, true, &self->row, &ignored);
    struct source_row source = {
        .columns = &self->before,
        .text = row_read(self->host, envelope->before, &self->before, &ignored),
        .type = type_field(&self->converter, envelope->type, ESCROW_STR("before")),
    };
    return delete_row(self, source, out);
}

static int decode_without_after(struct debezium *self, struct escrow_decoded *out,
                                struct escrow_err *err)
{
    const struct row *members = &self->envelope.members;
    str description = row_get(members, ESCROW_STR("updateDescription"));
    if (!description.ptr && !row_get(members, ESCROW_STR("patch")).ptr)
        return escrow_fail(err, "the event has no row in `after`");
    out->events[0].row = mongo_updated_fields(&self->mongo, description, &self->row);
    out->events[0].unchanged = ESCROW_STR("true");
    if (out->events[0].row.ptr)
        return ESCROW_KEEP;
    out->type = "partial_update";
    return escrow_fail(err, "the update does not carry the whole document; set the connector's "
                            "capture.mode to change_streams_update_full and update the document, "
                            "or take an incremental snapshot of it: either supersedes this change");
}

/* A router may have sent several tables to one topic. */
static str table_of(struct debezium *self)
{
    const struct escrow_host *host = self->host;
    struct escrow_scan scan = escrow_scan_of(self->envelope.source);
    self->table.len = 0;
    bool is_object = host->scan_enter(&scan, '{');
    for (str name; is_object && host->scan_member(&scan, &name);) {
        str value = host->scan_value(&scan);
        if (escrow_kind_of(value) != ESCROW_STRING ||
            !(escrow_str_is(name, "db") || escrow_str_is(name, "schema") ||
              escrow_str_is(name, "table")))
            continue;
        if (self->table.len)
            escrow_buf_add_char(&self->table, '.');
        host->text(value, &self->table);
    }
    return escrow_buf_str(&self->table);
}

/* With an ID from a column, an update of that column also deletes the old document. */
static bool delete_if_moved(struct debezium *self, struct escrow_decoded *out)
{
    struct escrow_err ignored;
    struct escrow_event write = out->events[0];
    if (!self->config->id_column_count ||
        !row_read(self->host, self->envelope.before, &self->before, &ignored).ptr ||
        !moves_id(self->config, &self->before, &self->envelope.after_columns))
        return false;
    decode_delete(self, out);
    self->host->emit(out, &out->events[0]);
    out->events[0] = write;
    return true;
}

static int decode_change(struct debezium *self, struct escrow_decoded *out, struct escrow_err *err)
{
    const struct envelope *envelope = &self->envelope;
    str op = raw_text(envelope->op);
    bool is_new = escrow_str_is(op, "c") || escrow_str_is(op, "r");
    out->table = table_of(self);
    if (escrow_str_is(op, "d"))
        return decode_delete(self, out);
    if (escrow_str_is(op, "t"))
        return fail_truncate(out, err);
    if (escrow_str_is(op, "m"))
        return drop_event("message", "a logical message", out, err);
    if (!is_new && !escrow_str_is(op, "u"))
        return escrow_fail(err, "the event's `op` is none of c, r, u, d, t and m");

    if (escrow_kind_of(envelope->after) == ESCROW_STRING) {
        out->events[0].row = mongo_decode(&self->mongo, envelope->after, true, &self->row, err);
        return out->events[0].row.ptr ? ESCROW_KEEP : fail_in(err, "the event's `after`");
    }
    if (escrow_kind_of(envelope->after) != ESCROW_OBJECT)
        return decode_without_after(self, out, err);
    struct source_row source = {
        .columns = &envelope->after_columns,
        .text = envelope->after,
        .type = type_field(&self->converter, envelope->type, ESCROW_STR("after")),
        .before = envelope->before,
    };
    return write_row(self, source, is_new || delete_if_moved(self, out), out, err);
}

/* Takes a column out of the row, and gives its value. */
static str take_column(struct row *row, str name)
{
    for (size_t i = 0; i < row->count; i++)
        if (same(row->columns[i].name, name)) {
            str value = row->columns[i].value;
            memmove(&row->columns[i], &row->columns[i + 1],
                    (--row->count - i) * sizeof *row->columns);
            return value;
        }
    return ESCROW_NONE;
}

/* The cluster refuses `_id` in a body. It can go if the key, which calls it `id`, says the same. */
static str take_mongo_id(struct row *row, const struct row *key)
{
    if (key->count != 1 || !escrow_str_is(key->columns[0].name, "id"))
        return ESCROW_NONE;
    if (row_get(row, ESCROW_STR("id")).ptr &&
        !same(row_get(row, ESCROW_STR("_id")), key->columns[0].value))
        return ESCROW_NONE;
    return take_column(row, ESCROW_STR("_id"));
}

/* What ExtractNewRecordState or ExtractNewDocumentState leaves. */
static int decode_flattened(struct debezium *self, const struct escrow_record *record,
                            struct escrow_decoded *out, struct escrow_err *err)
{
    struct envelope *envelope = &self->envelope;
    struct row *row = &envelope->members;
    const struct row *key = &self->key.columns;
    str op = raw_text(row_get(row, ESCROW_STR("__op")));
    if (escrow_str_is(op, "t"))
        return fail_truncate(out, err);

    str deleted = take_column(row, ESCROW_STR("__deleted")), mongo_id = take_mongo_id(row, key);
    /* Some other format's envelope must not be indexed as if it were a row. */
    if (!self->flattened && !envelope->op.ptr &&
        wrapping_refuse(self->host, envelope->payload,
                        "or the decoder's `flattened` if it is a row", err) < 0) {
        out->count = 0;
        return ESCROW_FAIL;
    }
    bool is_row =
        key->count ? mongo_id.ptr || row_get(row, key->columns[0].name).ptr : envelope->foreign;
    if (!is_row && !deleted.ptr && !self->flattened)
        return escrow_fail(err, "the value is neither a Debezium event nor a row with the key's "
                                "columns; check the flow's `format`, or set the decoder's "
                                "`flattened` if it is a row");

    struct source_row source = {
        .columns = row,
        .text = deleted.ptr || mongo_id.ptr ? ESCROW_NONE : envelope->payload,
        .type = envelope->type,
    };
    if (escrow_str_is(deleted, "true") || escrow_str_is(deleted, "\"true\"") ||
        escrow_str_is(op, "d"))
        return delete_row(self, source, out);
    bool is_new = escrow_str_is(op, "c") || escrow_str_is(op, "r") ||
                  self->host->header(record, ESCROW_STR("__debezium.oldkey")).ptr;
    return write_row(self, source, is_new, out, err);
}

static int debezium_decode(void *instance, const struct escrow_record *record,
                           struct escrow_decoded *out, struct escrow_err *err)
{
    struct debezium *self = instance;
    struct escrow_err key_err;
    int status = envelope_read(&self->envelope, record->value, err);
    if (key_read(&self->key, record, self->envelope.source, &out->events[0], &key_err) < 0) {
        if (status == 0)
            *err = key_err;
        return ESCROW_FAIL;
    }
    out->count = 1;
    out->events[0].row_checked = true;
    if (status < 0)
        return ESCROW_FAIL;

    switch (self->envelope.shape) {
    case SHAPE_TOMBSTONE:
        out->events[0].is_delete = true;
        return ESCROW_KEEP;
    case SHAPE_CHANGE:
        return decode_change(self, out, err);
    case SHAPE_HEARTBEAT:
        if (row_get(&self->key.columns, ESCROW_STR("ts_ms")).ptr)
            break; /* a table with that one column */
        return drop_event("heartbeat", "a heartbeat", out, err);
    case SHAPE_TRANSACTION:
        return drop_event("transaction", "a transaction marker", out, err);
    case SHAPE_SCHEMA_CHANGE:
        return drop_event("schema_change", "a schema change", out, err);
    case SHAPE_OTHER:
        break;
    }
    return decode_flattened(self, record, out, err);
}

static const struct escrow_option options[] = {
    {.name = "types",
     .type = ESCROW_OPT_JSON,
     .help = "Logical types for events without a schema, and for keys: "
             "`{ price = \"decimal(2)\", born = \"date\" }`."},
    {.name = "placeholder",
     .type = ESCROW_OPT_STRINGS,
     .help = "The connector's `unavailable.value.placeholder`, if it is not the default."},
    {.name = "flattened",
     .type = ESCROW_OPT_BOOL,
     .initial = "false",
     .help = "A value that is no event is a row, even if it lacks the key's columns."},
    {0},
};

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "debezium",
    .summary = "Decodes Debezium's events for PostgreSQL, MySQL, SQL Server and MongoDB.",
    .options = options,
    .open = debezium_open,
    .close = debezium_close,
    .decode = debezium_decode,
};
