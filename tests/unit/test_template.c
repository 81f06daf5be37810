/* Templates for index names, ID prefixes, routing and pipelines. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "map/template.h"

#define KEY "{\"shop\":\"north\",\"id\":7}"
#define DOC "{\"user\":{\"name\":\"Zo\\u00eb\"},\"price\":1.10,\"ok\":true,\"none\":null}"

/* Without `text`, it fails with an error that has `error` in it. */
static const struct row {
    const char *template, *key, *doc;
    const char *text, *error;
} rows[] = {
    {"", KEY, DOC, "", NULL},
    {"plain", KEY, DOC, "plain", NULL},
    {"{{{topic}}}", KEY, DOC, "{Orders}", NULL},
    {"{key}", "{topic}", DOC, "{topic}", NULL},
    {"{key:shop}-{key:id}", KEY, NULL, "north-7", NULL},
    {"{field:user.name} {field:price} {field:ok}", KEY, DOC, "Zo\xC3\xAB 1.10 true", NULL},
    {"{header:tenant}", KEY, DOC, "last", NULL},
    {"logs-{date:%Y.%m.%d}", KEY, DOC, "logs-2001.09.09", NULL},
    {"{date:%F}", KEY, "{\"@timestamp\":\"2024-03-01T00:30:00+01:00\"}", "2024-02-29", NULL},
    {"{date:%F}", KEY, "{\"@timestamp\":86400000}", "1970-01-02", NULL},
    {"{date:%F}", KEY, "{\"@timestamp\":\"soon\"}", "2001-09-09", NULL},
    {"{date:%F}", KEY, "{\"@timestamp\":1700000000000000}", NULL, "usable time"},
    {"{key}", NULL, DOC, NULL, "no key"},
    {"{key}", "\xFF", DOC, NULL, "UTF-8"},
    {"{key:shop}", "north", DOC, NULL, "at shop"},
    {"{field:user}", KEY, DOC, NULL, "at user"},
    {"{field:none}", KEY, DOC, NULL, "at none"},
    {"{field:price}", KEY, NULL, NULL, "at price"},
    {"{header:other}", KEY, DOC, NULL, "header other"},
    {"{topic", KEY, DOC, NULL, "no partner"},
    {"topic}", KEY, DOC, NULL, "no partner"},
    {"{}", KEY, DOC, NULL, "none of"},
    {"{topics}", KEY, DOC, NULL, "none of"},
    {"{field:}", KEY, DOC, NULL, "none of"},
    {"{date:yyyy.MM}", KEY, DOC, NULL, "strftime"},
};

static void check_row(const struct row *row, const struct record *record, struct doc *doc)
{
    struct escrow_err err = {""};
    struct buf scratch = {0};
    struct event event = {.key = str_of(row->key), .doc = row->doc ? doc : NULL};
    str text = STR_ABSENT;
    if (row->doc)
        assert_int_equal(doc_load(doc, str_of(row->doc), &err), 0);
    struct template *template = template_new(row->template, &err);
    bool filled = template && template_fill(template, record, &event, &scratch, &text, &err) == 0;
    if (row->text ? !filled || !str_is(text, row->text) : filled || !strstr(err.text, row->error))
        fail_msg("%s gives \"%.*s\", with the error \"%s\"", row->template, STR_ARG(text),
                 err.text);
    template_free(&template);
    buf_free(&scratch);
}

static void a_template_is_filled_or_says_why_not(void **state)
{
    (void)state;
    static const char *const texts[] = {"tenant", "first", "tenant", "last"};
    struct buf headers = {0};
    struct doc *doc = doc_new();
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_str(&headers, str_of(texts[i]));
    struct record record = {
        .topic = STR("Orders"), .time_ms = 1000000000000, .headers = buf_str(&headers)};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        check_row(&rows[i], &record, doc);
    doc_free(&doc);
    buf_free(&headers);
}

static void a_template_tells_what_a_tombstone_would_lack(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        unsigned uses;
    } cases[] = {
        {"{{field:a}}", 0},           {"{topic}{key:a}", TEMPLATE_TOPIC | TEMPLATE_KEY},
        {"{field:a}", TEMPLATE_BODY}, {"{header:a}", TEMPLATE_BODY},
        {"{date:%Y}", TEMPLATE_BODY},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct escrow_err err;
        struct template *template = template_new(cases[i].text, &err);
        assert_non_null(template);
        assert_int_equal(template_uses(template), cases[i].uses);
        template_free(&template);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_template_is_filled_or_says_why_not),
        cmocka_unit_test(a_template_tells_what_a_tombstone_would_lack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
