/* A script's tokens, and what its compiler shares. A refusal is a longjmp(). */
#ifndef PAINLESS_LEX_H
#define PAINLESS_LEX_H

#include "painless/runtime.h"

enum pl_token_kind {
    PL_TOKEN_END,
    PL_TOKEN_WORD,   /* a name or keyword */
    PL_TOKEN_MEMBER, /* a name or number after a dot */
    PL_TOKEN_SYMBOL,
    PL_TOKEN_NUMBER,
    PL_TOKEN_STRING, /* with its quotes */
    PL_TOKEN_REGEX   /* with its slashes and flags */
};

struct pl_token {
    enum pl_token_kind kind;
    uint32_t line;
    str text;
};

struct pl_compiler {
    struct pl_lasting *lasting;
    uint32_t line; /* of the token that was taken last */
    struct pl_names *names;
    struct escrow_err *err;
    jmp_buf refusal;
};

__attribute__((noreturn, format(printf, 2, 3))) void pl_refuse(struct pl_compiler *compiler,
                                                               const char *format, ...);
/* Zeroed, and freed with the program. */
void *pl_compiler_alloc(struct pl_compiler *compiler, size_t size);
/* An array like `items`, which has `count`, with room for one more. */
void *pl_compiler_grow(struct pl_compiler *compiler, void *items, size_t count, size_t size);

/* The last token is PL_TOKEN_END. They borrow `source`, which is UTF-8. */
const struct pl_token *pl_lex(struct pl_compiler *compiler, str source);
/* With `negative`, the literal follows a minus sign. */
struct value pl_number_literal(struct pl_compiler *compiler, str text, bool negative);
struct value pl_string_literal(struct pl_compiler *compiler, str text);

#endif
