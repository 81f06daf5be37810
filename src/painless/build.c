/*
 * Painless's static types. Most of a pipeline's expressions are def, and are checked as they run.
 * Where the cluster refuses a conversion that could work, such as int to Integer, this lets it pass
 * and checks it then too.
 */
#include <ctype.h>

#include "painless/syntax.h"

/* The methods of each name that the script has used. */
struct pl_names {
    str name;
    struct pl_target *targets;
    struct pl_names *next;
};

static struct pl_target *targets_named(struct pl_compiler *compiler, str name)
{
    struct pl_names *known = compiler->names;
    while (known && !str_equal(known->name, name))
        known = known->next;
    if (known)
        return known->targets;
    struct pl_target *targets = pl_targets_named(&compiler->lasting->tree.arena, name, NULL);
    if (targets) {
        known = pl_compiler_alloc(compiler, sizeof *known);
        *known = (struct pl_names){name, targets, compiler->names};
        compiler->names = known;
    }
    return targets;
}

static struct pl_site *site_of(struct pl_compiler *compiler, str name, struct pl_target *targets)
{
    struct pl_site *site = pl_compiler_alloc(compiler, sizeof *site);
    *site = (struct pl_site){.name = name, .targets = targets};
    return site;
}

void pl_list_push(struct pl_compiler *compiler, struct pl_list *list, struct pl_expr *item)
{
    list->items = pl_compiler_grow(compiler, list->items, list->count, sizeof item);
    list->items[list->count++] = item;
}

static void lie_above(struct pl_compiler *compiler, struct pl_expr *expr,
                      const struct pl_expr *part)
{
    if (part && part->type == PL_VOID)
        pl_refuse(compiler, "a call that returns nothing is used as a value");
    if (part && part->depth >= expr->depth && (expr->depth = part->depth + 1) > PL_MAX_EXPR_DEPTH)
        pl_refuse(compiler, "an expression is more than %d deep", PL_MAX_EXPR_DEPTH);
}

struct pl_expr *pl_build(struct pl_compiler *compiler, struct pl_expr expr)
{
    lie_above(compiler, &expr, expr.left);
    lie_above(compiler, &expr, expr.right);
    for (uint32_t i = 0; expr.items && i < expr.count; i++)
        lie_above(compiler, &expr, expr.items[i]);
    return memcpy(pl_compiler_alloc(compiler, sizeof expr), &expr, sizeof expr);
}

struct pl_expr *pl_build_constant(struct pl_compiler *compiler, struct value value)
{
    pl_type type = value.type == VALUE_OBJECT    ? (pl_type)value.len
                   : value.type == VALUE_NODE    ? PL_ARRAY_LIST
                   : pl_is_primitive(value.type) ? value.type
                                                 : PL_BOXED + value.type;
    return pl_build(compiler,
                    (struct pl_expr){.kind = PL_CONSTANT, .type = type, .constant = value});
}

/* ---- Casts ---- */

/* Whether a value of type `from` can turn out to be a `to`. */
static bool may_be(pl_type from, pl_type to)
{
    from = pl_is_primitive(from) ? from + PL_BOXED : from;
    to = pl_is_primitive(to) ? to + PL_BOXED : to;
    return from == PL_DEF || pl_extends(from, to) || pl_extends(to, from);
}

static bool is_castable(const struct pl_expr *expr, pl_type to, bool explicit)
{
    pl_type source = pl_unboxed(expr->type), goal = pl_unboxed(to);
    if (source == PL_NULL)
        return !pl_is_primitive(to);
    if (pl_is_numeric(source) && pl_is_numeric(goal))
        return explicit || pl_widens(source, goal);
    if (explicit &&
        ((source == PL_STRING && goal == PL_CHAR) || (source == PL_CHAR && goal == PL_STRING)))
        return true;
    return source != PL_VOID && may_be(expr->type, to);
}

struct pl_expr *pl_build_cast(struct pl_compiler *compiler, struct pl_expr *expr, pl_type type,
                              bool explicit)
{
    /* With a type to aim at, the branches go there each by itself: 1 and 2.0 do not meet. */
    if (expr->kind == PL_CHOICE && !expr->explicit) {
        for (int i = 1; i <= 2; i++)
            expr->items[i] = pl_build_cast(compiler, expr->items[i], type, explicit);
        expr->type = type;
        expr->subject = 0;
        expr->explicit = true;
        return expr;
    }
    if (expr->type == type)
        return expr;
    if (expr->kind == PL_CONSTANT && pl_is_numeric(expr->type) && pl_is_numeric(type)) {
        struct value converted = pl_convert(expr->constant, type);
        if (explicit || pl_widens(expr->type, type) ||
            (expr->type == PL_INT && converted.integer == expr->constant.integer))
            return pl_build_constant(compiler, converted);
    }
    if (!is_castable(expr, type, explicit))
        pl_refuse(compiler, "cannot cast from %s to %s", pl_class_name(expr->type),
                  pl_class_name(type));
    if (type == PL_DEF || expr->type == PL_NULL || pl_extends(expr->type, type)) {
        expr->type = type;
        expr->is_fixed = true;
        return expr;
    }
    return pl_build(
        compiler,
        (struct pl_expr){
            .kind = PL_CAST, .type = type, .subject = type, .explicit = explicit, .left = expr});
}

static struct pl_expr *as_condition(struct pl_compiler *compiler, struct pl_expr *expr)
{
    return pl_build_cast(compiler, expr, PL_BOOLEAN, false);
}

struct pl_expr *pl_build_choice(struct pl_compiler *compiler, struct pl_expr *condition,
                                struct pl_expr *then, struct pl_expr *otherwise)
{
    struct pl_list parts = {0};
    pl_list_push(compiler, &parts, as_condition(compiler, condition));
    pl_list_push(compiler, &parts, then);
    pl_list_push(compiler, &parts, otherwise);
    struct pl_expr choice = {.kind = PL_CHOICE, .type = PL_DEF, .items = parts.items, .count = 3};
    if (then->type == otherwise->type && then->type != PL_NULL)
        choice.type = then->type;
    else if (pl_is_numeric(then->type) && pl_is_numeric(otherwise->type))
        choice.type = choice.subject = pl_promote(then->type, otherwise->type);
    return pl_build(compiler, choice);
}

/* ---- Operators ---- */

static bool may_be_number(pl_type type)
{
    return type == PL_DEF || type == PL_NUMBER || pl_is_numeric(pl_unboxed(type));
}

static pl_type result_of(struct pl_compiler *compiler, enum pl_operator operation, pl_type left,
                         pl_type right)
{
    pl_type a = pl_unboxed(left), b = pl_unboxed(right);
    bool on_bits = operation >= PL_BIT_AND && operation <= PL_BIT_OR;
    bool shifts = operation >= PL_SHIFT_LEFT && operation <= PL_SHIFT_UNSIGNED;
    bool orders = operation >= PL_LESS && operation <= PL_AT_LEAST;
    if (operation == PL_ADD && (a == PL_STRING || b == PL_STRING))
        return PL_STRING;
    if (on_bits && a == PL_BOOLEAN && b == PL_BOOLEAN)
        return PL_BOOLEAN;
    if (pl_is_numeric(a) && pl_is_numeric(b)) {
        if (pl_promote(a, b) <= PL_LONG || !(on_bits || shifts || operation == PL_COMPLEMENT))
            return orders ? PL_BOOLEAN : pl_promote(a, shifts ? a : b);
    } else if (a == PL_DEF || b == PL_DEF || (may_be_number(a) && may_be_number(b))) {
        return orders ? PL_BOOLEAN : PL_DEF;
    }
    pl_refuse(compiler, "cannot apply [%s] to %s and %s", pl_operator_name(operation),
              pl_class_name(left), pl_class_name(right));
}

static enum pl_operator operator_of(str symbol, enum pl_operator first)
{
    enum pl_operator operation = first;
    while (operation < PL_COMPLEMENT && !str_is(symbol, pl_operator_name(operation)))
        operation++;
    return operation;
}

struct pl_expr *pl_build_unary(struct pl_compiler *compiler, str symbol, struct pl_expr *operand)
{
    if (str_is(symbol, "!"))
        return pl_build(compiler, (struct pl_expr){.kind = PL_NOT,
                                                   .type = PL_BOOLEAN,
                                                   .left = as_condition(compiler, operand)});
    enum pl_operator operation = operator_of(symbol, PL_NEGATE);
    return pl_build(compiler, (struct pl_expr){.kind = PL_OPERATE,
                                               .type = result_of(compiler, operation, operand->type,
                                                                 operand->type),
                                               .operation = (uint8_t)operation,
                                               .left = operand});
}

/* Adds to a chain such as a && b && c, which so has no depth. */
static struct pl_expr *extend(struct pl_compiler *compiler, enum pl_expr_kind kind, pl_type type,
                              struct pl_expr *left, struct pl_expr *right)
{
    struct pl_list parts = {0};
    if (left->kind != kind || left->count == UINT8_MAX) {
        pl_list_push(compiler, &parts, left);
        left = pl_build(compiler,
                        (struct pl_expr){.kind = (uint8_t)kind, .items = parts.items, .count = 1});
    }
    parts = (struct pl_list){left->items, left->count};
    pl_list_push(compiler, &parts, right);
    lie_above(compiler, left, right);
    left->type = type;
    left->items = parts.items;
    left->count = parts.count;
    return left;
}

static bool is_null_literal(const struct pl_expr *expr)
{
    return expr->kind == PL_CONSTANT && pl_is_null(expr->constant);
}

static struct pl_expr *build_equality(struct pl_compiler *compiler, str symbol,
                                      struct pl_expr *left, struct pl_expr *right)
{
    struct pl_expr test = {
        .type = PL_BOOLEAN, .negated = symbol.ptr[0] == '!', .left = left, .right = right};
    bool are_references = left->type > PL_NULL && left->type != PL_DEF && right->type > PL_NULL &&
                          right->type != PL_DEF;
    if (is_null_literal(left) || is_null_literal(right)) {
        test.kind = PL_IS_NULL;
        test.left = is_null_literal(left) ? right : left;
        test.right = NULL;
    } else if (symbol.len == 3 && !(pl_is_primitive(left->type) && pl_is_primitive(right->type))) {
        test.kind = PL_IDENTICAL;
    } else {
        test.kind = are_references ? PL_EQUALS : PL_SAME;
    }
    return pl_build(compiler, test);
}

struct pl_expr *pl_build_binary(struct pl_compiler *compiler, str symbol, struct pl_expr *left,
                                struct pl_expr *right)
{
    if (str_is(symbol, "&&") || str_is(symbol, "||"))
        return extend(compiler, symbol.ptr[0] == '&' ? PL_ALL : PL_ANY, PL_BOOLEAN,
                      as_condition(compiler, left), as_condition(compiler, right));
    if (symbol.ptr[symbol.len - 1] == '~')
        return pl_build(
            compiler, (struct pl_expr){.kind = PL_FINDS,
                                       .type = PL_BOOLEAN,
                                       .whole = symbol.len == 3,
                                       .left = pl_build_cast(compiler, left, PL_STRING, false),
                                       .right = pl_build_cast(compiler, right, PL_PATTERN, false)});
    if (symbol.ptr[0] == '=' || symbol.ptr[0] == '!')
        return build_equality(compiler, symbol, left, right);
    if (str_is(symbol, "?:"))
        return pl_build(compiler,
                        (struct pl_expr){.kind = PL_ELVIS,
                                         .type = left->type == right->type ? left->type : PL_DEF,
                                         .left = left,
                                         .right = right});
    enum pl_operator operation = operator_of(symbol, PL_MULTIPLY);
    pl_type type = result_of(compiler, operation, left->type, right->type);
    if (type == PL_STRING)
        return extend(compiler, PL_CONCAT, type, left, right);
    return pl_build(compiler, (struct pl_expr){.kind = PL_OPERATE,
                                               .type = type,
                                               .operation = (uint8_t)operation,
                                               .left = left,
                                               .right = right});
}

/* Whether the cluster looks the place up only at run time, and so gives the value no type to aim
 * at. */
static bool is_dynamic(const struct pl_expr *place)
{
    return place->kind != PL_VARIABLE &&
           (place->left->type == PL_DEF || (place->kind == PL_PATH && place->count > 1));
}

struct pl_expr *pl_build_assignment(struct pl_compiler *compiler, str symbol, struct pl_expr *left,
                                    struct pl_expr *right)
{
    if ((left->kind != PL_VARIABLE && left->kind != PL_PATH && left->kind != PL_INDEX) ||
        (left->kind == PL_PATH && left->fields[left->count - 1].null_safe))
        pl_refuse(compiler, "the left side of [%.*s] is no variable, field or element",
                  STR_ARG(symbol));
    if (left->is_fixed)
        pl_refuse(compiler,
                  "cannot assign to a cast, or in a lambda to a variable from outside it");
    struct pl_expr assignment = {
        .kind = PL_ASSIGN, .type = left->type, .subject = left->type, .left = left};
    if (str_is(symbol, "=")) {
        assignment.right =
            is_dynamic(left) ? right : pl_build_cast(compiler, right, left->type, false);
        return pl_build(compiler, assignment);
    }
    assignment.kind = PL_UPDATE;
    assignment.operation = (uint8_t)operator_of((str){symbol.ptr, symbol.len - 1}, PL_MULTIPLY);
    assignment.right = right ? right : pl_build_constant(compiler, pl_int(1));
    pl_type result = result_of(compiler, assignment.operation, left->type, assignment.right->type);
    assignment.whole = result == PL_STRING;
    if (!is_castable(&(struct pl_expr){.type = result}, left->type, true))
        pl_refuse(compiler, "cannot cast from %s to %s", pl_class_name(result),
                  pl_class_name(left->type));
    return pl_build(compiler, assignment);
}

/* ---- Fields and calls ---- */

static struct pl_site *getters_of(struct pl_compiler *compiler, str name)
{
    static const char *const prefixes[] = {"get", "is"};
    struct pl_target *targets = NULL;
    for (size_t i = 0; i < COUNT_OF(prefixes) && name.len < 30; i++) {
        char getter[40];
        snprintf(getter, sizeof getter, "%s%c%.*s", prefixes[i],
                 toupper((unsigned char)name.ptr[0]), STR_ARG(str_after(name, 1)));
        targets = pl_targets_named(&compiler->lasting->tree.arena, str_of(getter), targets);
    }
    return targets && islower((unsigned char)name.ptr[0]) ? site_of(compiler, name, targets) : NULL;
}

static struct pl_expr *add_field(struct pl_compiler *compiler, struct pl_expr *of,
                                 struct pl_field field)
{
    str name = value_text(field.name);
    field.hash = node_hash(name);
    field.is_plain = !str_is(name, "_ingest") &&
                     !(field.getters && pl_instance_target(field.getters->targets, PL_MAP, 0));
    if (of->kind != PL_PATH)
        of = pl_build(compiler, (struct pl_expr){.kind = PL_PATH, .left = of});
    of->type = PL_DEF;
    of->is_fixed = false;
    of->fields = pl_compiler_grow(compiler, of->fields, of->count, sizeof field);
    of->fields[of->count++] = field;
    return of;
}

/* Whether some class that `type` may turn out to be has the method. */
static bool may_have(const struct pl_target *targets, pl_type type, unsigned count)
{
    for (; targets; targets = targets->next)
        if (!targets->is_static && targets->count == count && may_be(type, targets->owner))
            return true;
    return false;
}

struct pl_expr *pl_build_field(struct pl_compiler *compiler, struct pl_expr *of, str name,
                               bool null_safe)
{
    struct pl_site *getters = getters_of(compiler, name);
    bool is_number = isdigit((unsigned char)name.ptr[0]);
    if (!may_be(of->type, PL_MAP) && !(is_number && may_be(of->type, PL_LIST)) &&
        !(getters && may_have(getters->targets, of->type, 0)))
        pl_refuse(compiler, "escrow knows no field [%.*s] of %s", STR_ARG(name),
                  pl_class_name(of->type));
    return add_field(
        compiler, of,
        (struct pl_field){.name = pl_string(name), .null_safe = null_safe, .getters = getters});
}

struct pl_expr *pl_build_index(struct pl_compiler *compiler, struct pl_expr *of,
                               struct pl_expr *index)
{
    struct pl_expr element = {.kind = PL_INDEX, .type = PL_DEF, .left = of, .right = index};
    if (of->type >= PL_DIMENSION || pl_extends(of->type, PL_LIST)) {
        element.type = of->type >= PL_DIMENSION ? of->type - PL_DIMENSION : PL_DEF;
        element.right = pl_build_cast(compiler, index, PL_INT, false);
    } else if (!may_be(of->type, PL_MAP) && !may_be(of->type, PL_LIST)) {
        pl_refuse(compiler, "cannot use [] on %s", pl_class_name(of->type));
    } else if (index->kind == PL_CONSTANT && index->constant.type == VALUE_STRING) {
        return add_field(compiler, of,
                         (struct pl_field){.name = index->constant, .in_brackets = true});
    }
    return pl_build(compiler, element);
}

static void cast_arguments(struct pl_compiler *compiler, const struct pl_target *target,
                           struct pl_expr **args)
{
    for (unsigned i = 0; i < target->count; i++) {
        const struct pl_expr *arg = args[i];
        const char *lack = !i && target->method->lacks && arg->kind == PL_CONSTANT &&
                                   arg->constant.type == VALUE_STRING
                               ? target->method->lacks(value_text(arg->constant))
                               : NULL;
        if (lack)
            pl_refuse(compiler, "escrow lacks %s, in [%.*s]", lack,
                      STR_ARG(value_text(arg->constant)));
        /* A def is cast by the call itself. */
        if (arg->type != PL_DEF || arg->kind == PL_CHOICE)
            args[i] = pl_build_cast(compiler, args[i], target->params[i], false);
    }
}

/* ['a', 'b'].contains(x) need not build its list each time. */
static struct pl_expr *as_constant_list(struct pl_compiler *compiler, struct pl_expr *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i]->kind != PL_CONSTANT)
            return list;
    struct node *node = node_new(&compiler->lasting->tree, NODE_LIST);
    for (uint32_t i = 0; i < list->count; i++)
        node_insert(node, i)->value = list->items[i]->constant;
    return pl_build_constant(compiler, value_node(node));
}

struct pl_expr *pl_build_call(struct pl_compiler *compiler, str name, struct pl_list args,
                              bool null_safe)
{
    pl_type type = args.items[0]->type, boxed = pl_is_primitive(type) ? type + PL_BOXED : type;
    struct pl_target *targets = targets_named(compiler, name);
    unsigned count = args.count - 1;
    if (!may_have(targets, type, count))
        pl_refuse(compiler, "escrow has no method [%.*s] with %u argument%s%s%s", STR_ARG(name),
                  count, count == 1 ? "" : "s", type == PL_DEF ? "" : " for ",
                  type == PL_DEF ? "" : pl_class_name(type));
    const struct pl_target *target =
        type == PL_DEF ? NULL : pl_instance_target(targets, boxed, count);
    if (target)
        cast_arguments(compiler, target, args.items + 1);
    if (args.items[0]->kind == PL_LIST_LITERAL && str_is(name, "contains"))
        args.items[0] = as_constant_list(compiler, args.items[0]);
    return pl_build(compiler, (struct pl_expr){.kind = PL_CALL_METHOD,
                                               .type = !target || null_safe ? PL_DEF
                                                       : target->gives_self ? type
                                                                            : target->result,
                                               .null_safe = null_safe,
                                               .items = args.items,
                                               .count = args.count,
                                               .site = site_of(compiler, name, targets)});
}

/* Every exception has the constructors of Exception, which need to know the class. */
static struct pl_expr *build_exception(struct pl_compiler *compiler, pl_type type,
                                       const struct pl_list *args)
{
    struct pl_list given = {0};
    pl_list_push(compiler, &given, pl_build_constant(compiler, pl_int(type)));
    pl_list_push(compiler, &given,
                 args->count ? args->items[0] : pl_build_constant(compiler, PL_NULL_VALUE));
    struct pl_expr *call = pl_build_static(compiler, PL_ERROR, STR("new"), &given);
    call->type = type;
    return call;
}

struct pl_expr *pl_build_static(struct pl_compiler *compiler, pl_type type, str name,
                                const struct pl_list *args)
{
    if (pl_extends(type, PL_EXCEPTION) && args && args->count <= 1 && str_is(name, "new"))
        return build_exception(compiler, type, args);
    const struct pl_target *target =
        pl_static_target(targets_named(compiler, name), type, args ? args->count : 0, !args);
    if (!target && !args)
        pl_refuse(compiler, "escrow has no constant %s.%.*s", pl_class_name(type), STR_ARG(name));
    if (!target)
        pl_refuse(compiler, "escrow has no %s.%.*s with %u argument%s", pl_class_name(type),
                  STR_ARG(name), args->count, args->count == 1 ? "" : "s");
    if (args)
        cast_arguments(compiler, target, args->items);
    return pl_build(compiler, (struct pl_expr){.kind = PL_CALL_STATIC,
                                               .type = target->result,
                                               .items = args ? args->items : NULL,
                                               .count = target->count,
                                               .target = target});
}

struct pl_expr *pl_build_reference(struct pl_compiler *compiler, struct pl_expr *receiver,
                                   pl_type type, str name)
{
    struct pl_target *targets = targets_named(compiler, name), *found = targets;
    while (found && !(found->is_static ? !receiver && found->owner == type && !found->is_constant
                                       : may_be(type, found->owner)))
        found = found->next;
    if (!found)
        pl_refuse(compiler, "escrow has no method %s::%.*s", pl_class_name(type), STR_ARG(name));
    return pl_build(compiler, (struct pl_expr){.kind = PL_REFERENCE,
                                               .type = PL_FUNCTION,
                                               .subject = type,
                                               .left = receiver,
                                               .site = site_of(compiler, name, targets)});
}
