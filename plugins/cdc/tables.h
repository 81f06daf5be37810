/*
 * Keys for the formats that put every table in one topic. Rows of two tables may share a primary
 * key, so the table is part of the ID unless the flow takes one table only.
 */
#ifndef CDC_TABLES_H
#define CDC_TABLES_H

#include "cdc/row.h"
#include "column/column.h"

#define TABLES_OPTIONS                                                                             \
    {.name = "table",                                                                              \
     .type = ESCROW_OPT_STRING,                                                                    \
     .help = "Take only this table, written `schema.table` or `database.table`, and leave its "    \
             "name out of IDs."},                                                                  \
        {.name = "key",                                                                            \
         .type = ESCROW_OPT_STRINGS,                                                               \
         .help = "The key's columns, in place of those that the events name."},                    \
        {.name = "types",                                                                          \
         .type = ESCROW_OPT_JSON,                                                                  \
         .help = "The database's types of columns for which the events give none or a wrong one: " \
                 "`{ seen = \"timestamp\", extra = \"json\" }`."}

typedef bool type_reader(str name, struct column_type *type_out);

struct tables {
    const struct escrow_host *host;
    const struct escrow_config *config;
    str only;
    const struct escrow_value *key_option;
    struct escrow_buf key_names, text, keys[2];
    struct row key_columns; /* those of the `key` option, without values */
    struct row types;       /* the `types` option */
    type_reader *read_type;
    str space, table; /* of the current event, as JSON strings */
};

int tables_open(struct tables *tables, const struct escrow_host *host,
                const struct escrow_config *config, type_reader *read_type, struct escrow_err *err);
void tables_close(struct tables *tables);
/* Begins an event, given its schema or database and its table. DROP if the flow takes another. */
int tables_enter(struct tables *tables, str space, str table, struct escrow_decoded *out,
                 struct escrow_err *err);
/*
 * Makes event `which` one with the key that has these columns' values; none if there are no
 * columns. Fails if a value is absent.
 */
int tables_set_key(struct tables *tables, const struct row *key, struct escrow_decoded *out,
                   size_t which, struct escrow_err *err);
/* Empties `key_out`. True, after adding their names, if the `key` option gives the columns. */
bool tables_named_key(const struct tables *tables, struct row *key_out);
/* Whether the `types` option has the column with this raw name. */
bool tables_type_of(const struct tables *tables, str name, struct column_type *type_out);
/* Fills `row_out` with an option's names, escaped into `text` as an event would have them. */
void tables_option_columns(const struct escrow_host *host, const struct escrow_value *option,
                           struct escrow_buf *text, struct row *row_out);

#endif
