#include "source/sql/statement.h"

#include <ctype.h>
#include <strings.h>

#include "base/err.h"
#include "base/pack.h"

struct lexer {
    str rest;
    enum rows_dialect dialect;
    bool unclosed;
};

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c > 127;
}

static size_t word_len(str text)
{
    size_t len = 0;
    while (len < text.len && is_word_byte(text.ptr[len]))
        len++;
    return len;
}

/* Whether the token is one of `words`, each of which has a space after it. */
static bool is_one_of(str token, const char *words)
{
    for (size_t len; *words; words += len + 1)
        if ((len = strcspn(words, " ")) == token.len && !strncasecmp(words, token.ptr, len))
            return true;
    return false;
}

/* The length up to the end of `closer`, searching from `at`. */
static size_t through(struct lexer *lexer, size_t at, str closer, bool backslashes)
{
    for (; at < lexer->rest.len; at += backslashes && lexer->rest.ptr[at] == '\\' ? 2 : 1)
        if (str_starts(str_after(lexer->rest, at), closer))
            return at + closer.len;
    lexer->unclosed |= !str_is(closer, "\n");
    return lexer->rest.len;
}

static void skip_space(struct lexer *lexer)
{
    for (str *rest = &lexer->rest; rest->len;) {
        bool mysql = lexer->dialect == ROWS_MYSQL;
        bool dashes = str_starts(*rest, STR("--")) &&
                      (!mysql || rest->len == 2 || isspace((unsigned char)rest->ptr[2]));
        if (isspace((unsigned char)*rest->ptr))
            *rest = str_after(*rest, 1);
        else if (dashes || (mysql && *rest->ptr == '#'))
            *rest = str_after(*rest, through(lexer, 1, STR("\n"), false));
        else if (str_starts(*rest, STR("/*")))
            *rest = str_after(*rest, through(lexer, 2, STR("*/"), false));
        else
            return;
    }
}

/* The length of the word or quoted name at `at`, or 0. */
static size_t name_len(struct lexer *lexer, size_t at)
{
    str rest = str_after(lexer->rest, at);
    char c = (char)(rest.len ? *rest.ptr : ' ');
    if (c == '"' || c == '`')
        return through(lexer, at + 1, (str){rest.ptr, 1},
                       c == '"' && lexer->dialect == ROWS_MYSQL) -
               at;
    if (c == '[' && lexer->dialect == ROWS_SQLSERVER)
        return through(lexer, at + 1, STR("]"), false) - at;
    return word_len(rest);
}

static size_t token_len(struct lexer *lexer, bool *is_name_out)
{
    str rest = lexer->rest;
    if (*rest.ptr == '\'')
        return through(lexer, 1, STR("'"), lexer->dialect == ROWS_MYSQL);
    if (lexer->dialect == ROWS_POSTGRES &&
        (str_starts(rest, STR("E'")) || str_starts(rest, STR("e'"))))
        return through(lexer, 2, STR("'"), true);
    const char *dollar = lexer->dialect == ROWS_POSTGRES && *rest.ptr == '$'
                             ? memchr(rest.ptr + 1, '$', word_len(rest) - 1)
                             : NULL;
    if (dollar) {
        str tag = {rest.ptr, (size_t)(dollar - rest.ptr) + 1};
        return through(lexer, tag.len, tag, false);
    }
    if (str_starts(rest, STR("::")) || str_starts(rest, STR(">=")))
        return 2;
    if (*rest.ptr == ':')
        return 1 + word_len(str_after(rest, 1));
    size_t len = name_len(lexer, 0);
    while (len && len < rest.len && rest.ptr[len] == '.')
        len += 1 + name_len(lexer, len + 1);
    *is_name_out = len > 0;
    return len ? len : 1;
}

/* The next token, empty at the end. A dotted name is one token. */
static str next_token(struct lexer *lexer, bool *is_name_out)
{
    *is_name_out = false;
    skip_space(lexer);
    str token = {lexer->rest.ptr, lexer->rest.len ? token_len(lexer, is_name_out) : 0};
    lexer->rest = str_after(lexer->rest, token.len);
    return token;
}

static str peek(struct lexer lexer)
{
    bool is_name;
    return next_token(&lexer, &is_name);
}

/* Whether `token`, which ends no operand, opens a whole condition `name > :sql_last_value`. */
static bool opens_plain_comparison(str token, struct lexer lexer, const char **end_out)
{
    bool is_name, ignored;
    if (!is_one_of(token, "where and or on having ( "))
        return false;
    next_token(&lexer, &is_name);
    if (!is_name || !is_one_of(next_token(&lexer, &ignored), "> >= ") ||
        !str_is(next_token(&lexer, &ignored), STATEMENT_PLACEHOLDER))
        return false;
    *end_out = lexer.rest.ptr;
    str after = peek(lexer);
    return !after.len || is_one_of(after, "and or ) ; order group having union ");
}

static bool limits_rows(str before, str token, struct lexer lexer)
{
    str after = peek(lexer);
    if (is_one_of(token, "top "))
        return lexer.dialect == ROWS_SQLSERVER;
    if (is_one_of(token, "fetch "))
        return is_one_of(after, "first next ");
    return is_one_of(token, "limit offset ") && !is_one_of(before, "as ") && after.len &&
           (isdigit((unsigned char)*after.ptr) || *after.ptr == ':' || *after.ptr == '(');
}

static int parse(struct lexer *lexer, struct statement *statement, struct escrow_err *err)
{
    const char *copied = lexer->rest.ptr, *replaced = copied;
    bool ended = false, ordering = false, is_name;
    long depth = 0;
    for (str token, before = STR(""); (token = next_token(lexer, &is_name)).len; before = token) {
        depth += str_is(token, "(") - str_is(token, ")");
        if (depth < 0)
            break;
        if (str_is(token, ";")) {
            ended = true;
            continue;
        }
        if (ended)
            return err_set(err, "the statement goes on after a semicolon; give one query");
        if (!depth && limits_rows(before, token, *lexer))
            return err_set(err,
                           "the statement has %.*s, so the other rows would pass for deleted; "
                           "remove it, as escrow reads in pages by itself",
                           STR_ARG(token));
        ordering |= !depth && is_one_of(token, "order ") && is_one_of(peek(*lexer), "by ");
        if (ordering)
            continue;
        bool is_hole = str_is(token, STATEMENT_PLACEHOLDER);
        size_t start = statement->since.len;
        buf_add(&statement->since, (str){copied, (size_t)(token.ptr - copied)});
        buf_add(&statement->since, is_hole ? (str){(char[]){STATEMENT_HOLE}, 1} : token);
        copied = token.ptr + token.len;
        if (copied > replaced)
            buf_add(&statement->all, str_after(buf_str(&statement->since), start));
        const char *end;
        if (copied > replaced && opens_plain_comparison(token, *lexer, &end)) {
            buf_add(&statement->all, STR(" 1 = 1"));
            replaced = end;
        }
    }
    if (depth || lexer->unclosed)
        return err_set(err, "the statement's %s do not pair up",
                       lexer->unclosed ? "quotes or comment marks" : "parentheses");
    return statement->since.len ? 0 : err_set(err, "the statement is empty");
}

int statement_parse(str text, enum rows_dialect dialect, struct statement *statement_out,
                    struct escrow_err *err)
{
    struct lexer lexer = {str_without_bom(text), dialect, false};
    *statement_out = (struct statement){0};
    if (memchr(text.ptr, STATEMENT_HOLE, text.len) || memchr(text.ptr, '\0', text.len))
        return err_set(err, "the statement has control characters; save it as UTF-8");
    if (parse(&lexer, statement_out, err) == 0)
        return 0;
    statement_clear(statement_out);
    return -1;
}

void statement_clear(struct statement *statement)
{
    buf_free(&statement->since);
    buf_free(&statement->all);
}

int statement_bind_names(str text, const struct rows *rows, struct buf *sql_out,
                         struct buf *names_out, struct escrow_err *err)
{
    struct lexer lexer = {text, rows ? rows_dialect(rows) : ROWS_POSTGRES, false};
    const char *copied = text.ptr;
    size_t count = 0;
    bool is_name;
    for (str token; (token = next_token(&lexer, &is_name)).len;) {
        if (token.len < 2 || token.ptr[0] != ':' || token.ptr[1] == ':' ||
            isdigit((unsigned char)token.ptr[1]))
            continue;
        pack_str(names_out, str_after(token, 1));
        if (!rows)
            continue;
        buf_add(sql_out, (str){copied, (size_t)(token.ptr - copied)});
        rows_add_marker(rows, sql_out, ++count);
        copied = token.ptr + token.len;
    }
    if (rows)
        buf_add(sql_out, str_after(text, (size_t)(copied - text.ptr)));
    return lexer.unclosed ? err_set(err, "the query's quotes or comment marks do not pair up") : 0;
}
