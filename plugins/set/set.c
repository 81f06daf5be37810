#include "common/field.h"
#include "common/value.h"

static const struct escrow_option options[] = {
    {"field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The field to write; a template."},
    {"value", ESCROW_OPT_JSON, .help = "The value; its strings are templates."},
    VALUE_COPY_FROM_OPTION,
    {"override", ESCROW_OPT_BOOL, .initial = "true", .help = "Replace a value other than null."},
    {"ignore_empty_value", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Do nothing when the template or `copy_from` gives null or no text."},
    VALUE_MEDIA_TYPE_OPTION,
    {0},
};

struct set {
    struct field field;
    struct value value;
    bool override, ignore_empty;
};

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct set *set = self;
    str path = field_path(&set->field, change, err);
    if (!path.ptr)
        return ESCROW_FAIL;
    if (!set->override && host->kind(change, path) > ESCROW_NULL)
        return ESCROW_KEEP;
    str value = value_render(&set->value, change);
    if (set->ignore_empty && value_is_empty(value))
        return ESCROW_KEEP;
    return value.ptr ? host->set(change, path, value, err)
                     : value_missing(&set->value, change, err);
}

static void close_set(void *self)
{
    struct set *set = self;
    field_free(&set->field);
    value_free(&set->value);
    free(set);
}

static int open_set(const struct escrow_host *table, const struct escrow_config *config,
                    void **self_out, struct escrow_err *err)
{
    struct set *set = *self_out = filter_new(table, sizeof *set);
    if (field_open(&set->field, escrow_value_of(config, "field")->text, err) < 0 ||
        value_open(&set->value, config, err) < 0) {
        close_set(set);
        return -1;
    }
    set->override = escrow_value_of(config, "override")->flag;
    set->ignore_empty = escrow_value_of(config, "ignore_empty_value")->flag &&
                        (set->value.copy_from.len || set->value.count);
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD, .name = "set",    .summary = "Sets a field, creating its parents.",
    .options = options, .open = open_set, .apply = apply,
    .close = close_set,
};
