/* A recursive descent over Painless's grammar, which also gives each variable its slot. */
#include <assert.h>
#include <ctype.h>

#include "painless/syntax.h"

enum {
    MAX_DIMENSIONS = 8,
    MAX_NAME_PARTS = 6,
    NO_TYPE = UINT16_MAX
};

struct variable {
    str name;
    pl_type type;
    uint32_t slot;
    struct variable *earlier;
};

/* The function or lambda that is being read. */
struct scope {
    struct pl_code *code;
    struct variable *variables; /* those in sight, the latest first */
    struct variable *captures;  /* those of `outer` that a lambda has used */
    struct pl_list captured;
    struct scope *outer; /* of a lambda */
    unsigned loops;
};

struct function {
    struct pl_code code;
    const struct pl_token *params; /* after the opening parenthesis */
    struct function *next;
};

struct parser {
    struct pl_compiler *compiler;
    const struct pl_token *at;
    struct scope *scope;
    struct function *functions;
    unsigned nesting;
};

static struct pl_expr *expression(struct parser *parser);
static struct pl_expr *unary(struct parser *parser);
static struct pl_statement *statement(struct parser *parser);
static struct pl_statement *block(struct parser *parser);

/* ---- Tokens ---- */

static bool is(const struct pl_token *token, const char *text)
{
    return (token->kind == PL_TOKEN_SYMBOL || token->kind == PL_TOKEN_WORD) &&
           token->text.ptr[0] == text[0] && str_is(token->text, text);
}

/* `texts` are separated by spaces. */
static bool is_among(const struct pl_token *token, const char *texts)
{
    for (str rest = str_of(texts); rest.len;)
        if (str_equal(str_cut(&rest, ' '), token->text))
            return token->kind == PL_TOKEN_SYMBOL || token->kind == PL_TOKEN_WORD;
    return false;
}

static bool is_name(const struct pl_token *token)
{
    return token->kind == PL_TOKEN_WORD &&
           !is_among(token, "if in else while do for continue break return new try catch throw "
                            "this instanceof true false null");
}

static str take(struct parser *parser)
{
    parser->compiler->line = parser->at->line;
    return (parser->at++)->text;
}

static bool accept(struct parser *parser, const char *text)
{
    return is(parser->at, text) && take(parser).ptr;
}

static __attribute__((noreturn)) void expected(struct parser *parser, const char *what)
{
    parser->compiler->line = parser->at->line;
    if (parser->at->kind == PL_TOKEN_END)
        pl_refuse(parser->compiler, "expected %s, but the script ends", what);
    pl_refuse(parser->compiler, "expected %s, found [%.*s]", what,
              STR_ARG(str_clip(parser->at->text, 40)));
}

static void expect(struct parser *parser, const char *text)
{
    char quoted[16];
    if (accept(parser, text))
        return;
    snprintf(quoted, sizeof quoted, "[%s]", text);
    expected(parser, quoted);
}

static str take_name(struct parser *parser)
{
    if (!is_name(parser->at))
        expected(parser, "a name");
    return take(parser);
}

static void enter(struct parser *parser)
{
    if (++parser->nesting > PL_MAX_NESTING)
        pl_refuse(parser->compiler, "the script is nested more than %d deep", PL_MAX_NESTING);
}

/* ---- Variables ---- */

static struct variable *find_in(struct variable *variables, str name)
{
    while (variables && !str_equal(variables->name, name))
        variables = variables->earlier;
    return variables;
}

static bool is_variable(const struct scope *scope, str name)
{
    while (scope && !find_in(scope->variables, name))
        scope = scope->outer;
    return scope;
}

static struct variable *add_variable(struct parser *parser, struct scope *scope,
                                     struct variable **list, str name, pl_type type)
{
    struct variable *variable = pl_compiler_alloc(parser->compiler, sizeof *variable);
    if (scope->code->slot_count == PL_MAX_VARIABLES)
        pl_refuse(parser->compiler, "a function has more than %d variables", PL_MAX_VARIABLES);
    *variable = (struct variable){name, type, scope->code->slot_count++, *list};
    return *list = variable;
}

static struct variable *declare(struct parser *parser, str name, pl_type type)
{
    struct scope *scope = parser->scope;
    if (find_in(scope->variables, name))
        pl_refuse(parser->compiler, "variable [%.*s] is already defined", STR_ARG(name));
    if (type == PL_VOID)
        pl_refuse(parser->compiler, "variable [%.*s] cannot be void", STR_ARG(name));
    return add_variable(parser, scope, &scope->variables, name, type);
}

static void declare_parameter(struct parser *parser, str name, pl_type type)
{
    struct pl_code *code = parser->scope->code;
    code->params = pl_compiler_grow(parser->compiler, code->params, code->param_count, sizeof type);
    code->params[code->param_count++] = declare(parser, name, type)->type;
}

/* A lambda gets a copy of each variable from outside it. */
static struct pl_expr *use_variable(struct parser *parser, struct scope *scope, str name)
{
    struct variable *own = find_in(scope->variables, name);
    struct variable *variable = own ? own : find_in(scope->captures, name);
    if (!variable) {
        struct pl_expr *outer = use_variable(parser, scope->outer, name);
        struct pl_code *code = scope->code;
        variable = add_variable(parser, scope, &scope->captures, name, outer->type);
        code->capture_slots = pl_compiler_grow(parser->compiler, code->capture_slots,
                                               code->capture_count, sizeof variable->slot);
        code->capture_slots[code->capture_count++] = variable->slot;
        pl_list_push(parser->compiler, &scope->captured, outer);
    }
    return pl_build(parser->compiler, (struct pl_expr){.kind = PL_VARIABLE,
                                                       .type = variable->type,
                                                       .slot = variable->slot,
                                                       .is_fixed = !own});
}

/* ---- Types ---- */

/* The longest class name at *at, which it passes; NO_TYPE for none. */
static pl_type read_class(const struct parser *parser, const struct pl_token **at)
{
    const struct pl_token *token = *at;
    pl_type type = NO_TYPE;
    char name[128];
    size_t len = 0;
    if (token->kind != PL_TOKEN_WORD || is_variable(parser->scope, token->text))
        return type;
    for (int parts = 0; parts < MAX_NAME_PARTS && len + token->text.len + 1 < sizeof name;
         parts++) {
        memcpy(name + len, token->text.ptr, token->text.len);
        len += token->text.len;
        int class = pl_class_named((str){name, len}, false);
        if (class >= 0) {
            type = (pl_type) class;
            *at = token + 1;
        }
        if (!is(token + 1, ".") || token[2].kind != PL_TOKEN_MEMBER)
            break;
        name[len++] = '.';
        token += 2;
    }
    return type;
}

/* The same with any [] after it. */
static pl_type read_type(const struct parser *parser, const struct pl_token **at)
{
    pl_type type = read_class(parser, at);
    for (int i = 0; type != NO_TYPE && i < MAX_DIMENSIONS && is(*at, "[") && is(*at + 1, "]");
         i++) {
        type += PL_DIMENSION;
        *at += 2;
    }
    return type;
}

static __attribute__((noreturn)) void refuse_name(struct parser *parser)
{
    str name = take_name(parser);
    if (isupper((unsigned char)name.ptr[0]))
        pl_refuse(parser->compiler, "escrow has no class [%.*s]", STR_ARG(name));
    pl_refuse(parser->compiler, "unknown name [%.*s]%s", STR_ARG(name),
              is(parser->at, "]") ? "; Logstash's [a][b] is ctx.a?.b here" : "");
}

static pl_type take_type(struct parser *parser)
{
    pl_type type = read_type(parser, &parser->at);
    if (type == NO_TYPE)
        refuse_name(parser);
    return type;
}

/* Whether a type and a name come next. */
static bool sees_declaration(const struct parser *parser)
{
    const struct pl_token *ahead = parser->at;
    return read_type(parser, &ahead) != NO_TYPE && is_name(ahead);
}

/* ---- Functions and lambdas ---- */

static struct pl_statement *new_statement(struct parser *parser, enum pl_statement_kind kind)
{
    struct pl_statement *made = pl_compiler_alloc(parser->compiler, sizeof *made);
    *made = (struct pl_statement){.kind = kind, .line = parser->at->line};
    return made;
}

static struct pl_expr *as_result(struct parser *parser, struct pl_expr *expr)
{
    pl_type result = parser->scope->code->result;
    return result == PL_VOID || (expr->type == PL_VOID && result == PL_DEF)
               ? expr
               : pl_build_cast(parser->compiler, expr, result, false);
}

/* The value of the expression that a function ends with is its result. */
static void return_last(struct parser *parser, struct pl_statement *last)
{
    while (last) {
        while (last->next)
            last = last->next;
        if (last->kind == PL_EVALUATE && !last->declares && last->expr->type != PL_VOID) {
            parser->compiler->line = last->line;
            last->kind = PL_RETURN;
            last->expr = as_result(parser, last->expr);
        }
        if (last->kind == PL_BLOCK || last->kind == PL_IF || last->kind == PL_TRY)
            return_last(parser, last->body);
        for (struct pl_statement *trap = last->otherwise; last->kind == PL_TRY && trap;
             trap = trap->next)
            return_last(parser, trap->body);
        last = last->kind == PL_IF ? last->otherwise : NULL;
    }
}

/* After the opening parenthesis. A lambda's need no types. */
static void parameters(struct parser *parser, bool need_types)
{
    while (!accept(parser, ")")) {
        if (parser->scope->code->param_count)
            expect(parser, ",");
        pl_type type =
            need_types || !is_among(parser->at + (parser->at->kind != PL_TOKEN_END), ", )")
                ? take_type(parser)
                : PL_DEF;
        declare_parameter(parser, take_name(parser), type);
    }
}

static bool sees_lambda(const struct parser *parser)
{
    const struct pl_token *token = parser->at;
    if (!is(token, "("))
        return is_name(token) && is(token + 1, "->");
    do
        token++;
    while (token->kind == PL_TOKEN_WORD || token->kind == PL_TOKEN_MEMBER ||
           is_among(token, ", . [ ]"));
    return is(token, ")") && is(token + 1, "->");
}

static struct pl_expr *lambda(struct parser *parser)
{
    struct pl_code *code = pl_compiler_alloc(parser->compiler, sizeof *code);
    struct scope scope = {.code = code, .outer = parser->scope};
    code->result = PL_DEF;
    parser->scope = &scope;
    if (accept(parser, "("))
        parameters(parser, false);
    else
        declare_parameter(parser, take(parser), PL_DEF);
    expect(parser, "->");
    if (is(parser->at, "{")) {
        code->body = block(parser);
    } else {
        code->body = new_statement(parser, PL_EVALUATE);
        code->body->expr = expression(parser);
    }
    return_last(parser, code->body);
    parser->scope = scope.outer;
    return pl_build(parser->compiler, (struct pl_expr){.kind = PL_LAMBDA,
                                                       .type = PL_FUNCTION,
                                                       .items = scope.captured.items,
                                                       .count = scope.captured.count,
                                                       .code = code});
}

/* With a negative `count`, the only one of that name. */
static const struct pl_code *find_function(struct parser *parser, str name, int64_t count)
{
    const struct pl_code *found = NULL;
    for (const struct function *function = parser->functions; function; function = function->next) {
        if (!str_equal(function->code.name, name) ||
            (count >= 0 && function->code.param_count != count))
            continue;
        if (found)
            pl_refuse(parser->compiler, "escrow cannot tell which function [%.*s] is meant",
                      STR_ARG(name));
        found = &function->code;
    }
    if (!found)
        pl_refuse(parser->compiler, "there is no function [%.*s]%s", STR_ARG(name),
                  count < 0 ? "" : " with that many arguments");
    return found;
}

/* ---- Expressions ---- */

/* Adds expressions to `list`, up to `closer`. */
static struct pl_list sequence(struct parser *parser, struct pl_list list, const char *closer)
{
    if (accept(parser, closer))
        return list;
    do
        pl_list_push(parser->compiler, &list, expression(parser));
    while (accept(parser, ","));
    expect(parser, closer);
    return list;
}

static struct pl_list arguments(struct parser *parser, struct pl_expr *receiver)
{
    struct pl_list list = {0};
    if (receiver)
        pl_list_push(parser->compiler, &list, receiver);
    expect(parser, "(");
    return sequence(parser, list, ")");
}

/* Casts each item to `element`. */
static struct pl_expr *build_with(struct parser *parser, enum pl_expr_kind kind, pl_type type,
                                  struct pl_list list, pl_type element)
{
    for (uint32_t i = 0; i < list.count; i++)
        list.items[i] = pl_build_cast(parser->compiler, list.items[i], element, false);
    return pl_build(parser->compiler,
                    (struct pl_expr){.kind = (uint8_t)kind,
                                     .type = type,
                                     .subject = type >= PL_DIMENSION ? type - PL_DIMENSION : 0,
                                     .items = list.items,
                                     .count = list.count});
}

/* After the opening bracket. */
static struct pl_expr *list_or_map(struct parser *parser)
{
    struct pl_list list = {0};
    bool is_map = accept(parser, ":");
    while (!accept(parser, "]")) {
        if (list.count || is_map)
            expect(parser, list.count ? "," : "]");
        pl_list_push(parser->compiler, &list, expression(parser));
        if (is_map || (list.count == 1 && is(parser->at, ":"))) {
            expect(parser, ":");
            pl_list_push(parser->compiler, &list, expression(parser));
            is_map = true;
        }
    }
    return build_with(parser, is_map ? PL_MAP_LITERAL : PL_LIST_LITERAL,
                      is_map ? PL_HASH_MAP : PL_ARRAY_LIST, list, PL_DEF);
}

/* After `new`. */
static struct pl_expr *creation(struct parser *parser)
{
    struct pl_list list = {0};
    pl_type type = take_type(parser);
    if (type % PL_DIMENSION == PL_VOID)
        pl_refuse(parser->compiler, "there is nothing of type void");
    if (type >= PL_DIMENSION) {
        expect(parser, "{");
        return build_with(parser, PL_ARRAY_LITERAL, type, sequence(parser, list, "}"),
                          type - PL_DIMENSION);
    }
    for (; list.count < MAX_DIMENSIONS && accept(parser, "["); type += PL_DIMENSION) {
        pl_list_push(parser->compiler, &list, expression(parser));
        expect(parser, "]");
    }
    if (list.count)
        return build_with(parser, PL_NEW_ARRAY, type, list, PL_INT);
    list = arguments(parser, NULL);
    return pl_build_static(parser->compiler, type, STR("new"), &list);
}

static struct pl_expr *regex(struct parser *parser)
{
    str text = take(parser);
    size_t end = (size_t)((const char *)memrchr(text.ptr, '/', text.len) - text.ptr);
    struct escrow_err err;
    struct value pattern = pl_pattern_new(parser->compiler->lasting, (str){text.ptr + 1, end - 1},
                                          str_after(text, end + 1), &err);
    if (pl_is_null(pattern))
        pl_refuse(parser->compiler, "%s", err.text);
    return pl_build_constant(parser->compiler, pattern);
}

static struct pl_expr *own_call(struct parser *parser)
{
    str name = take(parser);
    struct pl_list args = arguments(parser, NULL);
    const struct pl_code *code = find_function(parser, name, args.count);
    for (uint32_t i = 0; i < args.count; i++)
        args.items[i] = pl_build_cast(parser->compiler, args.items[i], code->params[i], false);
    return pl_build(parser->compiler, (struct pl_expr){.kind = PL_CALL_OWN,
                                                       .type = code->result,
                                                       .items = args.items,
                                                       .count = args.count,
                                                       .code = code});
}

static str take_member(struct parser *parser)
{
    if (parser->at->kind != PL_TOKEN_MEMBER)
        expected(parser, "a name");
    return take(parser);
}

/* What starts with the name of a variable, function or class. */
static struct pl_expr *named(struct parser *parser)
{
    struct pl_compiler *compiler = parser->compiler;
    if (is(parser->at + 1, "("))
        return own_call(parser);
    if (is_variable(parser->scope, parser->at->text)) {
        struct pl_expr *variable = use_variable(parser, parser->scope, take(parser));
        return accept(parser, "::")
                   ? pl_build_reference(compiler, variable, variable->type, take_name(parser))
                   : variable;
    }
    pl_type type = take_type(parser);
    if (accept(parser, "::"))
        return pl_build_reference(compiler, NULL, type,
                                  is(parser->at, "new") ? take(parser) : take_name(parser));
    expect(parser, ".");
    str name = take_member(parser);
    if (!is(parser->at, "("))
        return pl_build_static(compiler, type, name, NULL);
    struct pl_list args = arguments(parser, NULL);
    return pl_build_static(compiler, type, name, &args);
}

static struct pl_expr *primary(struct parser *parser)
{
    struct pl_compiler *compiler = parser->compiler;
    if (parser->at->kind == PL_TOKEN_NUMBER)
        return pl_build_constant(compiler, pl_number_literal(compiler, take(parser), false));
    if (parser->at->kind == PL_TOKEN_STRING)
        return pl_build_constant(compiler, pl_string_literal(compiler, take(parser)));
    if (parser->at->kind == PL_TOKEN_REGEX)
        return regex(parser);
    if (is_among(parser->at, "true false"))
        return pl_build_constant(compiler, pl_bool(take(parser).ptr[0] == 't'));
    if (accept(parser, "null"))
        return pl_build_constant(compiler, PL_NULL_VALUE);
    if (accept(parser, "["))
        return list_or_map(parser);
    if (accept(parser, "new"))
        return creation(parser);
    if (accept(parser, "this")) {
        expect(parser, "::");
        return pl_build(compiler,
                        (struct pl_expr){.kind = PL_LAMBDA,
                                         .type = PL_FUNCTION,
                                         .code = find_function(parser, take_name(parser), -1)});
    }
    if (is_name(parser->at))
        return named(parser);
    if (!accept(parser, "("))
        expected(parser, "a value");
    struct pl_expr *inner = expression(parser);
    expect(parser, ")");
    return inner;
}

static struct pl_expr *postfix(struct parser *parser)
{
    struct pl_compiler *compiler = parser->compiler;
    struct pl_expr *expr = primary(parser);
    while (is_among(parser->at, ". ?. [")) {
        char symbol = take(parser).ptr[0];
        if (symbol == '[') {
            expr = pl_build_index(compiler, expr, expression(parser));
            expect(parser, "]");
            continue;
        }
        str name = take_member(parser);
        expr = is(parser->at, "(")
                   ? pl_build_call(compiler, name, arguments(parser, expr), symbol == '?')
                   : pl_build_field(compiler, expr, name, symbol == '?');
    }
    if (is_among(parser->at, "++ --")) {
        expr = pl_build_assignment(compiler, take(parser), expr, NULL);
        expr->gives_old = true;
    }
    return expr;
}

static struct pl_expr *prefixed(struct parser *parser)
{
    struct pl_compiler *compiler = parser->compiler;
    if (is(parser->at, "-") && parser->at[1].kind == PL_TOKEN_NUMBER &&
        !is_among(parser->at + 2, ". ?.")) {
        take(parser);
        return pl_build_constant(compiler, pl_number_literal(compiler, take(parser), true));
    }
    if (is_among(parser->at, "! ~ + - ++ --")) {
        str symbol = take(parser);
        struct pl_expr *operand = unary(parser);
        return symbol.len == 2 ? pl_build_assignment(compiler, symbol, operand, NULL)
                               : pl_build_unary(compiler, symbol, operand);
    }
    const struct pl_token *ahead = parser->at + 1;
    pl_type type = is(parser->at, "(") ? read_type(parser, &ahead) : NO_TYPE;
    if (type == NO_TYPE || type == PL_VOID || !is(ahead, ")"))
        return postfix(parser);
    parser->at = ahead + 1;
    return pl_build_cast(compiler, unary(parser), type, true);
}

static struct pl_expr *unary(struct parser *parser)
{
    enter(parser);
    struct pl_expr *expr = prefixed(parser);
    parser->nesting--;
    return expr;
}

/* From 1; 0 for what is no binary operator. */
static unsigned precedence_of(const struct pl_token *token)
{
    static const char *const levels[] = {
        "?:",         "||",        "&&",        "|",      "^",   "&",    "== != === !==",
        "instanceof", "< <= > >=", "<< >> >>>", "=~ ==~", "+ -", "* / %"};
    for (unsigned i = 0; i < COUNT_OF(levels); i++)
        if (is_among(token, levels[i]))
            return i + 1;
    return 0;
}

/* Takes the operators that bind more tightly than `level`. */
static struct pl_expr *binary(struct parser *parser, unsigned level)
{
    struct pl_expr *left = unary(parser);
    for (unsigned found; (found = precedence_of(parser->at)) > level;) {
        str symbol = take(parser);
        if (str_is(symbol, "instanceof")) {
            left = pl_build(parser->compiler, (struct pl_expr){.kind = PL_INSTANCE_OF,
                                                               .type = PL_BOOLEAN,
                                                               .subject = take_type(parser),
                                                               .left = left});
        } else {
            left = pl_build_binary(parser->compiler, symbol, left, binary(parser, found));
        }
    }
    return left;
}

static struct pl_expr *nested_expression(struct parser *parser)
{
    enter(parser);
    struct pl_expr *expr = expression(parser);
    parser->nesting--;
    return expr;
}

static struct pl_expr *expression(struct parser *parser)
{
    if (sees_lambda(parser)) {
        enter(parser);
        struct pl_expr *expr = lambda(parser);
        parser->nesting--;
        return expr;
    }
    struct pl_expr *left = binary(parser, 0);
    if (accept(parser, "?")) {
        struct pl_expr *then = nested_expression(parser);
        expect(parser, ":");
        return pl_build_choice(parser->compiler, left, then, nested_expression(parser));
    }
    if (!is_among(parser->at, "= += -= *= /= %= &= ^= |= <<= >>= >>>="))
        return left;
    str symbol = take(parser);
    return pl_build_assignment(parser->compiler, symbol, left, nested_expression(parser));
}

/* ---- Statements ---- */

/* In parentheses. */
static struct pl_expr *condition(struct parser *parser)
{
    expect(parser, "(");
    struct pl_expr *expr = pl_build_cast(parser->compiler, expression(parser), PL_BOOLEAN, false);
    expect(parser, ")");
    return expr;
}

/* Up to a closing brace or the end. */
static struct pl_statement *statements(struct parser *parser)
{
    struct pl_statement *made = new_statement(parser, PL_BLOCK), **link = &made->body, *last = NULL;
    struct variable *outside = parser->scope->variables;
    while (parser->at->kind != PL_TOKEN_END && !is(parser->at, "}")) {
        if (accept(parser, ";"))
            continue;
        enum pl_expr_kind kind = last && last->kind == PL_EVALUATE ? last->expr->kind : PL_ASSIGN;
        if (kind != PL_ASSIGN && kind != PL_UPDATE && (kind < PL_CALL_STATIC || kind > PL_CALL_OWN))
            pl_refuse(parser->compiler, "not a statement: its value is not used");
        *link = last = statement(parser);
        assert(last);
        link = &last->next;
    }
    parser->scope->variables = outside;
    return made;
}

static struct pl_statement *block(struct parser *parser)
{
    expect(parser, "{");
    struct pl_statement *made = statements(parser);
    expect(parser, "}");
    return made;
}

/* A block, or one statement. */
static struct pl_statement *body(struct parser *parser)
{
    if (is(parser->at, "{"))
        return block(parser);
    struct variable *outside = parser->scope->variables;
    struct pl_statement *made = accept(parser, ";") ? NULL : statement(parser);
    parser->scope->variables = outside;
    return made;
}

static struct pl_statement *loop_body(struct parser *parser)
{
    parser->scope->loops++;
    struct pl_statement *made = body(parser);
    parser->scope->loops--;
    return made;
}

static struct pl_statement *declaration(struct parser *parser)
{
    struct pl_compiler *compiler = parser->compiler;
    struct pl_statement *made = new_statement(parser, PL_BLOCK), **link = &made->body;
    pl_type type = take_type(parser);
    do {
        struct pl_statement *one = *link = new_statement(parser, PL_EVALUATE);
        str name = take_name(parser);
        struct value zero = {.type = pl_is_primitive(type) ? (uint8_t)type : VALUE_NULL};
        struct pl_expr *value =
            accept(parser, "=") ? expression(parser) : pl_build_constant(compiler, zero);
        declare(parser, name, type);
        one->expr = pl_build_assignment(compiler, STR("="),
                                        use_variable(parser, parser->scope, name), value);
        one->declares = true;
        link = &one->next;
    } while (accept(parser, ","));
    return made->body->next ? made : made->body;
}

static struct pl_statement *declaration_or_expression(struct parser *parser)
{
    if (sees_declaration(parser))
        return declaration(parser);
    struct pl_statement *made = new_statement(parser, PL_EVALUATE);
    made->expr = expression(parser);
    return made;
}

/* After `if`. A chain of `else if` is read, and run, by a loop. */
static struct pl_statement *branches(struct parser *parser)
{
    struct pl_statement *first = NULL, **link = &first;
    do {
        struct pl_statement *made = *link = new_statement(parser, PL_IF);
        made->expr = condition(parser);
        made->body = body(parser);
        link = &made->otherwise;
        if (!accept(parser, "else"))
            return first;
    } while (accept(parser, "if"));
    *link = body(parser);
    return first;
}

/* After the colon or `in`. */
static struct pl_statement *each_loop(struct parser *parser, str name, pl_type type)
{
    struct pl_statement *made = new_statement(parser, PL_EACH);
    made->expr = pl_build_cast(parser->compiler, expression(parser), PL_DEF, false);
    expect(parser, ")");
    made->slot = declare(parser, name, made->type = type)->slot;
    made->body = loop_body(parser);
    return made;
}

/* After `for`. Its variables are left in sight. */
static struct pl_statement *for_loop(struct parser *parser)
{
    expect(parser, "(");
    const struct pl_token *ahead = parser->at;
    pl_type type = read_type(parser, &ahead);
    if (is_name(ahead) && is(ahead + 1, type == NO_TYPE ? "in" : ":")) {
        parser->at = ahead + 2;
        return each_loop(parser, ahead->text, type == NO_TYPE ? PL_DEF : type);
    }
    struct pl_statement *whole = new_statement(parser, PL_BLOCK);
    struct pl_statement *loop = whole->body = new_statement(parser, PL_WHILE);
    if (!is(parser->at, ";")) {
        whole->body = declaration_or_expression(parser);
        whole->body->next = loop;
    }
    expect(parser, ";");
    if (!is(parser->at, ";"))
        loop->expr = pl_build_cast(parser->compiler, expression(parser), PL_BOOLEAN, false);
    expect(parser, ";");
    if (!is(parser->at, ")"))
        loop->step = expression(parser);
    expect(parser, ")");
    loop->body = loop_body(parser);
    return whole;
}

/* After `try`. */
static struct pl_statement *attempt(struct parser *parser)
{
    struct pl_statement *made = new_statement(parser, PL_TRY), **link = &made->otherwise;
    struct variable *outside = parser->scope->variables;
    made->body = block(parser);
    do {
        struct pl_statement *trap = *link = new_statement(parser, PL_CATCH);
        expect(parser, "catch");
        expect(parser, "(");
        trap->type = take_type(parser);
        if (!pl_extends(trap->type, PL_EXCEPTION))
            pl_refuse(parser->compiler, "%s is no exception", pl_class_name(trap->type));
        trap->slot = declare(parser, take_name(parser), trap->type)->slot;
        expect(parser, ")");
        trap->body = block(parser);
        parser->scope->variables = outside;
        link = &trap->next;
    } while (is(parser->at, "catch"));
    return made;
}

static bool sees_statement_end(const struct parser *parser)
{
    return parser->at->kind == PL_TOKEN_END || is_among(parser->at, "; }");
}

/* Those that end in a semicolon. */
static struct pl_statement *simple_statement(struct parser *parser)
{
    if (!is_among(parser->at, "do break continue return throw"))
        return declaration_or_expression(parser);
    struct pl_statement *made = new_statement(parser, PL_RETURN);
    if (accept(parser, "do")) {
        made->kind = PL_DO;
        made->body = loop_body(parser);
        expect(parser, "while");
        made->expr = condition(parser);
    } else if (accept(parser, "throw")) {
        made->kind = PL_THROW;
        made->expr = pl_build_cast(parser->compiler, expression(parser), PL_EXCEPTION, false);
    } else if (!accept(parser, "return")) {
        made->kind = take(parser).ptr[0] == 'b' ? PL_BREAK : PL_CONTINUE;
        if (!parser->scope->loops)
            pl_refuse(parser->compiler, "break and continue belong in a loop");
    } else if (!sees_statement_end(parser)) {
        made->expr = as_result(parser, expression(parser));
    }
    return made;
}

static struct pl_statement *statement(struct parser *parser)
{
    struct pl_statement *made;
    enter(parser);
    if (accept(parser, "if")) {
        made = branches(parser);
    } else if (accept(parser, "try")) {
        made = attempt(parser);
    } else if (accept(parser, "for")) {
        struct variable *outside = parser->scope->variables;
        made = for_loop(parser);
        parser->scope->variables = outside;
    } else if (accept(parser, "while")) {
        made = new_statement(parser, PL_WHILE);
        made->expr = condition(parser);
        made->body = loop_body(parser);
    } else {
        made = simple_statement(parser);
        if (!sees_statement_end(parser))
            expected(parser, "[;]");
        accept(parser, ";");
    }
    parser->nesting--;
    return made;
}

/* ---- The script ---- */

static bool sees_function(const struct parser *parser)
{
    const struct pl_token *ahead = parser->at;
    return read_type(parser, &ahead) != NO_TYPE && is_name(ahead) && is(ahead + 1, "(");
}

/* Passes its body, which may call functions that come later. */
static struct function *function_head(struct parser *parser)
{
    struct function *function = pl_compiler_alloc(parser->compiler, sizeof *function);
    struct scope scope = {.code = &function->code};
    function->code.result = take_type(parser);
    function->code.name = take(parser);
    expect(parser, "(");
    function->params = parser->at;
    parser->scope = &scope;
    parameters(parser, true);
    parser->scope = NULL;
    expect(parser, "{");
    for (unsigned depth = 1; depth; take(parser)) {
        if (parser->at->kind == PL_TOKEN_END)
            expected(parser, "[}]");
        depth = depth + is(parser->at, "{") - is(parser->at, "}");
    }
    return function;
}

static void function_body(struct parser *parser, struct function *function)
{
    /* Its parameters are declared anew, and calls meanwhile see the signature that they had. */
    struct pl_code code = {.name = function->code.name, .result = function->code.result};
    struct scope scope = {.code = &code};
    parser->scope = &scope;
    parser->at = function->params;
    parameters(parser, true);
    code.body = block(parser);
    return_last(parser, code.body);
    function->code = code;
    parser->scope = NULL;
}

const struct pl_code *pl_parse(struct pl_compiler *compiler, str source, pl_type result)
{
    struct parser parser = {.compiler = compiler, .at = pl_lex(compiler, source)};
    for (struct function **link = &parser.functions; sees_function(&parser); link = &(*link)->next)
        *link = function_head(&parser);
    const struct pl_token *start = parser.at;
    for (struct function *function = parser.functions; function; function = function->next)
        function_body(&parser, function);

    struct pl_code *code = pl_compiler_alloc(compiler, sizeof *code);
    struct scope scope = {.code = code};
    code->result = result;
    parser.at = start;
    parser.scope = &scope;
    declare_parameter(&parser, STR("ctx"), PL_MAP);
    declare_parameter(&parser, STR("params"), PL_MAP);
    if (parser.at->kind == PL_TOKEN_END && result != PL_VOID)
        expected(&parser, "a value");
    code->body = statements(&parser);
    if (parser.at->kind != PL_TOKEN_END)
        expected(&parser, "a statement");
    return_last(&parser, code->body);
    return code;
}
