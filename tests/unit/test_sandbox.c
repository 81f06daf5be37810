#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/str.h"
#include "conf/pattern.h"
#include "conf/sandbox.h"

static int walk_end(lua_State *lua)
{
    str subject, pattern;
    subject.ptr = luaL_checklstring(lua, 1, &subject.len);
    pattern.ptr = luaL_checklstring(lua, 2, &pattern.len);
    lua_pushinteger(lua,
                    pattern_match_end(subject, (size_t)luaL_checkinteger(lua, 3) - 1, pattern));
    return 1;
}

static int run_source(lua_State *lua)
{
    lua_register(lua, "walk_end", walk_end);
    sandbox_load(lua, "test", str_of(sandbox_owner(lua)));
    lua_call(lua, 0, 0);
    return 0;
}

/* `expected` is part of the error, or NULL for none. */
static void run(const char *source, const char *expected)
{
    struct escrow_err err = {""};
    lua_State *lua = sandbox_open((void *)source);
    int result = sandbox_run(lua, run_source, &err);
    sandbox_close(&lua);
    if (expected ? !strstr(err.text, expected) : result < 0)
        fail_msg("%s\ngave: %s", source, err.text);
}

static void offers_only_the_listed_globals(void **state)
{
    (void)state;
    run("local names = {} for name in pairs(_ENV) do names[#names + 1] = name end "
        "table.sort(names) assert(not ('').dump) error(table.concat(names, ' ') .. '.')",
        ": array assert error ipairs math next null pairs pcall select string table tonumber "
        "tostring type utf8 walk_end.");
}

static void stops_whatever_runs_long(void **state)
{
    (void)state;
#define HUGE_BORDER "local t = {} for i = 61, 0, -1 do t[1 << i] = 1 end assert(#t > 1e9) "
    static const char *const sources[] = {
        "while true do end",
        "local function f() while true do pcall(f) end end f()",
        "string.rep('', 1e15)",
        "table.move({}, 1, math.maxinteger - 1, 2)",
        (HUGE_BORDER "table.insert(t, 1, 1)"),
        (HUGE_BORDER "table.remove(t, 1)"),
        "('a'):rep(40):find(('a?'):rep(40) .. ('a'):rep(40) .. 'b')",
        "('a'):rep(1e4):match('.-.-.-.-b')",
        "('a'):rep(1e5):gsub('(a*)%1b', '')",
        "for _ in ('('):rep(1e6):gmatch('%b()') do end",
        "pcall(string.find, ('a'):rep(1e7), ('a'):rep(1e6) .. 'b', 1, true)",
        "local s = ('a'):rep(1e6) while true do s:upper() end",
        "local a, b = ('a'):rep(1e6), ('a'):rep(1e6) while a <= b do end",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        run(sources[i], "ran too long");
}

static void stops_whatever_takes_much_memory(void **state)
{
    (void)state;
    run("local s = 'x' while true do s = s .. s end", "too much memory");
    run("while true do pcall(string.rep, ('x'):rep(1000), 1e6) end", "too much memory");
}

static void leaves_honest_work_alone(void **state)
{
    (void)state;
    run("local text = ('some words, 12 '):rep(2e4) local count = 0 "
        "for _ in text:gmatch('%a+') do count = count + 1 end assert(count == 4e4) "
        "assert(#text:gsub('%s+', '') == 24e4 and text:match('^%s*(.-)%s*$'):find('12', -2)) "
        "local t = {} for i = 1, 1e4 do table.insert(t, -i) end table.sort(t) "
        "assert(select(2, pcall(error, 'caught')) == 'caught')",
        NULL);
}

static void the_pattern_walk_agrees_with_lua(void **state)
{
    (void)state;
    run("math.randomseed(1) "
        "local parts = { 'a', 'b', '.', '%a', '%D', '[ab]', '[^a]', '[]a-c]', '[%d-]', '*', '+', "
        "'-',"
        " '?', '(', ')', '()', '%1', '%b()', '%f[a]', '%f[%z]', '$', '%', '[', '%(', '1' } "
        "local bytes, matched = { 'a', 'a', 'b', '1', '(', ')', '-', ']' }, 0 "
        "local function some(from, count) local text = '' "
        " for _ = 1, count do text = text .. from[math.random(#from)] end return text end "
        "for _ = 1, 20000 do "
        " local subject, pattern = some(bytes, math.random(0, 8)), some(parts, math.random(0, 5)) "
        " local start = math.random(#subject + 1) "
        " local valid, _, last = pcall(string.find, subject, '^' .. pattern, start) "
        " local walked = walk_end(subject, pattern, start) "
        " assert(not valid or walked == (last or -1), pattern .. ' on ' .. subject) "
        " matched = matched + (last and 1 or 0) "
        "end assert(matched > 1000)",
        NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(offers_only_the_listed_globals),
        cmocka_unit_test(stops_whatever_runs_long),
        cmocka_unit_test(stops_whatever_takes_much_memory),
        cmocka_unit_test(leaves_honest_work_alone),
        cmocka_unit_test(the_pattern_walk_agrees_with_lua),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
