#include "rules/binding.h"

#include "rules/convert.h"

/* Checks that a method was called on the document, which is every method's upvalue. */
static struct binding *enter(lua_State *lua)
{
    struct binding *binding = sandbox_owner(lua);
    if (!lua_rawequal(lua, 1, lua_upvalueindex(1)))
        luaL_error(lua, "call a document's methods with a colon, as in doc:get(\"a\")");
    if (!binding->change)
        luaL_error(lua, "there is no document now");
    return binding;
}

static struct escrow_str check_text(lua_State *lua, int argument)
{
    struct escrow_str text;
    text.ptr = luaL_checklstring(lua, argument, &text.len);
    return text;
}

/*
 * Only a path that is left out means the whole document. One that is nil, as failure.field can be,
 * must not.
 */
static struct escrow_str optional_path(lua_State *lua)
{
    return lua_gettop(lua) < 2 ? ESCROW_NONE : check_text(lua, 2);
}

/* The document lives outside Lua's memory, so its growth has a cap of its own. */
static void put(lua_State *lua, struct binding *binding, struct escrow_str path,
                struct escrow_str json)
{
    struct escrow_err err;
    binding->written += path.len + json.len;
    if (binding->written > (size_t)SANDBOX_MAX_MIB << 20)
        luaL_error(lua, "it wrote more than %d MiB to the document", SANDBOX_MAX_MIB);
    if (binding->host->set(binding->change, path, json, &err) < 0)
        luaL_error(lua, "%s", err.text);
}

static int doc_get(lua_State *lua)
{
    struct binding *binding = enter(lua);
    convert_push(lua, binding->host->get(binding->change, optional_path(lua)));
    return 1;
}

static int doc_get_json(lua_State *lua)
{
    struct binding *binding = enter(lua);
    binding_push_text(lua, binding->host->get(binding->change, optional_path(lua)));
    return 1;
}

static int doc_has(lua_State *lua)
{
    struct binding *binding = enter(lua);
    lua_pushboolean(lua, binding->host->get(binding->change, check_text(lua, 2)).ptr != NULL);
    return 1;
}

static int doc_set(lua_State *lua)
{
    struct binding *binding = enter(lua);
    struct escrow_str path = check_text(lua, 2);
    lua_settop(lua, 3);
    luaL_argcheck(lua, !lua_isnil(lua, 3), 3, "it is nil; set null, or call remove");
    put(lua, binding, path, convert_json(lua));
    return 0;
}

static int doc_set_json(lua_State *lua)
{
    put(lua, enter(lua), check_text(lua, 2), check_text(lua, 3));
    return 0;
}

static int doc_replace(lua_State *lua)
{
    struct binding *binding = enter(lua);
    lua_settop(lua, 2);
    struct escrow_str json = convert_json(lua);
    luaL_argcheck(lua, escrow_kind_of(json) == ESCROW_OBJECT, 2, "a document is a table of fields");
    put(lua, binding, ESCROW_NONE, json);
    return 0;
}

static int doc_remove(lua_State *lua)
{
    struct binding *binding = enter(lua);
    lua_pushboolean(lua, binding->host->remove(binding->change, check_text(lua, 2)));
    return 1;
}

static bool is_within(struct escrow_str inner, struct escrow_str outer)
{
    return inner.len >= outer.len && memcmp(inner.ptr, outer.ptr, outer.len) == 0 &&
           (inner.len == outer.len || inner.ptr[outer.len] == '.');
}

/* Where it can, it writes before it removes, so that a move that fails loses nothing. */
static int doc_move(lua_State *lua)
{
    struct binding *binding = enter(lua);
    struct escrow_str from = check_text(lua, 2), to = check_text(lua, 3);
    struct escrow_str value = binding->host->get(binding->change, from);
    lua_pushboolean(lua, value.ptr != NULL);
    if (!value.ptr)
        return 1;
    binding->json.len = 0;
    escrow_buf_add(&binding->json, value);
    bool downwards = is_within(to, from) && to.len > from.len;
    if (downwards)
        put(lua, binding, from, ESCROW_STR("{}"));
    put(lua, binding, to, escrow_buf_str(&binding->json));
    if (!downwards && !is_within(from, to))
        binding->host->remove(binding->change, from);
    return 1;
}

static int no_such_method(lua_State *lua)
{
    const char *name = luaL_tolstring(lua, 2, NULL);
    return luaL_error(lua, "a document has no method `%s`; for a field, use doc:get(\"%s\") or set",
                      name, name);
}

void binding_push_document(lua_State *lua)
{
    static const luaL_Reg methods[] = {
        {"get", doc_get},         {"get_json", doc_get_json}, {"has", doc_has},
        {"set", doc_set},         {"set_json", doc_set_json}, {"remove", doc_remove},
        {"replace", doc_replace}, {"move", doc_move},         {NULL, NULL}};
    convert_open(lua);
    lua_newuserdatauv(lua, 0, 0);
    luaL_newmetatable(lua, "document");
    lua_pushcfunction(lua, no_such_method);
    lua_setfield(lua, -2, "__newindex");

    lua_newtable(lua);
    lua_pushvalue(lua, -3);
    luaL_setfuncs(lua, methods, 1);
    lua_newtable(lua);
    lua_pushcfunction(lua, no_such_method);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);

    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
}

void binding_begin(lua_State *lua, struct escrow_change *change)
{
    struct binding *binding = sandbox_owner(lua);
    binding->change = change;
    binding->written = 0;
    convert_forget(lua);
}

void binding_free(struct binding *binding)
{
    free(binding->json.ptr);
    free(binding->text.ptr);
}
