/* Reads CSV, a cell at a time. */
#ifndef COMMON_CELLS_H
#define COMMON_CELLS_H

#include "common/filter.h"

/* Set the first five, and free `unquoted.ptr` at the end. */
struct cells {
    str rest;
    str separator, quote; /* one character each */
    bool trim;            /* strip spaces and tabs around a cell that has no quotes */
    bool is_file;         /* a line break ends a row, and a quote inside a cell is text */
    bool row_ended;       /* by the cell that was read last */
    struct escrow_buf unquoted;
};

/* The next cell, which is valid until the next call. After the end, empty ones. */
int cells_next(struct cells *cells, str *cell_out, struct escrow_err *err);

#endif
