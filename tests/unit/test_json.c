#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <jansson.h>

#include "base/mem.h"
#include "json/doc.h"
#include "json/scan.h"
#include "json/span.h"

static struct escrow_err err;

static void assert_text(str found, const char *wanted)
{
    char *copy = mem_text(found.ptr ? found : STR("(absent)"));
    assert_string_equal(copy, wanted ? wanted : "(absent)");
    free(copy);
}

/* On an exact copy, so that a sanitizer sees any read past the end. */
static bool is_valid(str text)
{
    char *copy = memcpy(mem_alloc(text.len + !text.len), text.ptr, text.len);
    struct scan scan;
    scan_init(&scan, (str){copy, text.len});
    scan_value(&scan);
    bool valid = scan_end(&scan, &err) == 0;
    free(copy);
    return valid;
}

static void accepts_json_and_nothing_else(void **state)
{
    (void)state;
    static const char *const good[] = {"0",
                                       "-0.0e+00",
                                       "1E400",
                                       "123456789012345678901234567890",
                                       " [ ] ",
                                       "{}",
                                       "[[],{}]",
                                       "\"\\ud800\x7f\"",
                                       "\"\xf4\x8f\xbf\xbf\\u0000\"",
                                       "{\"\" :\r\n\tnull}"};
    static const char *const bad[] = {"",
                                      "01",
                                      "-",
                                      "1.",
                                      ".5",
                                      "1e",
                                      "+1",
                                      "nul",
                                      "truex",
                                      "[1,]",
                                      "[,1]",
                                      "[1 2]",
                                      "[}",
                                      "{\"a\"}",
                                      "{\"a\":}",
                                      "{\"a\":1,}",
                                      "{a:1}",
                                      "{} {}",
                                      "\"\\x\"",
                                      "\"\\u12g4\"",
                                      "\"\n\"",
                                      "\"\xc0\x80\"",
                                      "\"\xed\xa0\x80\"",
                                      "\"\xf4\x90\x80\x80\"",
                                      "\"\xe2\x82\"",
                                      "\f1",
                                      "NaN"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_true(is_valid(str_of(good[i])));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(is_valid(str_of(bad[i])));
    assert_false(is_valid(STR("{\"a\":1 \"b\":2}")));
    assert_string_equal(err.text, "invalid JSON at byte 8: expected ',' or '}'");
}

static void refuses_every_truncation(void **state)
{
    (void)state;
    str text =
        STR("{\"a long name, over one block\":[-1.5e3,true,null,\"\\u00e9\xc3\xa9\"],\"b\":{}}");
    assert_true(is_valid(text));
    while (text.len--)
        assert_false(is_valid(text));
}

static void limits_nesting_in_texts_and_in_edits(void **state)
{
    (void)state;
    char text[2 * SCAN_MAX_DEPTH + 2];
    memset(text, '[', SCAN_MAX_DEPTH + 1);
    memset(text + SCAN_MAX_DEPTH + 1, ']', SCAN_MAX_DEPTH + 1);
    assert_false(is_valid((str){text, sizeof text}));
    assert_true(is_valid((str){text + 1, sizeof text - 2}));
    struct doc *doc = doc_new();
    assert_int_equal(doc_set(doc, STR("a.b"), (str){text + 2, sizeof text - 4}, &err), -1);
    assert_int_equal(doc_set(doc, STR("a"), (str){text + 2, sizeof text - 4}, &err), 0);
    assert_true(is_valid(doc_text(doc)));
    doc_free(&doc);
}

static void follows_paths(void **state)
{
    (void)state;
    str text = STR("{\"a\":{\"\\u0062\":[1, {\"c\":\"x\"}]},\"a.b\":2,\"0\":3,\"a\\\\n\":4}");
    static const char *const cases[][2] = {{"a.b.1.c", "\"x\""}, {"a.b.2", NULL}, {"a.b.-1", NULL},
                                           {"a\\.b", "2"},       {"0", "3"},      {"0.x", NULL},
                                           {"a\\\\n", "4"},      {"a.", NULL},    {"", NULL}};
    struct doc *doc = doc_new();
    doc_adopt(doc, text);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_text(span_path(text, str_of(cases[i][0])), cases[i][1]);
        assert_text(doc_get(doc, str_of(cases[i][0])), cases[i][1]);
    }
    doc_free(&doc);
}

static void reads_and_writes_scalars(void **state)
{
    (void)state;
    struct buf text = {0}, quoted = {0};
    span_text(STR("\"a\\n\\\"\\/\\u0001\\u00e9\\u20AC\\ud83d\\ude00\\ud800\""), &text);
    assert_text(buf_str(&text), "a\n\"/\x01\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\xef\xbf\xbd");
    assert_true(span_is_utf8(buf_str(&text)));
    assert_false(span_is_utf8((str){text.ptr, text.len - 1}));
    span_quote((str){text.ptr, 7}, &quoted);
    assert_text(buf_str(&quoted), "\"a\\n\\\"/\\u0001\xc3\xa9\"");
    assert_true(span_name_is(STR("a\\6\\u12\\"), STR("a\\6\\u12\\")));
    int64_t number;
    assert_true(span_int(STR("-9223372036854775808"), &number) && number == INT64_MIN);
    assert_false(span_int(STR("9223372036854775808"), &number));
    assert_false(span_int(STR("1.0"), &number) || span_int(STR_ABSENT, &number));
    buf_free(&text);
    buf_free(&quoted);
}

static void joins_keys_so_that_none_collide(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"42", "42"},
        {"{\"id\":\"a:b\"}", "a:b"},
        {"{\"id\":{\"$oid\":\"f0\"}}", "f0"},
        {"[\"a:b\",\"c\"]", "a\\:b:c"},
        {"[\"a\",\"b:c\"]", "a:b\\:c"},
        {"{\"a\":null,\"b\":\"\\\\N\",\"c\":\"\"}", "\\N:\\\\N:"},
        {"null", NULL},
        {"\"\"", NULL},
        {"{}", NULL},
        {"{\"id\":null}", NULL},
        {"\"\\ud800\"", NULL}};
    struct buf id = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++, id.len = 0)
        assert_text(span_id(str_of(cases[i][0]), &id) ? buf_str(&id) : STR_ABSENT, cases[i][1]);
    buf_free(&id);
}

static void edits_leave_the_other_bytes_alone(void **state)
{
    (void)state;
    /* Before, path, value (NULL removes), after (NULL when the edit is refused). */
    static const char *const cases[][4] = {
        {"{\"n\": 19.990, \"a\":1}", "a", "[ 2 ]", "{\"n\": 19.990, \"a\":[ 2 ]}"},
        {"\xef\xbb\xbf { }\r\n", "a.b", "{\n}", "{ \"a\":{\"b\":{ }}}"},
        {"{\"a\":[1,2]}", "a.1", "3", "{\"a\":[1,3]}"},
        {"{\"a\":[1,2]}", "a.2", "3", NULL},
        {"{\"a\":null}", "a.b", "3", NULL},
        {"{}", "a", "1,\"b\":2", NULL},
        {"{}", "\xff", "1", NULL},
        {"{}", "a\"\\.", "1", "{\"a\\\".\":1}"},
        {"{\"a\":1, \"b\":2}", "a", NULL, "{\"b\":2}"},
        {"{\"a\":[1 , 2]}", "a.0", NULL, "{\"a\":[2]}"},
        {"{\"a\":1}", "a.b", NULL, NULL},
        {"{\"a\":1,\"\\u0061\":2,\"b\":3,\"a\":4,\"a\":5}", "a", NULL, "{\"b\":3}"},
        {"{\"a\":{\"x\":1,\"x\":2},\"a\":{\"y\":1,\"x\":3}}", "a.x", NULL,
         "{\"a\":{},\"a\":{\"y\":1}}"},
        {"{\"a\":1,\"a\":2}", "a", "0", "{\"a\":0,\"a\":0}"},
    };
    struct doc *doc = doc_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(doc_load(doc, str_of(cases[i][0]), &err), 0);
        bool done = cases[i][2] ? doc_set(doc, str_of(cases[i][1]), str_of(cases[i][2]), &err) == 0
                                : doc_remove(doc, str_of(cases[i][1]));
        assert_int_equal(done, cases[i][3] != NULL);
        assert_int_equal(doc_edited(doc), done);
        assert_text(doc_text(doc), cases[i][done ? 3 : 0]);
    }
    doc_free(&doc);
}

static void moves_and_appends_keep_bytes_and_types(void **state)
{
    (void)state;
    struct doc *doc = doc_new();
    struct node *parent;
    doc_adopt(doc, STR("{\"a\": {\"x\": 1.50}, \"l\": [1, 2], \"s\": 0}"));
    assert_int_equal(doc_move(doc, STR("a"), STR("a.b"), &err), 0);
    assert_int_equal(doc_move(doc, STR("l.0"), STR("s.x"), &err), -1);
    assert_int_equal(doc_move(doc, STR("none"), STR("x"), &err), -1);
    assert_int_equal(doc_append(doc, STR("l"), STR("[ ]"), &err), 0);
    assert_int_equal(doc_append(doc, STR("a"), STR("1"), &err), -1);
    assert_int_equal(doc_set_value(doc, STR("n"), value_integer(VALUE_LONG, 5), &err), 0);
    assert_int_equal(doc_set(doc, STR("m"), doc_get(doc, STR("n")), &err), 0);
    assert_int_equal(doc_move(doc, STR("m"), STR("o"), &err), 0);
    assert_int_equal(doc_set_value(doc, STR("n"), value_string(STR("\"")), &err), 0);
    assert_int_equal(doc_item(doc, STR("o"), &parent)->value.type, VALUE_LONG);
    assert_int_equal(doc_kind(doc, STR("a.b")), ESCROW_OBJECT);
    assert_text(doc_text(doc), "{\"l\": [1, 2,[ ]], \"s\": 0,\"a\":{\"b\":{\"x\": 1.50}},"
                               "\"n\":\"\\\"\",\"o\":5}");
    doc_free(&doc);
}

static void many_edits_take_no_more_memory_than_what_they_leave(void **state)
{
    (void)state;
    struct doc *doc = doc_new();
    struct buf text = {0};
    buf_printf(&text, "\"%0100000d\"", 0);
    for (int i = 0; i < 20000; i++) {
        char name[16];
        snprintf(name, sizeof name, "m.k%d", i / 2);
        assert_true(i % 4 == 3 ? doc_remove(doc, str_of(name))
                               : doc_set(doc, str_of(name), STR("1"), &err) == 0);
        if (i % 40 == 0)
            assert_int_equal(doc_set(doc, STR("large"), buf_str(&text), &err), 0);
    }
    assert_text(doc_get(doc, STR("m.k9998")), "1");
    assert_text(doc_get(doc, STR("m.k9999")), NULL);
    assert_in_range(doc_root(doc)->tree->arena.taken, 0, 8 << 20);
    buf_free(&text);
    doc_free(&doc);
}

static void the_text_before_the_first_edit_outlives_it(void **state)
{
    (void)state;
    struct doc *doc = doc_new();
    assert_int_equal(doc_load(doc, STR("{\n\"a\":1}"), &err), 0);
    str before = doc_text(doc);
    assert_true(doc_remove(doc, STR("a")));
    assert_text(before, "{ \"a\":1}");
    assert_int_equal(doc_load(doc, STR("[1]"), &err), -1);
    assert_string_equal(err.text, "a document must be a JSON object, not an array");
    doc_free(&doc);
}

static size_t pick(size_t count)
{
    static uint32_t seed = 1;
    seed = seed * 1664525 + 1013904223;
    return (seed >> 16) % count;
}

/* The same edit on a jansson tree; `value` is NULL to remove. */
static bool edit_tree(json_t *node, const char *path, json_t *value)
{
    char name[] = {path[0], '\0'};
    size_t index = (size_t)(path[0] - '0');
    json_t *child = json_is_array(node) ? json_array_get(node, index) : json_object_get(node, name);
    if (!child && !(value && json_is_object(node)))
        return false;
    if (path[1]) {
        if (!child)
            json_object_set_new(node, name, child = json_object());
        return edit_tree(child, path + 2, value);
    }
    if (json_is_array(node))
        return (value ? json_array_set(node, index, value) : json_array_remove(node, index)) == 0;
    return (value ? json_object_set(node, name, value) : json_object_del(node, name)) == 0;
}

static void edit_both_at_random(struct doc *doc, json_t *tree)
{
    static const char *const values[] = {"1",
                                         "null",
                                         "\"}\\\",\"",
                                         "{ }",
                                         "[ 1 ,\n[2] ]",
                                         "[]",
                                         "{ \"\\u0061\" : 1 , \"0\":{\"b\":[{}]} }"};
    char path[] = "x.x.x";
    for (size_t i = 0; i < sizeof path; i += 2)
        path[i] = "abc01"[pick(5)];
    path[1 + 2 * pick(3)] = '\0';
    str value = pick(4) ? str_of(values[pick(COUNT_OF(values))]) : doc_get(doc, STR("a"));
    if (pick(3) && value.ptr && value.len < 1000) {
        json_t *parsed = json_loadb(value.ptr, value.len, JSON_DECODE_ANY, NULL);
        assert_int_equal(doc_set(doc, str_of(path), value, &err) == 0,
                         edit_tree(tree, path, parsed));
        json_decref(parsed);
    } else {
        assert_int_equal(doc_remove(doc, str_of(path)), edit_tree(tree, path, NULL));
    }
}

/* Escapes at every place in a block of the scanner, against jansson. */
static void finds_the_end_of_a_string_among_escapes(void **state)
{
    (void)state;
    static const char *const parts[] = {"a",    "bcdefg", "\\\"",     "\\\"", "\\\"", "]{",
                                        "\\\\", "\\n",    "\xc3\xa9", "\"",   "\\",   "\t"};
    struct doc *doc = doc_new();
    struct buf text = {0};
    for (int round = 0; round < 20000; round++, text.len = 0) {
        buf_add(&text, STR("{\"a\":[\""));
        for (size_t left = pick(40); left; left--)
            buf_add(&text, str_of(parts[pick(pick(8) ? 6 : COUNT_OF(parts))]));
        buf_add(&text, STR("\"],\"b\":\"the end of the document\"}"));
        json_t *tree = json_loadb(text.ptr, text.len, 0, NULL);
        assert_int_equal(doc_load(doc, buf_str(&text), &err) == 0, tree != NULL);
        if (tree)
            assert_int_equal(doc_kind(doc, STR("b")), ESCROW_STRING);
        json_decref(tree);
    }
    buf_free(&text);
    doc_free(&doc);
}

static void random_edits_agree_with_a_tree(void **state)
{
    (void)state;
    struct doc *doc = doc_new();
    json_t *tree = json_object();
    for (int step = 0; step < 30000; step++) {
        edit_both_at_random(doc, tree);
        str text = doc_text(doc);
        json_t *reread = json_loadb(text.ptr, text.len, JSON_REJECT_DUPLICATES, NULL);
        assert_true(json_equal(reread, tree));
        assert_null(memchr(text.ptr, '\n', text.len));
        json_decref(reread);
        if (!pick(20))
            assert_int_equal(doc_load(doc, text, &err), 0);
        else if (!pick(20))
            doc_adopt(doc, text);
    }
    json_decref(tree);
    doc_free(&doc);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accepts_json_and_nothing_else),
        cmocka_unit_test(refuses_every_truncation),
        cmocka_unit_test(limits_nesting_in_texts_and_in_edits),
        cmocka_unit_test(finds_the_end_of_a_string_among_escapes),
        cmocka_unit_test(follows_paths),
        cmocka_unit_test(reads_and_writes_scalars),
        cmocka_unit_test(joins_keys_so_that_none_collide),
        cmocka_unit_test(edits_leave_the_other_bytes_alone),
        cmocka_unit_test(moves_and_appends_keep_bytes_and_types),
        cmocka_unit_test(many_edits_take_no_more_memory_than_what_they_leave),
        cmocka_unit_test(the_text_before_the_first_edit_outlives_it),
        cmocka_unit_test(random_edits_agree_with_a_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
