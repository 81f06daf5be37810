/* Runs the tree of syntax.h. Its depth is bounded there; calls are bounded by pl_descend(). */
#include <alloca.h>

#include "painless/syntax.h"
#include "json/span.h"

struct frame {
    struct pl_run *run;
    struct value *slots;
    int32_t loops; /* rounds that are left */
    struct value result;
};

typedef struct value evaluator(struct frame *frame, const struct pl_expr *expr);
static evaluator *const evaluators[PL_EXPR_KINDS];

static inline struct value evaluate(struct frame *frame, const struct pl_expr *expr)
{
    if (expr->kind == PL_VARIABLE)
        return frame->slots[expr->slot];
    return expr->kind == PL_CONSTANT ? expr->constant : evaluators[expr->kind](frame, expr);
}

static void evaluate_items(struct frame *frame, const struct pl_expr *expr, struct value *out)
{
    for (uint32_t i = 0; i < expr->count; i++)
        out[i] = evaluate(frame, expr->items[i]);
}

/* ---- Fields and elements ---- */

static struct item *element_at(struct pl_run *run, struct value list, struct value index)
{
    if (pl_not_null(run, list).type != VALUE_NODE || list.node->kind != NODE_LIST)
        pl_throw(run, PL_ILLEGAL_ARGUMENT,
                 "Attempting to address a non-array-like type [%s.%s] as an array.",
                 pl_class_package(pl_class_of(run, list)), pl_class_name(pl_class_of(run, list)));
    int64_t at = pl_cast(run, index, PL_INT, false).integer;
    return pl_list_item(run, list.node, at < 0 ? at + list.node->count : at);
}

static struct value get_element(struct pl_run *run, struct value of, struct value key)
{
    struct value value;
    if (!pl_is_map(of)) {
        struct item *item = element_at(run, of, key);
        return item_value(of.node, item);
    }
    pl_map_get(run, of.node, key, &value);
    return value;
}

static void set_element(struct pl_run *run, struct value of, struct value key, struct value value)
{
    if (pl_is_map(of)) {
        pl_map_put(run, of.node, key, value, false);
        return;
    }
    struct item *item = element_at(run, of, key);
    pl_check_edit(run, of.node, false);
    if (of.node->java.class == PL_ARRAY)
        value = pl_cast(run, value, of.node->java.element, false);
    pl_store(run, of.node, item, value);
}

static void make_read_only(struct value value)
{
    if (value.type != VALUE_NODE)
        return;
    value.node->java.read_only = true;
    for (uint32_t i = 0; i < value.node->used; i++)
        make_read_only(item_value(value.node, &value.node->items[i]));
}

static struct value ingest_field(struct pl_run *run, str name)
{
    str json = run->lasting->host->ingest(run->subject->self, name);
    pl_spend(run, json.len);
    struct value value = tree_read(run->tree, arena_copy(&run->tree->arena, json));
    make_read_only(value);
    return value;
}

/* What `of.name` stands for in `of[...]`. */
static struct value key_of(struct pl_run *run, struct value of, const struct pl_field *field)
{
    str name = value_text(field->name);
    int64_t index;
    if (pl_is_null(of))
        pl_throw(run, PL_NULL_POINTER,
                 "cannot use [%.*s] on null; write ?. after a field that may be missing",
                 STR_ARG(name));
    if (field->in_brackets || pl_is_map(of))
        return field->name;
    if (!pl_instance_of(run, of, PL_LIST))
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "dynamic getter [%s.%s, %.*s] not found",
                 pl_class_package(pl_class_of(run, of)), pl_class_name(pl_class_of(run, of)),
                 STR_ARG(name));
    if (!span_int(name, &index) || index > INT32_MAX)
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "Illegal list shortcut value [%.*s].", STR_ARG(name));
    return pl_int(index);
}

static __attribute__((noinline)) struct value get_field(struct pl_run *run, struct value of,
                                                        const struct pl_field *field)
{
    str name = value_text(field->name);
    if (pl_is_object(of, PL_INGEST))
        return ingest_field(run, name);
    struct pl_site *getters = field->getters;
    enum pl_class class = pl_class_of(run, of);
    if (getters && (class == getters->last_class || pl_instance_target(getters->targets, class, 0)))
        return pl_dispatch(run, getters, &of, 1);
    if (of.type == VALUE_NODE && of.node == run->root && str_is(name, "_ingest") &&
        !node_find(of.node, name, field->hash))
        return pl_enum(PL_INGEST, 0);
    return get_element(run, of, key_of(run, of, field));
}

/*
 * Follows the first `count` fields of a path. With `peeks` the caller only asks whether the result
 * is null, so that is not read.
 */
static inline __attribute__((always_inline)) struct value
follow(struct frame *frame, const struct pl_expr *path, uint32_t count, bool peeks)
{
    struct value value = evaluate(frame, path->left);
    bool guarded = frame->run->guarded;
    for (struct pl_field *field = path->fields, *end = field + count; field < end; field++) {
        if (pl_is_map(value) && field->is_plain && !guarded) {
            struct item *item = pl_field_find(value.node, field);
            if (peeks && field + 1 == end)
                return item && !item_is_null(item) ? pl_bool(true) : PL_NULL_VALUE;
            value = item ? item_value(value.node, item) : PL_NULL_VALUE;
        } else if (!(field->null_safe && pl_is_null(value))) {
            value = get_field(frame->run, value, field);
        }
    }
    return value;
}

static struct value evaluate_path(struct frame *frame, const struct pl_expr *expr)
{
    return follow(frame, expr, expr->count, false);
}

static struct value evaluate_index(struct frame *frame, const struct pl_expr *expr)
{
    struct value of = evaluate(frame, expr->left);
    return get_element(frame->run, of, evaluate(frame, expr->right));
}

/* ---- Tests ---- */

static bool is_identical(struct value a, struct value b)
{
    if (a.type != b.type || a.len != b.len || a.integer != b.integer)
        return false;
    /* Java boxes each number anew, but for the small whole ones. */
    return !pl_is_numeric(a.type) || (a.type <= VALUE_LONG && a.integer == (int8_t)a.integer);
}

static __attribute__((noinline)) bool test_pair(struct frame *frame, const struct pl_expr *expr)
{
    struct pl_run *run = frame->run;
    struct value left = evaluate(frame, expr->left), right = evaluate(frame, expr->right);
    if (expr->kind == PL_FINDS)
        return pl_pattern_test(run, pl_not_null(run, right), pl_not_null(run, left), expr->whole);
    if (expr->kind == PL_IDENTICAL)
        return is_identical(left, right);
    if (right.type == VALUE_STRING && (left.type != VALUE_STRING || left.len != right.len))
        return false;
    return expr->kind == PL_SAME ? pl_same(run, left, right) : pl_equals(run, left, right);
}

static bool test(struct frame *frame, const struct pl_expr *expr);

static __attribute__((noinline)) bool is_null(struct frame *frame, const struct pl_expr *expr)
{
    return pl_is_null(expr->kind == PL_PATH ? follow(frame, expr, expr->count, true)
                                            : evaluate(frame, expr));
}

static __attribute__((noinline)) bool test_chain(struct frame *frame, const struct pl_expr *expr)
{
    for (uint32_t i = 0; i < expr->count; i++)
        if (test(frame, expr->items[i]) == (expr->kind == PL_ANY))
            return expr->kind == PL_ANY;
    return expr->kind == PL_ALL;
}

/* Of an expression whose type is boolean. Its parts are not inline, which keeps each call light. */
static bool test(struct frame *frame, const struct pl_expr *expr)
{
    switch (expr->kind) {
    case PL_NOT:
        return !test(frame, expr->left);
    case PL_ALL:
    case PL_ANY:
        return test_chain(frame, expr);
    case PL_IS_NULL:
        return (expr->left->kind == PL_VARIABLE ? pl_is_null(frame->slots[expr->left->slot])
                                                : is_null(frame, expr->left)) != expr->negated;
    case PL_SAME:
    case PL_EQUALS:
    case PL_IDENTICAL:
    case PL_FINDS:
        return test_pair(frame, expr) != expr->negated;
    case PL_INSTANCE_OF:
        return pl_instance_of(frame->run, evaluate(frame, expr->left), expr->subject);
    default:
        return evaluate(frame, expr).integer;
    }
}

static struct value evaluate_test(struct frame *frame, const struct pl_expr *expr)
{
    return pl_bool(test(frame, expr));
}

/* ---- Operators ---- */

static struct value evaluate_cast(struct frame *frame, const struct pl_expr *expr)
{
    return pl_cast(frame->run, evaluate(frame, expr->left), expr->subject, expr->explicit);
}

static struct value evaluate_operation(struct frame *frame, const struct pl_expr *expr)
{
    struct value left = evaluate(frame, expr->left);
    return pl_operate(frame->run, expr->operation, left,
                      expr->right ? evaluate(frame, expr->right) : left);
}

static struct value evaluate_concat(struct frame *frame, const struct pl_expr *expr)
{
    struct value *parts = alloca(expr->count * sizeof *parts);
    pl_descend(frame->run);
    evaluate_items(frame, expr, parts);
    return pl_concat(frame->run, parts, expr->count);
}

static struct value evaluate_choice(struct frame *frame, const struct pl_expr *expr)
{
    struct value value = evaluate(frame, expr->items[test(frame, expr->items[0]) ? 1 : 2]);
    return expr->subject ? pl_convert(value, expr->subject) : value;
}

static struct value evaluate_elvis(struct frame *frame, const struct pl_expr *expr)
{
    struct value left = evaluate(frame, expr->left);
    return pl_is_null(left) ? evaluate(frame, expr->right) : left;
}

/* The new value of `old += right` and its kin, which keeps the old one's type. */
static struct value updated(struct frame *frame, const struct pl_expr *expr, struct value old)
{
    struct pl_run *run = frame->run;
    struct value right = evaluate(frame, expr->right);
    struct value value = expr->whole ? pl_concat(run, (struct value[]){old, right}, 2)
                                     : pl_operate(run, expr->operation, old, right);
    if (pl_is_numeric(old.type) && pl_is_numeric(value.type))
        return pl_convert(value, old.type);
    if (!pl_is_null(old) && old.type != value.type && expr->subject != PL_OBJECT)
        pl_throw(run, PL_CLASS_CAST, "cannot add a string to %s in place",
                 pl_class_name(pl_class_of(run, old)));
    return pl_cast(run, value, expr->subject, true);
}

static struct value evaluate_assignment(struct frame *frame, const struct pl_expr *expr)
{
    struct pl_run *run = frame->run;
    const struct pl_expr *place = expr->left;
    bool updates = expr->kind == PL_UPDATE;
    struct value old = PL_NULL_VALUE, value;
    if (place->kind == PL_VARIABLE) {
        old = frame->slots[place->slot];
        value = updates ? updated(frame, expr, old) : evaluate(frame, expr->right);
        frame->slots[place->slot] = value;
        return expr->gives_old ? old : value;
    }
    bool is_path = place->kind == PL_PATH;
    const struct pl_field *field = is_path ? &place->fields[place->count - 1] : NULL;
    struct value of =
        is_path ? follow(frame, place, place->count - 1, false) : evaluate(frame, place->left);
    struct value key = is_path ? field->name : evaluate(frame, place->right);
    if (updates)
        old = is_path ? get_field(run, of, field) : get_element(run, of, key);
    value = updates ? updated(frame, expr, old) : evaluate(frame, expr->right);
    if (pl_is_object(of, PL_INGEST))
        pl_throw(run, PL_ERROR, "a script can only read ctx._ingest; use the set processor");
    set_element(run, of, is_path ? key_of(run, of, field) : key, value);
    return expr->gives_old ? old : value;
}

/* ---- New objects ---- */

static struct value evaluate_list(struct frame *frame, const struct pl_expr *expr)
{
    struct node *list = expr->kind == PL_LIST_LITERAL ? pl_node_new(frame->run, PL_ARRAY_LIST)
                                                      : pl_array_new(frame->run, expr->subject, 0);
    for (uint32_t i = 0; i < expr->count; i++)
        pl_list_add(frame->run, list, evaluate(frame, expr->items[i]));
    return value_node(list);
}

static struct value evaluate_map(struct frame *frame, const struct pl_expr *expr)
{
    struct node *map = pl_node_new(frame->run, PL_HASH_MAP);
    for (uint32_t i = 0; i < expr->count; i += 2) {
        struct value key = evaluate(frame, expr->items[i]);
        pl_map_put(frame->run, map, key, evaluate(frame, expr->items[i + 1]), false);
    }
    return value_node(map);
}

static struct value new_array(struct pl_run *run, pl_type element, const struct value *lengths)
{
    struct node *array = pl_array_new(run, element, lengths[0].integer);
    for (uint32_t i = 0; element >= PL_DIMENSION && i < array->count; i++)
        array->items[i].value = new_array(run, element - PL_DIMENSION, lengths + 1);
    return value_node(array);
}

static struct value evaluate_new_array(struct frame *frame, const struct pl_expr *expr)
{
    struct value lengths[PL_MAX_ARGS] = {0};
    evaluate_items(frame, expr, lengths);
    return new_array(frame->run, expr->subject, lengths);
}

/* ---- Calls ---- */

static struct value call_static(struct frame *frame, const struct pl_expr *expr)
{
    struct value args[PL_MAX_ARGS];
    evaluate_items(frame, expr, args);
    return pl_invoke(frame->run, expr->target, args, expr->count);
}

static struct value call_method(struct frame *frame, const struct pl_expr *expr)
{
    struct value args[PL_MAX_ARGS];
    args[0] = evaluate(frame, expr->items[0]);
    if (expr->null_safe && pl_is_null(args[0]))
        return args[0];
    for (uint32_t i = 1; i < expr->count; i++)
        args[i] = evaluate(frame, expr->items[i]);
    return pl_dispatch(frame->run, expr->site, args, expr->count);
}

static struct value call_own(struct frame *frame, const struct pl_expr *expr)
{
    struct value *args = alloca((expr->count + 1) * sizeof *args);
    pl_descend(frame->run);
    evaluate_items(frame, expr, args);
    return pl_run_code(frame->run, expr->code, args, NULL);
}

static struct value call_lambda(struct pl_run *run, const struct pl_function *self,
                                const struct value *args, unsigned count)
{
    const struct pl_code *code = self->code;
    struct value given[PL_MAX_ARGS];
    if (count != code->param_count)
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "a lambda with %u parameters is called with %u",
                 code->param_count, count);
    for (unsigned i = 0; i < count; i++)
        given[i] = pl_cast(run, args[i], code->params[i], false);
    return pl_run_code(run, code, given, self->captured);
}

static struct value call_reference(struct pl_run *run, const struct pl_function *self,
                                   const struct value *args, unsigned count)
{
    const struct pl_expr *expr = self->code;
    struct value given[PL_MAX_ARGS] = {expr->left ? self->captured[0] : PL_NULL_VALUE};
    for (unsigned i = 0; i < count; i++)
        given[i + (expr->left != NULL)] = args[i];
    if (expr->left)
        return pl_dispatch(run, expr->site, given, count + 1);
    const struct pl_target *target =
        pl_static_target(expr->site->targets, expr->subject, count, false);
    if (target)
        return pl_invoke(run, target, given, count);
    given[0] = pl_cast(run, given[0], expr->subject, false);
    return pl_dispatch(run, expr->site, given, count ? count : 1);
}

static struct value evaluate_function(struct frame *frame, const struct pl_expr *expr)
{
    struct pl_function *function = (void *)pl_alloc_bytes(
        frame->run, sizeof *function + (expr->count + 1) * sizeof *function->captured);
    function->call = expr->kind == PL_LAMBDA ? call_lambda : call_reference;
    function->code = expr->kind == PL_LAMBDA ? (const void *)expr->code : expr;
    evaluate_items(frame, expr, function->captured);
    if (expr->left)
        function->captured[0] = evaluate(frame, expr->left);
    return pl_object(PL_FUNCTION, function);
}

static evaluator *const evaluators[PL_EXPR_KINDS] = {
    [PL_PATH] = evaluate_path,          [PL_INDEX] = evaluate_index,
    [PL_CAST] = evaluate_cast,          [PL_NOT... PL_FINDS] = evaluate_test,
    [PL_OPERATE] = evaluate_operation,  [PL_CONCAT] = evaluate_concat,
    [PL_CHOICE] = evaluate_choice,      [PL_ELVIS] = evaluate_elvis,
    [PL_ASSIGN] = evaluate_assignment,  [PL_UPDATE] = evaluate_assignment,
    [PL_LIST_LITERAL] = evaluate_list,  [PL_MAP_LITERAL] = evaluate_map,
    [PL_ARRAY_LITERAL] = evaluate_list, [PL_NEW_ARRAY] = evaluate_new_array,
    [PL_CALL_STATIC] = call_static,     [PL_CALL_METHOD] = call_method,
    [PL_CALL_OWN] = call_own,           [PL_LAMBDA] = evaluate_function,
    [PL_REFERENCE] = evaluate_function,
};

/* ---- Statements. Each gives PL_RETURN, PL_BREAK, PL_CONTINUE, or PL_EVALUATE to go on. ---- */

static enum pl_statement_kind execute(struct frame *frame, const struct pl_statement *statement);

static enum pl_statement_kind run_round(struct frame *frame, const struct pl_statement *loop)
{
    if (--frame->loops <= 0)
        pl_throw(
            frame->run, PL_ERROR,
            "The maximum number of statements that can be executed in a loop has been reached.");
    pl_spend(frame->run, 1);
    return execute(frame, loop->body);
}

static __attribute__((noinline)) enum pl_statement_kind run_loop(struct frame *frame,
                                                                 const struct pl_statement *loop)
{
    for (bool skips_test = loop->kind == PL_DO;
         skips_test || !loop->expr || test(frame, loop->expr); skips_test = false) {
        enum pl_statement_kind outcome = run_round(frame, loop);
        if (outcome == PL_RETURN || outcome == PL_BREAK)
            return outcome == PL_RETURN ? outcome : PL_EVALUATE;
        frame->run->line = loop->line;
        if (loop->step)
            evaluate(frame, loop->step);
    }
    return PL_EVALUATE;
}

static __attribute__((noinline)) enum pl_statement_kind run_each(struct frame *frame,
                                                                 const struct pl_statement *loop)
{
    struct pl_cursor cursor = pl_cursor_of(frame->run, evaluate(frame, loop->expr));
    for (struct value element; pl_cursor_next(frame->run, &cursor, &element);) {
        frame->slots[loop->slot] = pl_cast(frame->run, element, loop->type, true);
        enum pl_statement_kind outcome = run_round(frame, loop);
        if (outcome == PL_RETURN || outcome == PL_BREAK)
            return outcome == PL_RETURN ? outcome : PL_EVALUATE;
    }
    return PL_EVALUATE;
}

static enum pl_statement_kind run_catch(struct frame *frame, const struct pl_statement *trap)
{
    struct value thrown = frame->run->thrown;
    while (trap && !pl_extends((pl_type)thrown.len, trap->type))
        trap = trap->next;
    if (!trap)
        pl_raise(frame->run, thrown);
    pl_spend(frame->run, PL_SLOW_STEPS);
    frame->slots[trap->slot] = thrown;
    return execute(frame, trap->body);
}

static __attribute__((noinline)) enum pl_statement_kind run_try(struct frame *frame,
                                                                const struct pl_statement *attempt)
{
    struct pl_catcher catcher;
    catcher.outer = frame->run->catcher;
    frame->run->catcher = &catcher;
    if (_setjmp(catcher.jump)) {
        frame->run->catcher = catcher.outer;
        return run_catch(frame, attempt->otherwise);
    }
    enum pl_statement_kind outcome = execute(frame, attempt->body);
    frame->run->catcher = catcher.outer;
    return outcome;
}

static inline __attribute__((always_inline)) enum pl_statement_kind
execute_one(struct frame *frame, const struct pl_statement *statement)
{
    switch (statement->kind) {
    case PL_EVALUATE:
        evaluate(frame, statement->expr);
        return PL_EVALUATE;
    case PL_IF:
        /* An `if` after `else` has no `next`. */
        while (statement && statement->kind == PL_IF && !test(frame, statement->expr))
            if ((statement = statement->otherwise))
                frame->run->line = statement->line;
        if (statement && statement->kind == PL_IF)
            statement = statement->body;
        return statement ? execute(frame, statement->kind == PL_BLOCK ? statement->body : statement)
                         : PL_EVALUATE;
    case PL_BLOCK:
        return execute(frame, statement->body);
    case PL_WHILE:
    case PL_DO:
        return run_loop(frame, statement);
    case PL_EACH:
        return run_each(frame, statement);
    case PL_TRY:
        return run_try(frame, statement);
    case PL_THROW:
        pl_raise(frame->run, pl_not_null(frame->run, evaluate(frame, statement->expr)));
    case PL_RETURN:
        if (statement->expr)
            frame->result = evaluate(frame, statement->expr);
        return PL_RETURN;
    default:
        return statement->kind;
    }
}

static enum pl_statement_kind execute(struct frame *frame, const struct pl_statement *statement)
{
    enum pl_statement_kind outcome = PL_EVALUATE;
    for (; statement && outcome == PL_EVALUATE; statement = statement->next) {
        frame->run->line = statement->line;
        frame->run->steps--; /* the next round or call looks at them */
        outcome = execute_one(frame, statement);
    }
    return outcome;
}

struct value pl_run_code(struct pl_run *run, const struct pl_code *code, const struct value *args,
                         const struct value *captured)
{
    struct frame frame = {.run = run,
                          .slots = alloca((code->slot_count + 1) * sizeof *frame.slots),
                          .loops = PL_MAX_LOOPS,
                          .result.type = pl_is_primitive(code->result) ? (uint8_t)code->result : 0};
    uint32_t line = run->line;
    pl_descend(run);
    for (uint32_t i = 0; i < code->param_count; i++)
        frame.slots[i] = args[i];
    for (uint32_t i = 0; captured && i < code->capture_count; i++)
        frame.slots[code->capture_slots[i]] = captured[i];
    execute(&frame, code->body->kind == PL_BLOCK ? code->body->body : code->body);
    run->line = line;
    return frame.result;
}
