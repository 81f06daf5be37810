/*
 * What an insert taught holds only while every later record of its partition is seen: a column may
 * have been added during a jump, as after a rebalance or between replayed changes. So tables are
 * remembered by run, an unbroken stretch of one partition.
 */
#include "wal2json/known.h"

enum {
    MAX_STEP = 3 /* a transaction's marker or a blank line takes an offset too */
};

struct partition {
    int64_t offset;
    uint64_t run;
};

/* The value in `tables`: a JSON object whose members are the columns. */
static void free_table(void *value)
{
    free(((struct escrow_buf *)value)->ptr);
    free(value);
}

void known_open(struct known *known, const struct escrow_host *host,
                const struct escrow_value *option)
{
    *known = (struct known){
        .host = host, .partitions.free_value = free, .tables.free_value = free_table};
    tables_option_columns(host, option, &known->option_text, &known->option);
}

void known_close(struct known *known)
{
    cache_free(&known->partitions);
    cache_free(&known->tables);
    free(known->name.ptr);
    free(known->option_text.ptr);
    free(known->missing.ptr);
    free(known->option.columns);
    free(known->columns.columns);
}

void known_see(struct known *known, const struct escrow_record *record)
{
    known->name.len = 0;
    escrow_buf_add(&known->name, (str){(const char *)&record->partition, sizeof record->partition});
    escrow_buf_add(&known->name, record->topic);
    struct partition *partition = cache_get(&known->partitions, escrow_buf_str(&known->name));
    if (!partition) {
        partition = must(calloc(1, sizeof *partition));
        cache_put(&known->partitions, escrow_buf_str(&known->name), partition, sizeof *partition);
    }
    if (!partition->run || record->offset <= partition->offset ||
        record->offset - MAX_STEP > partition->offset)
        partition->run = ++known->runs;
    partition->offset = record->offset;
    known->run = partition->run;
}

static struct escrow_buf *find_table(struct known *known, const struct tables *tables)
{
    known->name.len = 0;
    escrow_buf_add(&known->name, (str){(const char *)&known->run, sizeof known->run});
    escrow_buf_add(&known->name, tables->space);
    escrow_buf_add(&known->name, tables->table);
    return cache_get(&known->tables, escrow_buf_str(&known->name));
}

static void put_names(struct escrow_buf *table, const struct row *row)
{
    for (size_t i = 0; i < row->count; i++) {
        put_name(table, row->columns[i].name);
        escrow_buf_add_char(table, '0');
    }
}

/* Replaces a table's columns by those of `row` and, unless it is NULL, of `more`. */
static void remember(struct known *known, struct escrow_buf *table, const struct row *row,
                     const struct row *more)
{
    struct escrow_buf text = {0};
    put_first(&text, '{');
    put_names(&text, row);
    if (more)
        put_names(&text, more);
    put_last(&text, '}');
    if (!table) {
        table = must(calloc(1, sizeof *table));
        cache_put(&known->tables, escrow_buf_str(&known->name), table, text.cap);
    }
    free(table->ptr);
    *table = text;
}

/* Whether the row has just the table's columns, in their order, as nearly every row does. */
static bool is_whole(const struct escrow_buf *table, const struct row *row)
{
    const size_t around = sizeof ",\"\":0" - 1;
    str rest = escrow_buf_str(table);
    for (size_t i = 0; i < row->count; i++) {
        str name = row->columns[i].name;
        if (rest.len < name.len + around || !starts(after(rest, 2), name) ||
            !starts(after(rest, 2 + name.len), ESCROW_STR("\":0")))
            return false;
        rest = after(rest, name.len + around);
    }
    return rest.len == 1;
}

void known_insert(struct known *known, const struct tables *tables, const struct row *row)
{
    struct escrow_buf *table = find_table(known, tables);
    if (!table || !is_whole(table, row))
        remember(known, table, row, NULL);
}

str known_update(struct known *known, const struct tables *tables, const struct row *row)
{
    struct escrow_buf *table = find_table(known, tables);
    struct row *columns = &known->columns;
    struct escrow_err ignored;
    if (table && is_whole(table, row))
        return ESCROW_NONE;
    if (!table && !known->option.count)
        return ESCROW_STR("true");
    if (!row_read(known->host, escrow_buf_str(table ? table : &known->option_text), columns,
                  &ignored)
             .ptr)
        return ESCROW_STR("true");

    size_t known_count = columns->count;
    columns->count = 0;
    put_first(&known->missing, '[');
    for (size_t i = 0, next = 0; i < known_count; i++)
        if (!row_get_next(row, columns->columns[i].name, &next).ptr) {
            put_raw_text(&known->missing, columns->columns[i].name);
            columns->columns[columns->count++] = columns->columns[i];
        }
    if (row->count + columns->count > known_count)
        remember(known, table, row, columns);
    return columns->count ? put_last(&known->missing, ']') : ESCROW_NONE;
}
