#include <stdarg.h>

#include "painless/runtime.h"

void pl_raise(struct pl_run *run, struct value exception)
{
    run->thrown = exception;
    _longjmp(run->catcher->jump, 1);
}

/* Takes its memory without asking the limit, which may be what was reached. */
struct value pl_exception_new(struct pl_run *run, enum pl_class class, struct value message)
{
    struct pl_exception *exception = arena_add(&run->tree->arena, sizeof *exception);
    *exception = (struct pl_exception){.message = message};
    return pl_object(class, exception);
}

void pl_throw(struct pl_run *run, enum pl_class class, const char *format, ...)
{
    struct escrow_err err;
    va_list args;
    va_start(args, format);
    vsnprintf(err.text, sizeof err.text, format, args);
    va_end(args);
    str message = str_clip(str_of(err.text), sizeof err.text - 64);
    struct value thrown =
        pl_exception_new(run, class, pl_string(arena_copy(&run->tree->arena, message)));
    /* The others have Java's words, which handlers may store. */
    if (class == PL_ERROR || class == PL_NULL_POINTER || class == PL_CLASS_CAST)
        ((struct pl_exception *)thrown.object)->line = run->line;
    pl_raise(run, thrown);
}

static __attribute__((noreturn)) void out_of_memory(struct pl_run *run)
{
    pl_throw(run, PL_ERROR, "the script needs more than %d MiB", PL_MAX_MIB);
}

void pl_exhausted(struct pl_run *run)
{
    if (run->steps < 0)
        pl_throw(run, PL_ERROR, "the script takes more than %d steps",
                 run->lasting->host->max_steps);
    out_of_memory(run);
}

char *pl_alloc_bytes(struct pl_run *run, size_t size)
{
    if (PL_UNLIKELY(run->tree->arena.taken + size > run->memory_limit))
        out_of_memory(run);
    return arena_add(&run->tree->arena, size);
}

void *pl_alloc(struct pl_run *run, size_t size)
{
    return memset(pl_alloc_bytes(run, size), 0, size);
}

void pl_keep(struct pl_lasting *lasting, void (*free_object)(void *), void *object)
{
    struct pl_resource *resource = arena_add(&lasting->tree.arena, sizeof *resource);
    *resource = (struct pl_resource){lasting->resources, free_object, object};
    lasting->resources = resource;
}
