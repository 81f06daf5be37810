#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mem.h"
#include "rules/rules.h"

#define RULE(body) "rule('r', function(f) local doc = f.doc " body " end)"
#define EDIT(body) RULE(body " return resend()")

static struct {
    int file;
    char *path;
    struct rules *rules;
    struct failure failure;
    struct record record;
    struct rules_case subject;
    struct escrow_err err;
} the;

static int set_up(void **state)
{
    (void)state;
    the.file = memfd_create("rules", 0);
    the.path = mem_printf("/proc/self/fd/%d", the.file);
    the.rules = rules_open(the.path, &the.err);
    failure_set(&the.failure, FAILURE_MAPPING, "mapper_parsing_exception", "failed to parse");
    the.failure.status = 400;
    the.failure.field = mem_text(STR("user.age"));
    the.failure.caused_by = json_pack("[{s:s, s:s}]", "type", "number_format", "reason", "x");
    the.record = (struct record){.topic = STR("t"), .partition = 2, .offset = 7, .value = STR("v")};
    the.subject = (struct rules_case){.failure = &the.failure,
                                      .flow = "main",
                                      .index = STR("tweets-1"),
                                      .id = STR("42"),
                                      .attempts = 1,
                                      .age_ms = 1500,
                                      .record = &the.record,
                                      .body = STR("{\"a\":1}"),
                                      .doc = doc_new()};
    return the.rules ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    rules_close(&the.rules);
    failure_clear(&the.failure);
    doc_free(&the.subject.doc);
    free(the.path);
    return close(the.file);
}

static int reload(const char *source)
{
    assert_int_equal(ftruncate(the.file, 0), 0);
    assert_int_equal(pwrite(the.file, source, strlen(source), 0), strlen(source));
    return rules_reload(the.rules, &the.err);
}

/* NULL keeps the rules that are loaded. */
static struct rules_decision decide(const char *source)
{
    if (source && reload(source) < 0)
        fail_msg("%s: %s", source, the.err.text);
    struct rules_decision decision;
    rules_decide(the.rules, &the.subject, &decision);
    return decision;
}

static void assert_edit(const char *body, const char *source, const char *expected)
{
    the.subject.body = str_of(body);
    struct rules_decision decision = decide(source);
    if (decision.verb != RULES_RESEND || !str_is(decision.body, expected))
        fail_msg("%s\ngave %.*s %.*s", source, STR_ARG(decision.body),
                 STR_ARG(str_of(decision.why)));
}

static void assert_broken(const char *source, const char *why)
{
    struct rules_decision decision = decide(source);
    if (!decision.broken || decision.verb != RULES_HOLD || !strstr(decision.why, why))
        fail_msg("%s\nwanted: %s\ngot: %.*s", source, why, STR_ARG(str_of(decision.why)));
    assert_string_equal(decision.rule, "r");
}

static void by_default_waits_for_the_cluster_and_holds_the_rest(void **state)
{
    (void)state;
    the.subject.attempts = 1000000;
    for (int i = 0; i < FAILURE_CLASS_COUNT; i++) {
        the.failure.class = i;
        bool waits = strstr("overload unavailable blocked auth", failure_class_name(i));
        struct rules_decision decision = decide(NULL);
        assert_int_equal(decision.verb, waits ? RULES_RETRY : RULES_HOLD);
        assert_int_equal(decision.after_ms, -1);
        assert_false(decision.broken);
    }
    the.failure.status = 500;
    assert_int_equal(decide(NULL).verb, RULES_HOLD);
    the.subject.attempts = 4;
    assert_int_equal(decide(NULL).verb, RULES_RETRY);
}

static void a_rule_runs_only_when_every_key_matches(void **state)
{
    (void)state;
    static const struct {
        const char *matcher;
        bool matches;
    } cases[] = {
        {"", true},
        {"class = { 'pipeline', 'mapping' }, status = 400, op = 'index', flow = 'main'", true},
        {"field = 'user.*', index = '*-1', reason = 'to parse', caused_by = 'number*'", true},
        {"class = 'mapping', status = { 409, 429 }", false},
        {"field = 'user'", false},
        {"processor = '*'", false},
        {"pipeline = '*'", false},
        {"type = 'number_format'", false},
        {"op = 'delete'", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *source =
            mem_printf("rule('r', { %s }, function() return drop() end)", cases[i].matcher);
        if ((decide(source).verb == RULES_DROP) != cases[i].matches)
            fail_msg("%s", source);
        free(source);
    }
}

static void a_rule_sees_the_failure_and_the_change(void **state)
{
    (void)state;
    assert_string_equal(
        decide(RULE("return drop(table.concat({ f.class, f.status, f.field, f.caused_by[1].type,"
                    "f.flow, f.op, f.index, f.id, f.attempts, f.age, f.position.topic,"
                    "f.position.partition, f.position.offset, doc:get('a') }, ' '))"))
            .why,
        "mapping 400 user.age number_format main index tweets-1 42 1 1.5 t 2 7 1");
    the.subject.body = STR_ABSENT;
    assert_string_equal(decide(RULE("return hold(tostring(doc) .. f.value .. '\\xff')")).why,
                        "nilv?");
}

static void decisions_carry_their_options(void **state)
{
    (void)state;
    assert_int_equal(decide(RULE("return retry { after = 0.25 }")).after_ms, 250);
    assert_int_equal(decide(RULE("return retry { after = '2m' }")).after_ms, 120000);
    assert_int_equal(decide(RULE("return retry { after = 2 ^ 5000 }")).after_ms, 86400000);
    assert_string_equal(decide(RULE("return drop()")).why, "r");
    struct rules_decision decision =
        decide(RULE("doc:get('a') return resend { index = f.index .. '-x', pipeline = false }"));
    assert_string_equal(decision.index, "tweets-1-x");
    assert_string_equal(decision.pipeline, "_none");
    assert_null(decision.body.ptr);
}

static void a_rule_that_passes_leaves_no_trace(void **state)
{
    (void)state;
    assert_edit(
        "{\"a\":1}",
        "rule('first', function(f) f.doc:set('a', 2) f.id = 'x' end)" EDIT("doc:set('b', f.id)"),
        "{\"a\":1,\"b\":\"42\"}");
}

static void digits_order_and_escapes_survive_lua(void **state)
{
    (void)state;
#define NUMBERS                                                                                    \
    "[98765432109876543.21,98765432109876543.22,18446744073709551615,1.10,1.1,1e3,-0,1e999]"
#define BODY                                                                                       \
    "{\"z\":" NUMBERS ",\"\\u0061\":{\"y\":\"\\u00e9\\ud800\",\"1\":[],\"b\":{},\"n\":null}}"
    assert_edit(BODY, EDIT("doc:replace(doc:get())"), BODY);
    assert_edit("{\"z\":" NUMBERS "}",
                EDIT("for i = 0, 7 do doc:set('z.' .. i, doc:get('z.' .. i)) end"),
                "{\"z\":" NUMBERS "}");
    assert_edit("{\"o\":{\"z\":1.50,\"y\":1,\"x\":2}}",
                EDIT("local o = doc:get('o') o.y = nil o.b = o.z o.a = 19.99 doc:set('o', o)"),
                "{\"o\":{\"z\":1.50,\"x\":2,\"a\":19.99,\"b\":1.50}}");
    assert_edit("{\"a\":18446744073709551614,\"b\":18446744073709551615}",
                EDIT("local a, b = doc:get('a'), doc:get('b')"
                     "doc:replace { v = { a == b, a < b, a > 0, 'id' .. a, a * 0 } }"),
                "{\"v\":[false,true,true,\"id18446744073709551614\",0.0]}");
}

static void a_move_keeps_the_bytes_in_any_direction(void **state)
{
    (void)state;
    assert_edit("{\"a\":1.10,\"b\":2}", EDIT("doc:move('a', 'x.y')"),
                "{\"b\":2,\"x\":{\"y\":1.10}}");
    assert_edit("{\"a\":1.10}", EDIT("doc:move('a', 'a.b')"), "{\"a\":{\"b\":1.10}}");
    assert_edit("{\"a\":{\"b\":{\"b\":1}}}", EDIT("doc:move('a.b', 'a')"), "{\"a\":{\"b\":1}}");
    assert_edit(
        "{\"a\":1,\"b\":2}",
        EDIT("assert(not pcall(doc.move, doc, 'a', 'b.c')) doc:set('b', doc:move('x', 'y'))"),
        "{\"a\":1,\"b\":false}");
}

static void a_broken_rule_holds_the_change_and_says_why(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {RULE("\nerror('oops')"), ":2: oops"},
        {RULE("error({})"), "raised a table"},
        {RULE("return drop"), "returned a function"},
        {RULE("return retry(5)"), "retry { after"},
        {RULE("return retry { after = 0/0 }"), "0 or more"},
        {RULE("return resend { indx = 'a' }"), "no option `indx`"},
        {RULE("return resend { index = '' }"), "must be a name"},
        {RULE("doc:set('a', 2) return retry()"), "use resend()"},
        {RULE("doc.get('a')"), "with a colon"},
        {RULE("doc.a = 1"), "doc:get(\"a\")"},
        {RULE("doc:get(f.processor)"), "string expected"},
        {RULE("doc:set('a', nil)"), "set null, or call remove"},
        {RULE("doc:set('a', ('é'):sub(1, 1))"), "UTF-8"},
        {RULE("doc:set('a', 1/0)"), "infinity"},
        {RULE("doc:set_json('a', '1}\\n{\"delete\":{}')"), "JSON"},
        {RULE("local t = {} t.t = t doc:set('a', t)"), "holds itself"},
        {RULE("local s = ('x'):rep(1e6) for i = 1, 99 do doc:set('a', s) end"), "wrote more"},
        {RULE("rule('s', error)"), "from a rule"},
        {RULE("while true do pcall(function() while true do end end) end"), "ran too long"},
        {RULE("pcall(string.rep, 'xxxxxxxxxx', 1e7) return drop()"), "too much memory"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_broken(cases[i][0], cases[i][1]);
    the.subject.body = STR("not json");
    assert_broken(EDIT("doc:remove('a')"), "cannot be read");
}

static void a_rule_that_fills_its_memory_does_not_break_the_policy(void **state)
{
    (void)state;
    assert_broken("kept = {} rule('r', { class = 'mapping' }, function() retry = nil "
                  "while true do kept[#kept + 1] = ('x'):rep(1000):rep(100) end end)",
                  "too much memory");
    the.failure.class = FAILURE_OVERLOAD;
    assert_int_equal(decide(NULL).verb, RULES_RETRY);
}

static void a_file_with_a_mistake_leaves_the_old_rules_in_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\nrule(", ":2: unexpected symbol"},
        {"rule('a', { class = 'maping' }, error)", "did you mean \"mapping\"?"},
        {"rule('a', { feild = 'x' }, error)", "did you mean \"field\"?"},
        {"rule('a', { status = '400' }, error)", "whole number"},
        {"rule('a', { class = {} }, error)", "list of them"},
        {"rule('a', nil, error)", "write rule("},
        {"pcall(rule, 'a', { class = 1 }, error)", "mistake in its matcher"},
        {"rule('a', error) rule('a', error)", "named \"a\" too"},
    };
    assert_int_equal(decide("\xEF\xBB\xBF\r\n" RULE("return drop()")).verb, RULES_DROP);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(reload(cases[i][0]), -1);
        if (!strstr(the.err.text, cases[i][1]) || !strstr(the.err.text, the.path))
            fail_msg("%s: %s", cases[i][0], the.err.text);
        assert_int_equal(decide(NULL).verb, RULES_DROP);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(by_default_waits_for_the_cluster_and_holds_the_rest),
        TEST(a_rule_runs_only_when_every_key_matches),
        TEST(a_rule_sees_the_failure_and_the_change),
        TEST(decisions_carry_their_options),
        TEST(a_rule_that_passes_leaves_no_trace),
        TEST(digits_order_and_escapes_survive_lua),
        TEST(a_move_keeps_the_bytes_in_any_direction),
        TEST(a_broken_rule_holds_the_change_and_says_why),
        TEST(a_rule_that_fills_its_memory_does_not_break_the_policy),
        TEST(a_file_with_a_mistake_leaves_the_old_rules_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
