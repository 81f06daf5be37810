#include "plugin/macros.h"

#include <stdint.h>

#include "base/err.h"
#include "json/span.h"

struct expansion {
    str variables;
    struct buf *out;
    int depth;       /* of the open `if`s */
    uint64_t hidden; /* a bit for each, set while its text is left out */
};

static bool take(str *text, str prefix)
{
    if (!str_starts(*text, prefix))
        return false;
    *text = str_trim(str_after(*text, prefix.len));
    return true;
}

/* Absent unless the action is `IngestPipeline "name"`. Inside JSON the quotes may be escaped. */
static str pipeline_name(str action)
{
    if (!take(&action, STR("IngestPipeline")))
        return STR_ABSENT;
    size_t quote = str_starts(action, STR("\\")) ? 2 : 1;
    if (action.len <= 2 * quote || !strchr("\"'", action.ptr[quote - 1]))
        return STR_ABSENT;
    return (str){action.ptr + quote, action.len - 2 * quote};
}

static str variable(const struct expansion *expansion, str name, struct escrow_err *err)
{
    str value = take(&name, STR(".")) ? span_member(expansion->variables, name) : STR_ABSENT;
    if (!value.ptr)
        err_format(err, "the variable %.*s has no value; give it one in the flow's filter_vars",
                   STR_ARG(name));
    return value;
}

static bool is_true(str value)
{
    static const char *const empty[] = {"false", "null", "0", "\"\"", "[]", "{}"};
    for (size_t i = 0; i < COUNT_OF(empty); i++)
        if (str_is(value, empty[i]))
            return false;
    return true;
}

static int open_if(struct expansion *expansion, str condition, struct escrow_err *err)
{
    bool negated = take(&condition, STR("not "));
    if (!str_starts(condition, STR(".")))
        return err_set(err, "an `if` can test only one variable, as in {< if .name >}");
    str value = variable(expansion, condition, err);
    if (!value.ptr)
        return -1;
    if (++expansion->depth > 64)
        return err_set(err, "`if` nests more than 64 deep");
    expansion->hidden = expansion->hidden << 1 | (is_true(value) == negated);
    return 0;
}

static int act(struct expansion *expansion, str action, struct escrow_err *err)
{
    str name = pipeline_name(action);
    if (take(&action, STR("if ")))
        return open_if(expansion, action, err);
    if (str_is(action, "else") || str_is(action, "end")) {
        if (!expansion->depth)
            return err_set(err, "{< %.*s >} has no `if` before it", STR_ARG(action));
        expansion->depth -= str_is(action, "end");
        expansion->hidden = str_is(action, "end") ? expansion->hidden >> 1 : expansion->hidden ^ 1;
    } else if (!expansion->hidden && name.ptr) {
        buf_add(expansion->out, name);
    } else if (!expansion->hidden) {
        str value = variable(expansion, action, err);
        if (!value.ptr)
            return -1;
        span_text(value, expansion->out);
    }
    return 0;
}

/* Braces and angle brackets are common in patterns, so only these count after {<. */
static bool is_beats_action(str action)
{
    return str_starts(action, STR("if ")) || str_is(action, "else") || str_is(action, "end") ||
           (action.len > 1 && action.ptr[0] == '.' && action.ptr[1] >= 'a' && action.ptr[1] <= 'z');
}

/* The length of the macro that `text` starts with, or 0. */
static size_t find_macro(str text, str *action_out)
{
    enum {
        LONGEST = 400
    };
    bool beats = str_starts(text, STR("{<"));
    if (!beats && !str_starts(text, STR("{{")))
        return 0;
    str inside = str_clip(str_after(text, 2), LONGEST);
    const char *close = memmem(inside.ptr, inside.len, beats ? ">}" : "}}", 2);
    if (!close || memchr(inside.ptr, '\n', (size_t)(close - inside.ptr)))
        return 0;
    inside.len = (size_t)(close - inside.ptr);
    *action_out = str_trim(inside);
    return pipeline_name(*action_out).ptr || (beats && is_beats_action(*action_out))
               ? inside.len + 4
               : 0;
}

int macros_expand(str text, str variables, struct buf *out, struct escrow_err *err)
{
    struct expansion expansion = {.variables = variables, .out = out};
    size_t line = 1;
    while (text.len) {
        str action;
        char c = *text.ptr;
        size_t len = c == '{' ? find_macro(text, &action) : 0;
        if (len && act(&expansion, action, err) < 0)
            return err_wrap(err, "line %zu", line);
        if (!len && (c == '\n' || !expansion.hidden) && !str_starts(text, STR("\r\n")))
            buf_add_char(out, c);
        line += c == '\n';
        text = str_after(text, len ? len : 1);
    }
    return expansion.depth ? err_set(err, "an {< if >} has no {< end >}") : 0;
}
