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

int tables_open(struct tables *tables, const struct escrow_host *host,
                const struct escrow_config *config, struct escrow_err *err)
{
    *tables = (struct tables){.host = host,
                              .only = escrow_value_of(config, "table")->text,
                              .key_option = escrow_value_of(config, "key")};
    if (tables->only.ptr && !memchr(tables->only.ptr, '.', tables->only.len))
        return escrow_fail(err, "table: put the schema or database first, as in \"public.%s\"",
                           tables->only.ptr);
    tables_option_columns(host, tables->key_option, &tables->key_names, &tables->key_columns);
    return 0;
}

void tables_close(struct tables *tables)
{
    free(tables->key_names.ptr);
    free(tables->text.ptr);
    free(tables->keys[0].ptr);
    free(tables->keys[1].ptr);
    free(tables->key_columns.columns);
}

int tables_enter(struct tables *tables, str space, str table, struct escrow_decoded *out,
                 struct escrow_err *err)
{
    if (!raw_text(space).ptr || !raw_text(table).ptr)
        return escrow_fail(err, "the event does not name its table, with its schema or database; "
                                "have the producer include both");
    tables->space = space;
    tables->table = table;
    if (!tables->only.ptr)
        return ESCROW_KEEP;
    tables->text.len = 0;
    tables->host->text(space, &tables->text);
    escrow_buf_add_char(&tables->text, '.');
    tables->host->text(table, &tables->text);
    if (same(escrow_buf_str(&tables->text), tables->only))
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
