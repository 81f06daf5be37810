/* From a database's URL to the settings that libpq or an ODBC driver takes. */
#ifndef SOURCE_SQL_URL_H
#define SOURCE_SQL_URL_H

#include "source/sql/rows.h"

enum {
    URL_MAX_SETTINGS = 64
};

struct url {
    bool odbc;
    bool needs_tls;    /* MySQL's driver goes on without it when the server has none */
    bool tiny_is_bool; /* JDBC's tinyInt1isBit */
    size_t count;
    char *names[URL_MAX_SETTINGS + 1], *values[URL_MAX_SETTINGS + 1]; /* both end with NULL */
};

/*
 * Each parameter is obeyed or refused, or, if it only tunes a Java driver, named in a warning. No
 * message quotes a value, since a mistyped URL may hold its password anywhere.
 */
int url_parse(const struct rows_options *options, struct url *url_out, struct escrow_err *err);
void url_clear(struct url *url);
/* A setting by its name in any case, or NULL. */
const char *url_get(const struct url *url, const char *name);
/* Appends the settings as an ODBC connection string. */
void url_add_odbc(const struct url *url, struct buf *out);

#endif
