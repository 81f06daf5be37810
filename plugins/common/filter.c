#include "common/filter.h"

const struct escrow_host *host;

void *filter_new(const struct escrow_host *table, size_t size)
{
    if (!host) /* earlier instances may be reading it */
        host = table;
    return filter_grow(NULL, 0, size);
}

void *filter_grow(void *items, size_t count, size_t size)
{
    /* The room doubles whenever the count reaches a power of two. */
    if ((count & (count - 1)) == 0)
        items = reallocarray(items, count ? count * 2 : 1, size);
    if (!items)
        abort();
    memset((char *)items + count * size, 0, size);
    return items;
}

void add_name(struct escrow_buf *json, str name)
{
    add_separator(json);
    host->quote(name, json);
    escrow_buf_add_char(json, ':');
}

void add_string_member(struct escrow_buf *json, const char *name, str text)
{
    if (!text.ptr)
        return;
    add_name(json, text_of(name));
    host->quote(text, json);
}

str string_text(str span, struct escrow_buf *scratch)
{
    if (!memchr(span.ptr, '\\', span.len))
        return (str){span.ptr + 1, span.len - 2};
    scratch->len = 0;
    host->text(span, scratch);
    return escrow_buf_str(scratch);
}

int set_string(struct escrow_change *change, str path, str text, struct escrow_buf *scratch,
               struct escrow_err *err)
{
    scratch->len = 0;
    host->quote(text, scratch);
    return host->set(change, path, escrow_buf_str(scratch), err);
}

/* Adds a value, or the elements of a list. */
static void add_values(struct escrow_buf *list, str values)
{
    if (escrow_kind_of(values) == ESCROW_ARRAY) {
        struct escrow_scan scan = elements_of(values);
        if (!host->scan_element(&scan))
            return;
        values = (str){values.ptr + 1, values.len - 2};
    }
    add_separator(list);
    escrow_buf_add(list, values);
}

int set_or_append(struct escrow_change *change, str path, str json, struct escrow_buf *scratch,
                  struct escrow_err *err)
{
    str old = host->get(change, path);
    if (!old.ptr)
        return host->set(change, path, json, err);
    scratch->len = 0;
    escrow_buf_add_char(scratch, '[');
    add_values(scratch, old);
    add_values(scratch, json);
    escrow_buf_add_char(scratch, ']');
    return host->set(change, path, escrow_buf_str(scratch), err);
}

const struct escrow_value *option_if_any(const struct escrow_config *config, const char *name)
{
    for (size_t i = 0; config->options[i].name; i++)
        if (strcmp(config->options[i].name, name) == 0)
            return &config->values[i];
    return NULL;
}

bool is_listed(const struct escrow_value *list, str text)
{
    for (size_t i = 0; i < list->count; i++)
        if (same_bytes(list->items[i], text))
            return true;
    return false;
}
