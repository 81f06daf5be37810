#include "painless/painless.h"

#include <assert.h>

#include "base/err.h"
#include "base/mem.h"
#include "painless/syntax.h"
#include "json/span.h"

enum {
    MAX_SOURCE_KIB = 256,
    MAX_DOCUMENT_MIB = 1024 /* with what earlier scripts have taken */
};

struct painless {
    const struct pl_code *code;
    bool is_condition;
    const struct pl_expr *sole; /* the expression of a condition that is only that, or NULL */
    /* A script may change what is in its params, and the next document must not see that. */
    struct value params, given_params;
    struct tree params_tree;
    uint64_t params_edits;
    struct pl_lasting lasting;
};

static void renew_params(struct painless *program)
{
    tree_reset(&program->params_tree);
    program->params = pl_copy(&program->params_tree, program->given_params);
    program->params.node->java.read_only = true;
    program->params_edits = program->params_tree.edits;
}

static int compile(struct painless *program, str source, struct escrow_err *err)
{
    struct pl_compiler compiler = {.lasting = &program->lasting, .err = err};
    if (_setjmp(compiler.refusal))
        return -1;
    program->code = pl_parse(&compiler, source, program->is_condition ? PL_BOOLEAN : PL_VOID);
    const struct pl_statement *first = program->code->body->body;
    if (program->is_condition && first && first->kind == PL_RETURN)
        program->sole = first->expr;
    return 0;
}

static int check_source(str source, struct escrow_err *err)
{
    if (source.len > (size_t)MAX_SOURCE_KIB << 10)
        return err_set(err, "a script or condition may have at most %d KiB", MAX_SOURCE_KIB);
    return span_is_utf8(source) ? 0 : err_set(err, "a script must be UTF-8");
}

struct painless *painless_new(str source, str params, enum painless_use use,
                              const struct painless_host *host, struct escrow_err *err)
{
    if (check_source(source, err) < 0)
        return NULL;
    struct painless *program = mem_zalloc(1, sizeof *program);
    struct tree *tree = &program->lasting.tree;
    program->is_condition = use == PAINLESS_CONDITION;
    program->lasting.host = host;
    program->given_params =
        tree_read(tree, params.ptr ? arena_copy(&tree->arena, params) : STR("{}"));
    renew_params(program);
    if (compile(program, arena_copy(&tree->arena, str_without_bom(source)), err) < 0)
        painless_free(&program);
    return program;
}

void painless_free(struct painless **program)
{
    if (!*program)
        return;
    for (struct pl_resource *resource = (*program)->lasting.resources; resource;
         resource = resource->next)
        resource->free(resource->object);
    tree_free(&(*program)->lasting.tree);
    tree_free(&(*program)->params_tree);
    free(*program);
    *program = NULL;
}

static int explain(struct value thrown, struct escrow_err *err)
{
    const struct pl_exception *exception = thrown.object;
    assert(exception);
    str message = pl_is_null(exception->message) ? str_of(pl_class_name((pl_type)thrown.len))
                                                 : value_text(exception->message);
    message = exception->cause ? str_of(exception->cause) : message;
    err_format(err, "%.*s", STR_ARG(str_clip(message, sizeof err->text - 32)));
    return exception->line ? err_wrap(err, "line %u", exception->line) : -1;
}

static __attribute__((noinline)) int run_caught(struct painless *program, struct pl_run *run,
                                                struct escrow_err *err)
{
    struct pl_catcher catcher;
    run->catcher = &catcher;
    if (_setjmp(catcher.jump)) {
        run->catcher = NULL;
        return explain(run->thrown, err);
    }
    struct value args[] = {value_node(run->root), program->params};
    struct value result = pl_run_code(run, program->code, args, NULL);
    run->catcher = NULL;
    return program->is_condition && result.integer;
}

static __attribute__((noinline)) int run_in_full(struct painless *program,
                                                 const struct painless_subject *subject,
                                                 struct escrow_err *err)
{
    if (PL_UNLIKELY(program->params_edits != program->params_tree.edits))
        renew_params(program);
    struct tree *tree = subject->root->tree;
    size_t memory_limit = tree->arena.taken + ((size_t)PL_MAX_MIB << 20);
    size_t most = (size_t)MAX_DOCUMENT_MIB << 20;
    struct pl_run run = {.tree = tree,
                         .subject = subject,
                         .root = subject->root,
                         .lasting = &program->lasting,
                         .steps = program->lasting.host->max_steps,
                         .memory_limit = memory_limit < most ? memory_limit : most,
                         .stack_limit = (uintptr_t)__builtin_frame_address(0) - PL_MAX_STACK,
                         .guarded = subject->guarded,
                         .read_only = program->is_condition};
    int result = run_caught(program, &run, err);
    if (!run.linked || run.read_only)
        return result;
    struct escrow_err later;
    return pl_export(&run, result < 0 ? &later : err) < 0 ? -1 : result;
}

int painless_run(struct painless *program, const struct painless_subject *subject,
                 struct escrow_err *err)
{
    int truth =
        program->sole && !subject->guarded ? pl_decide(program->sole, subject->root) : PL_UNDECIDED;
    return truth == PL_UNDECIDED ? run_in_full(program, subject, err) : truth;
}
