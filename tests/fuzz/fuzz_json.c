/* The scanner must agree with jansson on what is JSON, and edits must leave a document valid. */
#include <assert.h>
#include <jansson.h>

#include "json/doc.h"
#include "json/scan.h"
#include "json/span.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Valid JSON that jansson documents as beyond it, and half of a surrogate pair, which it refuses.
 */
static bool beyond_jansson(const json_error_t *error)
{
    return json_error_code(error) == json_error_numeric_overflow ||
           json_error_code(error) == json_error_null_byte_in_key ||
           strncmp(error->text, "invalid Unicode", strlen("invalid Unicode")) == 0;
}

static void check_string(str span, const json_t *tree)
{
    struct buf text = {0}, quoted = {0};
    span_text(span, &text);
    assert(str_equal(buf_str(&text), (str){json_string_value(tree), json_string_length(tree)}));
    span_quote(buf_str(&text), &quoted);
    json_t *again = json_loadb(quoted.ptr, quoted.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    assert(json_equal(tree, again));
    json_decref(again);
    buf_free(&text);
    buf_free(&quoted);
}

static void check_edits(struct doc *doc)
{
    static const char *const paths[] = {"a.a", "a.0", "b", "a"};
    struct escrow_err err;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        str path = str_of(paths[i]);
        if (doc_set(doc, path, STR("[7]"), &err) == 0)
            assert(str_is(doc_get(doc, path), "[7]"));
        doc_move(doc, str_of(paths[3 - i]), STR("c.0"), &err);
        doc_append(doc, STR("a"), doc_get(doc, STR("c")), &err);
        doc_remove(doc, path);
        assert(i == 1 || !doc_get(doc, path).ptr);
        int loaded = doc_load(doc, doc_text(doc), &err);
        assert(loaded == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    str text = {(const char *)data, size};
    struct escrow_err err;
    struct scan scan;
    scan_init(&scan, text);
    str span = scan_value(&scan);
    bool valid = scan_end(&scan, &err) == 0;

    json_error_t error;
    json_t *tree = json_loadb(text.ptr, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (tree) /* jansson passes over a zero byte after a number or a word */
        assert(valid || strstr(err.text, "nested") || memchr(data, '\0', size));
    else
        assert(!valid || beyond_jansson(&error));
    if (valid && json_is_string(tree))
        check_string(span, tree);
    json_decref(tree);
    json_t *string = json_stringn(text.ptr, size);
    assert(span_is_utf8(text) == (string != NULL));
    json_decref(string);

    struct doc *doc = doc_new();
    bool loaded = doc_load(doc, text, &err) == 0;
    if (valid) {
        assert(loaded == (span_kind(span) == ESCROW_OBJECT));
        struct buf id = {0};
        span_id(span, &id);
        assert(span_is_utf8(buf_str(&id)));
        buf_free(&id);
    } else {
        assert(!loaded || str_without_bom(text).len < size || strstr(scan.fault, "nested"));
    }
    if (loaded)
        check_edits(doc);
    doc_free(&doc);
    return 0;
}
