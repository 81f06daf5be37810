/* The parsers of the processors. The input is a source, a line break, and a text to run it on. */
#include <assert.h>

#include "common/cells.h"
#include "common/members.h"
#include "common/percent.h"
#include "common/regex.h"
#include "dissect/keys.h"
#include "grok/expand.h"
#include "html_strip/html.h"
#include "lookup/dictionary.h"
#include "plugin/host.h"
#include "uri_parts/uri.h"
#include "user_agent/sieve.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct escrow_err err;

static void try_grok(str source, str subject)
{
    struct library library = {.ecs = subject.len % 2};
    struct escrow_buf expanded = {0};
    struct regex regex = {0};
    library_add_lines(&library, subject, &err);
    if (expand(&library, source, &expanded, &err) == 0 &&
        regex_open(&regex, escrow_buf_str(&expanded), DIALECT_ONIGURUMA, &err) == 0) {
        regex_start(&regex, subject);
        int found = regex_find(&regex, &err);
        for (size_t i = 0; i < regex.name_count; i++) {
            assert(regex.names[i].number <= regex.group_count);
            assert(found <= 0 || host->is_utf8(regex_group(&regex, regex.names[i].number)));
        }
    }
    regex_free(&regex);
    free(expanded.ptr);
    library_free(&library);
}

/* The sieve must pass every pattern that matches. Only PCRE2 folds cases beyond ASCII. */
static void try_sieve(str source, str subject)
{
    struct regex regex = {0};
    if (regex_open(&regex, source, DIALECT_JAVA, &err) == 0) {
        struct sieve sieve = {0};
        uint8_t lacking;
        sieve_add(&sieve, source);
        sieve_finish(&sieve);
        sieve_run(&sieve, subject, &lacking);
        regex_start(&regex, subject);
        assert(!lacking || regex.form != REGEX_ASCII || regex_find(&regex, &err) <= 0);
        sieve_free(&sieve);
    }
    regex_free(&regex);
}

static void try_dissect(str source, str subject)
{
    struct keys keys = {0};
    if (keys_parse(&keys, source, &err) == 0 && keys_match(&keys, subject))
        for (size_t i = 0; i < keys.count; i++)
            assert(keys.items[i].value.ptr && host->is_utf8(keys.items[i].value));
    keys_free(&keys);
}

static bool is_json(str text)
{
    struct escrow_scan scan = escrow_scan_of(text);
    host->scan_value(&scan);
    return host->scan_end(&scan, &err) == 0;
}

static void try_tables(str key, str text)
{
    struct cells cells = {text, ESCROW_STR("→"), ESCROW_STR("'"), .trim = text.len % 2};
    for (str cell; cells.rest.len && cells_next(&cells, &cell, &err) == 0;)
        assert(host->is_utf8(cell));
    struct columns columns = {.key = key.len % 2 ? key : ESCROW_NONE};
    bool json = is_json(text);
    struct dictionary *dictionary =
        (json ? dictionary_from_json : dictionary_from_csv)(text, columns, &err);
    if (dictionary) {
        str value = dictionary_find(dictionary, key);
        assert(!value.ptr || is_json(value));
        dictionary_free(dictionary);
    }
    if (json && !members_may_repeat(text, &cells.unquoted)) {
        struct escrow_scan scan = escrow_scan_of(text);
        cells.unquoted.len = 0;
        str repeated = members_unique(host->scan_value(&scan), &cells.unquoted);
        assert(!repeated.ptr);
    }
    free(cells.unquoted.ptr);
}

static void try_texts(str text)
{
    struct escrow_buf out = {0};
    struct uri uri;
    html_to_text(text, &out);
    percent_decode(text, true, &out);
    if (uri_parse(text, &uri) && uri.strict) {
        bool decoded =
            percent_decode(uri.path, false, &out) && percent_decode(uri.query, false, &out);
        assert(decoded);
    }
    assert(host->is_utf8(escrow_buf_str(&out)));
    free(out.ptr);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    host = &host_table;
    const char *start = (const char *)data, *line_end = memchr(data, '\n', size);
    if (!line_end || !host->is_utf8((str){start, size}))
        return -1;
    str source = slice(start, line_end), subject = slice(line_end + 1, start + size);
    try_grok(source, subject);
    try_sieve(source, subject);
    try_dissect(source, subject);
    try_tables(source, subject);
    try_texts(subject);
    return 0;
}
