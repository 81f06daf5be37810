/* What a lua filter has besides the document: regex(), parse_date(), format_date() and hash(). */
#ifndef LUA_LIBRARY_H
#define LUA_LIBRARY_H

#include "common/digest.h"
#include "date/pattern.h"
#include "rules/binding.h"

struct cached_pattern {
    struct escrow_buf source;
    struct pattern pattern;
    bool valid;
};

/* The first member of the sandbox's owner. Zero it, and free it after the sandbox. */
struct library {
    struct binding binding;
    int regexes; /* alive */
    struct zones zones;
    struct cached_pattern reading, writing;
    struct digest digests[4];
    struct escrow_buf scratch;
};

/* Once, within a body: sets the globals. */
void library_open(lua_State *lua);
void library_free(struct library *library);

#endif
