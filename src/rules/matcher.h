/* Which failures a rule is for. It is tested in C, so a rule that does not match costs no Lua. */
#ifndef RULES_MATCHER_H
#define RULES_MATCHER_H

#include "conf/sandbox.h"
#include "rules/rules.h"

/* A zeroed one matches everything. */
struct matcher {
    struct matcher_term *terms; /* those with one key are adjacent */
    size_t count;
};

/* Reads the table at `index`. May longjmp; the matcher must be freed even then. */
void matcher_read(struct matcher *matcher, lua_State *lua, int index);
bool matcher_accepts(const struct matcher *matcher, const struct rules_case *subject);
void matcher_free(struct matcher *matcher);

#endif
