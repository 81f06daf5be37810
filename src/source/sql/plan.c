#include "source/sql/plan.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "source/sql/statement.h"

enum {
    LONGEST_STATEMENT = 1 << 20
};

static void inherit_strings(struct conf_strings *list, const struct conf_strings *from)
{
    for (size_t i = list->count ? from->count : 0; i < from->count; i++)
        conf_strings_add(list, str_of(from->items[i]));
}

static void inherit(char **text, const char *from)
{
    if (!*text && from)
        *text = mem_text(str_of(from));
}

static int read_option(struct plan_table *table, const char *key, const json_t *value,
                       struct escrow_err *err)
{
    static const char *const names[] = {"table",   "statement",    "name",
                                        "cursor",  "deleted",      "key",
                                        "columns", "json_columns", "change_tracking"};
    char **texts[] = {&table->table, &table->statement, &table->name, &table->cursor,
                      &table->deleted};
    struct conf_strings *lists[] = {&table->key, &table->columns, &table->json_columns};
    size_t at = 0;
    while (at < COUNT_OF(names) && strcmp(names[at], key) != 0)
        at++;
    if (at == COUNT_OF(names))
        return err_set(err, "no such option; did you mean `%s`?", conf_nearest(key, names, at));
    if (at < COUNT_OF(texts)) {
        inherit(texts[at], json_string_value(value));
        return json_string_length(value) ? 0 : err_set(err, "must be a string");
    }
    if (at - COUNT_OF(texts) < COUNT_OF(lists))
        return conf_strings_read(lists[at - COUNT_OF(texts)], value, err);
    table->change_tracking = json_is_true(value);
    return json_is_boolean(value) ? 0 : err_set(err, "must be true or false");
}

static int read_entry(struct plan_table *table, json_t *entry, struct escrow_err *err)
{
    if (!json_is_object(entry))
        return read_option(table, "table", entry, err);
    for (void *at = json_object_iter(entry); at; at = json_object_iter_next(entry, at))
        if (read_option(table, json_object_iter_key(at), json_object_iter_value(at), err) < 0)
            return err_wrap(err, "%s", json_object_iter_key(at));
    if (table->statement && !table->name)
        return err_set(err, "a statement needs a `name`");
    return 0;
}

static int read_only_table(struct plan_table *table, const struct conf_sql *sql,
                           struct escrow_err *err)
{
    inherit(&table->table, sql->table);
    inherit(&table->statement, sql->statement);
    inherit(&table->name, sql->name);
    if (!sql->statement_file)
        return 0;
    struct buf text = {0};
    int result = buf_add_file(&text, sql->statement_file, LONGEST_STATEMENT, err);
    if (result == 0 && strlen(buf_text(&text)) < text.len)
        result = err_set(err, "%s is not UTF-8; save it so", sql->statement_file);
    inherit(&table->statement, buf_text(&text));
    buf_free(&text);
    return result;
}

/* Fills in from the section what the table does not say itself. */
static int settle_table(struct plan *plan, struct plan_table *table, const struct conf_flow *flow,
                        struct escrow_err *err)
{
    const struct conf_sql *sql = flow->sql;
    inherit(&table->name, table->table ? table->table : flow->name);
    inherit(&table->cursor, table->change_tracking ? NULL : sql->cursor);
    inherit(&table->deleted, sql->deleted);
    inherit_strings(&table->key, &sql->key);
    inherit_strings(&table->columns, &sql->columns);
    inherit_strings(&table->json_columns, &sql->json_columns);
    if (!table->table == !table->statement)
        return err_set(err, "give either `table` or `statement`");
    if (!table->key.count || table->key.count > PLAN_MAX_KEYS)
        return err_set(err,
                       "`key` must name the 1 to %d columns that identify a row, as in key = "
                       "\"id\"",
                       PLAN_MAX_KEYS);
    if (table->statement && !table->cursor && strstr(table->statement, STATEMENT_PLACEHOLDER))
        return err_set(err, "`cursor` must name the column that " STATEMENT_PLACEHOLDER " follows");
    if (table->change_tracking &&
        (table->statement || table->cursor || (sql->cursor && !sql->tables)))
        return err_set(err, "`change_tracking` follows a `table`, and takes no `cursor`");
    if ((sql->deletes || table->deleted) && (flow->id_from != CONF_ID_KEY || flow->version_field))
        return err_set(err,
                       "of a deleted row only the key is left, so the flow cannot take `id` or "
                       "`version` from elsewhere; remove them, or set deletes = false");
    for (const struct plan_table *other = plan->tables; other < table; other++)
        if (strcmp(other->name, table->name) == 0)
            return err_set(err, "another table is named \"%s\" too; give it a `name`", table->name);
    return 0;
}

static int read_tables(struct plan *plan, const struct conf_flow *flow, struct escrow_err *err)
{
    const struct conf_sql *sql = flow->sql;
    if (!!sql->table + !!sql->statement + !!sql->statement_file + !!sql->tables != 1)
        return err_set(err, "sql: give one of `table`, `statement`, `statement_file` and `tables`");
    if (sql->tables && (!json_array_size(sql->tables) || sql->name))
        return err_set(err, "sql.tables: must be a list, such as { \"a\", { table = \"b\" } }, and "
                            "a `name` belongs in it");
    plan->table_count = sql->tables ? json_array_size(sql->tables) : 1;
    plan->tables = mem_zalloc(plan->table_count, sizeof *plan->tables);
    for (size_t i = 0; i < plan->table_count; i++) {
        struct plan_table *table = &plan->tables[i];
        table->change_tracking = sql->change_tracking;
        int result = sql->tables ? read_entry(table, json_array_get(sql->tables, i), err)
                                 : read_only_table(table, sql, err);
        if (result < 0 || settle_table(plan, table, flow, err) < 0)
            return sql->tables ? err_wrap(err, "sql.tables[%zu]", i + 1) : err_wrap(err, "sql");
    }
    return 0;
}

static int fill(struct plan *plan, const struct conf_flow *flow, struct escrow_err *err)
{
    const struct conf_sql *sql = flow->sql;
    struct rows_options options = rows_options_of(sql);
    if (!(plan->rows = rows_open(&options, err)))
        return err_wrap(err, "sql.url");
    if (sql->timezone && !(plan->zone = zone_open(sql->timezone, err)))
        return err_wrap(err, "sql.timezone");
    if ((plan->scheduled = sql->schedule != NULL) &&
        (cron_parse(sql->schedule, &plan->cron, err) < 0 ||
         (*plan->cron.zone && !(plan->cron_zone = zone_open(plan->cron.zone, err)))))
        return err_wrap(err, "sql.schedule");
    if (strcmp(flow->format, "json") != 0 || flow->avro)
        return err_set(err, "sql: rows come as plain JSON; remove `format` and `registry`");
    return read_tables(plan, flow, err) < 0
               ? -1
               : depends_read(&plan->depends, sql, plan->tables->key.count, err);
}

struct plan *plan_open(const struct conf_flow *flow, struct escrow_err *err)
{
    const struct conf_sql *sql = flow->sql;
    struct plan *plan = mem_alloc(sizeof *plan);
    *plan = (struct plan){
        .flow = mem_text(str_of(flow->name)),
        .interval_ms = sql->interval_ms,
        .overlap_ms = sql->overlap_ms,
        .reconcile_ms = sql->reconcile_ms,
        .page_rows = sql->page_rows,
        .deletes = sql->deletes,
        .most_deletes = flow->most_deletes,
        .allow_mass_delete = sql->allow_mass_delete,
        .lowercase_names = sql->lowercase_names,
    };
    if (fill(plan, flow, err) < 0)
        plan_close(&plan);
    return plan;
}

void plan_close(struct plan **handle)
{
    struct plan *plan = *handle;
    *handle = NULL;
    if (!plan)
        return;
    for (size_t i = 0; i < plan->table_count; i++) {
        struct plan_table *table = &plan->tables[i];
        free(table->name);
        free(table->table);
        free(table->statement);
        free(table->cursor);
        free(table->deleted);
        conf_strings_free(&table->key);
        conf_strings_free(&table->columns);
        conf_strings_free(&table->json_columns);
    }
    free(plan->tables);
    depends_clear(&plan->depends);
    rows_close(&plan->rows);
    zone_close(&plan->zone);
    zone_close(&plan->cron_zone);
    free(plan->flow);
    free(plan);
}

int64_t plan_next_poll_ms(const struct plan *plan, int64_t last_ms)
{
    if (!plan->scheduled)
        return last_ms + plan->interval_ms;
    int64_t wall_ms = clock_wall_ms();
    /* Waking a moment early must not name the same time again. */
    int64_t next_ms =
        cron_next_ms(&plan->cron, plan->cron_zone ? plan->cron_zone : plan->zone, wall_ms + 10);
    return next_ms == CLOCK_NEVER ? next_ms : clock_now_ms() + next_ms - wall_ms;
}
