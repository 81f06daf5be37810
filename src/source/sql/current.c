#include "source/sql/current.h"

#include "base/err.h"
#include "base/mem.h"
#include "source/sql/relation.h"

struct current {
    struct plan *plan;
    struct relation relations[];
};

struct visitor {
    current_visit *visit;
    void *arg;
    bool wants_tombstones;
    int verdict;
};

struct current *current_open(const struct conf_flow *flow, struct escrow_err *err)
{
    struct plan *plan = plan_open(flow, err);
    if (!plan)
        return NULL;
    struct current *current =
        mem_alloc(sizeof *current + plan->table_count * sizeof *current->relations);
    current->plan = plan;
    for (size_t i = 0; i < plan->table_count; i++)
        relation_init(&current->relations[i], plan, &plan->tables[i]);
    for (size_t i = 0; i < plan->table_count; i++) {
        if (relation_describe(&current->relations[i], err) < 0) {
            err_prepend(err, "table %s", plan->tables[i].name);
            current_close(&current);
            break;
        }
    }
    return current;
}

void current_close(struct current **handle)
{
    struct current *current = *handle;
    *handle = NULL;
    if (!current)
        return;
    for (size_t i = 0; i < current->plan->table_count; i++)
        relation_clear(&current->relations[i]);
    plan_close(&current->plan);
    free(current);
}

void current_cancel(struct current *current)
{
    rows_cancel(current->plan->rows);
}

size_t current_tables(const struct current *current)
{
    return current->plan->table_count;
}

const char *current_name(const struct current *current, size_t table)
{
    return current->plan->tables[table].name;
}

static int pass_on(void *arg, const struct row *row)
{
    struct visitor *visitor = arg;
    if (row->record.value.ptr || visitor->wants_tombstones)
        visitor->verdict = visitor->visit(visitor->arg, &row->record);
    return visitor->verdict ? -1 : 0;
}

static int outcome(const struct visitor *visitor, int result, const char *name,
                   struct escrow_err *err)
{
    if (visitor->verdict)
        return visitor->verdict;
    return result < 0 ? err_wrap(err, "table %s", name) : 0;
}

int current_all(struct current *current, size_t table, current_visit *visit, void *arg,
                struct escrow_err *err)
{
    struct visitor visitor = {visit, arg, false, 0};
    struct walk walk = {.order = WALK_BY_KEY};
    int result = 0;
    while (result == 0 && !walk.done)
        result = relation_page(&current->relations[table], &walk, pass_on, &visitor, err);
    if (result == 0 && *walk.repeat.text)
        result = err_set(err, "%s", walk.repeat.text);
    walk_clear(&walk);
    return outcome(&visitor, result, current_name(current, table), err);
}

int current_some(struct current *current, size_t table, const str *ids, size_t count,
                 current_visit *visit, void *arg, struct escrow_err *err)
{
    struct visitor visitor = {visit, arg, true, 0};
    int result = relation_some(&current->relations[table], ids, count, pass_on, &visitor, err);
    return outcome(&visitor, result, current_name(current, table), err);
}
