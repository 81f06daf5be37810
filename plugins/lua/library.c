#include "lua/library.h"

#include "common/regex.h"

#define REGEX "regex"
#define COMPILED "compiled regexes"

enum {
    MAX_REGEXES = 1000, /* their code is outside the sandbox's memory */
    MAX_PATTERN_BYTES = 16384,
    COMPILING_STEPS = 5000
};

static str check_text(lua_State *lua, int argument)
{
    str text;
    text.ptr = luaL_checklstring(lua, argument, &text.len);
    sandbox_charge(lua, (lua_Integer)text.len / 8);
    return text;
}

static str check_utf8(lua_State *lua, int argument)
{
    str text = check_text(lua, argument);
    luaL_argcheck(lua, host->is_utf8(text), argument, "it is not UTF-8");
    return text;
}

/* ---- Regular expressions ---- */

/* Pushes the table in which regex() finds those that it has compiled, while they are alive. */
static void push_compiled(lua_State *lua)
{
    if (luaL_getsubtable(lua, LUA_REGISTRYINDEX, COMPILED))
        return;
    lua_createtable(lua, 0, 1);
    lua_pushliteral(lua, "v");
    lua_setfield(lua, -2, "__mode");
    lua_setmetatable(lua, -2);
}

static int make_regex(lua_State *lua)
{
    struct library *library = sandbox_owner(lua);
    struct escrow_err err;
    str pattern = check_utf8(lua, 1);
    luaL_argcheck(lua, pattern.len <= MAX_PATTERN_BYTES, 1, "it is longer than 16 KiB");
    push_compiled(lua);
    lua_pushvalue(lua, 1);
    if (lua_rawget(lua, -2) != LUA_TNIL)
        return 1;
    lua_pop(lua, 1);
    sandbox_charge(lua, COMPILING_STEPS + 10 * (lua_Integer)pattern.len);
    if (library->regexes >= MAX_REGEXES)
        lua_gc(lua, LUA_GCCOLLECT);
    if (library->regexes >= MAX_REGEXES)
        return luaL_error(lua, "it keeps more than %d regular expressions", MAX_REGEXES);
    struct regex *regex = lua_newuserdatauv(lua, sizeof *regex, 1);
    *regex = (struct regex){0};
    luaL_setmetatable(lua, REGEX);
    library->regexes++;
    lua_pushvalue(lua, 1);
    lua_setiuservalue(lua, -2, 1); /* which `regex` borrows */
    if (regex_open(regex, pattern, DIALECT_JAVA, &err) < 0)
        return luaL_error(lua, "%s", err.text);
    lua_pushvalue(lua, 1);
    lua_pushvalue(lua, -2);
    lua_rawset(lua, -4);
    return 1;
}

static int collect_regex(lua_State *lua)
{
    struct library *library = sandbox_owner(lua);
    regex_free(lua_touserdata(lua, 1));
    library->regexes--;
    return 0;
}

static struct regex *start_search(lua_State *lua)
{
    struct regex *regex = luaL_checkudata(lua, 1, REGEX);
    regex_start(regex, check_utf8(lua, 2));
    return regex;
}

static bool find_next(lua_State *lua, struct regex *regex)
{
    struct escrow_err err;
    int64_t steps = regex->searcher.steps_left;
    int found = regex_find(regex, &err);
    /* A search that failed has run long, and pcall must not make that free. */
    sandbox_charge(lua, found < 0 ? SANDBOX_MAX_STEPS / 2
                                  : 10 + (steps - regex->searcher.steps_left) / 16);
    if (found < 0)
        luaL_error(lua, "%s", err.text);
    return found;
}

static void push_match(lua_State *lua, const struct regex *regex)
{
    lua_createtable(lua, (int)regex->group_count, 1 + (int)regex->name_count);
    for (uint32_t i = 0; i <= regex->group_count; i++) {
        binding_push_text(lua, regex_group(regex, i));
        lua_rawseti(lua, -2, i);
    }
    for (size_t i = 0; i < regex->name_count; i++) {
        binding_push_text(lua, regex->names[i].name);
        lua_rawgeti(lua, -2, regex->names[i].number);
        lua_rawset(lua, -3);
    }
}

static int match_first(lua_State *lua)
{
    struct regex *regex = start_search(lua);
    if (find_next(lua, regex))
        push_match(lua, regex);
    else
        lua_pushnil(lua);
    return 1;
}

static int match_all(lua_State *lua)
{
    struct regex *regex = start_search(lua);
    lua_newtable(lua);
    for (lua_Integer i = 1; find_next(lua, regex); i++) {
        push_match(lua, regex);
        lua_rawseti(lua, -2, i);
    }
    return 1;
}

/* Pushes what the function, the third argument, gives for the match. It may use this regex too. */
static void call_replacer(lua_State *lua, struct regex *regex)
{
    const struct regex place = *regex;
    lua_pushvalue(lua, 3);
    push_match(lua, regex);
    lua_call(lua, 1, 1);
    if (!lua_isstring(lua, -1))
        luaL_error(lua, "the function gave a %s to replace a match with", luaL_typename(lua, -1));
    regex->subject = place.subject;
    regex->form = place.form;
    regex->next = place.next;
    regex->searcher.steps_left = place.searcher.steps_left;
}

static int replace_all(lua_State *lua)
{
    struct regex *regex = start_search(lua);
    str text = regex->subject;
    luaL_Buffer out;
    luaL_argexpected(lua, lua_isstring(lua, 3) || lua_isfunction(lua, 3), 3, "string or function");
    luaL_buffinit(lua, &out);
    const char *copied = text.ptr;
    while (find_next(lua, regex)) {
        str match = regex_group(regex, 0);
        luaL_addlstring(&out, copied, (size_t)(match.ptr - copied));
        copied = match.ptr + match.len;
        if (lua_isfunction(lua, 3))
            call_replacer(lua, regex);
        else
            lua_pushvalue(lua, 3);
        luaL_addvalue(&out);
    }
    luaL_addlstring(&out, copied, (size_t)(text.ptr + text.len - copied));
    luaL_pushresult(&out);
    return 1;
}

static int split(lua_State *lua)
{
    struct regex *regex = start_search(lua);
    const char *start = regex->subject.ptr, *end = start + regex->subject.len;
    lua_Integer count = 0;
    lua_newtable(lua);
    while (find_next(lua, regex)) {
        str match = regex_group(regex, 0);
        if (!match.len && (match.ptr == start || match.ptr == end))
            continue;
        binding_push_text(lua, slice(start, match.ptr));
        lua_rawseti(lua, -2, ++count);
        start = match.ptr + match.len;
    }
    binding_push_text(lua, slice(start, end));
    lua_rawseti(lua, -2, ++count);
    return 1;
}

/* ---- Dates. Both functions take a value, then optionally a Java pattern and a zone. ---- */

static const struct pattern *check_pattern(lua_State *lua, struct cached_pattern *cached,
                                           unsigned use, const char *otherwise)
{
    struct escrow_err err;
    bool given = !lua_isnoneornil(lua, 2);
    str source = given ? check_utf8(lua, 2) : (str){otherwise, strlen(otherwise)};
    if (given && cached->valid && str_equal(source, escrow_buf_str(&cached->source)))
        return &cached->pattern;
    luaL_argcheck(lua, source.len <= MAX_PATTERN_BYTES, 2, "it is longer than 16 KiB");
    pattern_free(&cached->pattern);
    cached->pattern = (struct pattern){0};
    cached->valid = false;
    cached->source.len = 0;
    escrow_buf_add(&cached->source, source);
    if (pattern_parse(&cached->pattern, terminated(&cached->source),
                      given ? use : use | PATTERN_BUILT_IN, &err) != 0)
        luaL_argerror(lua, 2, err.text);
    cached->valid = given;
    return &cached->pattern;
}

static struct place check_zone(lua_State *lua, struct library *library)
{
    struct place place = {0};
    if (!lua_isnoneornil(lua, 3) && !zones_find(&library->zones, check_text(lua, 3), &place))
        luaL_argerror(lua, 3, "it is no offset, and no zone in /usr/share/zoneinfo");
    return place;
}

static int parse_date(lua_State *lua)
{
    struct library *library = sandbox_owner(lua);
    struct moment moment = {0};
    str text = check_text(lua, 1);
    const struct pattern *pattern =
        check_pattern(lua, &library->reading, PATTERN_READ, "uuuu-MM-dd['T'HH:mm[:ss[f]][i]]");
    int64_t near_ms = library->binding.change ? host->record(library->binding.change)->time_ms : 0;
    if (!pattern_read(pattern, text, &library->zones, check_zone(lua, library), near_ms, &moment)) {
        lua_pushnil(lua);
        return 1;
    }
    if (moment.year_assumed && library->binding.change)
        host->depends(library->binding.change, ESCROW_ON_CLOCK);
    lua_pushinteger(lua, moment.time_s * 1000 + moment.nanos / 1000000);
    return 1;
}

static int format_date(lua_State *lua)
{
    struct library *library = sandbox_owner(lua);
    lua_Integer ms = luaL_checkinteger(lua, 1), within = (ms % 1000 + 1000) % 1000;
    struct moment moment = {.time_s = ms / 1000 - (ms < 0 && within), .nanos = within * 1000000};
    const struct pattern *pattern =
        check_pattern(lua, &library->writing, PATTERN_WRITE, "uuuu-MM-dd'T'HH:mm:ss.SSSXXX");
    library->scratch.len = 0;
    if (!pattern_write(pattern, moment, check_zone(lua, library), &library->scratch))
        return luaL_argerror(lua, 1, "it is outside the years 1 to 9999");
    binding_push_text(lua, escrow_buf_str(&library->scratch));
    return 1;
}

/* ---- Hashes ---- */

static int hash(lua_State *lua)
{
    static const char *const names[] = {"md5", "sha1", "sha256", "sha512", NULL};
    struct library *library = sandbox_owner(lua);
    struct escrow_err err;
    int which = luaL_checkoption(lua, 1, NULL, names);
    struct digest *digest = &library->digests[which];
    str bytes = check_text(lua, 2);
    if (!digest->context && digest_open(digest, names[which], &err) < 0) {
        digest_free(digest);
        *digest = (struct digest){0};
        return luaL_error(lua, "%s", err.text);
    }
    unsigned char sum[EVP_MAX_MD_SIZE];
    char hex[2 * sizeof sum];
    unsigned len;
    if (!EVP_Digest(bytes.ptr, bytes.len, sum, &len, digest->method, NULL))
        abort(); /* out of memory */
    for (unsigned i = 0; i < 2 * len; i++)
        hex[i] = "0123456789abcdef"[sum[i / 2] >> (i % 2 ? 0 : 4) & 15];
    lua_pushlstring(lua, hex, 2 * (size_t)len);
    return 1;
}

void library_open(lua_State *lua)
{
    static const luaL_Reg methods[] = {{"match", match_first},
                                       {"match_all", match_all},
                                       {"replace", replace_all},
                                       {"split", split},
                                       {NULL, NULL}};
    luaL_newmetatable(lua, REGEX);
    luaL_newlib(lua, methods);
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, collect_regex);
    lua_setfield(lua, -2, "__gc");
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "__metatable");
    lua_pop(lua, 1);
    lua_register(lua, "regex", make_regex);
    lua_register(lua, "parse_date", parse_date);
    lua_register(lua, "format_date", format_date);
    lua_register(lua, "hash", hash);
}

void library_free(struct library *library)
{
    struct cached_pattern *patterns[] = {&library->reading, &library->writing};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        pattern_free(&patterns[i]->pattern);
        free(patterns[i]->source.ptr);
    }
    for (size_t i = 0; i < COUNT_OF(library->digests); i++)
        digest_free(&library->digests[i]);
    zones_free(&library->zones);
    free(library->scratch.ptr);
    binding_free(&library->binding);
}
