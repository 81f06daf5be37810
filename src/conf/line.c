/* Lua keeps no line for a table's key, so a message finds it by following the braces in the text.
 */
#include <ctype.h>

#include "conf/sandbox.h"
#include "conf/script.h"

struct level {
    size_t path_len; /* of the table's own path */
    int elements;
};

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The length of the [==[ long string ]==] that opens `text`, or 0. */
static size_t long_length(str text)
{
    size_t level = 1;
    while (level < text.len && text.ptr[level] == '=')
        level++;
    if (level >= text.len || text.ptr[0] != '[' || text.ptr[level] != '[')
        return 0;
    for (size_t at = level + 1; at + level < text.len; at++)
        if (text.ptr[at] == ']' && text.ptr[at + level] == ']' &&
            memcmp(text.ptr + at + 1, text.ptr + 1, level - 1) == 0)
            return at + level + 1;
    return text.len;
}

static size_t token_length(str text)
{
    size_t len = long_length(text);
    if (len)
        return len;
    char first = text.ptr[len++];
    if (str_starts(text, STR("--"))) {
        size_t block = long_length(str_after(text, 2));
        const char *line_end = memchr(text.ptr, '\n', text.len);
        return block ? block + 2 : line_end ? (size_t)(line_end - text.ptr) : text.len;
    }
    if (first == '"' || first == '\'') {
        while (len < text.len && text.ptr[len] != first)
            len += text.ptr[len] == '\\' ? 2 : 1;
        return len < text.len ? len + 1 : text.len;
    }
    while (is_word(first) && len < text.len && is_word(text.ptr[len]))
        len++;
    return len;
}

/* Passes white space and comments. Empty at the end. */
static str next_token(str *rest)
{
    while (rest->len) {
        str token = {rest->ptr, token_length(*rest)};
        *rest = str_after(*rest, token.len);
        if (!isspace((unsigned char)*token.ptr) && !str_starts(token, STR("--")))
            return token;
    }
    return *rest;
}

static int line_of(str source, const char *at)
{
    int line = 1;
    for (const char *c = source.ptr; at && c < at; c++)
        line += *c == '\n';
    return at ? line : 0;
}

int script_line(str source, const char *key)
{
    struct level levels[SANDBOX_MAX_DEPTH] = {{0}};
    struct buf path = {0};
    const char *exact = NULL, *partial = NULL;
    int depth = 0, partials = 0, exacts = 0;
    bool at_entry = false;
    str rest = source, wanted = str_of(key);
    for (str token; (token = next_token(&rest)).len && depth < SANDBOX_MAX_DEPTH;) {
        if (at_entry && *token.ptr != '}') {
            str ahead = rest;
            path.len = levels[depth - 1].path_len;
            if (is_word(*token.ptr) && str_is(next_token(&ahead), "="))
                buf_printf(&path, "%s%.*s", path.len ? "." : "", STR_ARG(token));
            else
                buf_printf(&path, "[%d]", ++levels[depth - 1].elements);
            /* A table that a variable holds knows only the end of its path. */
            size_t lead = wanted.len - path.len;
            if (path.len <= wanted.len && str_equal(str_after(wanted, lead), buf_str(&path))) {
                exacts += !lead;
                exact = lead ? exact : token.ptr;
                if (lead && key[lead - 1] == '.' && !partials++)
                    partial = token.ptr;
            }
        }
        if (*token.ptr == '{' || *token.ptr == '(')
            levels[depth++] = (struct level){*token.ptr == '{' ? path.len : SIZE_MAX, 0};
        else if (depth && (*token.ptr == '}' || *token.ptr == ')') && !--depth)
            path.len = 0;
        bool in_table = depth && levels[depth - 1].path_len != SIZE_MAX; /* not in arguments */
        at_entry = in_table && (*token.ptr == '{' || *token.ptr == ',' || *token.ptr == ';');
    }
    buf_free(&path);
    return line_of(source, exacts == 1 ? exact : !exacts && partials == 1 ? partial : NULL);
}
