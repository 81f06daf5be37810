/* What a rule's function takes and gives: the failure and the decisions. Calls may longjmp. */
#ifndef RULES_API_H
#define RULES_API_H

#include "conf/sandbox.h"
#include "rules/rules.h"

/* Defines retry, resend, hold and drop. */
void api_open(lua_State *lua);
/* Pushes the failure, without its `doc`. */
void api_push_failure(lua_State *lua, const struct rules_case *subject);
/*
 * Reads what a rule returned, which is on top: false for nothing, and raises on nonsense. The
 * decision's strings live as long as that value.
 */
bool api_read_decision(lua_State *lua, struct rules_decision *decision_out);

#endif
