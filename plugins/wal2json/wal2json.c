/* wal2json's format 2: {action, schema, table, columns, identity, pk}. */
#include "cdc/verdicts.h"
#include "wal2json/known.h"

struct wal2json {
    const struct escrow_host *host;
    struct tables tables;
    struct known known;
    struct row event, row, identity, key, types;
    struct escrow_buf times, text, row_text, identity_text;
};

static void wal2json_close(void *instance)
{
    struct wal2json *self = instance;
    tables_close(&self->tables);
    known_close(&self->known);
    free(self->event.columns);
    free(self->row.columns);
    free(self->identity.columns);
    free(self->key.columns);
    free(self->types.columns);
    free(self->times.ptr);
    free(self->text.ptr);
    free(self->row_text.ptr);
    free(self->identity_text.ptr);
    free(self);
}

static int wal2json_open(const struct escrow_host *host, const struct escrow_config *config,
                         void **self_out, struct escrow_err *err)
{
    struct wal2json *self = must(calloc(1, sizeof *self));
    self->host = host;
    known_open(&self->known, host, escrow_value_of(config, "columns"));
    if (tables_open(&self->tables, host, config, column_type_postgres, err) < 0) {
        wal2json_close(self);
        return -1;
    }
    *self_out = self;
    return 0;
}

/* A key's "2024-01-01 01:02:03+02" with a T, as its ID has it. Other values stay as they are. */
static str iso_time(struct wal2json *self, str type, str value)
{
    enum {
        SPACE_AT = sizeof "\"2024-01-01" - 1,
        SHORTEST = sizeof "\"2024-01-01 01:02:03\"" - 1
    };
    if (!starts(type, ESCROW_STR("\"timestamp")) || !value.ptr || value.len < SHORTEST ||
        value.ptr[SPACE_AT] != ' ' || memchr(value.ptr, '\\', value.len) ||
        value.ptr[value.len - 2] == 'C' /* BC */)
        return value;
    size_t start = self->times.len;
    char sign = value.ptr[value.len - 4];
    escrow_buf_add(&self->times, (str){value.ptr, value.len - 1});
    self->times.ptr[start + SPACE_AT] = 'T';
    put(&self->times, sign == '+' || sign == '-' ? ":00\"" : "\"");
    return after(escrow_buf_str(&self->times), start);
}

/* Reads the event's list of {name, type, value}, if it has one. Those of `pk` have no value. */
static int read_columns(struct wal2json *self, const char *list, struct row *row,
                        struct escrow_err *err)
{
    const struct escrow_host *host = self->host;
    str span = row_get(&self->event, (str){list, strlen(list)});
    struct escrow_scan scan = escrow_scan_of(span);
    row->count = 0;
    if (!span.ptr)
        return 0;
    if (!host->scan_enter(&scan, '['))
        return escrow_fail(err, "the event's `%s` is not a list", list);
    while (host->scan_element(&scan)) {
        str name = ESCROW_NONE, type = ESCROW_NONE, value = ESCROW_NONE;
        bool is_object = host->scan_enter(&scan, '{');
        for (str member; is_object && host->scan_member(&scan, &member);) {
            str found = host->scan_value(&scan);
            if (same(member, ESCROW_STR("name")))
                name = raw_text(found);
            else if (same(member, ESCROW_STR("type")))
                type = found;
            else if (same(member, ESCROW_STR("value")))
                value = found;
        }
        if (!name.ptr || (!value.ptr && row != &self->key))
            return escrow_fail(err, "a column in the event's `%s` has no name or no value", list);
        row_add_scanned(row, &scan, name, iso_time(self, type, value));
        if (row != &self->key && raw_text(value).ptr && raw_text(type).ptr)
            row_add(&self->types, name, raw_text(type)); /* PostgreSQL has at most 1,600 */
    }
    return host->scan_end(&scan, err) < 0 ? fail_in(err, "the event's `%s`", list) : 0;
}

static int read_key_names(struct wal2json *self, struct escrow_err *err)
{
    if (tables_named_key(&self->tables, &self->key))
        return 0;
    if (!row_get(&self->event, ESCROW_STR("pk")).ptr)
        return escrow_fail(err, "the event does not name the primary key; list its columns in the "
                                "decoder's `key`, or give wal2json the option include-pk");
    return read_columns(self, "pk", &self->key, err);
}

/* Gives the key's columns the values that `row` has for them. True if any had another. */
static bool take_key(struct row *key, const struct row *row)
{
    bool changed = false;
    for (size_t i = 0, next = 0; i < key->count; i++) {
        struct column *column = &key->columns[i];
        str value = row_get_next(row, column->name, &next);
        if (value.ptr) {
            changed |= column->value.ptr && !same(column->value, value);
            column->value = value;
        }
    }
    return changed;
}

/* Replaces what `out` holds by the row as a document. What is no string is JSON already. */
static int write_row(struct wal2json *self, const struct row *row, struct escrow_buf *out,
                     struct escrow_event *event, struct escrow_err *err)
{
    put_first(out, '{');
    for (size_t i = 0, next = 0; i < row->count; i++) {
        struct column column = row->columns[i];
        struct column_type type = {.kind = COLUMN_TEXT};
        if (raw_text(column.value).ptr && !tables_type_of(&self->tables, column.name, &type) &&
            self->types.count)
            column_type_postgres(row_get_next(&self->types, column.name, &next), &type);
        put_name(out, column.name);
        if ((type.kind != COLUMN_TEXT || type.delimiter) &&
            column_put(self->host, type, unquoted(self->host, column.value, &self->text), out))
            continue;
        if (type.kind == COLUMN_MONEY && !event->is_delete)
            return escrow_fail(err,
                               "column \"%.*s\": in %.*s the mark may be for thousands or for a "
                               "fraction; give the number of decimals in the decoder's `types`, as "
                               "in \"money(0)\"",
                               ESCROW_STR_ARG(column.name), ESCROW_STR_ARG(column.value));
        escrow_buf_add(out, column.value);
    }
    event->row = put_last(out, '}');
    return ESCROW_KEEP;
}

static int add_delete(struct wal2json *self, struct escrow_decoded *out, struct escrow_err *err)
{
    if (tables_set_key(&self->tables, &self->key, out, 0, err) < 0)
        return ESCROW_FAIL;
    out->events[0].is_delete = true;
    return write_row(self, &self->identity, &self->identity_text, &out->events[0], err);
}

/*
 * The old document is the index's only copy of the missing values, so it stays. The change is held
 * under neither ID: a later change of either would supersede it, and leave the other wrong.
 */
static int fail_key_change(str unchanged, struct escrow_decoded *out, struct escrow_err *err)
{
    out->count = 0;
    out->type = "key_change";
    if (escrow_kind_of(unchanged) != ESCROW_ARRAY)
        return escrow_fail(err, "the row's key changed, and the event may lack large columns; "
                                "list the table's columns in the decoder's `columns`, and replay");
    return escrow_fail(err,
                       "the row's key changed, and the event lacks the large columns %.*s; the old "
                       "document is kept. Set REPLICA IDENTITY FULL on the table and update the "
                       "row, then delete the old document and drop this change",
                       ESCROW_STR_ARG(unchanged));
}

static int decode_write(struct wal2json *self, bool is_insert, struct escrow_decoded *out,
                        struct escrow_err *err)
{
    struct row *row = &self->row;
    str unchanged = ESCROW_NONE;
    if (!row_get(&self->event, ESCROW_STR("columns")).ptr)
        return escrow_fail(err, "the event has no `columns`");
    if (is_insert) {
        known_insert(&self->known, &self->tables, row);
    } else {
        /* What the old row has and the new one lacks did not change. */
        for (size_t i = 0, next = 0; i < self->identity.count; i++) {
            struct column old = self->identity.columns[i];
            if (!row_get_next(row, old.name, &next).ptr && !row_add(row, old.name, old.value))
                return escrow_fail(err, "the row has more than %d columns", ROW_MAX_COLUMNS);
        }
        unchanged = known_update(&self->known, &self->tables, row);
    }

    take_key(&self->key, row);
    if (take_key(&self->key, &self->identity) ||
        moves_id(self->tables.config, &self->identity, row)) {
        if (unchanged.ptr)
            return fail_key_change(unchanged, out, err);
        if (add_delete(self, out, err) < 0)
            return ESCROW_FAIL;
        take_key(&self->key, row);
    }
    size_t which = out->count;
    if (tables_set_key(&self->tables, &self->key, out, which, err) < 0)
        return ESCROW_FAIL;
    out->events[which].unchanged = unchanged;
    if (write_row(self, row, &self->row_text, &out->events[which], err) == ESCROW_KEEP)
        return ESCROW_KEEP;
    out->count = which == 0; /* a key change is about two IDs */
    return ESCROW_FAIL;
}

static int wal2json_decode(void *instance, const struct escrow_record *record,
                           struct escrow_decoded *out, struct escrow_err *err)
{
    struct wal2json *self = instance;
    known_see(&self->known, record);
    if (!row_read(self->host, without_bom(record->value), &self->event, err).ptr)
        return fail_in(err, "the value is not a wal2json event");

    str action = raw_text(row_get(&self->event, ESCROW_STR("action")));
    if (action.len != 1 || !strchr("BCMTIUD", action.ptr[0]))
        return fail_other_format(
            self->host, record->value,
            "the value has no `action`, as wal2json writes with format-version=2", out, err);
    if (action.ptr[0] == 'B' || action.ptr[0] == 'C')
        return drop_event("transaction", "a transaction marker", out, err);
    if (action.ptr[0] == 'M')
        return drop_event("message", "a logical message", out, err);
    int verdict = tables_enter(&self->tables, row_get(&self->event, ESCROW_STR("schema")),
                               row_get(&self->event, ESCROW_STR("table")), out, err);
    if (verdict != ESCROW_KEEP)
        return verdict;
    if (action.ptr[0] == 'T')
        return fail_truncate(out, err);

    /* Rows point into `times`, so it must not move; a time grows by less than what surrounds it. */
    self->times.len = self->types.count = 0;
    escrow_buf_reserve(&self->times, record->value.len);
    if (read_columns(self, "columns", &self->row, err) < 0 ||
        read_columns(self, "identity", &self->identity, err) < 0 || read_key_names(self, err) < 0)
        return ESCROW_FAIL;
    if (action.ptr[0] != 'D')
        return decode_write(self, action.ptr[0] == 'I', out, err);
    take_key(&self->key, &self->identity);
    return add_delete(self, out, err);
}

static const struct escrow_option options[] = {
    TABLES_OPTIONS,
    {.name = "columns",
     .type = ESCROW_OPT_STRINGS,
     .help = "All of the table's columns. Otherwise they are unknown until an insert is read."},
    {0},
};

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "wal2json",
    .summary = "Decodes PostgreSQL changes in wal2json's format 2.",
    .options = options,
    .open = wal2json_open,
    .close = wal2json_close,
    .decode = wal2json_decode,
    .in_order = true,
};
