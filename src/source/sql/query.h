/* Writes the SQL for one table, in the database's dialect. Values are always bound. */
#ifndef SOURCE_SQL_QUERY_H
#define SOURCE_SQL_QUERY_H

#include "source/sql/shape.h"
#include "source/sql/statement.h"

struct query {
    const struct shape *shape;
    struct statement statement;  /* the user's, if there is one */
    bool as_text[PLAN_MAX_KEYS]; /* a MySQL enum, which sorts by number but compares as text */
    struct buf sql;
    struct buf params; /* each a type and a text, packed */
    size_t param_count;
    int64_t limit;
    bool has_where;
};

void query_clear(struct query *query);
/* Starts anew, with any SQL. */
void query_start(struct query *query, const char *sql);
/* Starts a SELECT of at most `limit` rows, or of all with 0. */
void query_select(struct query *query, int64_t limit);
void query_add(struct query *query, const char *sql);
void query_add_param(struct query *query, enum rows_type type, str text);
void query_add_column(struct query *query, const char *name);
/* The document's columns, and after them the others that escrow needs. */
void query_add_columns(struct query *query);
void query_add_keys(struct query *query);
void query_add_table(struct query *query);
/* A statement's placeholder is bound to `since`; when that is absent, it gives all rows. */
void query_add_from(struct query *query, str since);
/* Adds WHERE, or AND. */
void query_where(struct query *query);
/* A condition on the cursor; with an absent value `comparison` stands alone. */
void query_where_cursor(struct query *query, const char *comparison, str value);
void query_where_key_is_null(struct query *query, bool is_null);
/* The rows after this one, by key, or by cursor and key unless `cursor` is absent. */
void query_where_after(struct query *query, str cursor, str id);
void query_where_ids(struct query *query, const str *ids, size_t count);
void query_order(struct query *query, bool by_cursor);
int query_run(struct query *query, struct escrow_err *err);

#endif
