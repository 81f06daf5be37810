#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "conf/conf.h"

#define ELASTIC "elastic = { urls = 'http://127.0.0.1:9200' }"
#define WITH(options) "return { " ELASTIC ", " options " }"
#define FLOWS(flows) WITH("flows = { " flows " }")
#define FLOW(name, topics, options)                                                                \
    "{ name = '" name "', kafka = { brokers = 'b', topics = { " topics " } }, " options " },"
#define KEYED(name, topics, options) FLOW(name, topics, "id = 'key', " options)

static struct conf *accepted(const char *source)
{
    struct escrow_err err;
    struct conf *conf = conf_from_text("/escrow.lua", str_of(source), &err);
    if (!conf)
        fail_msg("%s\n%s", source, err.text);
    return conf;
}

static void refused(const char *source, const char *expected)
{
    struct escrow_err err = {""};
    struct conf *conf = conf_from_text("/escrow.lua", str_of(source), &err);
    if (conf || !strstr(err.text, expected) || strstr(err.text, "hunter2"))
        fail_msg("%s\nwanted: %s\ngot: %s", source, expected, err.text);
}

static void fills_in_defaults(void **state)
{
    (void)state;
    struct conf *conf =
        accepted("\xEF\xBB\xBF-- saved on Windows\r\n" FLOWS(KEYED("a", "'t'", "")));
    assert_int_equal(conf->elastic.urls.count, 1);
    assert_true(conf->elastic.verify_tls);
    assert_int_equal(conf->elastic.bulk_bytes, 1 << 20);
    assert_string_equal(conf->ledger.dir, "/ledger");
    assert_string_equal(conf->flows[0].kafka->group, "escrow-a");
    assert_int_equal(conf->flows[0].id_from, CONF_ID_KEY);
    assert_null(conf->flows[0].sql);
    assert_null(conf->rules);
    conf_free(&conf);
}

static void reads_any_scalar_from_the_environment(void **state)
{
    (void)state;
    setenv("ESCROW_NUMBER", "7", true);
    struct conf *conf = accepted("return { elastic = { urls = env('ESCROW_UNSET', 'http://a'),"
                                 "concurrency = env('ESCROW_NUMBER'), gzip = 'true', timeout = 1.5,"
                                 "bulk_bytes = 2^20, api_key = env('ESCROW_UNSET', nil) } }");
    assert_string_equal(conf->elastic.urls.items[0], "http://a");
    assert_int_equal(conf->elastic.concurrency, 7);
    assert_true(conf->elastic.gzip);
    assert_int_equal(conf->elastic.timeout_ms, 1500);
    assert_null(conf->elastic.api_key);
    conf_free(&conf);
}

static void keeps_json_values_as_written(void **state)
{
    (void)state;
    struct conf *conf = accepted(FLOWS(
        KEYED("a", "'t'",
              "filters = { { 'set', z = 19.99, a = { 0.1 + 0.2, 2.0, null, {}, array() } } }")));
    struct buf text = {0};
    conf_json_text(conf->flows[0].filters, &text);
    assert_string_equal(buf_text(&text),
                        "[{\"1\":\"set\",\"a\":[0.30000000000000004,2.0,null,{},[]],\"z\":19.99}]");
    buf_free(&text);
    conf_free(&conf);
}

static void names_the_line_the_key_and_the_nearest_name(void **state)
{
    (void)state;
    refused("return { -- topcs = {\n" ELASTIC ", flows = {\n" KEYED(
                "a", "env('X', '}'), [[{]]", "") "\n{ name = 'b', kafka = {\ntopcs = 't' } } } }",
            "/escrow.lua:5: flows[2].kafka.topcs: unknown option; did you mean `topics`?");
    refused("local shared = {\nbrokrs = 'b' }\n" FLOWS("{ name = 'a', kafka = shared }"),
            "/escrow.lua:2: flows[1].kafka.brokrs");
    refused("return {\nelastic = {} }", "/escrow.lua:2: elastic.urls: is required");
    refused(FLOWS(KEYED("a", "'t'", "group = 'g'")), "move it to kafka");
}

static void explains_each_mistake(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "must return one table"},
        {"return { 1 }", "must be a table of options"},
        {"return { a = env('ESCROW_UNSET') }", ":1: the environment variable ESCROW_UNSET is not"},
        {"return { a = file('no such file') }", "no such file"},
        {"return { a = os.getenv('A') }", "env(\"NAME\")"},
        {"return { a = '\xE9' }", "`a` is not text in UTF-8"},
        {"return { a = type }", "`a` is a function"},
        {"return { a = { 1, nil, 3 } }", "a list has a gap"},
        {"local t = {} t.t = t return t", "holds itself"},
        {"local t = {} for i = 1, 60 do t = { t, t } end return t", "ran too long"},
        {"while true do end", "ran too long"},
        {"\x1BLua", "binary chunk"},
        {WITH("ledger = { sync_interval = 100 }"), "must be at most 1m, not 100s"},
        {WITH("ledger = { sync_interval = '1 fortnight' }"), "is not a duration"},
        {WITH("ledger = { segment_bytes = -1 }"), "is not a size"},
        {WITH("ledger = { expire_above = 1.5 }"), "must be a whole number"},
        {WITH("ledger = 'here'"), "ledger: must be a table"},
        {WITH("flows = { name = 'a' }"), "must be a list of flows"},
        {FLOWS("{ name = 'a' }"), "flows[1]: has no source"},
        {FLOWS(KEYED("a", "'t'", "file = 'f'")), "has several sources"},
        {FLOWS(KEYED("a", "", "")), "topics: must not be empty"},
        {FLOWS(KEYED("a b", "'t'", "")), "letters, digits"},
        {FLOWS(KEYED("proxy", "'t'", "")), "the proxy's own flow"},
        {FLOWS(KEYED("a", "'t'", "on_drop = 'kep'")), "one of delete|keep"},
        {FLOWS(KEYED("a", "'t'", "") KEYED("a", "'u'", "")), "named \"a\" too"},
        {FLOWS(FLOW("a", "'t'", "")), "a wrong guess overwrites events"},
        {FLOWS(FLOW("a", "'t'", "id = 'user_id'")), "or { field = \"path\" }"},
        {FLOWS(FLOW("a", "'t'", "id = 'position', version = { field = 'v' }")), "no versions"},
        {FLOWS("{ name = 'a', file = 'f', id = 'key', index = 'i' }"), "lines have no key"},
        {FLOWS("{ name = 'a', file = 'f', format = 'debezium', index = 'i' }"), "have no key"},
        {FLOWS("{ name = 'a', file = 'f', id = 'position' }"), "index: is required"},
        {FLOWS("{ name = 'a', file = '-', id = 'position', index = 'i' },"
               "{ name = 'b', file = '-', id = 'position', index = 'j' }"),
         "reads standard input already"},
        {"local k = { brokers = 'b', group = 'g', topics = 't' }" FLOWS(
             "{ name = 'a', kafka = k, id = 'position' }, { name = 'b', kafka = k, id = 'key' }"),
         "in the same group"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        refused(cases[i][0], cases[i][1]);
}

static void never_prints_a_secret(void **state)
{
    (void)state;
    refused("return { elastic = { password = 'hunter2 } }\n", ":1: unfinished string");
    refused("return { elastic = { password = 'a'hunter2'' } }", ":1: '}' expected");
    refused("return { elastic = { password = hunter2 } }", "put text in quotes");
    refused("return { elastic = { urls = 'me:hunter2@a' } }", "must start with http://");
    refused("return { elastic = { urls = 'http://a', 'hunter2' } }", "without a name");
    refused("return { elastic = { urls = 'http://a', password = 'hunter2' } }", "go together");
    refused(FLOWS("{ name = 'a', kafka = { brokers = 'b', topics = 't',"
                  "properties = { sasl = { password = 'hunter2' } } } }"),
            "`sasl` must be a string");
}

static void refuses_keyed_sources_whose_ids_could_collide(void **state)
{
    (void)state;
    static const char *const colliding[] = {
        FLOWS(KEYED("a", "'t', 'u'", "index = 'i'")),
        FLOWS(KEYED("a", "'^t'", "index = 'i', id_prefix = 'p'")),
        FLOWS(KEYED("a", "'t1', 't'", "index = 'i', id_prefix = '{topic}'")),
        FLOWS(KEYED("a", "'t'", "") KEYED("b", "'u'", "index = 't'")),
        FLOWS(KEYED("a", "'t'", "") KEYED("b", "'t'", "id_prefix = 'b:'")),
        FLOWS(KEYED("a", "'t1'", "index = 'x-{topic}'")
                  KEYED("b", "'^t.*'", "index = 'x-{topic}'")),
        FLOWS(KEYED("a", "'^t'", "") KEYED("b", "'^t'", "")),
        FLOWS(
            "{ name = 'a', index = 'i', sql = { url = 'u', tables = { 't', { table = 'u' } } } }"),
    };
    static const char *const apart[] = {
        FLOWS(KEYED("a", "'t', 'u', '^v'", "")),
        FLOWS(KEYED("a", "'t', 't1', '^v'", "index = 'i', id_prefix = '{topic}:'")),
        FLOWS(KEYED("a", "'t', 'u'", "index = 'i', shared_index = true")),
        FLOWS(FLOW("a", "'t', 'u'", "index = 'i', id = 'position'")),
        FLOWS(KEYED("a", "'t'", "id_prefix = 'a:'") KEYED("b", "'t'", "id_prefix = 'b:'")),
        FLOWS(KEYED("a", "'^t'", "") KEYED("b", "'^u'", "") KEYED("c", "'v'", "")),
    };
    for (size_t i = 0; i < COUNT_OF(colliding); i++)
        refused(colliding[i], "would overwrite each other");
    for (size_t i = 0; i < COUNT_OF(apart); i++) {
        struct conf *conf = accepted(apart[i]);
        conf_free(&conf);
    }
}

static void finds_a_flow_by_name(void **state)
{
    (void)state;
    struct escrow_err err;
    struct conf *conf = accepted(FLOWS(KEYED("tweets", "'t'", "") KEYED("users", "'u'", "")));
    assert_ptr_equal(conf_flow_named(conf, "users", &err), &conf->flows[1]);
    assert_null(conf_flow_named(conf, NULL, &err));
    assert_null(conf_flow_named(conf, "twets", &err));
    assert_non_null(strstr(err.text, "did you mean \"tweets\"?"));
    conf_free(&conf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fills_in_defaults),
        cmocka_unit_test(reads_any_scalar_from_the_environment),
        cmocka_unit_test(keeps_json_values_as_written),
        cmocka_unit_test(names_the_line_the_key_and_the_nearest_name),
        cmocka_unit_test(explains_each_mistake),
        cmocka_unit_test(never_prints_a_secret),
        cmocka_unit_test(refuses_keyed_sources_whose_ids_could_collide),
        cmocka_unit_test(finds_a_flow_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
