#include "source/sql/join/depends.h"

#include "base/err.h"
#include "base/mem.h"
#include "base/pack.h"
#include "source/sql/statement.h"

enum {
    LONGEST_NAME = 63
};

static int read_query(struct depend *depend, const json_t *keys, struct escrow_err *err)
{
    struct buf names = {0};
    if (!json_string_length(keys))
        return err_set(err, "`keys` must be a query");
    depend->query = mem_text(str_of(json_string_value(keys)));
    int result = statement_bind_names(str_of(depend->query), NULL, NULL, &names, err);
    for (struct unpack in = {.rest = buf_str(&names)}; in.rest.len;)
        conf_strings_add(&depend->columns, unpack_str(&in));
    buf_free(&names);
    if (result == 0 && !depend->columns.count)
        return err_set(err, "`keys` names no column of the changed row; write one as :id");
    return result;
}

static int read_depend(struct depend *depend, const json_t *entry, size_t key_count,
                       struct escrow_err *err)
{
    const json_t *table = json_object_get(entry, "table"), *key = json_object_get(entry, "key"),
                 *keys = json_object_get(entry, "keys");
    if (!json_string_length(table) || !key == !keys || json_object_size(entry) != 2)
        return err_set(err, "must be { table = \"...\", key = \"column\" }, or { table = \"...\", "
                            "keys = \"SELECT ... WHERE x = :column\" }");
    depend->table = mem_text(str_of(json_string_value(table)));
    if (keys)
        return read_query(depend, keys, err);
    if (conf_strings_read(&depend->columns, key, err) < 0)
        return err_wrap(err, "key");
    return depend->columns.count == key_count
               ? 0
               : err_set(err, "`key` must have as many columns as the flow's, %zu", key_count);
}

static int check_name(const char *option, const char *name, struct escrow_err *err)
{
    if (!name || (!name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] &&
                  strlen(name) <= LONGEST_NAME))
        return 0;
    return err_set(err, "sql.changes.%s: may have up to %d lower-case letters, digits and `_`",
                   option, LONGEST_NAME);
}

int depends_read(struct depends *depends, const struct conf_sql *sql, size_t key_count,
                 struct escrow_err *err)
{
    const struct conf_changes *changes = sql->changes;
    if (!changes && !sql->depends)
        return 0;
    if (!changes || !json_array_size(sql->depends))
        return err_set(err, "sql: `changes` and a list of `depends` go together");
    if (!changes->slot == !changes->kafka)
        return err_set(err, "sql.changes: give either `slot` or `kafka`");
    if (sql->tables || sql->cursor || sql->change_tracking || sql->schedule)
        return err_set(err, "sql: with `changes` there is one table or statement, and no `cursor`, "
                            "`change_tracking` or `schedule`");
    if (check_name("slot", changes->slot, err) < 0 ||
        check_name("publication", changes->publication, err) < 0)
        return -1;
    depends->count = json_array_size(sql->depends);
    depends->items = mem_zalloc(depends->count, sizeof *depends->items);
    for (size_t i = 0; i < depends->count; i++)
        if (read_depend(&depends->items[i], json_array_get(sql->depends, i), key_count, err) < 0)
            return err_wrap(err, "sql.depends[%zu]", i + 1);
    return 0;
}

void depends_clear(struct depends *depends)
{
    for (size_t i = 0; i < depends->count; i++) {
        free(depends->items[i].table);
        free(depends->items[i].query);
        conf_strings_free(&depends->items[i].columns);
    }
    free(depends->items);
    *depends = (struct depends){0};
}

bool depend_is_of(const struct depend *depend, str name)
{
    size_t len = strlen(depend->table);
    return name.len >= len && str_is(str_after(name, name.len - len), depend->table) &&
           (name.len == len || name.ptr[name.len - len - 1] == '.');
}
