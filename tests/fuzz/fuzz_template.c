/* The input is a template, a line break, and bytes that serve as key, headers and document. */
#include <assert.h>

#include "base/mem.h"
#include "map/template.h"
#include "json/span.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *input = (const char *)data, *end = memchr(input, '\n', size);
    if (!end)
        return 0;
    str source = {input, (size_t)(end - input)}, rest = {end + 1, size - source.len - 1}, text;
    struct escrow_err err;
    struct buf scratch = {0};
    struct doc *doc = doc_new();
    char *copy = mem_text(source);
    struct template *template = span_is_utf8(source) ? template_new(copy, &err) : NULL;
    struct record record = {.topic = STR("topic"), .time_ms = 1, .headers = rest};
    struct event event = {.key = rest, .doc = doc_load(doc, rest, &err) == 0 ? doc : NULL};
    event.json_key = event.doc && *rest.ptr == '{';
    if (template && template_fill(template, &record, &event, &scratch, &text, &err) == 0)
        assert(span_is_utf8(text));
    template_free(&template);
    free(copy);
    doc_free(&doc);
    buf_free(&scratch);
    return 0;
}
