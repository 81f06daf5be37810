/* A row as a list of columns that point into JSON text. A zeroed one is empty. */
#ifndef CDC_ROW_H
#define CDC_ROW_H

#include "cdc/text.h"

enum {
    ROW_MAX_COLUMNS = 4096 /* MySQL's limit; PostgreSQL's and SQL Server's are lower */
};

struct column {
    str name; /* raw: without quotes, with its escapes */
    str value;
};

struct row {
    struct column *columns;
    size_t count, room;
};

/* False when the row is full. */
static inline bool row_add(struct row *row, str name, str value)
{
    if (row->count == row->room) {
        if (row->room == ROW_MAX_COLUMNS)
            return false;
        row->room = row->room ? row->room * 2 : 32;
        row->columns = must(realloc(row->columns, row->room * sizeof *row->columns));
    }
    row->columns[row->count++] = (struct column){name, value};
    return true;
}

/* As row_add(), but a full row is a fault of `scan`. */
static inline void row_add_scanned(struct row *row, struct escrow_scan *scan, str name, str value)
{
    if (!row_add(row, name, value) && !scan->fault)
        scan->fault = "more than 4096 columns";
}

/*
 * Passes the next value and gives its span. `row` gets its members; none if it is no object.
 * Faults are left in `scan`.
 */
str row_scan(const struct escrow_host *host, struct escrow_scan *scan, struct row *row);
/* The same for a whole text, which is checked. Absent after a fault. */
str row_read(const struct escrow_host *host, str text, struct row *row, struct escrow_err *err);
/* The value of the column with this raw name, or absent. */
str row_get(const struct row *row, str name);
/* The same, from *next on and then round: no search at all for names that come in the row's order.
 */
str row_get_next(const struct row *row, str name, size_t *next);
/* MySQL's column names have no case. */
str row_get_any_case(const struct row *row, str name);
/* Makes the values point into the compact object that has them, given that their lengths are right.
 */
void row_point_into(struct row *row, const struct escrow_buf *object);
/* Replaces what `out` holds by the row as a JSON object, and gives that. */
str row_write(const struct row *row, struct escrow_buf *out);

#endif
