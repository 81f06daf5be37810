#include "common/template.h"

#include "common/java.h"
#include "common/path.h"

struct template_part {
    struct escrow_buf before, path; /* the last part has no path */
    bool escapes;
};

int template_parse(struct template *template, str source, struct escrow_err *err)
{
    for (const char *at = source.ptr, *end = at + source.len;;) {
        template->parts = filter_grow(template->parts, template->count, sizeof *template->parts);
        struct template_part *part = &template->parts[template->count++];
        const char *open = memmem(at, (size_t)(end - at), "{{", 2);
        escrow_buf_add(&part->before, slice(at, open ? open : end));
        if (!open)
            return 0;
        size_t braces = starts_with(slice(open, end), "{{{") ? 3 : 2;
        const char *close = memmem(open, (size_t)(end - open), "}}}", braces);
        if (!close)
            return escrow_fail(err, "the template's %.*s is never closed", (int)braces, open);
        at = close + braces;
        str name = java_trim(slice(open + braces, close));
        if (!name.len || strchr("#^/!>=<$&%?{.", name.ptr[0]))
            return escrow_fail(err, "%.*s is not supported: a template can only name fields",
                               ESCROW_STR_ARG(slice(open, at)));
        part->escapes = braces == 2;
        if (path_from_name(&part->path, name, false, err) < 0)
            return -1;
    }
}

/* A list has a `size` in a template. */
static void add_size(struct escrow_change *change, str path, struct escrow_buf *out)
{
    size_t suffix = strlen(".size");
    if (path.len <= suffix || memcmp(path.ptr + path.len - suffix, ".size", suffix) != 0)
        return;
    str list = host->get(change, (str){path.ptr, path.len - suffix});
    if (escrow_kind_of(list) != ESCROW_ARRAY)
        return;
    int64_t size = 0;
    for (struct escrow_scan scan = elements_of(list); next_element(&scan).ptr;)
        size++;
    host->add_int(size, out);
}

static void add_field(struct template *template, const struct template_part *part,
                      struct escrow_change *change)
{
    struct escrow_buf *text = &template->text, *quoted = &template->scratch;
    str value = host->get(change, escrow_buf_str(&part->path));
    if (!value.ptr)
        add_size(change, escrow_buf_str(&part->path), text);
    if (escrow_kind_of(value) <= ESCROW_NULL)
        return;
    size_t start = text->len;
    java_text(value, true, text);
    if (part->escapes && !template->never_escapes) {
        quoted->len = 0;
        host->quote((str){text->ptr + start, text->len - start}, quoted);
        text->len = start;
        escrow_buf_add(text, (str){quoted->ptr + 1, quoted->len - 2});
    }
}

str template_render(struct template *template, struct escrow_change *change)
{
    template->text.len = 0;
    for (size_t i = 0; i < template->count; i++) {
        escrow_buf_add(&template->text, escrow_buf_str(&template->parts[i].before));
        if (i + 1 < template->count)
            add_field(template, &template->parts[i], change);
    }
    return terminated(&template->text);
}

void template_free(struct template *template)
{
    for (size_t i = 0; i < template->count; i++) {
        free(template->parts[i].before.ptr);
        free(template->parts[i].path.ptr);
    }
    free(template->parts);
    free(template->text.ptr);
    free(template->scratch.ptr);
}
