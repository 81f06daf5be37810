/* Every held change stores this text, and a tree would cost a third of the holding. */
#include "json/failure_text.h"

#include "json/scan.h"
#include "json/span.h"

static void add_member(struct buf *out, str opening, const char *text)
{
    if (!text)
        return;
    json_t *mended = span_is_utf8(str_of(text)) ? NULL : failure_json_text(str_of(text));
    buf_add(out, opening);
    span_quote(str_of(mended ? json_string_value(mended) : text), out);
    json_decref(mended);
}

static const char *text_in(const json_t *cause, const char *name)
{
    const char *text = json_string_value(json_object_get(cause, name));
    return text ? text : "";
}

void failure_add_json(const struct failure *failure, struct buf *out)
{
    add_member(out, STR("{\"class\":"), failure_class_name(failure->class));
    buf_add(out, STR(",\"status\":"));
    buf_add_int(out, failure->status);
    add_member(out, STR(",\"type\":"), failure->type);
    add_member(out, STR(",\"reason\":"), failure->reason);
    add_member(out, STR(",\"field\":"), failure->field);
    add_member(out, STR(",\"processor\":"), failure->processor);
    if (failure->caused_by) {
        buf_add(out, STR(",\"caused_by\":["));
        for (size_t i = 0; i < json_array_size(failure->caused_by); i++) {
            const json_t *cause = json_array_get(failure->caused_by, i);
            add_member(out, i ? STR(",{\"type\":") : STR("{\"type\":"), text_in(cause, "type"));
            add_member(out, STR(",\"reason\":"), text_in(cause, "reason"));
            buf_add_char(out, '}');
        }
        buf_add_char(out, ']');
    }
    buf_add_char(out, '}');
}

json_t *failure_to_json(const struct failure *failure)
{
    struct buf text = {0};
    failure_add_json(failure, &text);
    json_t *tree = json_loadb(text.ptr, text.len, 0, NULL);
    buf_free(&text);
    return tree;
}

void failure_add_cause(str text, struct buf *out)
{
    struct buf inner = {0};
    struct scan scan;
    size_t start = out->len;
    str last = STR_ABSENT, causes = span_member(text, STR("caused_by"));
    span_text(span_member(text, STR("reason")), out);
    scan_init(&scan, causes);
    for (bool is_list = causes.ptr && scan_enter(&scan, '['); is_list && scan_element(&scan);)
        last = scan_value(&scan);
    span_text(span_member(last, STR("reason")), &inner);
    /* Jackson goes on with a line about its own input. */
    inner.len = strcspn(buf_text(&inner), "\n");
    if (inner.len && !strstr(buf_text(out) + start, buf_text(&inner))) {
        buf_add(out, out->len > start ? STR(": ") : STR(""));
        buf_add(out, buf_str(&inner));
    }
    buf_free(&inner);
}
