#include "rules/convert.h"

#include <math.h>

#include "base/real.h"

#define EXACT "exact number"

/* Its address is the registry key of a table: float -> its text, table -> its span. */
static const char memo_key;

/* ---- Exact numbers: a userdata that is their terminated text ---- */

static lua_Number operand(lua_State *lua, int index)
{
    const char *digits = luaL_testudata(lua, index, EXACT);
    return digits ? strtod(digits, NULL) : luaL_checknumber(lua, index);
}

static int exact_arithmetic(lua_State *lua)
{
    int operation = (int)lua_tointeger(lua, lua_upvalueindex(1));
    lua_pushnumber(lua, operand(lua, 1));
    if (operation != LUA_OPUNM)
        lua_pushnumber(lua, operand(lua, 2));
    lua_arith(lua, operation);
    return 1;
}

/* Big IDs that differ in their last digits are one float, so whole numbers compare as text. */
static int exact_order(lua_State *lua)
{
    const char *a = luaL_testudata(lua, 1, EXACT), *b = luaL_testudata(lua, 2, EXACT);
    lua_Number x = operand(lua, 1), y = operand(lua, 2);
    if (x != y || !a || !b || strpbrk(a, "eE") || strpbrk(b, "eE"))
        return (x > y) - (x < y);
    size_t a_whole = strcspn(a, "."), b_whole = strcspn(b, ".");
    int order = a_whole == b_whole ? strcmp(a, b) : a_whole > b_whole ? 1 : -1;
    return *a == '-' ? -order : order;
}

static int exact_less(lua_State *lua)
{
    lua_pushboolean(lua, exact_order(lua) < 0);
    return 1;
}

static int exact_at_most(lua_State *lua)
{
    lua_pushboolean(lua, exact_order(lua) <= 0);
    return 1;
}

static int exact_equal(lua_State *lua)
{
    const char *a = luaL_testudata(lua, 1, EXACT), *b = luaL_testudata(lua, 2, EXACT);
    lua_pushboolean(lua, a && b && strcmp(a, b) == 0);
    return 1;
}

static int exact_text(lua_State *lua)
{
    lua_pushstring(lua, luaL_checkudata(lua, 1, EXACT));
    return 1;
}

static int exact_concat(lua_State *lua)
{
    luaL_tolstring(lua, 1, NULL);
    luaL_tolstring(lua, 2, NULL);
    lua_concat(lua, 2);
    return 1;
}

void convert_open(lua_State *lua)
{
    static const luaL_Reg methods[] = {{"__lt", exact_less},       {"__le", exact_at_most},
                                       {"__eq", exact_equal},      {"__tostring", exact_text},
                                       {"__concat", exact_concat}, {NULL, NULL}};
    static const struct {
        const char *name;
        int operation;
    } operators[] = {{"__add", LUA_OPADD}, {"__sub", LUA_OPSUB},   {"__mul", LUA_OPMUL},
                     {"__div", LUA_OPDIV}, {"__idiv", LUA_OPIDIV}, {"__mod", LUA_OPMOD},
                     {"__pow", LUA_OPPOW}, {"__unm", LUA_OPUNM}};
    luaL_newmetatable(lua, EXACT);
    luaL_setfuncs(lua, methods, 0);
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
        lua_pushinteger(lua, operators[i].operation);
        lua_pushcclosure(lua, exact_arithmetic, 1);
        lua_setfield(lua, -2, operators[i].name);
    }
    lua_pop(lua, 1);
}

/* Whether a float says all that these digits say. */
static bool fits_float(const char *text, double value)
{
    char digits[18], printed[REAL_BYTES];
    int count = 0, significant = 0;
    for (const char *c = text; *c && *c != 'e' && *c != 'E'; c++) {
        if (*c < '0' || (*c == '0' && !count))
            continue;
        if (count < 17)
            digits[count] = *c;
        count++;
        significant = *c == '0' ? significant : count;
    }
    if (!significant)
        return true;
    if (!isnormal(value) || significant > 17 || !strpbrk(text, ".eE"))
        return false;
    if (significant <= 15)
        return true;
    real_digits(value, significant, printed);
    return strncmp(printed, digits, (size_t)significant) == 0;
}

/* ---- The memo ---- */

/* Pops a value and keeps it under the key beneath it, which stays. */
static void remember(lua_State *lua)
{
    struct binding *binding = sandbox_owner(lua);
    if (!binding->remembers) {
        lua_newtable(lua);
        lua_rawsetp(lua, LUA_REGISTRYINDEX, &memo_key);
        binding->remembers = true;
    }
    lua_rawgetp(lua, LUA_REGISTRYINDEX, &memo_key);
    lua_pushvalue(lua, -3);
    lua_pushvalue(lua, -3);
    lua_rawset(lua, -3);
    lua_pop(lua, 2);
}

/* How the float or table on top was written, or the absent span. */
static struct escrow_str recall(lua_State *lua)
{
    struct escrow_str span = ESCROW_NONE;
    if (!((struct binding *)sandbox_owner(lua))->remembers)
        return span;
    lua_rawgetp(lua, LUA_REGISTRYINDEX, &memo_key);
    lua_pushvalue(lua, -2);
    if (lua_rawget(lua, -2) == LUA_TUSERDATA)
        span = *(struct escrow_str *)lua_touserdata(lua, -1);
    else
        span.ptr = lua_tolstring(lua, -1, &span.len);
    lua_pop(lua, 2);
    return span;
}

void convert_forget(lua_State *lua)
{
    struct binding *binding = sandbox_owner(lua);
    if (!binding->remembers)
        return;
    lua_pushboolean(lua, false);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, &memo_key);
    binding->remembers = false;
}

/* ---- From JSON ---- */

static struct escrow_str string_text(struct binding *binding, struct escrow_str span)
{
    if (!memchr(span.ptr, '\\', span.len))
        return (struct escrow_str){span.ptr + 1, span.len - 2};
    binding->text.len = 0;
    binding->host->text(span, &binding->text);
    return escrow_buf_str(&binding->text);
}

static const char *terminated(struct binding *binding, struct escrow_str span)
{
    binding->text.len = 0;
    escrow_buf_add(&binding->text, span);
    escrow_buf_add_char(&binding->text, '\0');
    return binding->text.ptr;
}

static void push_number(lua_State *lua, struct binding *binding, struct escrow_str span)
{
    int64_t whole;
    if (binding->host->to_int(span, &whole) && !escrow_str_is(span, "-0")) {
        lua_pushinteger(lua, whole);
        return;
    }
    const char *text = terminated(binding, span);
    double value = strtod(text, NULL);
    if (fits_float(text, value)) {
        lua_pushnumber(lua, value);
        binding_push_text(lua, span);
        remember(lua);
    } else {
        memcpy(lua_newuserdatauv(lua, span.len + 1, 0), text, span.len + 1);
        luaL_setmetatable(lua, EXACT);
    }
}

static void push_scalar(lua_State *lua, struct binding *binding, struct escrow_str span)
{
    switch (escrow_kind_of(span)) {
    case ESCROW_STRING:
        binding_push_text(lua, string_text(binding, span));
        break;
    case ESCROW_NUMBER:
        push_number(lua, binding, span);
        break;
    case ESCROW_BOOL:
        lua_pushboolean(lua, *span.ptr == 't');
        break;
    case ESCROW_NULL:
        sandbox_push_null(lua);
        break;
    default:
        lua_pushnil(lua);
    }
}

/* A raw member name with its quotes. */
static struct escrow_str name_span(struct escrow_str name)
{
    return (struct escrow_str){name.ptr - 1, name.len + 2};
}

static void descend(lua_State *lua, int depth)
{
    if (depth > SANDBOX_MAX_DEPTH)
        luaL_error(lua, "a value is nested more than %d deep, or holds itself", SANDBOX_MAX_DEPTH);
    luaL_checkstack(lua, 12, NULL);
}

static void push_next(lua_State *lua, struct binding *binding, struct escrow_scan *scan, int depth)
{
    const struct escrow_host *host = binding->host;
    const char *start = scan->at;
    descend(lua, depth);
    sandbox_charge(lua, 4);
    if (host->scan_enter(scan, '[')) {
        lua_newtable(lua);
        sandbox_mark_list(lua);
        for (lua_Integer i = 1; host->scan_element(scan); i++) {
            push_next(lua, binding, scan, depth + 1);
            lua_rawseti(lua, -2, i);
        }
    } else if (host->scan_enter(scan, '{')) {
        lua_newtable(lua);
        for (struct escrow_str name; host->scan_member(scan, &name);) {
            push_scalar(lua, binding, name_span(name));
            lua_pushvalue(lua, -1);
            /* Of members with one name the first counts, as in a path. */
            if (lua_rawget(lua, -3) == LUA_TNIL) {
                lua_pop(lua, 1);
                push_next(lua, binding, scan, depth + 1);
            } else {
                host->scan_value(scan);
            }
            lua_rawset(lua, -3);
        }
    } else {
        push_scalar(lua, binding, host->scan_value(scan));
        return;
    }
    *(struct escrow_str *)lua_newuserdatauv(lua, sizeof(struct escrow_str), 0) =
        (struct escrow_str){start, (size_t)(scan->at - start)};
    remember(lua);
}

void convert_push(lua_State *lua, struct escrow_str span)
{
    struct binding *binding = sandbox_owner(lua);
    if (escrow_kind_of(span) != ESCROW_ARRAY && escrow_kind_of(span) != ESCROW_OBJECT) {
        push_scalar(lua, binding, span);
        return;
    }
    /* The tables' spans must outlive edits, so they point into a copy that the memo keeps. */
    span.ptr = lua_pushlstring(lua, span.ptr, span.len);
    lua_pushlightuserdata(lua, (void *)span.ptr);
    lua_insert(lua, -2);
    remember(lua);
    lua_pop(lua, 1);
    struct escrow_scan scan = escrow_scan_of(span);
    push_next(lua, binding, &scan, 0);
}

/* ---- To JSON. `was` is the span that stood in the same place, whose bytes serve if equal ---- */

static void add_value(lua_State *lua, struct binding *binding, struct escrow_str was, int depth);

static void add_string(lua_State *lua, struct binding *binding, struct escrow_str was)
{
    struct escrow_str text;
    text.ptr = lua_tolstring(lua, -1, &text.len);
    if (was.ptr && escrow_kind_of(was) == ESCROW_STRING &&
        binding->host->name_is((struct escrow_str){was.ptr + 1, was.len - 2}, text))
        escrow_buf_add(&binding->json, was);
    else if (binding->host->is_utf8(text))
        binding->host->quote(text, &binding->json);
    else
        luaL_error(lua, "a string is not valid UTF-8; was it cut within a character?");
}

static bool spells(struct binding *binding, struct escrow_str span, double value)
{
    if (!span.ptr || escrow_kind_of(span) != ESCROW_NUMBER)
        return false;
    const char *text = terminated(binding, span);
    double other = strtod(text, NULL);
    return other == value && fits_float(text, other);
}

static void add_float(lua_State *lua, struct binding *binding, struct escrow_str was)
{
    double value = lua_tonumber(lua, -1);
    char text[REAL_BYTES];
    if (!isfinite(value))
        luaL_error(lua, "JSON has no NaN or infinity");
    struct escrow_str span = spells(binding, was, value) ? was : recall(lua);
    if (!span.ptr)
        span = (struct escrow_str){text, real_text(value, false, REAL_FRACTION, text)};
    sandbox_charge(lua, 50);
    escrow_buf_add(&binding->json, span);
}

static void add_list(lua_State *lua, struct binding *binding, lua_Integer count, int depth)
{
    const struct escrow_host *host = binding->host;
    struct escrow_scan old = escrow_scan_of(recall(lua));
    bool more = host->scan_enter(&old, '[');
    escrow_buf_add_char(&binding->json, '[');
    for (lua_Integer i = 1; i <= count; i++) {
        if (i > 1)
            escrow_buf_add_char(&binding->json, ',');
        more = more && host->scan_element(&old);
        lua_rawgeti(lua, -1, i);
        add_value(lua, binding, more ? host->scan_value(&old) : ESCROW_NONE, depth + 1);
        lua_pop(lua, 1);
    }
    escrow_buf_add_char(&binding->json, ']');
}

/* Pops a key and writes its member, unless the table at `done` has it or the object does not. */
static void add_member(lua_State *lua, struct binding *binding, int done,
                       struct escrow_str old_name, struct escrow_str was, int depth)
{
    int key = lua_gettop(lua);
    lua_pushvalue(lua, key);
    if (lua_rawget(lua, done) == LUA_TNIL) {
        lua_pushvalue(lua, key);
        sandbox_get_key(lua, done - 1);
    }
    if (lua_gettop(lua) == key + 2 && !lua_isnil(lua, -1)) {
        if (binding->json.ptr[binding->json.len - 1] != '{')
            escrow_buf_add_char(&binding->json, ',');
        lua_pushvalue(lua, key);
        add_string(lua, binding, old_name);
        lua_pushboolean(lua, true);
        lua_rawset(lua, done);
        escrow_buf_add_char(&binding->json, ':');
        add_value(lua, binding, was, depth + 1);
    }
    lua_settop(lua, key - 1);
}

/* The members that were read keep their order, and new ones follow, sorted. */
static void add_object(lua_State *lua, struct binding *binding, int depth)
{
    const struct escrow_host *host = binding->host;
    struct escrow_scan old = escrow_scan_of(recall(lua));
    lua_newtable(lua);
    int done = lua_gettop(lua);
    escrow_buf_add_char(&binding->json, '{');
    bool was_object = host->scan_enter(&old, '{');
    for (struct escrow_str name; was_object && host->scan_member(&old, &name);) {
        push_scalar(lua, binding, name_span(name));
        add_member(lua, binding, done, name_span(name), host->scan_value(&old), depth);
    }
    lua_Integer count = sandbox_push_keys(lua, done - 1);
    for (lua_Integer i = 1; i <= count; i++) {
        lua_rawgeti(lua, -1, i);
        add_member(lua, binding, done, ESCROW_NONE, ESCROW_NONE, depth);
    }
    escrow_buf_add_char(&binding->json, '}');
    lua_pop(lua, 2);
}

static void add_value(lua_State *lua, struct binding *binding, struct escrow_str was, int depth)
{
    struct escrow_buf *out = &binding->json;
    const char *digits;
    if (lua_type(lua, -1) == LUA_TSTRING) {
        add_string(lua, binding, was);
    } else if (lua_isinteger(lua, -1)) {
        binding->host->add_int(lua_tointeger(lua, -1), out);
    } else if (lua_type(lua, -1) == LUA_TNUMBER) {
        add_float(lua, binding, was);
    } else if (lua_isboolean(lua, -1)) {
        escrow_buf_add(out, lua_toboolean(lua, -1) ? ESCROW_STR("true") : ESCROW_STR("false"));
    } else if (sandbox_is_null(lua, -1)) {
        escrow_buf_add(out, ESCROW_STR("null"));
    } else if (lua_istable(lua, -1)) {
        descend(lua, depth);
        sandbox_charge(lua, 16 + (lua_Integer)recall(lua).len / 64);
        lua_Integer count = sandbox_list_length(lua, -1);
        if (count < 0)
            add_object(lua, binding, depth);
        else
            add_list(lua, binding, count, depth);
    } else if ((digits = luaL_testudata(lua, -1, EXACT))) {
        escrow_buf_add(out, (struct escrow_str){digits, strlen(digits)});
    } else {
        luaL_error(lua, "a document cannot hold a %s", luaL_typename(lua, -1));
    }
    if (out->len > (size_t)SANDBOX_MAX_MIB << 20)
        luaL_error(lua, "a value takes more than %d MiB as JSON", SANDBOX_MAX_MIB);
}

struct escrow_str convert_json(lua_State *lua)
{
    struct binding *binding = sandbox_owner(lua);
    binding->json.len = 0;
    add_value(lua, binding, ESCROW_NONE, 0);
    return escrow_buf_str(&binding->json);
}
