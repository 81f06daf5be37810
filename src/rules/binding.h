/*
 * The document as Lua sees it, in rules and in the lua filter. Both compile this, so it works
 * through the plugin interface alone. One thread; calls that take a lua_State may longjmp.
 */
#ifndef RULES_BINDING_H
#define RULES_BINDING_H

#include "conf/sandbox.h"

/* The first member of the sandbox's owner. Zero it and set `host`. */
struct binding {
    const struct escrow_host *host;
    struct escrow_change *change; /* what the document stands for; NULL between calls */
    struct escrow_buf json, text; /* scratch */
    size_t written;               /* bytes that this call has put into the document */
    bool remembers;               /* how values that this call has read were written */
};

/* Once, within a body: pushes the document, which serves every change. */
void binding_push_document(lua_State *lua);
/* Within a body, before each function that may use the document. */
void binding_begin(lua_State *lua, struct escrow_change *change);
void binding_free(struct binding *binding);

/* Pushes nil for the absent string. */
static inline void binding_push_text(lua_State *lua, struct escrow_str text)
{
    if (text.ptr)
        lua_pushlstring(lua, text.ptr, text.len);
    else
        lua_pushnil(lua);
}

#endif
