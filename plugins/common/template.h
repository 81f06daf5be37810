/* Mustache as ingest processors use it: {{field}} escapes for JSON, {{{field}}} does not. */
#ifndef COMMON_TEMPLATE_H
#define COMMON_TEMPLATE_H

#include "common/filter.h"

/* Zero it first, and free it after a failure too. */
struct template
{
    struct template_part *parts;
    size_t count;
    enum {
        TEMPLATE_JSON,
        TEMPLATE_PLAIN,
        TEMPLATE_FORM
    } escaping; /* of {{field}}; the owner may set it */
    struct escrow_buf text, scratch;
};

static inline bool is_template(str text)
{
    return text.len && memmem(text.ptr, text.len, "{{", 2);
}

/* Refuses partials and changes of delimiter by name. */
int template_parse(struct template *template, str source, struct escrow_err *err);
/* Terminated, and valid until the next call. A missing or null field gives no text. */
str template_render(struct template *template, struct escrow_change *change);
/* If the template is just one field, a string without escapes: its span. Otherwise absent. */
str template_whole_string(const struct template *template, struct escrow_change *change);
void template_free(struct template *template);

#endif
