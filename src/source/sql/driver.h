/* What rows.c asks of libpq and of ODBC. */
#ifndef SOURCE_SQL_DRIVER_H
#define SOURCE_SQL_DRIVER_H

#include <stdatomic.h>

#include "source/sql/url.h"

/* A column's value in the current row. */
struct driver_cell {
    str text;
    struct buf raw, scratch; /* for the driver to put `text` in */
    int how;                 /* the driver's note of how to read the column */
};

struct driver {
    void *(*create)(void);
    void (*destroy)(void *self);
    /* Sets the dialect. */
    int (*connect)(struct rows *rows, struct escrow_err *err);
    /* Also after a failed connect(), and twice. */
    void (*disconnect)(struct rows *rows);
    /* Calls driver_set_columns(). */
    int (*query)(struct rows *rows, const char *sql, const struct rows_param *params, size_t count,
                 struct escrow_err *err);
    int (*next)(struct rows *rows, struct escrow_err *err);
    /* Ends a statement that was not read to its end. False when the connection must go with it. */
    bool (*abandon)(struct rows *rows);
    /* Wakes a call that waits. Any thread. */
    void (*cancel)(struct rows *rows);
};

struct rows {
    const struct driver *driver;
    void *self;
    struct url url;
    int64_t timeout_ms;
    enum rows_dialect dialect;
    bool connected, reading;
    bool lost, unfit; /* set by the driver as it fails */
    atomic_bool cancelled;
    size_t column_count;
    struct rows_column *columns;
    struct driver_cell *cells;
};

extern const struct driver driver_postgres, driver_odbc;

/* Replaces the columns with `count` zeroed ones, whose names the driver then allocates. */
void driver_set_columns(struct rows *rows, size_t count);

#endif
