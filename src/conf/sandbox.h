/*
 * The Lua that users' code runs in: the config, the rules and the lua filter. It has no I/O, and
 * each call is capped. One thread. The lua plugin compiles this too, so it needs only abi/.
 */
#ifndef CONF_SANDBOX_H
#define CONF_SANDBOX_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>

#include "abi/escrow.h"

enum {
    SANDBOX_MAX_MIB = 64,
    SANDBOX_MAX_STEPS = 10000000, /* a call: instructions, and library work counted like them */
    SANDBOX_MAX_CPU_MS = 1000,    /* a call: for instructions that are slow, on long strings */
    SANDBOX_MAX_SOURCE_BYTES = 4 << 20,
    SANDBOX_MAX_DEPTH = 100, /* of a table that becomes JSON */
};

/* `owner` is whatever the C functions that the caller adds will need. */
lua_State *sandbox_open(void *owner);
void sandbox_close(lua_State **lua);
void *sandbox_owner(lua_State *lua);

/*
 * Runs `body` with a fresh allowance; all use of the state goes through here. Whatever is raised
 * becomes the error. A Lua call may longjmp, so `body` keeps nothing that needs freeing in locals.
 */
int sandbox_run(lua_State *lua, lua_CFunction body, struct escrow_err *err);
/* Within a body: pushes a text chunk as a function, or raises. Messages give the file's name. */
void sandbox_load(lua_State *lua, const char *path, struct escrow_str source);
/* Makes the error of a body that loaded `path` start with all of it, which Lua would cut short. */
void sandbox_name_file(const char *path, struct escrow_err *err);
/* Within a body: counts work done in C, and raises once the allowance is spent. */
void sandbox_charge(lua_State *lua, lua_Integer steps);

/* JSON's null is the global `null`. */
void sandbox_push_null(lua_State *lua);
bool sandbox_is_null(lua_State *lua, int index);
/* Marks the table on top as array() does: it is a list even when it is empty. */
void sandbox_mark_list(lua_State *lua);
/* The length of a table that is a list; -1 for any other, an unmarked empty one included. */
lua_Integer sandbox_list_length(lua_State *lua, int index);
/* Pushes a list of a table's keys as strings, sorted. Raises on a key that cannot be one. */
lua_Integer sandbox_push_keys(lua_State *lua, int index);
/* Replaces the key on top, as sandbox_push_keys() gave it, with its value in the table. */
void sandbox_get_key(lua_State *lua, int index);

#endif
