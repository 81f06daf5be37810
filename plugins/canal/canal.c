/* Canal's flat messages: {database, table, type, pkNames, mysqlType, data: [rows], old: [rows]}. */
#include "canal/columns.h"
#include "cdc/verdicts.h"

enum {
    /* Labels and repeated names make a message's rows longer than they came. */
    MAX_MESSAGE_BYTES = 256 << 20
};

struct canal {
    const struct escrow_host *host;
    struct tables tables;
    struct columns columns;
    struct row message, row, old, key;
    struct escrow_buf row_text, old_text, old_row;
    size_t bytes; /* of the message's rows so far */
};

static void canal_close(void *instance)
{
    struct canal *self = instance;
    tables_close(&self->tables);
    columns_close(&self->columns);
    free(self->message.columns);
    free(self->row.columns);
    free(self->old.columns);
    free(self->key.columns);
    free(self->row_text.ptr);
    free(self->old_text.ptr);
    free(self->old_row.ptr);
    free(self);
}

static int canal_open(const struct escrow_host *host, const struct escrow_config *config,
                      void **self_out, struct escrow_err *err)
{
    struct canal *self = must(calloc(1, sizeof *self));
    self->host = host;
    if (tables_open(&self->tables, host, config, column_type_mysql, err) < 0 ||
        columns_open(&self->columns, &self->tables, escrow_value_of(config, "timezone")->text.ptr,
                     err) < 0) {
        canal_close(self);
        return -1;
    }
    *self_out = self;
    return 0;
}

static str member(const struct canal *self, const char *name)
{
    return row_get(&self->message, (str){name, strlen(name)});
}

/* A table without a primary key has none. */
static void read_key_names(struct canal *self)
{
    if (tables_named_key(&self->tables, &self->key))
        return;
    struct escrow_scan scan = escrow_scan_of(member(self, "pkNames"));
    if (self->host->scan_enter(&scan, '['))
        while (self->host->scan_element(&scan))
            row_add(&self->key, raw_text(self->host->scan_value(&scan)), ESCROW_NONE);
}

static int emit(struct canal *self, bool is_delete, str row, struct escrow_decoded *out,
                struct escrow_err *err)
{
    for (size_t i = 0; i < self->key.count; i++)
        self->key.columns[i].value = row_get_any_case(&self->row, self->key.columns[i].name);
    if (tables_set_key(&self->tables, &self->key, out, 0, err) < 0)
        return ESCROW_FAIL;
    out->count = 0;
    if ((self->bytes += row.len + out->events[0].key.len) > MAX_MESSAGE_BYTES)
        return escrow_fail(err, "the rows would take more than %d MiB", MAX_MESSAGE_BYTES >> 20);
    out->events[0].is_delete = is_delete;
    out->events[0].row = row;
    self->host->emit(out, &out->events[0]);
    return ESCROW_KEEP;
}

static int read_row(struct canal *self, struct escrow_scan *rows, struct row *row,
                    struct escrow_err *err)
{
    if (escrow_kind_of(row_scan(self->host, rows, row)) == ESCROW_OBJECT)
        return 0;
    return escrow_fail(err, "it is not an object of at most %d columns", ROW_MAX_COLUMNS);
}

/* `old` has the columns that changed in any row of the message, so equal values are no change. */
static bool key_has_changed(const struct canal *self)
{
    for (size_t i = 0; i < self->key.count; i++) {
        str name = self->key.columns[i].name, old = row_get_any_case(&self->old, name);
        if (old.ptr && !same(old, row_get_any_case(&self->row, name)))
            return true;
    }
    return false;
}

static void swap_old_values(struct canal *self)
{
    for (size_t i = 0; i < self->old.count; i++)
        for (size_t j = 0; j < self->row.count; j++)
            if (same(self->old.columns[i].name, self->row.columns[j].name)) {
                str value = self->row.columns[j].value;
                self->row.columns[j].value = self->old.columns[i].value;
                self->old.columns[i].value = value;
            }
}

static int decode_row(struct canal *self, struct escrow_scan *rows, struct escrow_scan *olds,
                      bool is_delete, struct escrow_decoded *out, struct escrow_err *err)
{
    self->old.count = 0;
    if (read_row(self, rows, &self->row, err) < 0)
        return ESCROW_FAIL;
    if (olds && self->host->scan_element(olds))
        row_scan(self->host, olds, &self->old);
    bool is_moved = key_has_changed(self) || moves_id(self->tables.config, &self->old, &self->row);
    if (columns_convert(&self->columns, &self->row, &self->row_text, err) < 0)
        return ESCROW_FAIL;
    if (is_moved) {
        if (columns_convert(&self->columns, &self->old, &self->old_text, err) < 0)
            return ESCROW_FAIL;
        swap_old_values(self);
        if (emit(self, true, row_write(&self->row, &self->old_row), out, err) < 0)
            return ESCROW_FAIL;
        swap_old_values(self);
    }
    return emit(self, is_delete, escrow_buf_str(&self->row_text), out, err);
}

static int decode_rows(struct canal *self, str type, struct escrow_decoded *out,
                       struct escrow_err *err)
{
    const struct escrow_host *host = self->host;
    bool is_delete = escrow_str_is(type, "DELETE");
    str data = member(self, "data"), old = member(self, "old");
    /* Alibaba's DTS once put deleted rows in `old`. */
    struct escrow_scan rows = escrow_scan_of(is_delete && !is_set(data) ? old : data);
    struct escrow_scan olds = escrow_scan_of(old);
    bool has_olds = escrow_str_is(type, "UPDATE") && host->scan_enter(&olds, '[');
    if (!host->scan_enter(&rows, '['))
        return escrow_fail(err, "the message's `data` is not a list of rows");
    read_key_names(self);
    columns_enter(&self->columns, member(self, "mysqlType"));
    size_t count = self->bytes = 0;
    for (; host->scan_element(&rows); count++)
        if (decode_row(self, &rows, has_olds ? &olds : NULL, is_delete, out, err) < 0)
            return fail_in(err, "row %zu", count + 1);
    return count ? ESCROW_KEEP : drop_event("empty", "a message without rows", out, err);
}

static int canal_decode(void *instance, const struct escrow_record *record,
                        struct escrow_decoded *out, struct escrow_err *err)
{
    struct canal *self = instance;
    if (!row_read(self->host, without_bom(record->value), &self->message, err).ptr)
        return fail_in(err, "the value is not one of Canal's flat messages, which it sends with "
                            "canal.mq.flatMessage=true");
    str type = raw_text(member(self, "type"));
    bool is_truncate = escrow_str_is(type, "TRUNCATE");
    if (escrow_str_is(member(self, "isDdl"), "true") && !is_truncate)
        return drop_event("schema_change", "a schema change", out, err);
    if (escrow_str_is(type, "QUERY"))
        return drop_event("message", "a statement's text", out, err);
    if (escrow_str_is(type, "MHEARTBEAT") || escrow_str_is(type, "TIDB_WATERMARK"))
        return drop_event("heartbeat", "a heartbeat", out, err);
    if (!is_truncate && !escrow_str_is(type, "INSERT") && !escrow_str_is(type, "UPDATE") &&
        !escrow_str_is(type, "DELETE") && !escrow_str_is(type, "INIT"))
        return fail_other_format(self->host, record->value, "the value has no `type` of Canal's",
                                 out, err);
    int verdict =
        tables_enter(&self->tables, member(self, "database"), member(self, "table"), out, err);
    if (verdict != ESCROW_KEEP)
        return verdict;
    return is_truncate ? fail_truncate(out, err) : decode_rows(self, type, out, err);
}

static const struct escrow_option options[] = {
    TABLES_OPTIONS,
    {.name = "timezone",
     .type = ESCROW_OPT_STRING,
     .help =
         "The time zone of Canal's JVM, such as `Asia/Shanghai`. Needed for TIMESTAMP columns."},
    {0},
};

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "canal",
    .summary = "Decodes Canal's flat messages of MySQL changes.",
    .options = options,
    .open = canal_open,
    .close = canal_close,
    .decode = canal_decode,
};
