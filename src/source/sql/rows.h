/*
 * Streamed rows from a database: PostgreSQL and CrateDB through libpq, others through ODBC.
 * Calls block. One thread, except for rows_cancel(). No message holds a password.
 */
#ifndef SOURCE_SQL_ROWS_H
#define SOURCE_SQL_ROWS_H

#include "base/buf.h"

struct rows;

struct rows_options {
    /*
     * postgresql://, crate://, mysql://, mariadb://, sqlserver://, the same after "jdbc:", or
     * "odbc:" and a connection string.
     */
    const char *url;
    const char *user, *password; /* or NULL; they win over the URL's */
    int64_t timeout_ms;          /* the longest wait for the server's next bytes; 0: for ever */
    bool replicates;             /* for replication.h */
};

enum rows_dialect {
    ROWS_POSTGRES,
    ROWS_CRATE,
    ROWS_MYSQL, /* and MariaDB */
    ROWS_SQLSERVER,
    ROWS_STANDARD,
};

/* A value's text is the same from every database. */
enum rows_type {
    ROWS_TEXT,      /* UTF-8; also UUIDs, times of day and every type that is not named here */
    ROWS_INTEGER,   /* -12; an unsigned one may not fit int64_t */
    ROWS_DECIMAL,   /* 0.50, with every digit; or NaN, Infinity, -Infinity */
    ROWS_FLOAT,     /* the same, perhaps with an exponent */
    ROWS_BOOL,      /* true, false */
    ROWS_DATE,      /* 2027-01-02. These three keep the server's text for infinity and BC. */
    ROWS_TIMESTAMP, /* 2027-01-02T03:04:05.678901, without a zone or trailing zeros */
    ROWS_INSTANT,   /* the same in UTC, and Z */
    ROWS_BINARY,    /* base64 */
    ROWS_JSON,      /* JSON; so are arrays */
};

struct rows_column {
    char *name;
    enum rows_type type;
};

struct rows_param {
    enum rows_type type;
    str text; /* as rows_text() gives it; absent for NULL */
};

/* Checks and copies the options. Connects to nothing yet. */
struct rows *rows_open(const struct rows_options *options, struct escrow_err *err);
void rows_close(struct rows **handle);
/* Connects, unless it is connected. rows_query() does so too. */
int rows_connect(struct rows *rows, struct escrow_err *err);
/* After a failure: true when the server was not reached or stopped answering, so a retry may do. */
bool rows_lost(const struct rows *rows);
/* After a failure: true when a parameter is no value of its type, as "x" is no UUID. */
bool rows_unfit(const struct rows *rows);
/* Makes the call under way, and every later one, fail soon. Any thread, but no signal handler. */
void rows_cancel(struct rows *rows);

/* These four need a connection to have been made. */
enum rows_dialect rows_dialect(const struct rows *rows);
/* Appends one identifier, quoted. */
void rows_add_name(const struct rows *rows, struct buf *sql, str name);
/* The same for one whose parts have dots between them. */
void rows_add_path(const struct rows *rows, struct buf *sql, const char *path);
/* Appends the marker of parameter `number`. Markers count from 1, in the order of the text. */
void rows_add_marker(const struct rows *rows, struct buf *sql, size_t number);

/* Starts one statement, and abandons the one before if that was not read to its end. */
int rows_query(struct rows *rows, const char *sql, const struct rows_param *params, size_t count,
               struct escrow_err *err);
/* Abandons the statement, so that the server can let go of its snapshot. */
void rows_abandon(struct rows *rows);
/* The statement's columns, even if it has no rows; valid until the next statement. */
const struct rows_column *rows_columns(const struct rows *rows, size_t *count_out);
/* 1: a row. 0: the server confirmed that there are no more. -1: the result is not whole. */
int rows_next(struct rows *rows, struct escrow_err *err);
/* A value of the row, absent for NULL; valid until rows_next(). */
str rows_text(const struct rows *rows, size_t column);

/* Appends such a text as JSON: null, a number, a boolean, JSON itself, or else a string. */
void rows_add_json(enum rows_type type, str text, struct buf *out);

#endif
