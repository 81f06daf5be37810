/*
 * JSON to Lua and back, without losing a digit. A number that Lua cannot hold becomes an "exact
 * number", which keeps its text. For other floats and for tables, how they were written is
 * remembered until convert_forget(), so that 1.10 and the order of keys come back as they were.
 * The sandbox's owner starts with a struct binding. Every call may longjmp.
 */
#ifndef RULES_CONVERT_H
#define RULES_CONVERT_H

#include "rules/binding.h"

/* Once for each state. */
void convert_open(lua_State *lua);
void convert_forget(lua_State *lua);
/* Pushes a span's value; nil for the absent span. */
void convert_push(lua_State *lua, struct escrow_str span);
/* The value on top as JSON, valid until the next conversion. */
struct escrow_str convert_json(lua_State *lua);

#endif
