#include "source/sql/relation.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/table.h"

enum {
    STREAMED_PAGE_ROWS = 50000,
    /* An ODBC driver may hold a whole page in memory. */
    FIRST_BUFFERED_PAGE_ROWS = 64,
    MOST_BUFFERED_PAGE_ROWS = 20000,
    BUFFERED_PAGE_BYTES = 8 << 20,
    SLOW_START_MS = 20,
    MOST_PARAMS = 1000,
};

static struct rows *rows_of(const struct relation *relation)
{
    return relation->shape.plan->rows;
}

static bool streams(const struct relation *relation)
{
    return rows_dialect(rows_of(relation)) == ROWS_POSTGRES ||
           rows_dialect(rows_of(relation)) == ROWS_SQLSERVER;
}

void relation_init(struct relation *relation, const struct plan *plan,
                   const struct plan_table *table)
{
    *relation = (struct relation){
        .shape = {.plan = plan, .table = table, .cursor_type = ROWS_JSON},
        .query = {.shape = &relation->shape},
        .page_rows = plan->page_rows,
    };
}

void relation_clear(struct relation *relation)
{
    shape_clear(&relation->shape);
    query_clear(&relation->query);
    buf_free(&relation->cell);
}

/* Keeps a column's values in relation->cell, with spaces between. 1 when any is not NULL. */
static int read_cell(struct relation *relation, size_t column, struct escrow_err *err)
{
    int more, found = 0;
    relation->cell.len = 0;
    if (query_run(&relation->query, err) < 0)
        return -1;
    while ((more = rows_next(rows_of(relation), err)) > 0) {
        str text = rows_text(rows_of(relation), column);
        buf_add(&relation->cell, found ? STR(" ") : STR(""));
        buf_add(&relation->cell, text);
        found |= text.ptr != NULL;
    }
    return more < 0 ? -1 : found;
}

int relation_value(struct relation *relation, const char **value_out, struct escrow_err *err)
{
    int found = read_cell(relation, 0, err);
    *value_out = found > 0 ? buf_text(&relation->cell) : NULL;
    return found < 0 ? -1 : 0;
}

/* As read_cell(), for a question that the server may refuse; then the answer is no. */
static int probe(struct relation *relation, size_t column, struct escrow_err *err)
{
    int found = read_cell(relation, column, err);
    return found < 0 && !rows_lost(rows_of(relation)) ? 0 : found;
}

static int describe_mysql(struct relation *relation, struct escrow_err *err)
{
    struct query *query = &relation->query;
    struct shape *shape = &relation->shape;
    int found = 0;
    if (shape->table->table) {
        query_start(query, "SHOW CREATE TABLE ");
        query_add_table(query);
        if ((found = probe(relation, 1, err)) < 0)
            return -1;
    }
    shape->definition.len = 0;
    if (found)
        buf_add(&shape->definition, buf_str(&relation->cell));
    /* The driver calls an enum text; it gives itself away by its number. */
    for (size_t i = 0; i < shape->table->key.count; i++) {
        if (shape->key_types[i] != ROWS_TEXT)
            continue;
        query_start(query, "SELECT 1 FROM (SELECT ");
        query_add_column(query, shape->table->key.items[i]);
        query_add(query, " AS k");
        query_add_from(query, STR_ABSENT);
        query_add(query, " LIMIT 20) p WHERE k + 0 <> CONCAT(k) + 0");
        if ((found = probe(relation, 0, err)) < 0)
            return -1;
        query->as_text[i] |= found;
    }
    return 0;
}

int relation_describe(struct relation *relation, struct escrow_err *err)
{
    const struct plan_table *table = relation->shape.table;
    struct query *query = &relation->query;
    if (rows_connect(rows_of(relation), err) < 0)
        return -1;
    enum rows_dialect dialect = rows_dialect(rows_of(relation));
    if (table->change_tracking && dialect != ROWS_SQLSERVER)
        return err_set(err, "only SQL Server has `change_tracking`; give a `cursor` instead");
    if (table->statement && !query->statement.all.len &&
        statement_parse(str_of(table->statement), dialect, &query->statement, err) < 0)
        return -1;
    query_select(query, 0);
    query_add_columns(query);
    query_add_from(query, STR_ABSENT);
    query_add(query, " WHERE 1 = 0");
    if (read_cell(relation, 0, err) < 0 || shape_learn(&relation->shape, false, err) < 0)
        return -1;
    if (table->cursor &&
        (relation->shape.cursor_type == ROWS_JSON || relation->shape.cursor_type == ROWS_BOOL))
        return err_set(err,
                       "the cursor \"%s\" has no order to follow; use a number, a timestamp or "
                       "a rowversion",
                       table->cursor);
    if (!relation->page_rows)
        relation->page_rows = streams(relation) ? STREAMED_PAGE_ROWS : FIRST_BUFFERED_PAGE_ROWS;
    return dialect == ROWS_MYSQL ? describe_mysql(relation, err) : 0;
}

void walk_start(struct walk *walk, enum walk_order order, const char *since)
{
    free(walk->since);
    walk->since = since ? mem_text(str_of(since)) : NULL;
    walk->order = order;
    walk->started = walk->at_null_keys = walk->done = false;
    *walk->repeat.text = '\0';
}

void walk_clear(struct walk *walk)
{
    free(walk->since);
    buf_free(&walk->last_id);
    buf_free(&walk->last_cursor);
}

static void write_page(struct relation *relation, struct walk *walk)
{
    struct query *query = &relation->query;
    bool by_cursor = walk->order == WALK_BY_CURSOR;
    query_select(query, walk->at_null_keys ? 0 : relation->page_rows);
    if (walk->order == WALK_CHANGES) {
        query_add_keys(query);
        query_add(query, " FROM CHANGETABLE(CHANGES ");
        query_add_table(query);
        buf_printf(&query->sql, ", %lld) q", strtoll(walk->since, NULL, 10));
    } else {
        query_add_columns(query);
        query_add_from(query, str_of(walk->since));
    }
    /* No row comes after a NULL, so those keys are left to a query of their own. */
    query_where_key_is_null(query, walk->at_null_keys);
    if (walk->at_null_keys)
        return;
    if (walk->started)
        query_where_after(query, by_cursor ? buf_str(&walk->last_cursor) : STR_ABSENT,
                          buf_str(&walk->last_id));
    else if (by_cursor)
        query_where_cursor(query, walk->since ? " > " : " IS NOT NULL", str_of(walk->since));
    query_order(query, by_cursor);
}

/*
 * Where no index gives the order, each page sorts the whole table. Pages then double, so that the
 * sorts cannot add up to the square of its size.
 */
static void adapt_page(struct relation *relation, int64_t start_ms, int64_t rest_ms, size_t bytes)
{
    int64_t rows = relation->page_rows;
    if (relation->shape.plan->page_rows)
        return;
    if (!streams(relation))
        relation->page_rows = min_i64(min_i64(rows * 8, MOST_BUFFERED_PAGE_ROWS),
                                      rows * BUFFERED_PAGE_BYTES / (int64_t)(bytes + 1) + 1);
    else if (start_ms > SLOW_START_MS && start_ms > rest_ms / 4)
        relation->page_rows = rows * 2;
}

static void copy(struct buf *to, str text)
{
    to->len = 0;
    buf_add(to, text);
}

static void note_repeat(struct walk *walk)
{
    err_format(&walk->repeat,
               "several rows have the key %.*s, and only one is indexed; name columns in `key` "
               "that are unique",
               STR_ARG(str_clip(buf_str(&walk->last_id), 100)));
}

/*
 * The next page starts after the last row's key, and so passes over any other row with that key.
 * The database is asked, as its collation decides which keys are equal.
 */
static int check_edge(struct relation *relation, struct walk *walk, struct escrow_err *err)
{
    struct query *query = &relation->query;
    str id = buf_str(&walk->last_id);
    const char *count;
    query_start(query, "SELECT COUNT(*)");
    query_add_from(query, STR_ABSENT);
    query_where_ids(query, &id, 1);
    if (relation_value(relation, &count, err) < 0)
        return -1;
    if (count && strtoll(count, NULL, 10) > 1)
        note_repeat(walk);
    return 0;
}

int relation_page(struct relation *relation, struct walk *walk, relation_visit *visit, void *arg,
                  struct escrow_err *err)
{
    bool by_key = walk->order == WALK_BY_KEY && !walk->at_null_keys;
    if (by_key && walk->started && walk->last_id.len && check_edge(relation, walk, err) < 0)
        return -1;
    int64_t time_ms = clock_wall_ms(), asked_ms = clock_now_ms(), count = 0;
    write_page(relation, walk);
    if (query_run(&relation->query, err) < 0)
        return -1;
    int64_t answered_ms = clock_now_ms();
    size_t bytes = 0;
    int more = 0, verdict = shape_learn(&relation->shape, walk->order == WALK_CHANGES, err);
    while (verdict == 0 && (more = rows_next(rows_of(relation), err)) > 0) {
        struct row row;
        shape_row(&relation->shape, &row);
        row.record.time_ms = time_ms;
        if (by_key && walk->started && row.id.len && str_equal(row.id, buf_str(&walk->last_id)))
            note_repeat(walk);
        else
            verdict = visit(arg, &row);
        copy(&walk->last_id, row.id);
        if (walk->order == WALK_BY_CURSOR)
            copy(&walk->last_cursor, row.cursor);
        walk->started = true;
        bytes += row.record.key.len + row.record.value.len;
        count++;
    }
    rows_abandon(rows_of(relation));
    if (verdict || more)
        return verdict < 0 || more < 0 ? -1 : 0;
    if (!walk->at_null_keys && count == relation->page_rows)
        adapt_page(relation, answered_ms - asked_ms, clock_now_ms() - answered_ms, bytes);
    else if (by_key)
        walk->at_null_keys = true;
    else
        walk->done = true;
    return 0;
}

struct lookup {
    struct relation *relation;
    relation_visit *visit;
    void *arg;
    struct escrow_err *err;
    struct table wanted; /* the IDs that no row has answered for yet */
    int64_t time_ms;
};

/* Only the very ID counts: a collation that ignores case also answers with other rows. */
static int visit_if_wanted(struct lookup *lookup, struct row *row)
{
    struct hash key = hash_of(row->id, 0);
    if (!table_get(&lookup->wanted, key) && (row->gone || !lookup->relation->takes_likes))
        return 0;
    table_remove(&lookup->wanted, key);
    row->record.time_ms = lookup->time_ms;
    return lookup->visit(lookup->arg, row);
}

static int look_up(struct lookup *lookup, const str *ids, size_t count)
{
    struct relation *relation = lookup->relation;
    struct query *query = &relation->query;
    query_select(query, 0);
    query_add_columns(query);
    query_add_from(query, STR_ABSENT);
    query_where_ids(query, ids, count);
    if (query_run(query, lookup->err) < 0) {
        if (!rows_unfit(rows_of(relation)))
            return -1;
        /* An ID that is no value of the key's type has no row, and must not spoil the others. */
        if (count > 1 && (look_up(lookup, ids, count / 2) < 0 ||
                          look_up(lookup, ids + count / 2, count - count / 2) < 0))
            return -1;
        return 0;
    }
    int more = 0, verdict = shape_learn(&relation->shape, false, lookup->err);
    while (verdict >= 0 && (more = rows_next(rows_of(relation), lookup->err)) > 0) {
        struct row row;
        shape_row(&relation->shape, &row);
        verdict = visit_if_wanted(lookup, &row);
    }
    rows_abandon(rows_of(relation));
    return verdict < 0 || more < 0 ? -1 : 0;
}

int relation_some(struct relation *relation, const str *ids, size_t count, relation_visit *visit,
                  void *arg, struct escrow_err *err)
{
    struct lookup lookup = {relation, visit, arg, err, .time_ms = 0};
    size_t most = MOST_PARAMS / relation->shape.table->key.count;
    int result = 0;
    for (size_t part; count && result >= 0; ids += part, count -= part) {
        part = count < most ? count : most;
        for (size_t i = 0; i < part; i++)
            table_put(&lookup.wanted, hash_of(ids[i], 0), &lookup);
        lookup.time_ms = clock_wall_ms();
        result = look_up(&lookup, ids, part);
        for (size_t i = 0; i < part && result >= 0; i++) {
            struct row row;
            shape_gone(&relation->shape, ids[i], &row);
            result = visit_if_wanted(&lookup, &row);
        }
    }
    table_free(&lookup.wanted);
    return result < 0 ? -1 : 0;
}
