#include "rules/api.h"

#include "conf/conf.h"
#include "rules/binding.h"
#include "json/span.h"

#define DECISION "decision"

enum {
    MAX_NAME_BYTES = 255,
    MAX_WHY_BYTES = 1000,
    MAX_AFTER_MS = 24 * 3600 * 1000,
};

/* The userdata's two user values keep the decision's strings alive. */
static struct rules_decision *push_decision(lua_State *lua, enum rules_verb verb)
{
    lua_settop(lua, 1);
    struct rules_decision *decision = lua_newuserdatauv(lua, sizeof *decision, 2);
    *decision = (struct rules_decision){.verb = verb, .after_ms = -1};
    luaL_setmetatable(lua, DECISION);
    return decision;
}

/* False when no options were given. A misspelt one must not pass for its default. */
static bool check_options(lua_State *lua, const char *usage, const char *one, const char *other)
{
    if (lua_isnil(lua, 1))
        return false;
    if (!lua_istable(lua, 1))
        luaL_error(lua, "write %s", usage);
    for (lua_pushnil(lua); lua_next(lua, 1); lua_pop(lua, 2)) {
        const char *key = luaL_tolstring(lua, -2, NULL);
        if (strcmp(key, one) != 0 && strcmp(key, other) != 0)
            luaL_error(lua, "there is no option `%s`; write %s", key, usage);
    }
    return true;
}

static int retry(lua_State *lua)
{
    struct rules_decision *decision = push_decision(lua, RULES_RETRY);
    if (!check_options(lua, "retry() or retry { after = \"5s\" }", "after", "after") ||
        lua_getfield(lua, 1, "after") == LUA_TNIL) {
        lua_settop(lua, 2);
        return 1;
    }
    struct escrow_err err;
    int64_t given_ms = 0;
    bool is_number = lua_type(lua, -1) == LUA_TNUMBER;
    if (!is_number && conf_parse_duration(luaL_tolstring(lua, -1, NULL), &given_ms, &err) < 0)
        return luaL_error(lua, "retry: %s", err.text);
    double after_ms = is_number ? lua_tonumber(lua, -1) * 1000 : (double)given_ms;
    if (!(after_ms >= 0))
        return luaL_error(lua, "retry: `after` must be 0 or more");
    /* A back-off such as 2 ^ attempts soon passes any limit, and is no reason to give up. */
    decision->after_ms = after_ms < MAX_AFTER_MS ? (int64_t)after_ms : MAX_AFTER_MS;
    lua_settop(lua, 2);
    return 1;
}

/* Pops a name into the decision's user value `slot`. */
static const char *take_name(lua_State *lua, const char *option, int slot)
{
    str name = STR_ABSENT;
    if (lua_type(lua, -1) == LUA_TSTRING)
        name.ptr = lua_tolstring(lua, -1, &name.len);
    if (!lua_isnil(lua, -1) && (!name.len || name.len > MAX_NAME_BYTES ||
                                strlen(name.ptr) != name.len || !span_is_utf8(name)))
        luaL_error(lua, "resend: `%s` must be a name of 1 to %d bytes", option, MAX_NAME_BYTES);
    lua_setiuservalue(lua, 2, slot);
    return name.ptr;
}

static int resend(lua_State *lua)
{
    struct rules_decision *decision = push_decision(lua, RULES_RESEND);
    if (!check_options(lua, "resend() or resend { index = \"a\", pipeline = false }", "index",
                       "pipeline"))
        return 1;
    lua_getfield(lua, 1, "index");
    decision->index = take_name(lua, "index", 1);
    if (lua_getfield(lua, 1, "pipeline") == LUA_TBOOLEAN && !lua_toboolean(lua, -1))
        decision->pipeline = "_none";
    else
        decision->pipeline = take_name(lua, "pipeline", 2);
    lua_settop(lua, 2);
    return 1;
}

static int with_reason(lua_State *lua, enum rules_verb verb)
{
    struct rules_decision *decision = push_decision(lua, verb);
    str why;
    why.ptr = luaL_optlstring(lua, 1, NULL, &why.len);
    if (!why.len)
        return 1;
    decision->why =
        lua_pushlstring(lua, why.ptr, why.len < MAX_WHY_BYTES ? why.len : MAX_WHY_BYTES);
    lua_setiuservalue(lua, 2, 1);
    return 1;
}

static int hold(lua_State *lua)
{
    return with_reason(lua, RULES_HOLD);
}

static int drop(lua_State *lua)
{
    return with_reason(lua, RULES_DROP);
}

void api_open(lua_State *lua)
{
    luaL_newmetatable(lua, DECISION);
    lua_pop(lua, 1);
    lua_register(lua, "retry", retry);
    lua_register(lua, "resend", resend);
    lua_register(lua, "hold", hold);
    lua_register(lua, "drop", drop);
}

bool api_read_decision(lua_State *lua, struct rules_decision *decision_out)
{
    if (!lua_toboolean(lua, -1))
        return false;
    const struct rules_decision *decision = luaL_testudata(lua, -1, DECISION);
    if (!decision)
        return luaL_error(lua,
                          "it returned a %s; return retry(), resend(), hold(), drop() or nothing",
                          luaL_typename(lua, -1));
    *decision_out = *decision;
    return true;
}

static void set_text(lua_State *lua, const char *name, str text)
{
    if (!text.ptr)
        return;
    binding_push_text(lua, text);
    lua_setfield(lua, -2, name);
}

static void set_integer(lua_State *lua, const char *name, lua_Integer value)
{
    lua_pushinteger(lua, value);
    lua_setfield(lua, -2, name);
}

static void push_causes(lua_State *lua, const json_t *causes)
{
    lua_createtable(lua, (int)json_array_size(causes), 0);
    sandbox_mark_list(lua);
    for (size_t i = 0; i < json_array_size(causes); i++) {
        const json_t *cause = json_array_get(causes, i);
        lua_createtable(lua, 0, 2);
        set_text(lua, "type", str_of(json_string_value(json_object_get(cause, "type"))));
        set_text(lua, "reason", str_of(json_string_value(json_object_get(cause, "reason"))));
        lua_rawseti(lua, -2, (lua_Integer)i + 1);
    }
}

void api_push_failure(lua_State *lua, const struct rules_case *subject)
{
    const struct failure *failure = subject->failure;
    lua_createtable(lua, 0, 16);
    set_text(lua, "class", str_of(failure_class_name(failure->class)));
    set_integer(lua, "status", failure->status);
    set_text(lua, "type", str_of(failure->type));
    set_text(lua, "reason", str_of(failure->reason));
    set_text(lua, "field", str_of(failure->field));
    set_text(lua, "processor", str_of(failure->processor));
    push_causes(lua, failure->caused_by);
    lua_setfield(lua, -2, "caused_by");

    set_text(lua, "flow", str_of(subject->flow));
    set_text(lua, "op", subject->is_delete ? STR("delete") : STR("index"));
    set_text(lua, "index", subject->index);
    set_text(lua, "id", subject->id);
    set_text(lua, "pipeline", subject->pipeline);
    set_integer(lua, "attempts", subject->attempts);
    lua_pushnumber(lua, (lua_Number)subject->age_ms / 1000);
    lua_setfield(lua, -2, "age");

    lua_createtable(lua, 0, 3);
    if (subject->record) {
        set_text(lua, "topic", subject->record->topic);
        set_integer(lua, "partition", subject->record->partition);
        set_integer(lua, "offset", subject->record->offset);
    }
    lua_setfield(lua, -2, "position");
    if (subject->record && !subject->body.ptr)
        set_text(lua, "value", subject->record->value);
}
