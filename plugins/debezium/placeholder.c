#include "debezium/placeholder.h"

#include "cdc/bytes.h"
#include "cdc/logical.h"

static void add_form(struct placeholders *set, const char *open, str form, const char *close)
{
    struct escrow_buf text = {0};
    put(&text, open);
    escrow_buf_add(&text, form);
    put(&text, close);
    if (!set->shortest || text.len < set->shortest)
        set->shortest = text.len;
    set->second[(unsigned char)form.ptr[*open ? 0 : 1]] = true;
    set->forms = must(realloc(set->forms, (set->count + 1) * sizeof *set->forms));
    set->forms[set->count++] = text;
}

/* As a column, and as an array's only element. Empties `form`. */
static void add_both(struct placeholders *set, struct escrow_buf *form)
{
    add_form(set, "", escrow_buf_str(form), "");
    add_form(set, "[", escrow_buf_str(form), "]");
    form->len = 0;
}

/* An array of numbers gets the bytes of the text. Avro's dates and times arrive here converted. */
static void add_numbers(struct placeholders *set, const struct escrow_host *host, str text,
                        const struct logical *type, struct escrow_buf *form)
{
    put_first(form, '[');
    for (size_t i = 0; i < text.len; i++) {
        int64_t byte = (unsigned char)text.ptr[i];
        byte -= byte > 127 ? 256 : 0; /* Java's are signed */
        put_comma(form);
        if (type)
            logical_put_time(type, byte, form);
        else
            host->add_int(byte, form);
    }
    add_form(set, "", put_last(form, ']'), "");
}

static void add_forms(struct placeholders *set, const struct escrow_host *host, str text)
{
    struct escrow_buf form = {0}, map = {0};
    host->quote(text, &form);
    add_both(set, &form);
    bytes_quote(text, &form);
    add_both(set, &form);
    escrow_buf_add_char(&form, '"');
    for (size_t i = 0; i < text.len; i++)
        form.len +=
            (size_t)snprintf(escrow_buf_reserve(&form, 3), 3, "%02x", (unsigned char)text.ptr[i]);
    escrow_buf_add_char(&form, '"');
    add_both(set, &form);

    /* An hstore is a map, or that map's JSON in a string. */
    put_first(&map, '{');
    host->quote(text, &map);
    escrow_buf_add_char(&map, ':');
    host->quote(text, &map);
    host->quote(put_last(&map, '}'), &form);
    add_both(set, &form);
    add_both(set, &map);

    add_numbers(set, host, text, NULL, &form);
    for (const struct logical *type = logical_types; type->name; type++)
        if (logical_is_time(type))
            add_numbers(set, host, text, type, &form);
    free(form.ptr);
    free(map.ptr);
}

void placeholders_open(struct placeholders *set, const struct escrow_host *host,
                       const struct escrow_value *option)
{
    add_forms(set, host, ESCROW_STR("__debezium_unavailable_value"));
    /* In an array of UUIDs: the name-based UUID of that text. */
    add_form(set, "[", ESCROW_STR("\"b68a35a7-17ad-35b3-af2a-ae46edb4545a\""), "]");
    for (size_t i = 0; i < option->count; i++)
        if (option->items[i].len)
            add_forms(set, host, option->items[i]);
}

void placeholders_close(struct placeholders *set)
{
    for (size_t i = 0; i < set->count; i++)
        free(set->forms[i].ptr);
    free(set->forms);
}

/* Equal but for white space between the tokens of `value`. */
static bool matches(str value, str form)
{
    bool quoted = false, escaped = false;
    size_t matched = 0;
    for (size_t i = 0; i < value.len; i++) {
        char c = value.ptr[i];
        if (!quoted && (unsigned char)c <= ' ')
            continue;
        if (matched == form.len || c != form.ptr[matched++])
            return false;
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
    }
    return matched == form.len;
}

bool placeholders_search(const struct placeholders *set, str value)
{
    for (size_t i = 0; i < set->count; i++)
        if (value.len >= set->forms[i].len && matches(value, escrow_buf_str(&set->forms[i])))
            return true;
    return false;
}
