#include "source/sql/join/needs.h"

#include "base/err.h"

enum {
    MOST_STATEMENT_BYTES = 700 /* so that an error has room for them, and for its causes */
};

static const char level_query[] = "SELECT 'ALTER SYSTEM SET wal_level = logical; -- and restart "
                                  "it' WHERE current_setting('wal_level') <> 'logical'";

/* $1 is the table. */
static const char column_query[] = "SELECT count(*) FROM pg_catalog.pg_attribute WHERE attrelid = "
                                   "$1::text::regclass AND attname = $2 AND NOT attisdropped";

/* Each partition logs old rows by its own replica identity. */
static const char identity_query[] =
    "SELECT format('ALTER TABLE %s REPLICA IDENTITY FULL;', c.oid::regclass) FROM "
    "pg_catalog.pg_class c "
    "WHERE c.oid IN (SELECT $1::text::regclass UNION SELECT relid FROM "
    "pg_catalog.pg_partition_tree($1::text::regclass)) "
    "AND c.relkind = 'r' AND c.relreplident <> 'f' AND NOT EXISTS ("
    "SELECT FROM pg_catalog.pg_index i JOIN pg_catalog.pg_attribute a ON a.attrelid = i.indrelid "
    "AND a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1]) "
    "WHERE i.indrelid = c.oid AND a.attname = $2 AND CASE c.relreplident WHEN 'd' THEN "
    "i.indisprimary WHEN 'i' THEN i.indisreplident END)";

static const char publication_query[] =
    "SELECT CASE WHEN p.oid IS NULL THEN format('CREATE PUBLICATION %I WITH "
    "(publish_via_partition_root);', $1::text) "
    "WHEN NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate) "
    "THEN format('ALTER PUBLICATION %I SET (publish = %L);', $1::text, 'insert, update, delete, "
    "truncate') END "
    "FROM (SELECT) one LEFT JOIN pg_catalog.pg_publication p ON pubname = $1::text";

/* Row filters came with version 15. */
static const char member_query[] =
    "SELECT CASE WHEN t.pubname IS NOT NULL THEN format('ALTER PUBLICATION %I DROP TABLE %s; ', "
    "$2::text, c.oid::regclass) "
    "WHEN c.relkind = 'p' THEN format('ALTER PUBLICATION %I SET (publish_via_partition_root); ', "
    "$2::text) ELSE '' END "
    "|| format('ALTER PUBLICATION %I ADD TABLE %s;', $2::text, c.oid::regclass) "
    "FROM pg_catalog.pg_class c LEFT JOIN pg_catalog.pg_publication_tables t "
    "ON t.pubname = $2::text AND format('%I.%I', t.schemaname, t.tablename)::regclass = c.oid "
    "WHERE c.oid = $1::text::regclass AND (t.pubname IS NULL OR to_jsonb(t) ->> 'rowfilter' IS NOT "
    "NULL)";

/* Appends each statement that the query gives, once. The two parameters may be absent. */
static int gather(struct rows *rows, const char *query, str first, str second, struct buf *out,
                  struct escrow_err *err)
{
    const struct rows_param params[] = {{ROWS_TEXT, first}, {ROWS_TEXT, second}};
    int more = rows_query(rows, query, params, (size_t)!!first.ptr + !!second.ptr, err);
    while (more >= 0 && (more = rows_next(rows, err)) > 0) {
        str text = rows_text(rows, 0);
        if (text.len && !memmem(buf_text(out), out->len, text.ptr, text.len))
            buf_printf(out, " %.*s", STR_ARG(text));
    }
    return more;
}

static int check_table(struct rows *rows, const struct conf_changes *changes,
                       const struct depend *depend, struct buf *statements, struct escrow_err *err)
{
    struct buf table = {0}, found = {0};
    int result = 0;
    rows_add_path(rows, &table, depend->table);
    for (size_t i = 0; i < depend->columns.count && result == 0; i++, found.len = 0) {
        str column = str_of(depend->columns.items[i]);
        result = gather(rows, column_query, buf_str(&table), column, &found, err);
        if (result == 0 && str_is(buf_str(&found), " 0"))
            result = err_set(err, "%s has no column %s", depend->table, column.ptr);
        if (result == 0)
            result = gather(rows, identity_query, buf_str(&table), column, statements, err);
    }
    if (result == 0 && changes->slot)
        result = gather(rows, member_query, buf_str(&table), str_of(needs_publication(changes)),
                        statements, err);
    buf_free(&table);
    buf_free(&found);
    return result;
}

static int name_statements(str statements, struct escrow_err *err)
{
    const char *end = statements.len > MOST_STATEMENT_BYTES
                          ? memrchr(statements.ptr, ';', MOST_STATEMENT_BYTES)
                          : NULL;
    if (end)
        statements.len = (size_t)(end + 1 - statements.ptr);
    return err_set(err,
                   "the database's changes would not name every document that they touch; as the "
                   "tables' owner, run:%.*s%s",
                   STR_ARG(statements), end ? " -- and check again, for the rest" : "");
}

int needs_check(struct rows *rows, const struct conf_changes *changes,
                const struct depends *depends, struct escrow_err *err)
{
    struct buf statements = {0};
    if (rows_connect(rows, err) < 0)
        return -1;
    if (rows_dialect(rows) != ROWS_POSTGRES)
        return changes->slot ? err_set(err, "only PostgreSQL has slots; give sql.changes the "
                                            "`kafka` topics of a CDC tool")
                             : 0;
    int result = changes->slot ? gather(rows, publication_query, str_of(needs_publication(changes)),
                                        STR_ABSENT, &statements, err)
                               : 0;
    for (size_t i = 0; i < depends->count && result == 0; i++)
        if ((result = check_table(rows, changes, &depends->items[i], &statements, err)) < 0)
            err_prepend(err, "sql.depends[%zu]", i + 1);
    if (result == 0 && changes->slot)
        result = gather(rows, level_query, STR_ABSENT, STR_ABSENT, &statements, err);
    if (result == 0 && statements.len)
        result = name_statements(buf_str(&statements), err);
    buf_free(&statements);
    return result;
}
