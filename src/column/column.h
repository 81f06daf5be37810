/*
 * The one table of column types, which docs/types.md shows: from a value as a database or a CDC
 * tool writes it, to its JSON. The SQL source and the decoders both go through here.
 */
#ifndef COLUMN_COLUMN_H
#define COLUMN_COLUMN_H

#include "base/str.h"

/* What a value is, and how it is written. */
enum column_kind {
    COLUMN_TEXT,
    COLUMN_NUMBER,
    COLUMN_MONEY, /* -$1,234.50 or 1.234,50 €, by the server's locale */
    COLUMN_BOOL,  /* t, true, 1 or the byte 1 */
    COLUMN_BIT_DIGITS,
    COLUMN_DATETIME, /* or a date alone */
    COLUMN_INSTANT,  /* in UTC unless it has an offset */
    COLUMN_TIME,     /* with an offset or without */
    COLUMN_INTERVAL, /* in PostgreSQL's default style, or ISO 8601 */
    COLUMN_JSON,
    COLUMN_HSTORE,
    COLUMN_SET,   /* a,c */
    COLUMN_POINT, /* (1,2) */
    COLUMN_WKT,
    COLUMN_HEX, /* with or without \x */
    COLUMN_HEX_WKB,
    /* The rest are bytes, not text. */
    COLUMN_BYTES,
    COLUMN_BIT_BYTES, /* big-endian */
    COLUMN_WKB,
    COLUMN_SRID_WKB, /* MySQL's: four bytes, then WKB */
    COLUMN_VECTOR,   /* little-endian floats */
};

struct column_type {
    enum column_kind kind;
    char delimiter; /* of a PostgreSQL array's elements; 0 when it is no array */
    bool has_scale; /* money's */
    int scale;
};

/*
 * From a type's name as the database gives it: "timestamp(3) with time zone[]", "int unsigned".
 * False for an unknown one, which is text.
 */
bool column_type_postgres(str name, struct column_type *type_out);
bool column_type_mysql(str name, struct column_type *type_out);

/*
 * Appends the value's JSON. False, with nothing appended, when the value is none of that type. Text
 * is UTF-8. Of the host it calls only the JSON functions.
 */
bool column_put(const struct escrow_host *host, struct column_type type, str value,
                struct escrow_buf *out);

#endif
