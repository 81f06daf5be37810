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
    add_name(json, str_of(name));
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

int append_values(struct escrow_change *change, str path, str values, struct escrow_buf *scratch,
                  struct escrow_err *err)
{
    enum escrow_kind kind = host->kind(change, path);
    if (kind == ESCROW_ABSENT && escrow_kind_of(values) == ESCROW_ARRAY)
        return host->set(change, path, values, err);
    scratch->len = 0;
    escrow_buf_add(scratch, values); /* which may point into the document */
    size_t list = scratch->len;
    if (kind != ESCROW_ARRAY) {
        escrow_buf_add_char(scratch, '[');
        escrow_buf_add(scratch, host->get(change, path));
        escrow_buf_add_char(scratch, ']');
        if (host->set(change, path, str_after(escrow_buf_str(scratch), list), err) < 0)
            return -1;
    }
    values = (str){scratch->ptr, list};
    if (escrow_kind_of(values) != ESCROW_ARRAY)
        return host->append(change, path, values, err);
    struct escrow_scan scan = elements_of(values);
    for (str value; (value = next_element(&scan)).ptr;)
        if (host->append(change, path, value, err) < 0)
            return -1;
    return 0;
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
        if (str_equal(list->items[i], text))
            return true;
    return false;
}
