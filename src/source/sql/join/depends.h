/* A joined flow's `depends`: which documents a changed row of a table belongs to. */
#ifndef SOURCE_SQL_JOIN_DEPENDS_H
#define SOURCE_SQL_JOIN_DEPENDS_H

#include "conf/conf.h"

struct depend {
    char *table;
    char *query; /* for the documents' keys; NULL when `columns` are those themselves */
    /* Of a changed row; with a query, one for each parameter, in the order of the text. */
    struct conf_strings columns;
};

struct depends {
    struct depend *items;
    size_t count;
};

/* Clear them even after a failure. A document's key has `key_count` columns. */
int depends_read(struct depends *depends, const struct conf_sql *sql, size_t key_count,
                 struct escrow_err *err);
void depends_clear(struct depends *depends);
/* Whether `name`, such as "shop.public.items", ends with the table's. */
bool depend_is_of(const struct depend *depend, str name);

#endif
