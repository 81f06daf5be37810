/*
 * A compiled script is a tree of statements and typed expressions. parse.c reads the grammar,
 * build.c gives each expression its type and casts, and evaluate.c runs the tree.
 */
#ifndef PAINLESS_SYNTAX_H
#define PAINLESS_SYNTAX_H

#include "painless/lex.h"
#include "painless/method.h"

enum pl_expr_kind {
    PL_CONSTANT,
    PL_VARIABLE, /* `slot` */
    PL_PATH,     /* left.a?.b['c']: `count` fields */
    PL_INDEX,    /* left[right] */
    PL_CAST,     /* of `left` */
    PL_NOT,      /* from here to PL_FINDS, the result is a boolean */
    PL_ALL,      /* && of the items */
    PL_ANY,      /* || */
    PL_IS_NULL,
    PL_SAME,      /* == */
    PL_EQUALS,    /* == of two reference types */
    PL_IDENTICAL, /* === */
    PL_INSTANCE_OF,
    PL_FINDS, /* =~, or with `whole` ==~ */
    PL_OPERATE,
    PL_CONCAT,
    PL_CHOICE, /* items[0] ? items[1] : items[2] */
    PL_ELVIS,
    PL_ASSIGN, /* left = right */
    PL_UPDATE, /* left += right, and ++ */
    PL_LIST_LITERAL,
    PL_MAP_LITERAL,   /* keys and values in turn */
    PL_ARRAY_LITERAL, /* new int[] {items} */
    PL_NEW_ARRAY,     /* new int[items[0]][items[1]] */
    PL_CALL_STATIC,   /* `target`, with the items */
    PL_CALL_METHOD,   /* `site`, on items[0] */
    PL_CALL_OWN,      /* `code`, a function of the script */
    PL_LAMBDA,        /* `code`, capturing the items */
    PL_REFERENCE,     /* to the methods of `site`, on `left` or else of the class `subject` */
    PL_EXPR_KINDS
};

struct pl_field {
    struct value name;
    uint32_t hash, last_index;
    bool null_safe, in_brackets;
    bool is_plain;           /* in a map it is nothing but a key */
    struct pl_site *getters; /* getName() or isName(), or NULL */
};

/* Documents of one pipeline are alike, so a field is likely where it was in the last one. */
static inline struct item *pl_field_find(const struct node *map, struct pl_field *field)
{
    str name = value_text(field->name);
    if (!node_may_have(map, field->hash))
        return NULL;
    struct item *item = field->last_index < map->used ? &map->items[field->last_index] : NULL;
    if (item && item_is_called(item, name, field->hash) && !item->repeated)
        return item;
    if ((item = node_search(map, name, field->hash)))
        field->last_index = (uint32_t)(item - map->items);
    return item;
}

struct pl_expr {
    uint8_t kind, operation;
    bool explicit, negated, whole, null_safe, gives_old;
    bool is_fixed; /* it cannot be assigned to */
    pl_type type;
    /* The type to test for, refer to, cast to or fill an array with. Only it matters at run time.
     */
    pl_type subject;
    uint32_t slot, count, depth;
    struct pl_expr *left, *right, **items;
    union {
        struct value constant;
        struct pl_field *fields;
        const struct pl_target *target;
        struct pl_site *site;
        const struct pl_code *code;
    };
};

enum pl_statement_kind {
    PL_EVALUATE,
    PL_BLOCK, /* `body` */
    PL_IF,    /* `expr`, `body`, `otherwise` */
    PL_WHILE, /* `expr`, `body`, `step`; each may be NULL */
    PL_DO,
    PL_EACH,  /* `slot` of `type` in `expr`, `body` */
    PL_TRY,   /* `body`; `otherwise` lists the catches */
    PL_CATCH, /* `slot` of `type`, `body` */
    PL_THROW,
    PL_RETURN,
    PL_BREAK,
    PL_CONTINUE
};

struct pl_statement {
    enum pl_statement_kind kind;
    uint32_t line, slot;
    pl_type type;
    bool declares;
    struct pl_expr *expr, *step;
    struct pl_statement *body, *otherwise, *next;
};

/* The script itself, one of its functions, or a lambda. Its parameters have the first slots. */
struct pl_code {
    str name;
    pl_type result, *params;
    uint32_t param_count, slot_count;
    uint32_t *capture_slots, capture_count;
    struct pl_statement *body;
};

enum {
    PL_MAX_NESTING = 200,     /* of brackets and blocks */
    PL_MAX_EXPR_DEPTH = 1000, /* which each operator of a chain adds to */
    PL_MAX_VARIABLES = 2000
};

/* ---- parse.c ---- */

/* Its parameters are ctx and params. */
const struct pl_code *pl_parse(struct pl_compiler *compiler, str source, pl_type result);

/* ---- build.c. Each refuses what the types of its operands rule out. ---- */

struct pl_list {
    struct pl_expr **items;
    uint32_t count;
};

void pl_list_push(struct pl_compiler *compiler, struct pl_list *list, struct pl_expr *item);
struct pl_expr *pl_build(struct pl_compiler *compiler, struct pl_expr expr);
struct pl_expr *pl_build_constant(struct pl_compiler *compiler, struct value value);
struct pl_expr *pl_build_cast(struct pl_compiler *compiler, struct pl_expr *expr, pl_type type,
                              bool explicit);
struct pl_expr *pl_build_unary(struct pl_compiler *compiler, str symbol, struct pl_expr *operand);
struct pl_expr *pl_build_binary(struct pl_compiler *compiler, str symbol, struct pl_expr *left,
                                struct pl_expr *right);
/* Also for += and its kin, and with `right` NULL for ++ and --. */
struct pl_expr *pl_build_assignment(struct pl_compiler *compiler, str symbol, struct pl_expr *left,
                                    struct pl_expr *right);
struct pl_expr *pl_build_choice(struct pl_compiler *compiler, struct pl_expr *condition,
                                struct pl_expr *then, struct pl_expr *otherwise);
struct pl_expr *pl_build_field(struct pl_compiler *compiler, struct pl_expr *of, str name,
                               bool null_safe);
struct pl_expr *pl_build_index(struct pl_compiler *compiler, struct pl_expr *of,
                               struct pl_expr *index);
/* The first of `args` is the receiver. */
struct pl_expr *pl_build_call(struct pl_compiler *compiler, str name, struct pl_list args,
                              bool null_safe);
/* `args` is NULL for a constant. A constructor's name is "new". */
struct pl_expr *pl_build_static(struct pl_compiler *compiler, pl_type type, str name,
                                const struct pl_list *args);
/* To a method of `receiver`, or when that is NULL, of `type`. */
struct pl_expr *pl_build_reference(struct pl_compiler *compiler, struct pl_expr *receiver,
                                   pl_type type, str name);

/* ---- evaluate.c ---- */

struct value pl_run_code(struct pl_run *run, const struct pl_code *code, const struct value *args,
                         const struct value *captured);

/* ---- quick.c ---- */

enum {
    PL_UNDECIDED = -1
};

/* 1, 0 or PL_UNDECIDED, for the expression that a condition consists of. */
int pl_decide(const struct pl_expr *expr, struct node *root);

#endif
