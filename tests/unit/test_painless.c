/* What the cluster is no oracle for: refusals, limits, and the bytes of the document. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "painless/method.h"
#include "json/doc.h"
#include "json/scan.h"

static struct escrow_err err;
static struct buf touched;

static str no_ingest(void *self, str name)
{
    (void)self;
    (void)name;
    return STR_ABSENT;
}

static void note_clock(void *self)
{
    buf_add(self, STR("clock "));
}

static void note_touch(void *self, str name, bool replaces)
{
    buf_printf(self, "%s%.*s ", replaces ? "=" : name.ptr ? "" : "*", STR_ARG(name));
}

static const struct painless_host host = {no_ingest, note_clock, note_touch, PAINLESS_MAX_STEPS};

/* Gives the document afterwards, which must be JSON whatever happened. */
static char *run(const char *source, const char *params, const char *before, int result, int times)
{
    struct painless *program =
        painless_new(str_of(source), str_of(params), PAINLESS_SCRIPT, &host, &err);
    struct doc *doc = doc_new();
    if (!program)
        fail_msg("%s: %s", source, err.text);
    for (int i = 0; i < times; i++) {
        touched.len = 0;
        doc_adopt(doc, str_of(before));
        struct painless_subject subject = {doc_root(doc), &touched, true};
        assert_int_equal(painless_run(program, &subject, &err), result);
    }
    struct scan scan;
    scan_init(&scan, doc_text(doc));
    str text = scan_value(&scan);
    assert_int_equal(scan_end(&scan, &(struct escrow_err){0}), 0);
    char *after = strndup(text.ptr, text.len);
    doc_free(&doc);
    painless_free(&program);
    return after;
}

static void assert_says(const char *source, const char *part)
{
    if (!strstr(err.text, part))
        fail_msg("%.200s: expected \"%s\" in \"%s\"", source, part, err.text);
}

static void assert_refused(const char *source, const char *part)
{
    assert_null(painless_new(str_of(source), STR_ABSENT, PAINLESS_SCRIPT, &host, &err));
    assert_says(source, part);
}

static void refuses_with_the_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"ctx.a = 1;\r\n\r\nctx.b = c", "line 3: unknown name [c]"},
        {"ctx.a = 'x\n\n", "line 1: a string is never closed"},
        {"ctx.a = 'x\\n'", "no escapes but"},
        {"ctx.a = 1\nctx.b = 2", "line 2: expected [;], found [ctx]"},
        {"ctx.a == 1; ctx.b = 2", "not a statement"},
        {"int i = 1.5", "cannot cast from double to int"},
        {"ctx.a = 2147483648", "write an L after it"},
        {"ctx.a = 'a' - 1", "cannot apply [-] to String and int"},
        {"int i; long i", "already defined"},
        {"int i; ctx.a.forEach(x -> i++)", "a variable from outside it"},
        {"int f() { ctx.a }", "unknown name [ctx]"},
        {"break", "belong in a loop"},
        {"ctx.a = new BigDecimal('1')", "escrow has no class [BigDecimal]"},
        {"ctx.a = Math.random()", "escrow has no Math.random with 0 arguments"},
        {"String s = ''; s.size()", "no method [size] with 0 arguments for String"},
        {"ctx.a = $('a', 0)", "escrow lacks $()"},
        {"ctx.a =~ /(?U)a/", "(?U is not supported"},
        {"ctx.a =~ /(/", "invalid regular expression"},
        {"DateTimeFormatter.ofPattern('QQ')", "escrow lacks a part of this date pattern"},
        {"String.format('%tY', new def[0])", "escrow lacks the conversions"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static const char *repeated(struct buf *source, const char *start, const char *part, int times)
{
    source->len = 0;
    buf_add(source, str_of(start));
    while (times--)
        buf_add(source, str_of(part));
    buf_add(source, STR("ctx.x = 1"));
    return buf_text(source);
}

static void limits_nesting_but_not_chains(void **state)
{
    (void)state;
    struct buf source = {0};
    assert_refused(repeated(&source, "", "(", 50000), "nested more than 200 deep");
    assert_refused(repeated(&source, "", "if (true) ", 20000), "nested more than 200 deep");
    assert_refused(repeated(&source, "", "x -> ", 50000), "nested more than 200 deep");
    assert_refused(repeated(&source, "", "1 * ", 50000), "more than 1000 deep");
    assert_refused(repeated(&source, "", " ", 300000), "at most 256 KiB");
    free(run(repeated(&source, "", "if (ctx.a == 2) {} else ", 10000), NULL, "{}", 0, 1));
    assert_refused(repeated(&source, "", "ctx.a == 2 || ", 10000), "the left side of [=]");
    buf_free(&source);
}

static void a_runaway_script_fails_and_leaves_json(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"void f(int n) { if (n > 0) { f(n - 1); f(n - 1) } } f(60)", "more than 50000000 steps"},
        {"String s = 'ab'; try { for (;;) s += s } catch (Exception e) {}", "more than 256 MiB"},
        {"def a = new long[2000000000]", "more than 256 MiB"},
        {"int f() { f() } f()", "nested too deeply"},
        {"def a = []; a.add([a]); ctx.x = a.hashCode()", "nested too deeply"},
        {"'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!b' =~ /(a+)+b/", "too costly"},
        {"String s = 'w'; for (int i = 0; i < 21; i++) s += s; s =~ /[a-z]++(?<!w)/", "too costly"},
        {"ctx.x = [ctx]", "self-referencing"},
        {"def a = []; for (int i = 0; i < 5000; i++) a = [a]; ctx.x = a", "more than 1000 deep"},
        {"def a = ['0123456789'.replace('', 'x' + [:]).sha256()]; for (int i = 0; i < 60; i++) "
         "a = [a, a]; ctx.x = a",
         "too large"},
        {"ctx.x = [1: 2]", "a key that is no string"},
        {"ctx.x = [].stream()", "cannot be written"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *after = run(cases[i][0], NULL, "{\"kept\": 1.10}", -1, 1);
        assert_says(cases[i][0], cases[i][1]);
        assert_memory_equal(after, "{\"kept\": 1.10", strlen("{\"kept\": 1.10"));
        free(after);
    }
}

static void bytes_that_a_script_only_reads_stay(void **state)
{
    (void)state;
    static const char before[] =
        "{ \"n\" : 19.990, \"m\": {\"big\": 123456789012345678901, \"\\u0061\": \"\\/\", "
        "\"z\": null}, \"l\": [ 2.50, 1e0 ] }";
    char *after = run("ctx.toString()", NULL, before, 0, 1);
    assert_string_equal(after, before);
    free(after);
    after = run("ctx.m.values().removeIf(v -> v == null); ctx.l.sort(null); "
                "ctx.s = '\xf0\x9f\x98\x80'.substring(1) + ctx.m.a + ctx.n",
                NULL, before, 0, 1);
    assert_string_equal(after,
                        "{ \"n\" : 19.990, \"m\": {\"big\": 123456789012345678901, "
                        "\"\\u0061\": \"\\/\"}, \"l\": [ 1e0,2.50 ],\"s\":\"\\uDE00/19.99\" }");
    free(after);
}

static void each_document_gets_the_params_as_they_were_given(void **state)
{
    (void)state;
    char *after = run("params.l.add(ctx.s); ctx.m = params.m; ctx.m.n++; ctx.l = params.l",
                      "{\"l\": [\"\\n\"], \"m\": {\"n\": 1}}", "{\"s\":\"x\"}", 0, 3);
    assert_string_equal(after, "{\"s\":\"x\",\"m\":{\"n\":2},\"l\":[\"\\n\",\"x\"]}");
    free(after);
    after = run("params.l.add(Duration.ZERO); ctx.l = params.l", "{\"l\": [1.50]}", "{}", 0, 2);
    assert_string_equal(after, "{\"l\":[1.50,\"PT0S\"]}");
    free(after);
}

static void the_host_hears_of_what_a_script_uses(void **state)
{
    (void)state;
    free(run("ctx.a = ctx.b?.c; def m = ctx; m.containsKey('d'); m.size(); new Date()", NULL, "{}",
             0, 1));
    assert_string_equal(buf_text(&touched), "b =a d * clock ");
}

static void every_signature_can_be_read(void **state)
{
    (void)state;
    struct arena arena = {0};
    size_t count = 0;
    for (const struct pl_method *const *table = pl_method_tables; *table; table++)
        for (const struct pl_method *row = *table; row->signature; row++)
            count += row->native && pl_targets_named(&arena, pl_method_name(row), NULL);
    assert_in_range(count, 700, SIZE_MAX);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_with_the_line),
        cmocka_unit_test(limits_nesting_but_not_chains),
        cmocka_unit_test(a_runaway_script_fails_and_leaves_json),
        cmocka_unit_test(bytes_that_a_script_only_reads_stay),
        cmocka_unit_test(each_document_gets_the_params_as_they_were_given),
        cmocka_unit_test(the_host_hears_of_what_a_script_uses),
        cmocka_unit_test(every_signature_can_be_read),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    buf_free(&touched);
    return failed;
}
