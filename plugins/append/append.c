#include <jansson.h>

#include "common/field.h"
#include "common/value.h"

static const struct escrow_option options[] = {
    {"field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The list to add to; a template."},
    {"value", ESCROW_OPT_JSON, .help = "A value or a list of them; strings are templates."},
    VALUE_COPY_FROM_OPTION,
    {"ignore_empty_values", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Add no null and no empty string, and pass over a missing `copy_from`."},
    {"allow_duplicates", ESCROW_OPT_BOOL, .initial = "true",
     .help = "Add a value even if the field holds it already."},
    VALUE_MEDIA_TYPE_OPTION,
    {0},
};

struct append {
    struct field field;
    struct value value;
    bool allow_duplicates, ignore_empty;
    struct escrow_buf list, scratch;
};

static bool equal(str a, str b)
{
    if (str_equal(a, b))
        return true;
    /* Two strings without escapes are equal only byte for byte. */
    if (escrow_kind_of(a) != escrow_kind_of(b) ||
        (a.ptr[0] == '"' && !memchr(a.ptr, '\\', a.len) && !memchr(b.ptr, '\\', b.len)))
        return false;
    json_t *tree_a = json_loadb(a.ptr, a.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    json_t *tree_b = json_loadb(b.ptr, b.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    bool same = json_equal(tree_a, tree_b);
    json_decref(tree_a);
    json_decref(tree_b);
    return same;
}

static bool holds(str list, str value)
{
    struct escrow_scan scan = elements_of(list);
    for (str element; (element = next_element(&scan)).ptr;)
        if (equal(element, value))
            return true;
    return false;
}

/* Those of the values that are wanted, or absent. Unless `old` is absent, each must be new. */
static str new_values(struct append *append, str old, str values)
{
    struct escrow_buf *list = &append->list;
    bool several = escrow_kind_of(values) == ESCROW_ARRAY;
    struct escrow_scan scan = elements_of(values);
    list->len = 0;
    escrow_buf_add_char(list, '[');
    for (str value = several ? next_element(&scan) : values; value.ptr;
         value = several ? next_element(&scan) : ESCROW_NONE) {
        if ((append->ignore_empty && value_is_empty(value)) ||
            (old.ptr &&
             (escrow_kind_of(old) == ESCROW_ARRAY ? holds(old, value) : equal(old, value))) ||
            (old.ptr && list->len > 1 && holds(escrow_buf_str(list), value)))
            continue;
        add_separator(list);
        escrow_buf_add(list, value);
    }
    escrow_buf_add_char(list, ']');
    return list->len > 2 ? escrow_buf_str(list) : ESCROW_NONE;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct append *append = self;
    str path = field_path(&append->field, change, err);
    if (!path.ptr)
        return ESCROW_FAIL;
    str values = value_render(&append->value, change);
    if (!values.ptr && !append->ignore_empty)
        return value_missing(&append->value, change, err);
    str old = append->allow_duplicates ? ESCROW_NONE : host->get(change, path);
    if ((old.ptr || append->ignore_empty) && !(values = new_values(append, old, values)).ptr)
        return ESCROW_KEEP;
    return append_values(change, path, values, &append->scratch, err);
}

static void close_append(void *self)
{
    struct append *append = self;
    field_free(&append->field);
    value_free(&append->value);
    free(append->list.ptr);
    free(append->scratch.ptr);
    free(append);
}

static int open_append(const struct escrow_host *table, const struct escrow_config *config,
                       void **self_out, struct escrow_err *err)
{
    struct append *append = *self_out = filter_new(table, sizeof *append);
    append->allow_duplicates = escrow_value_of(config, "allow_duplicates")->flag;
    append->ignore_empty = escrow_value_of(config, "ignore_empty_values")->flag;
    if (field_open(&append->field, escrow_value_of(config, "field")->text, err) == 0 &&
        value_open(&append->value, config, err) == 0)
        return 0;
    close_append(append);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "append",
    .summary = "Adds values to a list; a single value there becomes a list first.",
    .options = options,
    .open = open_append,
    .apply = apply,
    .close = close_append,
};
