/* The lua filter: a user's function, on the document and in the sandbox that rules have. */
#include <errno.h>
#include <escrow.h>

#include "lua/library.h"

#define VERDICT "verdict"

struct filter {
    struct library library;
    lua_State *lua;
    const char *path;
    struct escrow_buf source;
    int function, document, record; /* in the registry */
    /* While it runs. */
    struct escrow_change *change;
    struct escrow_err *err;
    int verdict;
};

static int make_verdict(lua_State *lua, int verdict, const char *otherwise)
{
    const char *why = luaL_optstring(lua, 1, otherwise);
    *(int *)lua_newuserdatauv(lua, sizeof verdict, 1) = verdict;
    luaL_setmetatable(lua, VERDICT);
    lua_pushstring(lua, why);
    lua_setiuservalue(lua, -2, 1);
    return 1;
}

static int drop(lua_State *lua)
{
    return make_verdict(lua, ESCROW_DROP, "a lua filter dropped it");
}

static int fail(lua_State *lua)
{
    return make_verdict(lua, ESCROW_FAIL, "a lua filter failed it");
}

static const struct escrow_record *current_record(lua_State *lua)
{
    struct filter *filter = sandbox_owner(lua);
    return host->record(filter->change);
}

static int record_header(lua_State *lua)
{
    struct escrow_str name;
    name.ptr = luaL_checklstring(lua, 2, &name.len);
    binding_push_text(lua, host->header(current_record(lua), name));
    return 1;
}

/* Looked up on demand, so that a function that ignores the record does not pay for it. */
static int record_field(lua_State *lua)
{
    static const char *const names[] = {"topic", "partition", "offset", "time",
                                        "key",   "header",    NULL};
    const struct escrow_record *record = current_record(lua);
    const char *name = names[luaL_checkoption(lua, 2, NULL, names)];
    if (strcmp(name, "topic") == 0)
        binding_push_text(lua, record->topic);
    else if (strcmp(name, "partition") == 0)
        lua_pushinteger(lua, record->partition);
    else if (strcmp(name, "offset") == 0)
        lua_pushinteger(lua, record->offset);
    else if (strcmp(name, "time") == 0)
        lua_pushinteger(lua, record->time_ms);
    else if (strcmp(name, "key") == 0)
        binding_push_text(lua, record->key);
    else
        lua_pushcfunction(lua, record_header);
    return 1;
}

static int load(lua_State *lua)
{
    struct filter *filter = sandbox_owner(lua);
    luaL_newmetatable(lua, VERDICT);
    lua_register(lua, "drop", drop);
    lua_register(lua, "fail", fail);
    library_open(lua);
    binding_push_document(lua);
    filter->document = luaL_ref(lua, LUA_REGISTRYINDEX);

    lua_newuserdatauv(lua, 0, 0);
    luaL_newmetatable(lua, "record");
    lua_pushcfunction(lua, record_field);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
    filter->record = luaL_ref(lua, LUA_REGISTRYINDEX);

    sandbox_load(lua, filter->path, escrow_buf_str(&filter->source));
    lua_call(lua, 0, 1);
    if (!lua_isfunction(lua, -1))
        return luaL_error(lua, "it must return a function: return function(doc, record) ... end");
    filter->function = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}

static int call(lua_State *lua)
{
    struct filter *filter = sandbox_owner(lua);
    binding_begin(lua, filter->change);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, filter->function);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, filter->document);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, filter->record);
    lua_call(lua, 2, 1);
    filter->verdict = ESCROW_KEEP;
    if (lua_isnil(lua, -1))
        return 0;
    const int *verdict = luaL_testudata(lua, -1, VERDICT);
    if (!verdict)
        return luaL_error(lua, "the function returned a %s; return drop(), fail() or nothing",
                          luaL_typename(lua, -1));
    filter->verdict = *verdict;
    lua_getiuservalue(lua, -1, 1);
    escrow_say(filter->err, "%s", lua_tostring(lua, -1));
    return 0;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct filter *filter = self;
    filter->change = change;
    filter->err = err;
    return sandbox_run(filter->lua, call, err) < 0 ? ESCROW_FAIL : filter->verdict;
}

static int read_source(const char *path, struct escrow_buf *out, struct escrow_err *err)
{
    FILE *file = fopen(path, "rbe");
    size_t room = SANDBOX_MAX_SOURCE_BYTES + 1;
    if (file)
        out->len = fread(escrow_buf_reserve(out, room), 1, room, file);
    int fault = !file || ferror(file) ? errno : out->len == room ? EFBIG : 0;
    if (file)
        fclose(file);
    return fault ? escrow_fail(err, "%s", strerror(fault)) : 0;
}

static void close_filter(void *self)
{
    struct filter *filter = self;
    sandbox_close(&filter->lua);
    library_free(&filter->library);
    free(filter->source.ptr);
    free(filter);
}

static int open_filter(const struct escrow_host *table, const struct escrow_config *config,
                       void **self_out, struct escrow_err *err)
{
    const struct escrow_value *file = escrow_value_of(config, "file");
    const struct escrow_value *source = escrow_value_of(config, "source");
    if (file->given == source->given)
        return escrow_fail(err, "give exactly one of `file` and `source`");
    struct filter *filter = filter_new(table, sizeof *filter);
    filter->library.binding.host = table;
    filter->path = file->given ? file->text.ptr : "source";
    filter->lua = sandbox_open(filter);
    escrow_buf_add(&filter->source, source->text);
    if ((file->given && read_source(filter->path, &filter->source, err) < 0) ||
        host->names(config, escrow_buf_str(&filter->source), false, err) < 0 ||
        sandbox_run(filter->lua, load, err) < 0) {
        sandbox_name_file(filter->path, err);
        close_filter(filter);
        return -1;
    }
    *self_out = filter;
    return 0;
}

static const struct escrow_option options[] = {
    {.name = "file",
     .type = ESCROW_OPT_PATH,
     .flags = ESCROW_CODE,
     .help = "A Lua file that returns function(doc, record)."},
    {.name = "source", .type = ESCROW_OPT_STRING, .help = "The same, as text."},
    {0},
};

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "lua",
    .summary = "Runs a Lua function that edits, drops or fails the document.",
    .options = options,
    .open = open_filter,
    .close = close_filter,
    .apply = apply,
};
