#include "rules/rules.h"

#include "base/err.h"
#include "base/mem.h"
#include "rules/api.h"
#include "rules/binding.h"
#include "rules/matcher.h"
#include "json/offer.h"

enum {
    MAX_RULES = 1000,
    MAX_NAME_BYTES = 200
};

static const unsigned char policy_source[] = {
#include "rules/policy.inc"
};

struct rule {
    char *name;
    struct matcher matcher;
    int function; /* in the registry */
};

/* One file's rules. Each has a state of its own, so nothing a user's does can harm the policy. */
struct rulebook {
    struct binding binding;
    lua_State *lua;
    struct rule *rules;
    size_t count;
    int document, last_decision; /* in the registry */
    /* While loading. */
    const char *path;
    str source;
    /* While deciding. */
    const struct rule *rule;
    const struct rules_case *subject;
    struct rules_decision *decision;
    bool loaded, decided;
};

struct rules {
    char *path;
    struct rulebook *own, *policy; /* `own` is NULL without a path */
    struct escrow_err fault;
    struct buf why;
};

/* ---- The document, as the binding expects it of a plugin's host ---- */

/* Only ever called from a rule, so it may raise. */
static struct doc *doc_of(struct escrow_change *change)
{
    struct rulebook *book = (struct rulebook *)change;
    struct escrow_err err;
    if (!book->loaded && doc_load(book->subject->doc, book->subject->body, &err) < 0)
        luaL_error(book->lua, "the document cannot be read: %s", err.text);
    book->loaded = true;
    return book->subject->doc;
}

static str get_field(struct escrow_change *change, str path)
{
    return doc_get(doc_of(change), path);
}

static int set_field(struct escrow_change *change, str path, str json, struct escrow_err *err)
{
    return doc_set(doc_of(change), path, json, err);
}

static bool remove_field(struct escrow_change *change, str path)
{
    return doc_remove(doc_of(change), path);
}

static const struct escrow_host host = {
    .get = get_field,
    .set = set_field,
    .remove = remove_field,
    OFFER_JSON,
};

/* ---- Loading ---- */

static int declare_rule(lua_State *lua)
{
    struct rulebook *book = sandbox_owner(lua);
    int last = lua_gettop(lua);
    if (book->subject)
        return luaL_error(lua, "rule() cannot be called from a rule");
    if (lua_type(lua, 1) != LUA_TSTRING || !lua_isfunction(lua, last) ||
        last != (lua_istable(lua, 2) ? 3 : 2))
        return luaL_error(lua, "write rule(\"name\", { class = ... }, function(failure) ... end)");
    str name = str_of(lua_tostring(lua, 1));
    if (!name.len || name.len > MAX_NAME_BYTES || !span_is_utf8(name))
        return luaL_error(lua, "a rule's name is 1 to %d bytes of UTF-8", MAX_NAME_BYTES);
    if (book->count == MAX_RULES)
        return luaL_error(lua, "a file holds at most %d rules", MAX_RULES);
    for (size_t i = 0; i < book->count; i++)
        if (str_is(name, book->rules[i].name))
            return luaL_error(lua, "another rule is named \"%s\" too", name.ptr);

    book->rules = mem_resize(book->rules, book->count + 1, sizeof *book->rules);
    struct rule *rule = &book->rules[book->count++];
    *rule = (struct rule){.name = mem_text(name), .function = LUA_NOREF};
    if (last == 3)
        matcher_read(&rule->matcher, lua, 2);
    rule->function = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}

static int load(lua_State *lua)
{
    struct rulebook *book = sandbox_owner(lua);
    api_open(lua);
    lua_register(lua, "rule", declare_rule);
    binding_push_document(lua);
    book->document = luaL_ref(lua, LUA_REGISTRYINDEX);
    lua_newtable(lua);
    book->last_decision = luaL_ref(lua, LUA_REGISTRYINDEX);
    sandbox_load(lua, book->path, book->source);
    lua_call(lua, 0, 0);
    /* With half a matcher a rule would take failures that are not its own. */
    for (size_t i = 0; i < book->count; i++)
        if (book->rules[i].function == LUA_NOREF)
            return luaL_error(lua, "rule \"%s\" has a mistake in its matcher", book->rules[i].name);
    return 0;
}

static void rulebook_close(struct rulebook **book)
{
    if (!*book)
        return;
    sandbox_close(&(*book)->lua);
    binding_free(&(*book)->binding);
    for (size_t i = 0; i < (*book)->count; i++) {
        free((*book)->rules[i].name);
        matcher_free(&(*book)->rules[i].matcher);
    }
    free((*book)->rules);
    free(*book);
    *book = NULL;
}

static struct rulebook *rulebook_open(const char *path, str source, struct escrow_err *err)
{
    struct rulebook *book = mem_zalloc(1, sizeof *book);
    book->binding.host = &host;
    book->path = path;
    book->source = source;
    book->lua = sandbox_open(book);
    if (sandbox_run(book->lua, load, err) == 0)
        return book;
    sandbox_name_file(path, err);
    rulebook_close(&book);
    return NULL;
}

int rules_reload(struct rules *rules, struct escrow_err *err)
{
    if (!rules->path)
        return 0;
    struct buf source = {0};
    struct rulebook *book = NULL;
    if (buf_add_file(&source, rules->path, SANDBOX_MAX_SOURCE_BYTES, err) == 0)
        book = rulebook_open(rules->path, buf_str(&source), err);
    buf_free(&source);
    if (!book)
        return -1;
    rulebook_close(&rules->own);
    rules->own = book;
    return 0;
}

struct rules *rules_open(const char *path, struct escrow_err *err)
{
    struct rules *rules = mem_zalloc(1, sizeof *rules);
    rules->path = path ? mem_text(str_of(path)) : NULL;
    rules->policy =
        rulebook_open("policy.lua", (str){(const char *)policy_source, sizeof policy_source}, err);
    if (!rules->policy || rules_reload(rules, err) < 0)
        rules_close(&rules);
    return rules;
}

void rules_close(struct rules **rules)
{
    if (!*rules)
        return;
    rulebook_close(&(*rules)->own);
    rulebook_close(&(*rules)->policy);
    buf_free(&(*rules)->why);
    free((*rules)->path);
    free(*rules);
    *rules = NULL;
}

/* ---- Deciding ---- */

static int call_rule(lua_State *lua)
{
    struct rulebook *book = sandbox_owner(lua);
    const struct rules_case *subject = book->subject;
    bool has_doc = subject->body.ptr && subject->doc && !subject->is_delete;
    binding_begin(lua, has_doc ? (struct escrow_change *)book : NULL);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, book->rule->function);
    api_push_failure(lua, subject);
    if (has_doc) {
        lua_rawgeti(lua, LUA_REGISTRYINDEX, book->document);
        lua_setfield(lua, -2, "doc");
    }
    lua_call(lua, 1, 1);
    book->decided = api_read_decision(lua, book->decision);
    if (!book->decided)
        return 0;
    lua_rawseti(lua, LUA_REGISTRYINDEX, book->last_decision);
    bool edited = book->loaded && doc_edited(subject->doc);
    if (edited && book->decision->verb == RULES_RETRY)
        return luaL_error(lua,
                          "it edited the document, which retry() would not send; use resend()");
    if (edited && book->decision->verb == RULES_RESEND)
        book->decision->body = doc_text(subject->doc);
    return 0;
}

static bool consult(struct rulebook *book, const struct rules_case *subject,
                    struct rules_decision *decision_out, struct escrow_err *fault)
{
    book->subject = subject;
    book->decision = decision_out;
    for (size_t i = 0; i < book->count; i++) {
        if (!matcher_accepts(&book->rules[i].matcher, subject))
            continue;
        book->rule = &book->rules[i];
        book->loaded = false; /* each rule starts from the body as it failed */
        if (sandbox_run(book->lua, call_rule, fault) < 0)
            *decision_out =
                (struct rules_decision){.verb = RULES_HOLD, .broken = true, .why = fault->text};
        else if (!book->decided)
            continue;
        decision_out->rule = book->rule->name;
        return true;
    }
    return false;
}

void rules_decide(struct rules *rules, const struct rules_case *subject,
                  struct rules_decision *decision_out)
{
    if (!(rules->own && consult(rules->own, subject, decision_out, &rules->fault)) &&
        !consult(rules->policy, subject, decision_out, &rules->fault))
        *decision_out = (struct rules_decision){.verb = RULES_HOLD, .rule = "none"};
    if (decision_out->verb != RULES_HOLD && decision_out->verb != RULES_DROP)
        return;
    /* The reason goes into JSON, so it must be UTF-8 whatever bytes the rule gave. */
    json_t *why =
        failure_json_text(str_of(decision_out->why ? decision_out->why : decision_out->rule));
    rules->why.len = 0;
    buf_add(&rules->why, str_of(json_string_value(why)));
    json_decref(why);
    decision_out->why = buf_text(&rules->why);
}
