/* The first byte picks a parser of the sql source, and the rest is its input. */
#include <assert.h>

#include "base/base64.h"
#include "base/mem.h"
#include "source/sql/cron.h"
#include "source/sql/statement.h"
#include "source/sql/url.h"
#include "source/sql/value.h"
#include "json/scan.h"
#include "json/span.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct escrow_err err;

/* Whatever the settings hold, a driver reads the same ones back from their connection string. */
static void try_url(const char *text)
{
    struct url url, again;
    struct buf written = {0};
    if (url_parse(&(struct rows_options){.url = text}, &url, &err) < 0)
        return;
    buf_add(&written, STR("odbc:"));
    url_add_odbc(&url, &written);
    if (url_get(&url, "PWD") && url.odbc &&
        !url_get(&url, "ClientCharset") /* FreeTDS has its own rules */ &&
        url_parse(&(struct rows_options){.url = buf_text(&written)}, &again, &err) == 0) {
        assert(strcmp(url_get(&again, "PWD"), url_get(&url, "PWD")) == 0);
        url_clear(&again);
    }
    buf_free(&written);
    url_clear(&url);
}

static void try_cron(const char *text)
{
    struct cron cron;
    if (cron_parse(text, &cron, &err) == 0)
        assert(cron_next_ms(&cron, NULL, 1798858800000) > 1798858800000);
}

static void try_zone(str file)
{
    struct zone *zone = zone_parse(file);
    for (int64_t local_s = -4000000000; zone && local_s < 8000000000; local_s += 999999999)
        zone_local_offset_s(zone, local_s);
    zone_close(&zone);
}

/* Any text of any type, alone or in an array, becomes one JSON value. */
static void try_value(enum rows_type type, str raw)
{
    struct buf scratch = {0}, json = {0};
    buf_add_char(&json, '[');
    rows_add_json(type, value_text(type, raw, &scratch), &json);
    buf_add_char(&json, ',');
    struct buf escaped = {0};
    buf_add(&json, value_json((struct column_type){.kind = COLUMN_TEXT, .delimiter = ','},
                              value_escape_array(raw, &escaped), &scratch));
    buf_free(&escaped);
    buf_add_char(&json, ']');
    struct scan scan;
    scan_init(&scan, buf_str(&json));
    scan_value(&scan);
    assert(raw.len >= SCAN_MAX_DEPTH || !span_is_utf8(raw) || scan_end(&scan, &err) == 0);
    json.len = scratch.len = 0;
    base64_encode(raw, &json);
    base64_decode(buf_str(&json), &scratch);
    assert(str_equal(buf_str(&scratch), raw));
    buf_free(&scratch);
    buf_free(&json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    str input = {(const char *)data + 1, size - 1};
    char *text = mem_text(input);
    struct statement statement;
    if (*data == 'u')
        try_url(text);
    else if (*data == 'c')
        try_cron(text);
    else if (*data == 'z')
        try_zone(input);
    else if (*data >= '0' && *data < '0' + ROWS_JSON)
        try_value((enum rows_type)(*data - '0'), input);
    else if (statement_parse(input, (enum rows_dialect)(*data % 5), &statement, &err) == 0)
        statement_clear(&statement);
    free(text);
    return 0;
}
