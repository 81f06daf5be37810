#include "rules/matcher.h"

#include "base/mem.h"
#include "conf/conf.h"

enum key {
    KEY_CLASS,
    KEY_STATUS,
    KEY_TYPE,
    KEY_REASON,
    KEY_CAUSED_BY,
    KEY_FIELD,
    KEY_PROCESSOR,
    KEY_FLOW,
    KEY_OP,
    KEY_INDEX,
    KEY_PIPELINE,
    KEY_COUNT
};

enum {
    MAX_TERMS = 1000,
    MAX_TERM_BYTES = 1000
};

static const char *const key_names[KEY_COUNT] = {"class",     "status", "type",      "reason",
                                                 "caused_by", "field",  "processor", "flow",
                                                 "op",        "index",  "pipeline"};

struct matcher_term {
    enum key key;
    char *text;
    lua_Integer number; /* of a class or status */
};

static int one_of(lua_State *lua, const char *what, const char *typed, const char *const *names,
                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(typed, names[i]) == 0)
            return (int)i;
    return luaL_error(lua, "there is no %s \"%s\"; did you mean \"%s\"?", what, typed,
                      conf_nearest(typed, names, count));
}

/* Reads the value on top. */
static void add_term(struct matcher *matcher, lua_State *lua, enum key key)
{
    static const char *const ops[] = {"index", "delete"};
    static const char *const classes[] = {
#define X(id, name) name,
        FAILURE_CLASSES(X)
#undef X
    };
    if (key == KEY_STATUS ? !lua_isinteger(lua, -1) : lua_type(lua, -1) != LUA_TSTRING)
        luaL_error(lua, "`%s` must be a %s, or a list of them", key_names[key],
                   key == KEY_STATUS ? "whole number" : "string");
    lua_Integer number = lua_tointeger(lua, -1);
    const char *text = lua_tostring(lua, -1);
    if (matcher->count == MAX_TERMS || strlen(text) > MAX_TERM_BYTES)
        luaL_error(lua, "a matcher holds at most %d values of %d bytes", MAX_TERMS, MAX_TERM_BYTES);
    if (key == KEY_CLASS)
        number = one_of(lua, "class", text, classes, COUNT_OF(classes));
    if (key == KEY_OP)
        one_of(lua, "op", text, ops, COUNT_OF(ops));
    sandbox_charge(lua, (lua_Integer)strlen(text) + 64);
    matcher->terms = mem_resize(matcher->terms, matcher->count + 1, sizeof *matcher->terms);
    matcher->terms[matcher->count++] = (struct matcher_term){key, mem_text(str_of(text)), number};
}

void matcher_read(struct matcher *matcher, lua_State *lua, int index)
{
    for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1)) {
        if (lua_type(lua, -2) != LUA_TSTRING)
            luaL_error(lua, "a matcher names what it tests, as in { class = \"mapping\" }");
        enum key key = one_of(lua, "matcher", lua_tostring(lua, -2), key_names, KEY_COUNT);
        lua_Integer count = lua_istable(lua, -1) ? sandbox_list_length(lua, -1) : 0;
        if (count <= 0)
            add_term(matcher, lua, key);
        for (lua_Integer i = 1; i <= count; i++) {
            lua_rawgeti(lua, -1, i);
            add_term(matcher, lua, key);
            lua_pop(lua, 1);
        }
    }
}

/* `*` stands for any text. Unlike in fnmatch(), brackets in a field's name are plain. */
static bool fits(const char *pattern, str text)
{
    const char *after_star = NULL;
    size_t at = 0, resume = 0;
    while (at < text.len) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = at;
        } else if (*pattern && *pattern == text.ptr[at]) {
            pattern++;
            at++;
        } else if (after_star) {
            pattern = after_star;
            at = ++resume;
        } else {
            return false;
        }
    }
    return text.ptr && !pattern[strspn(pattern, "*")];
}

static bool is_caused_by(const struct failure *failure, const char *type)
{
    for (size_t i = 0; i < json_array_size(failure->caused_by); i++) {
        const json_t *cause = json_array_get(failure->caused_by, i);
        if (fits(type, str_of(json_string_value(json_object_get(cause, "type")))))
            return true;
    }
    return false;
}

static bool holds(const struct matcher_term *term, const struct rules_case *subject)
{
    const struct failure *failure = subject->failure;
    switch (term->key) {
    case KEY_CLASS:
        return term->number == failure->class;
    case KEY_STATUS:
        return term->number == failure->status;
    case KEY_TYPE:
        return fits(term->text, str_of(failure->type));
    case KEY_REASON:
        return failure->reason && strstr(failure->reason, term->text);
    case KEY_CAUSED_BY:
        return is_caused_by(failure, term->text);
    case KEY_FIELD:
        return fits(term->text, str_of(failure->field));
    case KEY_PROCESSOR:
        return fits(term->text, str_of(failure->processor));
    case KEY_FLOW:
        return fits(term->text, str_of(subject->flow));
    case KEY_OP:
        return (*term->text == 'd') == subject->is_delete;
    case KEY_INDEX:
        return fits(term->text, subject->index);
    default:
        return fits(term->text, subject->pipeline);
    }
}

bool matcher_accepts(const struct matcher *matcher, const struct rules_case *subject)
{
    bool found = false;
    for (size_t i = 0; i < matcher->count; i++) {
        found = found || holds(&matcher->terms[i], subject);
        if (i + 1 < matcher->count && matcher->terms[i + 1].key == matcher->terms[i].key)
            continue;
        if (!found)
            return false;
        found = false;
    }
    return true;
}

void matcher_free(struct matcher *matcher)
{
    for (size_t i = 0; i < matcher->count; i++)
        free(matcher->terms[i].text);
    free(matcher->terms);
}
