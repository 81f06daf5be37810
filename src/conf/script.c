#include "conf/script.h"

#include <math.h>

#include "base/mem.h"
#include "base/real.h"
#include "conf/sandbox.h"

/* Owns all that a raised error would otherwise leak. */
struct script {
    const char *path, *dir;
    str source;
    struct buf secret;
    json_t *result; /* an array for the one value */
};

static int read_env(lua_State *lua)
{
    const char *name = luaL_checkstring(lua, 1);
    const char *value = getenv(name);
    if (value)
        lua_pushstring(lua, value);
    else if (lua_gettop(lua) > 1)
        lua_settop(lua, 2);
    else
        luaL_error(lua,
                   "the environment variable %s is not set; set it, or give a default: "
                   "env(\"%s\", \"...\")",
                   name, name);
    return 1;
}

static int read_file(lua_State *lua)
{
    struct script *script = sandbox_owner(lua);
    const char *path = luaL_checkstring(lua, 1);
    if (*path != '/')
        path = lua_pushfstring(lua, "%s/%s", script->dir, path);
    struct escrow_err err;
    script->secret.len = 0;
    if (buf_add_file(&script->secret, path, SANDBOX_MAX_SOURCE_BYTES, &err) < 0)
        return luaL_error(lua, "%s", err.text);
    str text = str_without_bom(buf_str(&script->secret));
    while (text.len && (text.ptr[text.len - 1] == '\n' || text.ptr[text.len - 1] == '\r'))
        text.len--;
    lua_pushlstring(lua, text.ptr, text.len);
    return 1;
}

/* Otherwise it would be nil, and its option silently unset. It may be a password, so is not shown.
 */
static int unknown_name(lua_State *lua)
{
    return luaL_error(lua, "a name here is not defined; put text in quotes, and read the "
                           "environment with env(\"NAME\") and files with file(\"path\")");
}

static json_t *shallow_json(lua_State *lua, const char *key)
{
    size_t len;
    const char *text;
    json_t *value;
    switch (lua_type(lua, -1)) {
    case LUA_TBOOLEAN:
        return json_boolean(lua_toboolean(lua, -1));
    case LUA_TNUMBER:
        if (!isfinite(lua_tonumber(lua, -1)))
            luaL_error(lua, "`%s` is not a finite number", key);
        return lua_isinteger(lua, -1) ? json_integer(lua_tointeger(lua, -1))
                                      : json_real(lua_tonumber(lua, -1));
    case LUA_TSTRING:
        text = lua_tolstring(lua, -1, &len);
        sandbox_charge(lua, (lua_Integer)len / 4);
        if (!(value = json_stringn(text, len)))
            luaL_error(lua, "`%s` is not text in UTF-8; save it in that encoding", key);
        return value;
    case LUA_TTABLE:
        return sandbox_list_length(lua, -1) < 0 ? json_object() : json_array();
    default:
        if (!sandbox_is_null(lua, -1))
            luaL_error(lua, "`%s` is a %s, which a config cannot hold", key,
                       luaL_typename(lua, -1));
        return json_null();
    }
}

/* Pops a value into `parent`, which owns it before anything more can raise. */
static void add_json(lua_State *lua, json_t *parent, const char *key, int depth)
{
    if (depth > SANDBOX_MAX_DEPTH)
        luaL_error(lua, "`%s` is nested more than %d deep, or holds itself", key,
                   SANDBOX_MAX_DEPTH);
    luaL_checkstack(lua, 8, NULL);
    sandbox_charge(lua, 16);
    json_t *value = shallow_json(lua, key);
    if (json_is_array(parent))
        json_array_append_new(parent, value);
    else if (json_object_set_new(parent, key, value) < 0)
        luaL_error(lua, "a key is not text in UTF-8; save it in that encoding");

    if (json_is_array(value)) {
        for (lua_Integer i = 1; lua_rawgeti(lua, -1, i) != LUA_TNIL; i++)
            add_json(lua, value, key, depth + 1);
        lua_pop(lua, 1);
    } else if (json_is_object(value)) {
        lua_Integer count = sandbox_push_keys(lua, -1);
        for (lua_Integer i = 1; i <= count; i++) {
            lua_rawgeti(lua, -1, i);
            const char *name = lua_tostring(lua, -1);
            sandbox_get_key(lua, -3);
            add_json(lua, value, name, depth + 1);
        }
        lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
}

static int run(lua_State *lua)
{
    struct script *script = sandbox_owner(lua);
    lua_register(lua, "env", read_env);
    lua_register(lua, "file", read_file);
    lua_pushglobaltable(lua);
    lua_newtable(lua);
    lua_pushcfunction(lua, unknown_name);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);

    sandbox_load(lua, script->path, script->source);
    lua_call(lua, 0, 1);
    if (!lua_istable(lua, -1))
        return luaL_error(lua, "the file must return one table: return { elastic = ..., ... }");
    add_json(lua, script->result, "return", 0);
    return 0;
}

json_t *script_run(const char *path, const char *dir, str source, struct escrow_err *err)
{
    struct script script = {.path = path, .dir = dir, .source = source, .result = json_array()};
    lua_State *lua = sandbox_open(&script);
    json_t *table = NULL;
    if (sandbox_run(lua, run, err) == 0) {
        table = json_incref(json_array_get(script.result, 0));
    } else {
        /* A syntax error quotes the text at fault, which may be a secret. */
        char *quoted = strstr(err->text, " near '");
        if (quoted)
            *quoted = '\0';
        sandbox_name_file(path, err);
    }
    sandbox_close(&lua);
    buf_free(&script.secret);
    json_decref(script.result);
    return table;
}

void conf_json_text(const json_t *value, struct buf *out)
{
    json_t *member;
    const char *key;
    size_t i = 0;
    if (json_is_real(value)) {
        char *to = buf_reserve(out, REAL_BYTES);
        out->len += real_text(json_real_value(value), false, REAL_FRACTION, to);
    } else if (json_is_array(value)) {
        buf_add_char(out, '[');
        json_array_foreach(value, i, member)
        {
            buf_add(out, i ? STR(",") : STR(""));
            conf_json_text(member, out);
        }
        buf_add_char(out, ']');
    } else if (json_is_object(value)) {
        buf_add_char(out, '{');
        json_object_foreach((json_t *)value, key, member)
        {
            json_t *name = json_string(key);
            buf_add(out, i++ ? STR(",") : STR(""));
            conf_json_text(name, out);
            json_decref(name);
            buf_add_char(out, ':');
            conf_json_text(member, out);
        }
        buf_add_char(out, '}');
    } else {
        size_t len = json_dumpb(value, NULL, 0, JSON_ENCODE_ANY);
        out->len += json_dumpb(value, buf_reserve(out, len), len, JSON_ENCODE_ANY);
    }
}
