/* Every value is a JSON span. The absent span stands for an exception, with `err` filled. */
#include <jansson.h>

#include "base/err.h"
#include "plugin/cond_tree.h"
#include "json/scan.h"
#include "json/span.h"

struct run {
    struct cond *cond;
    struct escrow_change *change;
    struct escrow_err *err;
};

static str evaluate(struct run *run, struct cond_node *node);

static str boolean(bool value)
{
    return value ? STR("true") : STR("false");
}

static str or_null(str value)
{
    return value.ptr ? value : STR("null");
}

static str text_in(struct buf *buf, str span)
{
    buf->len = 0;
    span_text(span, buf);
    buf_text(buf);
    return buf_str(buf);
}

static int truth(struct run *run, struct cond_node *node)
{
    str value = evaluate(run, node);
    if (span_kind(value) == ESCROW_BOOL)
        return str_is(value, "true");
    return value.ptr ? err_set(run->err, "expected a boolean, found %s", span_kind_name(value))
                     : -1;
}

static int compare_numbers(struct cond *cond, str a, str b)
{
    int64_t whole_a, whole_b;
    if (span_int(a, &whole_a) && span_int(b, &whole_b))
        return (whole_a > whole_b) - (whole_a < whole_b);
    double real_a = strtod(text_in(&cond->left_text, a).ptr, NULL);
    double real_b = strtod(text_in(&cond->right_text, b).ptr, NULL);
    return (real_a > real_b) - (real_a < real_b);
}

/* With `strict`, as Java's equals(), for which 1 is not 1.0; otherwise as Painless's ==. */
static bool equal(struct cond *cond, str a, str b, bool strict)
{
    int64_t whole;
    if (span_kind(a) != span_kind(b))
        return false;
    if (str_equal(a, b))
        return true;
    if (span_kind(a) == ESCROW_NUMBER)
        return (!strict || span_int(a, &whole) == span_int(b, &whole)) &&
               compare_numbers(cond, a, b) == 0;
    if (span_kind(a) < ESCROW_ARRAY)
        return str_equal(text_in(&cond->left_text, a), text_in(&cond->right_text, b));
    json_t *tree_a = json_loadb(a.ptr, a.len, JSON_ALLOW_NUL, NULL);
    json_t *tree_b = json_loadb(b.ptr, b.len, JSON_ALLOW_NUL, NULL);
    bool same = json_equal(tree_a, tree_b);
    json_decref(tree_a);
    json_decref(tree_b);
    return same;
}

static str order(struct run *run, enum cond_op op, str a, str b)
{
    if (span_kind(a) != ESCROW_NUMBER || span_kind(b) != ESCROW_NUMBER) {
        err_format(run->err, "cannot order %s and %s", span_kind_name(a), span_kind_name(b));
        return STR_ABSENT;
    }
    int sign = compare_numbers(run->cond, a, b);
    return boolean(sign < 0   ? op == COND_LESS || op == COND_AT_MOST
                   : sign > 0 ? op == COND_MORE || op == COND_AT_LEAST
                              : op == COND_AT_MOST || op == COND_AT_LEAST);
}

/* Members, elements, or a string's UTF-16 units. */
static int64_t size_of(struct cond *cond, str value)
{
    int64_t size = 0;
    if (span_kind(value) == ESCROW_STRING) {
        str text = text_in(&cond->left_text, value);
        for (size_t i = 0; i < text.len; i++)
            size += ((text.ptr[i] & 0xc0) != 0x80) + ((unsigned char)text.ptr[i] >= 0xf0);
        return size;
    }
    struct scan scan;
    str name;
    scan_init(&scan, value);
    scan_enter(&scan, value.ptr[0]);
    for (; value.ptr[0] == '{' ? scan_member(&scan, &name) : scan_element(&scan); size++)
        scan_value(&scan);
    return size;
}

static str number(struct cond_node *node, int64_t value)
{
    node->result.len = 0;
    buf_add_int(&node->result, value);
    return buf_str(&node->result);
}

/* Gives the absent span, with `err` untouched, for what a value of this kind does not have. */
static str use_string(struct cond *cond, struct cond_node *node, str value, str argument)
{
    if (node->op == COND_IS_EMPTY)
        return boolean(value.len == 2);
    if (node->op == COND_LENGTH)
        return number(node, size_of(cond, value));
    if (span_kind(argument) != ESCROW_STRING)
        return STR_ABSENT;
    str text = text_in(&cond->left_text, value), part = text_in(&cond->right_text, argument);
    switch (node->op) {
    case COND_CONTAINS:
        return boolean(memmem(text.ptr, text.len, part.ptr, part.len));
    case COND_STARTS_WITH:
        return boolean(str_starts(text, part));
    case COND_ENDS_WITH:
        return boolean(text.len >= part.len &&
                       str_equal(str_after(text, text.len - part.len), part));
    default:
        return STR_ABSENT;
    }
}

static str use_list(struct cond *cond, struct cond_node *node, str list, str argument)
{
    int64_t index;
    if (node->op == COND_FIELD && str_is(buf_str(&node->text), "length"))
        return number(node, size_of(cond, list));
    if (node->op == COND_INDEX && span_int(argument, &index))
        return span_path(list, number(node, index < 0 ? index + size_of(cond, list) : index));
    if (node->op != COND_CONTAINS)
        return STR_ABSENT;
    struct scan scan;
    scan_init(&scan, list);
    scan_enter(&scan, '[');
    while (scan_element(&scan))
        if (equal(cond, scan_value(&scan), argument, true))
            return boolean(true);
    return boolean(false);
}

static bool looks_up(const struct cond_node *node)
{
    return node->op == COND_FIELD || node->op == COND_INDEX || node->op == COND_CONTAINS_KEY;
}

static str use_map(struct run *run, struct cond_node *node, str map, str argument)
{
    if (!looks_up(node))
        return STR_ABSENT;
    str found = STR_ABSENT;
    if (node->op == COND_FIELD || span_kind(argument) == ESCROW_STRING) {
        str name = argument.ptr ? text_in(&run->cond->left_text, argument) : buf_str(&node->text);
        found =
            node->left->op == COND_CTX ? change_member(run->change, name) : span_member(map, name);
    }
    return node->op == COND_CONTAINS_KEY ? boolean(found.ptr) : or_null(found);
}

/* A field, index or method of `value`. */
static str use(struct run *run, struct cond_node *node, str value, str argument)
{
    enum escrow_kind kind = span_kind(value);
    str result = STR_ABSENT;
    if (node->op == COND_EQUALS && kind != ESCROW_NULL)
        result = boolean(equal(run->cond, value, argument, true));
    else if (node->op == COND_SIZE && kind >= ESCROW_ARRAY)
        result = number(node, size_of(run->cond, value));
    else if (node->op == COND_IS_EMPTY && kind >= ESCROW_ARRAY)
        result = boolean(size_of(run->cond, value) == 0);
    else if (kind == ESCROW_STRING)
        result = use_string(run->cond, node, value, argument);
    else if (kind == ESCROW_ARRAY)
        result = use_list(run->cond, node, value, argument);
    else if (kind == ESCROW_OBJECT)
        result = use_map(run, node, value, argument);
    if (!result.ptr)
        err_format(run->err, "cannot use [%.*s] on %s%s",
                   STR_ARG(node->op == COND_INDEX ? argument : buf_str(&node->text)),
                   span_kind_name(value),
                   kind == ESCROW_NULL ? "; write ?. after a field that may be missing" : "");
    return result;
}

static str evaluate_logic(struct run *run, struct cond_node *node)
{
    int result = truth(run, node->left);
    if (result == (node->op == COND_AND) && node->op != COND_NOT)
        result = truth(run, node->right);
    return result < 0 ? STR_ABSENT : boolean(result != (node->op == COND_NOT));
}

static str evaluate(struct run *run, struct cond_node *node)
{
    if (node->op == COND_LITERAL)
        return buf_str(&node->text);
    if (node->op == COND_CTX)
        return change_get(run->change, STR_ABSENT);
    if (node->op <= COND_OR)
        return evaluate_logic(run, node);
    /* Looking one name up in ctx is no use of its other fields. */
    str left = node->left->op == COND_CTX && looks_up(node) ? STR("{}") : evaluate(run, node->left);
    if (!left.ptr || (node->null_safe && span_kind(left) == ESCROW_NULL))
        return left;
    str right = node->right ? evaluate(run, node->right) : STR_ABSENT;
    if (node->right && !right.ptr)
        return right;
    if (node->op <= COND_UNEQUAL)
        return boolean(equal(run->cond, left, right, false) == (node->op == COND_EQUAL));
    if (node->op <= COND_AT_LEAST)
        return order(run, node->op, left, right);
    if (node->op == COND_INSTANCEOF)
        return boolean(span_kind(left) == node->type);
    return use(run, node, left, right);
}

int cond_test(struct cond *cond, struct escrow_change *change, struct escrow_err *err)
{
    return truth(&(struct run){cond, change, err}, cond->root);
}
