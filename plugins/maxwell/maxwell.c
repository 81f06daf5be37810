/* Maxwell's events: {database, table, type, data, old}. */
#include "cdc/tables.h"
#include "cdc/verdicts.h"
#include "column/number.h"

struct maxwell {
    const struct escrow_host *host;
    struct tables tables;
    struct row event, data, old, record_key, key;
    struct escrow_buf row, old_row, text;
};

static void maxwell_close(void *instance)
{
    struct maxwell *self = instance;
    tables_close(&self->tables);
    free(self->event.columns);
    free(self->data.columns);
    free(self->old.columns);
    free(self->record_key.columns);
    free(self->key.columns);
    free(self->row.ptr);
    free(self->old_row.ptr);
    free(self->text.ptr);
    free(self);
}

static int maxwell_open(const struct escrow_host *host, const struct escrow_config *config,
                        void **self_out, struct escrow_err *err)
{
    struct maxwell *self = must(calloc(1, sizeof *self));
    self->host = host;
    if (tables_open(&self->tables, host, config, column_type_mysql, err) < 0) {
        maxwell_close(self);
        return -1;
    }
    *self_out = self;
    return 0;
}

/* The events name no types. These are the values that give theirs away. */
static enum column_kind evident_kind(str raw)
{
    const size_t date_len = strlen("2024-03-01"), time_len = strlen("2024-03-01 10:00:00");
    if (raw.len < date_len)
        return COLUMN_TEXT;
    if (escrow_str_is(raw, "0000-00-00"))
        return COLUMN_DATETIME;
    bool is_time =
        raw.len >= time_len && raw.ptr[date_len] == ' ' && raw.ptr[4] == '-' &&
        raw.ptr[time_len - 3] == ':' && raw.len <= time_len + strlen(".123456") &&
        (raw.len == time_len ||
         (raw.ptr[time_len] == '.' && digits_at(raw, time_len + 1) == raw.len - time_len - 1));
    if (is_time)
        return COLUMN_DATETIME;
    return starts(raw, ESCROW_STR("MULTIPOINT ((")) ? COLUMN_WKT : COLUMN_TEXT;
}

/* Maxwell has made numbers, sets and base64 already. */
static enum column_kind kind_of(const struct maxwell *self, struct column column)
{
    struct column_type type;
    if (!tables_type_of(&self->tables, column.name, &type))
        return evident_kind(raw_text(column.value));
    if (type.kind == COLUMN_SRID_WKB)
        return COLUMN_WKT;
    return type.kind >= COLUMN_BYTES || (type.kind != COLUMN_BOOL && !raw_text(column.value).ptr)
               ? COLUMN_TEXT
               : type.kind;
}

/* The row of `self->data`, converted: in `out`, unless its `text` needs no change. */
static str convert_row(struct maxwell *self, str text, struct escrow_buf *out)
{
    const struct row *row = &self->data;
    size_t plain = 0;
    while (plain < row->count && kind_of(self, row->columns[plain]) == COLUMN_TEXT)
        plain++;
    if (text.ptr && plain == row->count)
        return text;
    put_first(out, '{');
    for (size_t i = 0; i < row->count; i++) {
        str value = row->columns[i].value;
        struct column_type type = {.kind =
                                       i < plain ? COLUMN_TEXT : kind_of(self, row->columns[i])};
        put_name(out, row->columns[i].name);
        if (type.kind == COLUMN_TEXT ||
            !column_put(self->host, type,
                        raw_text(value).ptr ? unquoted(self->host, value, &self->text) : value,
                        out))
            escrow_buf_add(out, value);
    }
    return put_last(out, '}');
}

/*
 * Fills self->key from a Kafka key, {"database": D, "table": T, "pk.id": 1} or [D, T, [{"id": 1}]].
 * False if it is neither.
 */
static bool read_record_key(struct maxwell *self, str text, str *database_out, str *table_out)
{
    const struct escrow_host *host = self->host;
    struct escrow_err ignored;
    str key = row_read(host, text, &self->record_key, &ignored);
    bool is_array = escrow_kind_of(key) == ESCROW_ARRAY;
    *database_out = host->path(key, is_array ? ESCROW_STR("0") : ESCROW_STR("database"));
    *table_out = host->path(key, is_array ? ESCROW_STR("1") : ESCROW_STR("table"));
    self->key.count = 0;
    for (size_t i = 0; i < self->record_key.count; i++) {
        struct column column = self->record_key.columns[i];
        if (starts(column.name, ESCROW_STR("pk.")))
            row_add(&self->key, after(column.name, 3), column.value);
    }
    struct escrow_scan scan =
        escrow_scan_of(is_array ? host->path(key, ESCROW_STR("2")) : ESCROW_NONE);
    if (host->scan_enter(&scan, '['))
        while (host->scan_element(&scan) && host->scan_enter(&scan, '{'))
            for (str name; host->scan_member(&scan, &name);)
                row_add(&self->key, name, host->scan_value(&scan));
    return database_out->ptr && table_out->ptr;
}

/* Fills self->key with the row's key, which a table may lack. */
static int find_key(struct maxwell *self, const struct escrow_record *record,
                    struct escrow_err *err)
{
    const struct escrow_host *host = self->host;
    const struct row *named = &self->tables.key_columns;
    str database, table;
    self->key.count = 0;
    if (self->tables.key_option->given) {
        for (size_t i = 0; i < named->count; i++)
            row_add(&self->key, named->columns[i].name,
                    row_get_any_case(&self->data, named->columns[i].name));
        return ESCROW_KEEP;
    }
    if (read_record_key(self, record->key, &database, &table))
        return ESCROW_KEEP;

    struct escrow_scan scan =
        escrow_scan_of(row_get(&self->event, ESCROW_STR("primary_key_columns")));
    if (!host->scan_enter(&scan, '['))
        return escrow_fail(err, "neither the record's key nor the event names the primary key; "
                                "list its columns in the decoder's `key`");
    self->key.count = 0;
    while (host->scan_element(&scan)) {
        str name = raw_text(host->scan_value(&scan));
        row_add(&self->key, name, row_get_any_case(&self->data, name));
    }
    return ESCROW_KEEP;
}

/* Gives the columns of `row` the values that they had. True if any had another. */
static bool rewind_row(const struct row *old, struct row *row)
{
    bool changed = false;
    for (size_t i = 0; i < row->count; i++) {
        str value = row_get_any_case(old, row->columns[i].name);
        if (value.ptr && !same(value, row->columns[i].value)) {
            row->columns[i].value = value;
            changed = true;
        }
    }
    return changed;
}

static int decode_row(struct maxwell *self, const struct escrow_record *record, bool is_delete,
                      struct escrow_decoded *out, struct escrow_err *err)
{
    str data = row_read(self->host, row_get(&self->event, ESCROW_STR("data")), &self->data, err);
    if (find_key(self, record, err) < 0 ||
        tables_set_key(&self->tables, &self->key, out, 1, err) < 0)
        return ESCROW_FAIL;
    out->events[0] = out->events[1];
    out->count = 1;
    if (escrow_kind_of(data) != ESCROW_OBJECT)
        return escrow_fail(err, "the event's `data` is not a row of at most %d columns",
                           ROW_MAX_COLUMNS);
    out->events[0].is_delete = is_delete;
    out->events[0].row = data = convert_row(self, data, &self->row);

    str old = row_get(&self->event, ESCROW_STR("old"));
    if (is_delete || !is_set(old))
        return ESCROW_KEEP;
    if (!row_read(self->host, old, &self->old, err).ptr)
        return fail_in(err, "the event's `old`");
    if (!rewind_row(&self->old, &self->key) &&
        !moves_id(self->tables.config, &self->old, &self->data))
        return ESCROW_KEEP;

    out->events[1].row = data;
    if (tables_set_key(&self->tables, &self->key, out, 0, err) < 0)
        return ESCROW_FAIL;
    rewind_row(&self->old, &self->data);
    out->events[0].is_delete = true;
    out->events[0].row = convert_row(self, ESCROW_NONE, &self->old_row);
    out->count = 2;
    return ESCROW_KEEP;
}

static int decode_tombstone(struct maxwell *self, const struct escrow_record *record,
                            struct escrow_decoded *out, struct escrow_err *err)
{
    str database, table;
    if (!read_record_key(self, record->key, &database, &table))
        return escrow_fail(err, "the tombstone's key is not one of Maxwell's");
    int verdict = tables_enter(&self->tables, database, table, out, err);
    if (verdict != ESCROW_KEEP)
        return verdict;
    /* Maxwell's key, and so the tombstone, cannot name a row by other columns. */
    const struct row *named = &self->tables.key_columns;
    if (named->count) {
        self->data.count = 0;
        for (size_t i = 0; i < named->count; i++)
            row_add(&self->data, named->columns[i].name,
                    row_get_any_case(&self->key, named->columns[i].name));
    }
    verdict = tables_set_key(&self->tables, named->count ? &self->data : &self->key, out, 0, err);
    out->events[0].is_delete = true;
    return verdict;
}

static int maxwell_decode(void *instance, const struct escrow_record *record,
                          struct escrow_decoded *out, struct escrow_err *err)
{
    struct maxwell *self = instance;
    if (!record->value.ptr)
        return decode_tombstone(self, record, out, err);
    if (!row_read(self->host, without_bom(record->value), &self->event, err).ptr)
        return fail_in(err, "the value is not a Maxwell event");

    str type = raw_text(row_get(&self->event, ESCROW_STR("type")));
    if (escrow_str_is(type, "bootstrap-start") || escrow_str_is(type, "bootstrap-complete"))
        return drop_event("bootstrap", "a bootstrap marker", out, err);
    if (escrow_str_is(type, "heartbeat"))
        return drop_event("heartbeat", "a heartbeat", out, err);
    if (starts(type, ESCROW_STR("table-")) || starts(type, ESCROW_STR("database-")))
        return drop_event("schema_change", "a schema change", out, err);
    bool is_delete = escrow_str_is(type, "delete");
    if (!is_delete && !escrow_str_is(type, "insert") && !escrow_str_is(type, "update") &&
        !escrow_str_is(type, "bootstrap-insert"))
        return fail_other_format(self->host, record->value, "the value has no `type` of Maxwell's",
                                 out, err);

    int verdict = tables_enter(&self->tables, row_get(&self->event, ESCROW_STR("database")),
                               row_get(&self->event, ESCROW_STR("table")), out, err);
    return verdict == ESCROW_KEEP ? decode_row(self, record, is_delete, out, err) : verdict;
}

static const struct escrow_option options[] = {TABLES_OPTIONS, {0}};

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "maxwell",
    .summary = "Decodes Maxwell's MySQL change events.",
    .options = options,
    .open = maxwell_open,
    .close = maxwell_close,
    .decode = maxwell_decode,
};
