#include "painless/lex.h"

#include <ctype.h>
#include <stdarg.h>

#include "base/err.h"

void pl_refuse(struct pl_compiler *compiler, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(compiler->err->text, sizeof compiler->err->text, format, args);
    va_end(args);
    err_prepend(compiler->err, "line %u", compiler->line);
    _longjmp(compiler->refusal, 1);
}

void *pl_compiler_alloc(struct pl_compiler *compiler, size_t size)
{
    return memset(arena_add(&compiler->lasting->tree.arena, size), 0, size);
}

void *pl_compiler_grow(struct pl_compiler *compiler, void *items, size_t count, size_t size)
{
    if (count & (count - 1))
        return items;
    void *grown = pl_compiler_alloc(compiler, (count ? 2 * count : 1) * size);
    return count ? memcpy(grown, items, count * size) : grown;
}

static bool is_word_part(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static size_t count_while(str text, size_t at, const char *allowed)
{
    while (at < text.len && text.ptr[at] && strchr(allowed, text.ptr[at]))
        at++;
    return at;
}

static bool has_at(str text, size_t at, const char *one_of)
{
    return at < text.len && text.ptr[at] && strchr(one_of, text.ptr[at]);
}

/* White space or a comment; 0 for neither. */
static size_t blank_len(struct pl_compiler *compiler, str rest)
{
    if (!str_starts(rest, STR("//")) && !str_starts(rest, STR("/*")))
        return count_while(rest, 0, " \t\r\n");
    size_t len = 2;
    if (rest.ptr[1] == '/') {
        while (len < rest.len && !has_at(rest, len, "\r\n"))
            len++;
        return len;
    }
    const char *end = memmem(rest.ptr + len, rest.len - len, "*/", 2);
    if (!end)
        pl_refuse(compiler, "a comment is never closed");
    return (size_t)(end - rest.ptr) + 2;
}

static size_t number_len(str rest)
{
    static const char digits[] = "0123456789";
    if (rest.ptr[0] == '0' && has_at(rest, 1, "xX")) {
        size_t len = count_while(rest, 2, "0123456789abcdefABCDEF");
        return len + has_at(rest, len, "lL");
    }
    size_t len = count_while(rest, 0, digits);
    if (has_at(rest, len, ".") && has_at(rest, len + 1, digits))
        len = count_while(rest, len + 1, digits);
    size_t exponent = len + 1 + has_at(rest, len + 1, "+-");
    if (has_at(rest, len, "eE") && has_at(rest, exponent, digits))
        len = count_while(rest, exponent, digits);
    return len + has_at(rest, len, "lLfFdD");
}

/* Of a string or regular expression, up to the mark that it starts with. */
static size_t quoted_len(struct pl_compiler *compiler, str rest)
{
    char mark = rest.ptr[0];
    for (size_t len = 1; len < rest.len && !(mark == '/' && rest.ptr[len] == '\n'); len++) {
        if (rest.ptr[len] == mark)
            return len + 1;
        if (rest.ptr[len] != '\\' || ++len == rest.len)
            continue;
        if (mark != '/' && rest.ptr[len] != mark && rest.ptr[len] != '\\')
            pl_refuse(compiler, "a string in Painless has no escapes but \\\\ and \\%c", mark);
    }
    pl_refuse(compiler, "a %s is never closed", mark == '/' ? "regular expression" : "string");
}

static size_t symbol_len(struct pl_compiler *compiler, str rest)
{
    static const char *const symbols[] = {
        ">>>=", "===", "!==", "==~", ">>>", "<<=", ">>=", "?.", "?:", "::",
        "->",   "=~",  "==",  "!=",  "<=",  ">=",  "&&",  "||", "++", "--",
        "+=",   "-=",  "*=",  "/=",  "%=",  "&=",  "^=",  "|=", "<<", ">>"};
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (str_starts(rest, str_of(symbols[i])))
            return strlen(symbols[i]);
    if (has_at(rest, 0, "{}[]().,;!~*/%+-<>&^|?:="))
        return 1;
    uint32_t code = pl_take_code(&rest);
    if (code == '$')
        pl_refuse(compiler, "escrow lacks $(); write ctx.a?.b ?: fallback");
    pl_refuse(compiler, "unexpected character U+%04X", code);
}

/* A slash after a value divides; any other starts a regular expression. */
static bool ends_a_value(const struct pl_token *token)
{
    if (token->kind == PL_TOKEN_WORD)
        return !str_is(token->text, "return") && !str_is(token->text, "else");
    return token->kind == PL_TOKEN_NUMBER || token->kind == PL_TOKEN_MEMBER ||
           str_is(token->text, ")") || str_is(token->text, "]");
}

static struct pl_token next_token(struct pl_compiler *compiler, str rest,
                                  const struct pl_token *before)
{
    bool after_dot = str_is(before->text, ".") || str_is(before->text, "?.");
    char first = rest.ptr[0];
    enum pl_token_kind kind = PL_TOKEN_SYMBOL;
    size_t len = 0;
    if (isdigit((unsigned char)first)) {
        kind = after_dot ? PL_TOKEN_MEMBER : PL_TOKEN_NUMBER;
        len = after_dot ? count_while(rest, 0, "0123456789") : number_len(rest);
    } else if (is_word_part(first)) {
        kind = after_dot ? PL_TOKEN_MEMBER : PL_TOKEN_WORD;
        while (len < rest.len && is_word_part(rest.ptr[len]))
            len++;
    } else if (first == '"' || first == '\'') {
        kind = PL_TOKEN_STRING;
        len = quoted_len(compiler, rest);
    } else if (first == '/' && !ends_a_value(before)) {
        kind = PL_TOKEN_REGEX;
        len = count_while(rest, quoted_len(compiler, rest), "cilmsUux");
    } else {
        len = symbol_len(compiler, rest);
    }
    return (struct pl_token){kind, compiler->line, {rest.ptr, len}};
}

const struct pl_token *pl_lex(struct pl_compiler *compiler, str source)
{
    struct pl_token *tokens = NULL, token = {PL_TOKEN_END, 1, STR("")};
    size_t count = 0;
    for (compiler->line = 1; source.len;) {
        size_t len = blank_len(compiler, source);
        if (!len) {
            token = next_token(compiler, source, &token);
            tokens = pl_compiler_grow(compiler, tokens, count, sizeof token);
            tokens[count++] = token;
            len = token.text.len;
        }
        for (size_t i = 0; i < len; i++)
            compiler->line += source.ptr[i] == '\n';
        source = str_after(source, len);
    }
    tokens = pl_compiler_grow(compiler, tokens, count, sizeof token);
    tokens[count] = (struct pl_token){PL_TOKEN_END, token.line, STR("")};
    return tokens;
}

struct value pl_number_literal(struct pl_compiler *compiler, str text, bool negative)
{
    bool is_hex = has_at(text, 1, "xX");
    char suffix = (char)tolower((unsigned char)text.ptr[text.len - 1]);
    char *digits = pl_compiler_alloc(compiler, text.len + 2);
    str body = str_after(text, is_hex ? 2 : 0);
    digits[0] = negative ? '-' : '+';
    memcpy(digits + 1, body.ptr, body.len - (suffix == 'l'));
    if (!is_hex && strpbrk(digits, ".eEfFdD")) {
        double real = suffix == 'f' ? strtof(digits, NULL) : strtod(digits, NULL);
        if (suffix != 'l')
            return value_real(suffix == 'f' ? VALUE_FLOAT : VALUE_DOUBLE, real);
    }
    int64_t integer;
    int radix = is_hex ? 16 : text.ptr[0] == '0' ? 8 : 10;
    if (!pl_parse_integer(str_of(digits), radix, INT64_MIN, INT64_MAX, &integer))
        pl_refuse(compiler, "%.*s is no valid number", STR_ARG(text));
    if (suffix != 'l' && integer != (int32_t)integer)
        pl_refuse(compiler, "%.*s is too large for an int; write an L after it", STR_ARG(text));
    return value_integer(suffix == 'l' ? VALUE_LONG : VALUE_INT, integer);
}

struct value pl_string_literal(struct pl_compiler *compiler, str text)
{
    char *bytes = pl_compiler_alloc(compiler, text.len);
    size_t len = 0;
    for (size_t i = 1; i + 1 < text.len; i++)
        bytes[len++] = text.ptr[i += text.ptr[i] == '\\'];
    return pl_string((str){bytes, len});
}
