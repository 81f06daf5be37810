/*
 * A document meets hundreds of conditions, and nearly all of them only compare fields with
 * literals. This decides those without setting up a run. At anything else, and wherever Painless
 * would throw, it gives up; it has changed nothing, so the evaluator can start from the top.
 */
#include "painless/syntax.h"

static const struct item missing = {.value.type = VALUE_NULL};

/* The item at the end of ctx.a?.b, and the node that has it. NULL to give up. */
static inline struct item *find(const struct pl_expr *path, struct node **node)
{
    if (path->kind != PL_PATH || path->left->kind != PL_VARIABLE || path->left->slot != 0)
        return NULL;
    struct pl_field *field = path->fields, *last = field + path->count - 1;
    for (;; field++) {
        if (!field->is_plain)
            return NULL;
        struct item *item = pl_field_find(*node, field);
        if (field == last)
            return item ? item : (struct item *)&missing;
        struct value value = item ? item_value(*node, item) : PL_NULL_VALUE;
        if (!pl_is_map(value)) {
            while (field < last && field[1].null_safe)
                field++;
            return field == last && pl_is_null(value) ? (struct item *)&missing : NULL;
        }
        *node = value.node;
    }
}

/* Only where == and equals() agree. */
static inline int equals(struct value value, struct value literal)
{
    if (literal.type == VALUE_STRING)
        return value.type == VALUE_STRING && str_equal(value_text(value), value_text(literal));
    if (pl_is_null(value))
        return pl_is_null(literal);
    return value.type == literal.type && value.type <= VALUE_LONG ? value.integer == literal.integer
                                                                  : PL_UNDECIDED;
}

static int is_listed(struct value value, const struct node *literals)
{
    int found = false;
    for (uint32_t i = 0; i < literals->count && !found; i++)
        found = equals(value, literals->items[i].value);
    return found;
}

static int decide_on_field(const struct pl_expr *expr, struct node *node)
{
    /* The only constant that is a node is the list in ['a', 'b'].contains(x). */
    bool lists = expr->kind == PL_CALL_METHOD && expr->items[0]->kind == PL_CONSTANT &&
                 expr->items[0]->constant.type == VALUE_NODE;
    struct item *item = lists        ? find(expr->items[1], &node)
                        : expr->left ? find(expr->left, &node)
                                     : NULL;
    if (!item)
        return PL_UNDECIDED;
    if (expr->kind == PL_IS_NULL)
        return item_is_null(item);
    if (lists)
        return is_listed(item_value(node, item), expr->items[0]->constant.node);
    if (expr->kind == PL_SAME && expr->right->kind == PL_CONSTANT)
        return equals(item_value(node, item), expr->right->constant);
    if (expr->kind == PL_INSTANCE_OF && expr->subject == PL_STRING)
        return item_value(node, item).type == VALUE_STRING;
    return expr->kind == PL_INSTANCE_OF && item_is_null(item) ? false : PL_UNDECIDED;
}

int pl_decide(const struct pl_expr *expr, struct node *root)
{
    int truth;
    if (expr->kind == PL_ALL || expr->kind == PL_ANY) {
        int goes_on = truth = expr->kind == PL_ALL;
        for (uint32_t i = 0; i < expr->count && truth == goes_on; i++)
            truth = pl_decide(expr->items[i], root);
        return truth;
    }
    truth = expr->kind == PL_NOT ? pl_decide(expr->left, root) : decide_on_field(expr, root);
    return truth == PL_UNDECIDED ? truth : truth != (expr->negated || expr->kind == PL_NOT);
}
