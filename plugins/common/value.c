#include "common/value.h"

#include "common/java.h"
#include "common/path.h"

struct value_part {
    str before;
    struct template template;
};

int value_open(struct value *value, const struct escrow_config *config, struct escrow_err *err)
{
    str source = escrow_value_of(config, "copy_from")->text;
    if (escrow_value_of(config, "value")->given == (source.ptr != NULL))
        return escrow_fail(err, "give either \"value\" or \"copy_from\"");
    if (source.ptr)
        return path_from_name(&value->copy_from, source, false, err);
    value->rest = escrow_value_of(config, "value")->json;
    const char *at = value->rest.ptr, *end = at + value->rest.len;
    /* Between strings, every quote opens one. */
    while ((at = memchr(at, '"', (size_t)(end - at)))) {
        struct escrow_scan scan = escrow_scan_of(slice(at, end));
        str string = host->scan_value(&scan), text = java_text_in(&value->json, string);
        at = scan.at;
        if (!is_template(text))
            continue;
        value->parts = filter_grow(value->parts, value->count, sizeof *value->parts);
        struct value_part *part = &value->parts[value->count++];
        part->before = slice(value->rest.ptr, string.ptr);
        value->rest = slice(at, end);
        str media_type = escrow_value_of(config, "media_type")->text;
        part->template.escaping = escrow_str_is(media_type, "application/json") ? TEMPLATE_JSON
                                  : escrow_str_is(media_type, "text/plain")     ? TEMPLATE_PLAIN
                                                                                : TEMPLATE_FORM;
        if (template_parse(&part->template, text, err) < 0)
            return -1;
    }
    return 0;
}

str value_render(struct value *value, struct escrow_change *change)
{
    if (value->copy_from.len)
        return host->get(change, escrow_buf_str(&value->copy_from));
    if (!value->count)
        return value->rest;
    bool is_one_string = value->count == 1 && !value->parts->before.len;
    str whole =
        is_one_string ? template_whole_string(&value->parts->template, change) : ESCROW_NONE;
    if (whole.ptr)
        return whole;
    value->json.len = 0;
    for (size_t i = 0; i < value->count; i++) {
        escrow_buf_add(&value->json, value->parts[i].before);
        host->quote(template_render(&value->parts[i].template, change), &value->json);
    }
    escrow_buf_add(&value->json, value->rest);
    return escrow_buf_str(&value->json);
}

int value_missing(const struct value *value, struct escrow_change *change, struct escrow_err *err)
{
    return path_missing(change, escrow_buf_str(&value->copy_from), err);
}

void value_free(struct value *value)
{
    for (size_t i = 0; i < value->count; i++)
        template_free(&value->parts[i].template);
    free(value->parts);
    free(value->json.ptr);
    free(value->copy_from.ptr);
}
