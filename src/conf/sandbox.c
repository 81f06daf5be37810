#include "conf/sandbox.h"

#include <lualib.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "conf/pattern.h"

enum {
    HOOK_STEPS = 250,
    BYTES_A_STEP = 64,
};

struct sandbox {
    void *owner;
    size_t bytes;
    lua_Integer steps_left;
    int64_t cpu_limit_ms; /* 0 until the first hook, so that a short call reads no clock */
};

/* Its address is the registry key of the metatable that marks lists. */
static const char list_mark;

static struct sandbox *sandbox_of(lua_State *lua)
{
    return *(struct sandbox **)lua_getextraspace(lua);
}

void *sandbox_owner(lua_State *lua)
{
    return sandbox_of(lua)->owner;
}

static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct sandbox *sandbox = context;
    if (!block)
        old_size = 0;
    if (size == 0) {
        free(block);
        sandbox->bytes -= old_size;
        return NULL;
    }
    if (size > old_size && size - old_size > ((size_t)SANDBOX_MAX_MIB << 20) - sandbox->bytes)
        return NULL;
    void *resized = realloc(block, size);
    if (resized) {
        sandbox->bytes = sandbox->bytes - old_size + size;
        sandbox->steps_left -= (lua_Integer)(size / BYTES_A_STEP);
    }
    return resized;
}

void sandbox_charge(lua_State *lua, lua_Integer steps)
{
    struct sandbox *sandbox = sandbox_of(lua);
    if (steps <= sandbox->steps_left) {
        sandbox->steps_left -= steps > 0 ? steps : 0;
        return;
    }
    sandbox->steps_left = -1;
    luaL_error(lua, "it ran too long: the limits are %d steps and %d ms", SANDBOX_MAX_STEPS,
               SANDBOX_MAX_CPU_MS);
}

/* CPU time, so that a paused process or a busy machine fails nobody's function. */
static void count_steps(lua_State *lua, lua_Debug *where)
{
    (void)where;
    struct sandbox *sandbox = sandbox_of(lua);
    struct timespec cpu;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    int64_t cpu_ms = cpu.tv_sec * 1000 + cpu.tv_nsec / 1000000;
    if (!sandbox->cpu_limit_ms)
        sandbox->cpu_limit_ms = cpu_ms + SANDBOX_MAX_CPU_MS;
    sandbox_charge(lua, cpu_ms > sandbox->cpu_limit_ms ? LUA_MAXINTEGER : HOOK_STEPS);
}

/* pcall, except that it cannot catch a cap. */
static int capped_pcall(lua_State *lua)
{
    luaL_checkany(lua, 1);
    int status = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0);
    if (status == LUA_ERRMEM)
        return lua_error(lua);
    sandbox_charge(lua, 0);
    luaL_checkstack(lua, 1, NULL);
    lua_pushboolean(lua, status == LUA_OK);
    lua_insert(lua, 1);
    return lua_gettop(lua);
}

/*
 * The hook never fires inside a C function, so those that can run long without allocating are
 * charged first, from their arguments.
 */
static lua_Integer search_cost(lua_State *lua, enum pattern_use use, int start_argument)
{
    struct escrow_str subject, pattern;
    subject.ptr = luaL_checklstring(lua, 1, &subject.len);
    pattern.ptr = luaL_checklstring(lua, 2, &pattern.len);
    lua_Integer len = (lua_Integer)subject.len;
    lua_Integer start = start_argument ? luaL_optinteger(lua, start_argument, 1) : 1;
    if (start < 0)
        start = start < -len ? 1 : len + start + 1;
    if (start > len + 1)
        return 0;
    return pattern_cost(subject, start ? (size_t)start - 1 : 0, pattern, use,
                        sandbox_of(lua)->steps_left);
}

static lua_Integer find_cost(lua_State *lua)
{
    return search_cost(lua, lua_toboolean(lua, 4) ? PATTERN_PLAIN : PATTERN_FIND, 3);
}

static lua_Integer match_cost(lua_State *lua)
{
    return search_cost(lua, PATTERN_MATCH, 3);
}

static lua_Integer gmatch_cost(lua_State *lua)
{
    return search_cost(lua, PATTERN_GMATCH, 3);
}

static lua_Integer gsub_cost(lua_State *lua)
{
    lua_Integer cost = search_cost(lua, PATTERN_GSUB, 0);
    /* Each match walks the replacement, even one whose captures are empty. */
    return cost * (1 + (lua_Integer)lua_rawlen(lua, 3) / 256);
}

static lua_Integer rep_cost(lua_State *lua)
{
    return luaL_checkinteger(lua, 2) / 4;
}

static lua_Integer length_cost(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    return luaL_len(lua, 1);
}

static lua_Integer insert_cost(lua_State *lua)
{
    return lua_gettop(lua) > 2 ? length_cost(lua) / 4 : 0;
}

static lua_Integer remove_cost(lua_State *lua)
{
    return lua_gettop(lua) > 1 ? length_cost(lua) / 4 : 0;
}

static lua_Integer sort_cost(lua_State *lua)
{
    /* Each comparison may read whole strings. */
    lua_Integer count = length_cost(lua);
    sandbox_charge(lua, count);
    lua_Integer cost = count * 16;
    for (lua_Integer i = 1; i <= count; i++) {
        if (lua_rawgeti(lua, 1, i) == LUA_TSTRING)
            cost += (lua_Integer)lua_rawlen(lua, -1) / 16;
        lua_pop(lua, 1);
    }
    return cost;
}

static lua_Integer move_cost(lua_State *lua)
{
    lua_Integer first = luaL_checkinteger(lua, 2), last = luaL_checkinteger(lua, 3), count;
    return __builtin_sub_overflow(last, first, &count) ? LUA_MAXINTEGER : count;
}

static const struct guard {
    const char *library, *name;
    lua_Integer (*cost)(lua_State *lua);
} guards[] = {
    {"string", "find", find_cost},     {"string", "match", match_cost},
    {"string", "gmatch", gmatch_cost}, {"string", "gsub", gsub_cost},
    {"string", "rep", rep_cost},       {"table", "insert", insert_cost},
    {"table", "remove", remove_cost},  {"table", "sort", sort_cost},
    {"table", "move", move_cost},
};

static int guarded(lua_State *lua)
{
    sandbox_charge(lua, guards[lua_tointeger(lua, lua_upvalueindex(1))].cost(lua));
    return lua_tocfunction(lua, lua_upvalueindex(2))(lua);
}

void sandbox_push_null(lua_State *lua)
{
    lua_pushlightuserdata(lua, NULL);
}

bool sandbox_is_null(lua_State *lua, int index)
{
    return lua_islightuserdata(lua, index) && !lua_touserdata(lua, index);
}

void sandbox_mark_list(lua_State *lua)
{
    lua_rawgetp(lua, LUA_REGISTRYINDEX, &list_mark);
    lua_setmetatable(lua, -2);
}

static int make_list(lua_State *lua)
{
    lua_settop(lua, 1);
    if (lua_isnil(lua, 1))
        lua_newtable(lua);
    else
        luaL_checktype(lua, 1, LUA_TTABLE);
    sandbox_mark_list(lua);
    return 1;
}

lua_Integer sandbox_list_length(lua_State *lua, int index)
{
    index = lua_absindex(lua, index);
    lua_Integer count = 0, highest = 0;
    for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1)) {
        lua_Integer key = lua_isinteger(lua, -2) ? lua_tointeger(lua, -2) : 0;
        if (key < 1) {
            lua_pop(lua, 2);
            return -1;
        }
        highest = key > highest ? key : highest;
        count++;
    }
    sandbox_charge(lua, count);
    if (count != highest)
        luaL_error(lua, "a list has a gap, where an element is nil; use null or remove it");
    if (count)
        return count;
    if (!lua_getmetatable(lua, index))
        return -1;
    lua_pop(lua, 1);
    return 0;
}

static int by_bytes(const void *a, const void *b)
{
    const struct escrow_str *x = a, *y = b;
    int order = memcmp(x->ptr, y->ptr, x->len < y->len ? x->len : y->len);
    return order ? order : (x->len > y->len) - (x->len < y->len);
}

lua_Integer sandbox_push_keys(lua_State *lua, int index)
{
    index = lua_absindex(lua, index);
    lua_newtable(lua); /* keeps the strings alive */
    lua_Integer count = 0;
    for (lua_pushnil(lua); lua_next(lua, index);) {
        lua_pop(lua, 1);
        if (lua_type(lua, -1) != LUA_TSTRING && !lua_isinteger(lua, -1))
            luaL_error(lua, "a table has a %s as a key", luaL_typename(lua, -1));
        luaL_tolstring(lua, -1, NULL);
        lua_rawseti(lua, -3, ++count);
    }
    sandbox_charge(lua, count * 16);
    struct escrow_str *keys = lua_newuserdatauv(lua, (size_t)count * sizeof *keys, 0);
    for (lua_Integer i = 0; i < count; i++) {
        lua_rawgeti(lua, -2, i + 1);
        keys[i].ptr = lua_tolstring(lua, -1, &keys[i].len);
        lua_pop(lua, 1);
    }
    qsort(keys, (size_t)count, sizeof *keys, by_bytes);
    lua_createtable(lua, (int)count, 0);
    for (lua_Integer i = 0; i < count; i++) {
        if (i && by_bytes(&keys[i - 1], &keys[i]) == 0)
            luaL_error(lua, "a table has the key %s as a number and as a string", keys[i].ptr);
        lua_pushlstring(lua, keys[i].ptr, keys[i].len);
        lua_rawseti(lua, -2, i + 1);
    }
    lua_replace(lua, -3);
    lua_pop(lua, 1);
    return count;
}

void sandbox_get_key(lua_State *lua, int index)
{
    index = lua_absindex(lua, index);
    int is_number;
    lua_Integer number = lua_tointegerx(lua, -1, &is_number);
    if (lua_rawget(lua, index) == LUA_TNIL && is_number) {
        lua_pop(lua, 1);
        lua_rawgeti(lua, index, number);
    }
}

/*
 * Left out besides I/O and loading: metatables, xpcall and coroutines, since finalizers, message
 * handlers and other threads run beyond the reach of the hook.
 */
static int furnish(lua_State *lua)
{
    static const char *const allowed[] = {"assert", "error",    "ipairs",   "next", "pairs",
                                          "select", "tonumber", "tostring", "type", "math",
                                          "string", "table",    "utf8"};
    static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},
                                         {"math", luaopen_math},
                                         {"string", luaopen_string},
                                         {"table", luaopen_table},
                                         {"utf8", luaopen_utf8}};
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
    for (size_t i = 0; i < sizeof guards / sizeof *guards; i++) {
        lua_getglobal(lua, guards[i].library);
        lua_pushinteger(lua, (lua_Integer)i);
        lua_getfield(lua, -2, guards[i].name);
        lua_pushcclosure(lua, guarded, 2);
        lua_setfield(lua, -2, guards[i].name);
        lua_pop(lua, 1);
    }
    lua_getglobal(lua, "string");
    lua_pushnil(lua);
    lua_setfield(lua, -2, "dump");

    lua_newtable(lua);
    for (size_t i = 0; i < sizeof allowed / sizeof *allowed; i++) {
        lua_getglobal(lua, allowed[i]);
        lua_setfield(lua, -2, allowed[i]);
    }
    lua_rawseti(lua, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
    lua_register(lua, "pcall", capped_pcall);
    lua_register(lua, "array", make_list);
    sandbox_push_null(lua);
    lua_setglobal(lua, "null");
    lua_newtable(lua);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &list_mark);
    return 0;
}

lua_State *sandbox_open(void *owner)
{
    struct sandbox *sandbox = calloc(1, sizeof *sandbox);
    lua_State *lua = sandbox ? lua_newstate(allocate, sandbox) : NULL;
    if (!lua)
        abort();
    sandbox->owner = owner;
    *(struct sandbox **)lua_getextraspace(lua) = sandbox;
    struct escrow_err err;
    if (sandbox_run(lua, furnish, &err) < 0)
        abort();
    return lua;
}

void sandbox_close(lua_State **lua)
{
    if (!*lua)
        return;
    struct sandbox *sandbox = sandbox_of(*lua);
    lua_close(*lua);
    free(sandbox);
    *lua = NULL;
}

int sandbox_run(lua_State *lua, lua_CFunction body, struct escrow_err *err)
{
    struct sandbox *sandbox = sandbox_of(lua);
    sandbox->steps_left = SANDBOX_MAX_STEPS;
    sandbox->cpu_limit_ms = 0;
    lua_sethook(lua, count_steps, LUA_MASKCOUNT, HOOK_STEPS);
    lua_pushcfunction(lua, body);
    int status = lua_pcall(lua, 0, 0, 0);
    if (status == LUA_OK)
        return 0;
    if (status == LUA_ERRMEM)
        snprintf(err->text, sizeof err->text, "it took too much memory: the limit is %d MiB",
                 SANDBOX_MAX_MIB);
    else if (lua_type(lua, -1) == LUA_TSTRING)
        snprintf(err->text, sizeof err->text, "%s", lua_tostring(lua, -1));
    else
        snprintf(err->text, sizeof err->text, "it raised a %s; give error() a string",
                 luaL_typename(lua, -1));
    lua_pop(lua, 1);
    if (status == LUA_ERRMEM)
        lua_gc(lua, LUA_GCCOLLECT);
    return -1;
}

void sandbox_load(lua_State *lua, const char *path, struct escrow_str source)
{
    size_t skip = source.len >= 3 && memcmp(source.ptr, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    if (memchr(source.ptr, '\0', source.len))
        luaL_error(lua, "this is not text in UTF-8; save it in that encoding");
    const char *chunk = lua_pushfstring(lua, "@%s", basename(path));
    if (luaL_loadbufferx(lua, source.ptr + skip, source.len - skip, chunk, "t") != LUA_OK) {
        /* Lua's own name for such a character is its first byte, as in '<\194>'. */
        luaL_gsub(lua, lua_tostring(lua, -1), " near '<\\",
                  "; retype any curly quote, no-break space or other such character near '<\\");
        lua_error(lua);
    }
    lua_remove(lua, -2);
}

void sandbox_name_file(const char *path, struct escrow_err *err)
{
    struct escrow_err cause = *err;
    size_t len = strlen(basename(path));
    bool named = strncmp(cause.text, basename(path), len) == 0 && cause.text[len] == ':';
    escrow_say(err, "%s%s%s", path, named ? "" : ": ", cause.text + (named ? len : 0));
}
