/* The filters' small languages. The input is a source, a line break, and something to run it on. */
#include <assert.h>

#include "base/mem.h"
#include "common/java.h"
#include "common/members.h"
#include "common/regex.h"
#include "common/template.h"
#include "date/pattern.h"
#include "plugin/cond.h"
#include "plugin/host.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct escrow_err err;

static void try_condition(str source, struct escrow_change *change)
{
    struct cond *cond = cond_parse(source, &err);
    if (cond)
        cond_test(cond, change, &err);
    cond_free(&cond);
}

static void try_template(str source, struct escrow_change *change)
{
    struct template template = {0};
    if (template_parse(&template, source, &err) == 0) {
        str text = template_render(&template, change);
        assert(host->is_utf8(text));
    }
    template_free(&template);
}

static void try_date(str source, str subject)
{
    static struct zones zones;
    struct pattern reader = {0}, writer = {0};
    struct escrow_buf out = {0};
    struct moment moment = {0};
    struct place place;
    zones_find(&zones, ESCROW_STR("Europe/Amsterdam"), &place);
    if (pattern_parse(&reader, source, PATTERN_BUILT_IN, &err) == 0)
        pattern_read(&reader, subject, &zones, place, 0, &moment);
    if (pattern_parse(&writer, source, PATTERN_WRITE, &err) == 0)
        pattern_write(&writer, moment, place, &out);
    pattern_free(&reader);
    pattern_free(&writer);
    free(out.ptr);
}

static void try_regex(str source, str subject)
{
    struct regex regex = {0};
    if (regex_open(&regex, source, DIALECT_JAVA, &err) == 0) {
        regex_start(&regex, subject);
        for (const char *end = subject.ptr; regex_find(&regex, &err) > 0;) {
            str match = regex_group(&regex, 0);
            assert(match.ptr >= end && host->is_utf8(match));
            end = match.ptr + match.len;
        }
    }
    regex_free(&regex);
}

static void try_numbers(str subject)
{
    struct escrow_buf out = {0};
    int64_t whole;
    double value, again;
    java_parse_long(subject, 16, &whole);
    if (java_parse_real(subject, false, &value)) {
        java_add_real(value, false, &out);
        bool read = java_parse_real(terminated(&out), false, &again);
        assert(read && (value == again || value != value));
    }
    free(out.ptr);
}

static void try_members(struct doc *doc)
{
    struct escrow_buf unique = {0}, merged = {0};
    members_unique(doc_text(doc), &unique);
    members_merge(doc_text(doc), escrow_buf_str(&unique), true, &merged);
    int loaded = doc_load(doc, escrow_buf_str(&merged), &err);
    assert(loaded == 0);
    free(unique.ptr);
    free(merged.ptr);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    host = &host_table;
    const char *start = (const char *)data, *line_end = memchr(data, '\n', size);
    if (!line_end || !host->is_utf8((str){start, size}))
        return -1;
    str source = slice(start, line_end), rest = slice(line_end + 1, start + size);
    char *copy = mem_text(rest);
    str subject = {copy, rest.len};
    struct doc *doc = doc_new();
    struct escrow_change change = {0};
    doc_load(doc, subject, &err);
    change_begin(&change, doc, NULL, size % 4 ? STR_ABSENT : STR("true"));

    try_condition(source, &change);
    try_template(source, &change);
    try_date(source, subject);
    try_regex(source, subject);
    try_numbers(subject);
    try_members(doc);

    change_free(&change);
    doc_free(&doc);
    free(copy);
    return 0;
}
