#include "common/field.h"
#include "common/path.h"
#include "common/value.h"

static const struct escrow_option options[] = {
    {"field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The field to write; a template."},
    {"value", ESCROW_OPT_JSON, .help = "The value; its strings are templates."},
    {"copy_from", ESCROW_OPT_STRING, .help = "A field to copy, instead of `value`."},
    {"override", ESCROW_OPT_BOOL, .initial = "true", .help = "Replace a value other than null."},
    {"ignore_empty_value", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Do nothing when the template or `copy_from` gives null or no text."},
    VALUE_MEDIA_TYPE_OPTION,
    {0},
};

struct set {
    struct field field;
    struct value value;
    struct escrow_buf copy_from;
    bool override, ignore_empty;
};

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct set *set = self;
    str path = field_path(&set->field, change, err), source = escrow_buf_str(&set->copy_from);
    if (!path.ptr)
        return ESCROW_FAIL;
    if (!set->override && host->kind(change, path) > ESCROW_NULL)
        return ESCROW_KEEP;
    str value = source.len ? host->get(change, source) : value_render(&set->value, change);
    if (set->ignore_empty && (escrow_kind_of(value) <= ESCROW_NULL || escrow_str_is(value, "\"\"")))
        return ESCROW_KEEP;
    return value.ptr ? host->set(change, path, value, err) : path_missing(change, source, err);
}

static void close_set(void *self)
{
    struct set *set = self;
    field_free(&set->field);
    value_free(&set->value);
    free(set->copy_from.ptr);
    free(set);
}

static int open_set(const struct escrow_host *table, const struct escrow_config *config,
                    void **self_out, struct escrow_err *err)
{
    str source = escrow_value_of(config, "copy_from")->text;
    if (escrow_value_of(config, "value")->given == (source.ptr != NULL))
        return escrow_fail(err, "give either \"value\" or \"copy_from\"");
    struct set *set = *self_out = filter_new(table, sizeof *set);
    if (field_open(&set->field, escrow_value_of(config, "field")->text, err) < 0 ||
        (source.ptr ? path_from_name(&set->copy_from, source, false, err)
                    : value_open(&set->value, config, err)) < 0) {
        close_set(set);
        return -1;
    }
    set->override = escrow_value_of(config, "override")->flag;
    set->ignore_empty =
        escrow_value_of(config, "ignore_empty_value")->flag && (source.ptr || set->value.count);
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD, .name = "set",    .summary = "Sets a field, creating its parents.",
    .options = options, .open = open_set, .apply = apply,
    .close = close_set,
};
