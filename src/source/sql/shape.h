/* A table's columns, and how one of its rows becomes a key and a document. */
#ifndef SOURCE_SQL_SHAPE_H
#define SOURCE_SQL_SHAPE_H

#include "base/record.h"
#include "source/sql/plan.h"

/* Valid until the next row. */
struct row {
    str id;     /* span_id() of the key; empty when the key is, absent when it is NULL */
    str cursor; /* or absent */
    bool gone;  /* there is no such row */
    /* The key, and the document unless the row is gone or soft-deleted. The offset is 0. */
    struct record record;
};

struct shape_field {
    struct buf label; /* ,"name": */
    bool in_document;
    bool holds_json; /* though its type is text */
};

struct shape {
    const struct plan *plan;
    const struct plan_table *table;
    struct buf definition; /* MySQL's SHOW CREATE TABLE, which says more than its driver does */
    struct shape_field *fields;
    size_t field_count;
    size_t key_at[PLAN_MAX_KEYS], cursor_at, deleted_at;
    enum rows_type key_types[PLAN_MAX_KEYS], cursor_type;
    struct buf key, id, document, local, utc;
};

/* Finds the columns in the running query. With `keys_only` it has the key's, and no others. */
int shape_learn(struct shape *shape, bool keys_only, struct escrow_err *err);
void shape_clear(struct shape *shape);
/* Reads the query's current row, all but the record's time. */
void shape_row(struct shape *shape, struct row *row_out);
/* The same for a row that is gone. */
void shape_gone(struct shape *shape, str id, struct row *row_out);
/* Splits an ID into its key's values, which may point into `scratch`. False when it is no key's. */
bool shape_split(const struct shape *shape, str id, struct buf *scratch,
                 struct rows_param values_out[PLAN_MAX_KEYS]);

#endif
