/* Reads one table or statement: page by page, or by keys. Blocks; one thread. */
#ifndef SOURCE_SQL_RELATION_H
#define SOURCE_SQL_RELATION_H

#include "source/sql/query.h"

enum {
    RELATION_MAX_IDS = 1000 /* a good number for relation_some() */
};

struct relation {
    struct shape shape;
    struct query query;
    int64_t page_rows;
    bool takes_likes; /* relation_some() also visits a row that the database takes for an ID's, as
                         "A" for "a" */
    struct buf cell;
};

enum walk_order {
    WALK_BY_KEY,    /* every row */
    WALK_BY_CURSOR, /* rows whose cursor is above `since`, if there is one */
    WALK_CHANGES,   /* only the keys that Change Tracking lists after the version `since` */
};

/* Where a walk through a relation stands. A page may end at any row, and fail at any. */
struct walk {
    enum walk_order order;
    char *since;
    bool started, at_null_keys, done;
    struct buf last_id, last_cursor; /* once started; while a row is visited, the one before */
    struct escrow_err repeat; /* by key: empty, or a message that names a key of several rows */
};

/* 0 goes on, 1 ends the page after this row, -1 fails, having filled the caller's `err`. */
typedef int relation_visit(void *arg, const struct row *row);

/* The relation must not move. */
void relation_init(struct relation *relation, const struct plan *plan,
                   const struct plan_table *table);
void relation_clear(struct relation *relation);
/* Connects, and learns the columns. The calls below need it to have succeeded. */
int relation_describe(struct relation *relation, struct escrow_err *err);

/* `since` may be NULL. */
void walk_start(struct walk *walk, enum walk_order order, const char *since);
void walk_clear(struct walk *walk);
int relation_page(struct relation *relation, struct walk *walk, relation_visit *visit, void *arg,
                  struct escrow_err *err);
/* Visits the row of each ID once, as gone if there is none. `visit` cannot end it early. */
int relation_some(struct relation *relation, const str *ids, size_t count, relation_visit *visit,
                  void *arg, struct escrow_err *err);
/* Runs relation->query for its first column: the values with spaces between, or NULL for none. */
int relation_value(struct relation *relation, const char **value_out, struct escrow_err *err);

#endif
