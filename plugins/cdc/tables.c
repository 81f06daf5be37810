#include "cdc/tables.h"

void tables_option_columns(const struct escrow_host *host, const struct escrow_value *option,
                           struct escrow_buf *text, struct row *row_out)
{
    put_first(text, '{');
    for (size_t i = 0; i < option->count; i++) {
        put_comma(text);
        host->quote(option->items[i], text);
        put(text, ":null");
    }
    struct escrow_err ignored;
    row_read(host, put_last(text, '}'), row_out, &ignored);
}

static int read_types(struct tables *tables, str option, struct escrow_err *err)
{
    if (!option.ptr || escrow_str_is(option, "[]"))
        return 0;
    if (escrow_kind_of(row_read(tables->host, option, &tables->types, err)) != ESCROW_OBJECT)
        return escrow_fail(err, "types: write a table such as { extra = \"json\" }");
    for (size_t i = 0; i < tables->types.count; i++) {
        struct column column = tables->types.columns[i];
        struct column_type type;
        if (!tables->read_type(raw_text(column.value), &type))
            return escrow_fail(
                err, "types.%.*s: use the database's name of a built-in type, or \"text\"",
                ESCROW_STR_ARG(column.name));
    }
    return 0;
}

bool tables_type_of(const struct tables *tables, str name, struct column_type *type_out)
{
    str type = row_get(&tables->types, name);
    return type.ptr && tables->read_type(raw_text(type), type_out);
}

bool tables_named_key(const struct tables *tables, struct row *key_out)
{
    key_out->count = 0;
    for (size_t i = 0; i < tables->key_columns.count; i++)
        row_add(key_out, tables->key_columns.columns[i].name, ESCROW_NONE);
    return tables->key_option->given;
}

int tables_open(struct tables *tables, const struct escrow_host *host,
                const struct escrow_config *config, type_reader *read_type, struct escrow_err *err)
{
    *tables = (struct tables){.host = host,
                              .config = config,
                              .read_type = read_type,
                              .only = escrow_value_of(config, "table")->text,
                              .key_option = escrow_value_of(config, "key")};
    if (tables->only.ptr && !memchr(tables->only.ptr, '.', tables->only.len))
        return escrow_fail(err, "table: put the schema or database first, as in \"public.%s\"",
                           tables->only.ptr);
    tables_option_columns(host, tables->key_option, &tables->key_names, &tables->key_columns);
    return read_types(tables, escrow_value_of(config, "types")->json, err);
}

void tables_close(struct tables *tables)
{
    free(tables->key_names.ptr);
    free(tables->text.ptr);
    free(tables->keys[0].ptr);
    free(tables->keys[1].ptr);
    free(tables->key_columns.columns);
    free(tables->types.columns);
}

int tables_enter(struct tables *tables, str space, str table, struct escrow_decoded *out,
                 struct escrow_err *err)
{
    if (!raw_text(space).ptr || !raw_text(table).ptr)
        return escrow_fail(err, "the event does not name its table, with its schema or database; "
                                "have the producer include both");
    tables->space = space;
    tables->table = table;
    tables->text.len = 0;
    tables->host->text(space, &tables->text);
    escrow_buf_add_char(&tables->text, '.');
    tables->host->text(table, &tables->text);
    out->table = escrow_buf_str(&tables->text);
    if (!tables->only.ptr || same(out->table, tables->only))
        return ESCROW_KEEP;
    out->type = "other_table";
    escrow_say(err, "the flow takes %s, and this is a change of %.*s", tables->only.ptr,
               ESCROW_STR_ARG(escrow_buf_str(&tables->text)));
    return ESCROW_DROP;
}

int tables_set_key(struct tables *tables, const struct row *key, struct escrow_decoded *out,
                   size_t which, struct escrow_err *err)
{
    struct escrow_buf *text = &tables->keys[which];
    put_first(text, '[');
    if (!tables->only.ptr) {
        put_raw_text(text, raw_text(tables->space));
        put_raw_text(text, raw_text(tables->table));
    }
    for (size_t i = 0; i < key->count; i++) {
        if (!key->columns[i].value.ptr) {
            out->count = 0;
            return escrow_fail(err,
                               "the event lacks the key column \"%.*s\"; check the decoder's "
                               "`key`, and that the source sends that column",
                               ESCROW_STR_ARG(key->columns[i].name));
        }
        put_comma(text);
        escrow_buf_add(text, key->columns[i].value);
    }
    out->events[which] = (struct escrow_event){
        .key = key->count ? put_last(text, ']') : ESCROW_NONE,
        .json_key = true,
        .row_checked = true,
    };
    out->count = which + 1;
    return ESCROW_KEEP;
}
