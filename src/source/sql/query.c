#include "source/sql/query.h"

#include "base/mem.h"

static struct rows *rows_of(const struct query *query)
{
    return query->shape->plan->rows;
}

void query_clear(struct query *query)
{
    statement_clear(&query->statement);
    buf_free(&query->sql);
    buf_free(&query->params);
}

void query_add(struct query *query, const char *sql)
{
    buf_add(&query->sql, str_of(sql));
}

void query_start(struct query *query, const char *sql)
{
    query->sql.len = query->params.len = query->param_count = 0;
    query->limit = 0;
    query->has_where = false;
    query_add(query, sql);
}

void query_select(struct query *query, int64_t limit)
{
    query_start(query, "SELECT ");
    if (limit && rows_dialect(rows_of(query)) == ROWS_SQLSERVER)
        buf_printf(&query->sql, "TOP (%lld) ", (long long)limit);
    else
        query->limit = limit;
}

void query_add_param(struct query *query, enum rows_type type, str text)
{
    pack_u32(&query->params, type);
    pack_str(&query->params, text);
    rows_add_marker(rows_of(query), &query->sql, ++query->param_count);
}

void query_add_column(struct query *query, const char *name)
{
    query_add(query, "q.");
    rows_add_name(rows_of(query), &query->sql, str_of(name));
}

static void add_list(struct query *query, const struct conf_strings *names)
{
    for (size_t i = 0; i < names->count; i++) {
        query_add(query, i ? ", " : "");
        query_add_column(query, names->items[i]);
    }
}

static void add_unless_listed(struct query *query, const char *name)
{
    const struct conf_strings *listed = &query->shape->table->columns;
    for (size_t i = 0; name && i < listed->count; i++)
        if (strcmp(listed->items[i], name) == 0)
            return;
    if (name) {
        query_add(query, ", ");
        query_add_column(query, name);
    }
}

void query_add_columns(struct query *query)
{
    const struct plan_table *table = query->shape->table;
    if (!table->columns.count) {
        query_add(query, "q.*");
        return;
    }
    add_list(query, &table->columns);
    for (size_t i = 0; i < table->key.count; i++)
        add_unless_listed(query, table->key.items[i]);
    add_unless_listed(query, table->cursor);
    add_unless_listed(query, table->deleted);
}

void query_add_keys(struct query *query)
{
    add_list(query, &query->shape->table->key);
}

void query_add_table(struct query *query)
{
    rows_add_path(rows_of(query), &query->sql, query->shape->table->table);
}

/* Where Logstash starts, so that statements written for it give every row. */
static str first_value(enum rows_type type)
{
    switch (type) {
    case ROWS_DATE:
        return STR("1970-01-01");
    case ROWS_TIMESTAMP:
        return STR("1970-01-01T00:00:00");
    case ROWS_INSTANT:
        return STR("1970-01-01T00:00:00Z");
    case ROWS_BINARY:
        return STR("AAAAAAAAAAA=");
    case ROWS_TEXT:
        return STR("");
    case ROWS_JSON: /* the type is not known yet */
        return STR_ABSENT;
    default:
        return STR("0");
    }
}

void query_add_from(struct query *query, str since)
{
    enum rows_type type = query->shape->cursor_type;
    query_add(query, " FROM ");
    if (query->shape->table->table) {
        query_add_table(query);
        query_add(query, " q");
        return;
    }
    str text = buf_str(since.ptr ? &query->statement.since : &query->statement.all);
    query_add(query, "(");
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == STATEMENT_HOLE)
            query_add_param(query, type, since.ptr ? since : first_value(type));
        else
            buf_add_char(&query->sql, text.ptr[i]);
    }
    query_add(query, ") q");
}

void query_where(struct query *query)
{
    query_add(query, query->has_where ? " AND " : " WHERE ");
    query->has_where = true;
}

void query_where_cursor(struct query *query, const char *comparison, str value)
{
    query_where(query);
    query_add_column(query, query->shape->table->cursor);
    query_add(query, comparison);
    if (value.ptr)
        query_add_param(query, query->shape->cursor_type, value);
}

void query_where_key_is_null(struct query *query, bool is_null)
{
    const struct conf_strings *key = &query->shape->table->key;
    query_where(query);
    for (size_t i = 0; i < key->count; i++) {
        query_add(query, !i ? "(" : is_null ? " OR " : " AND ");
        query_add_column(query, key->items[i]);
        query_add(query, is_null ? " IS NULL" : " IS NOT NULL");
    }
    query_add(query, ")");
}

/* Term 0 of the order is the cursor, and the key's columns follow. */
static void add_term(struct query *query, size_t term)
{
    const struct plan_table *table = query->shape->table;
    bool as_text = term && query->as_text[term - 1];
    query_add(query, as_text ? "CONCAT(" : "");
    query_add_column(query, term ? table->key.items[term - 1] : table->cursor);
    query_add(query, as_text ? ")" : "");
}

static void add_terms(struct query *query, size_t first)
{
    for (size_t term = first; term <= query->shape->table->key.count; term++) {
        query_add(query, term > first ? ", " : "");
        add_term(query, term);
    }
}

static void compare(struct query *query, size_t term, const char *comparison,
                    struct rows_param value)
{
    add_term(query, term);
    query_add(query, comparison);
    query_add_param(query, value.type, value.text);
}

void query_where_after(struct query *query, str cursor, str id)
{
    struct rows_param values[1 + PLAN_MAX_KEYS] = {{query->shape->cursor_type, cursor}};
    struct buf scratch = {0};
    size_t first = !cursor.ptr, last = query->shape->table->key.count;
    shape_split(query->shape, id, &scratch, values + 1);
    query_where(query);
    if (rows_dialect(rows_of(query)) == ROWS_POSTGRES) {
        query_add(query, "(");
        add_terms(query, first);
        for (size_t term = first; term <= last; term++) {
            query_add(query, term > first ? ", " : ") > (");
            query_add_param(query, values[term].type, values[term].text);
        }
        query_add(query, ")");
    } else { /* the others compare no rows, or use no index for it */
        for (size_t term = first; term < last; term++) {
            compare(query, term, " >= ", values[term]);
            query_add(query, " AND (");
            compare(query, term, " > ", values[term]);
            query_add(query, " OR ");
        }
        compare(query, last, " > ", values[last]);
        for (size_t term = first; term < last; term++)
            query_add(query, ")");
    }
    buf_free(&scratch);
}

static int by_bytes(const void *a, const void *b)
{
    const str *x = a, *y = b;
    int order = memcmp(x->ptr, y->ptr, x->len < y->len ? x->len : y->len);
    return order ? order : (x->len > y->len) - (x->len < y->len);
}

/* What an ID of several columns says of all but the last. */
static str leading_part(str id)
{
    size_t len = 0;
    for (size_t at = 0; at < id.len; at += 1 + (id.ptr[at] == '\\'))
        len = id.ptr[at] == ':' ? at + 1 : len;
    return (str){id.ptr, len};
}

/* Leaves the list of the last column's values open, unless that is NULL. */
static void add_key_match(struct query *query, const struct rows_param *values)
{
    const struct conf_strings *key = &query->shape->table->key;
    for (size_t i = 0; i < key->count; i++) {
        query_add(query, i ? " AND " : " OR ");
        query_add_column(query, key->items[i]);
        query_add(query, !values[i].text.ptr ? " IS NULL" : i + 1 < key->count ? " = " : " IN (");
        if (values[i].text.ptr)
            query_add_param(query, values[i].type, values[i].text);
    }
}

/*
 * Keys that differ only in the last column share one term: PostgreSQL plans terms with a common
 * part in a time that grows by the square of their number.
 */
static void add_key_matches(struct query *query, const str *ids, size_t count)
{
    struct rows_param values[PLAN_MAX_KEYS], *last = &values[query->shape->table->key.count - 1];
    struct buf scratch = {0};
    str *sorted = mem_zalloc(count + 1, sizeof *sorted), open = STR_ABSENT;
    for (size_t i = 0; i < count; i++)
        sorted[i] = ids[i].ptr ? ids[i] : STR("");
    qsort(sorted, count, sizeof *sorted, by_bytes);
    for (size_t i = 0; i < count; i++) {
        if (!shape_split(query->shape, sorted[i], &scratch, values))
            continue;
        if (open.ptr && last->text.ptr && str_equal(open, leading_part(sorted[i]))) {
            query_add(query, ", ");
            query_add_param(query, last->type, last->text);
            continue;
        }
        query_add(query, open.ptr ? ")" : "");
        add_key_match(query, values);
        open = last->text.ptr ? leading_part(sorted[i]) : STR_ABSENT;
    }
    query_add(query, open.ptr ? ")" : "");
    buf_free(&scratch);
    free(sorted);
}

void query_where_ids(struct query *query, const str *ids, size_t count)
{
    const struct shape *shape = query->shape;
    query_where(query);
    if (shape->table->key.count == 1) {
        query_add_keys(query);
        for (size_t i = 0; i < count; i++) {
            query_add(query, i ? ", " : " IN (");
            query_add_param(query, shape->key_types[0], ids[i]);
        }
    } else {
        query_add(query, "(1 = 0");
        add_key_matches(query, ids, count);
    }
    query_add(query, ")");
}

void query_order(struct query *query, bool by_cursor)
{
    query_add(query, " ORDER BY ");
    add_terms(query, !by_cursor);
}

int query_run(struct query *query, struct escrow_err *err)
{
    bool standard = rows_dialect(rows_of(query)) == ROWS_STANDARD;
    if (query->limit)
        buf_printf(&query->sql, standard ? " FETCH FIRST %lld ROWS ONLY" : " LIMIT %lld",
                   (long long)query->limit);
    struct rows_param *params = mem_zalloc(query->param_count + 1, sizeof *params);
    struct unpack in = {.rest = buf_str(&query->params)};
    for (size_t i = 0; i < query->param_count; i++) {
        params[i].type = (enum rows_type)unpack_u32(&in);
        params[i].text = unpack_str(&in);
    }
    int result = rows_query(rows_of(query), buf_text(&query->sql), params, query->param_count, err);
    free(params);
    return result;
}
