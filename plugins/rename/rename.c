#include "common/field.h"

static const struct escrow_option options[] = {
    {"field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The field to move; a template."},
    {"target_field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "Its new name; a template."},
    {"ignore_missing", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Do nothing when the field is missing."},
    {"override", ESCROW_OPT_BOOL, .initial = "false", .help = "Replace a target that exists."},
    {"override_target", ESCROW_OPT_BOOL, .initial = "false",
     .help = "OpenSearch's name for `override`."},
    {0},
};

struct rename {
    struct field field, target;
    bool ignore_missing, override;
};

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct rename *rename = self;
    str path = field_path(&rename->field, change, err);
    bool exists = path.ptr && host->kind(change, path) != ESCROW_ABSENT;
    if (!exists && rename->ignore_missing && (path.ptr || !rename->field.name.text.len))
        return ESCROW_KEEP;
    if (!path.ptr)
        return ESCROW_FAIL;
    if (!exists)
        return escrow_fail(err, "field [%.*s] doesn't exist", ESCROW_STR_ARG(path));
    str target = field_path(&rename->target, change, err);
    if (!target.ptr)
        return ESCROW_FAIL;
    if (!rename->override && host->kind(change, target) != ESCROW_ABSENT)
        return escrow_fail(err, "field [%.*s] already exists", ESCROW_STR_ARG(target));
    return host->move(change, path, target, err);
}

static void close_rename(void *self)
{
    struct rename *rename = self;
    field_free(&rename->field);
    field_free(&rename->target);
    free(rename);
}

static int open_rename(const struct escrow_host *table, const struct escrow_config *config,
                       void **self_out, struct escrow_err *err)
{
    struct rename *rename = *self_out = filter_new(table, sizeof *rename);
    rename->ignore_missing = escrow_value_of(config, "ignore_missing")->flag;
    rename->override = escrow_value_of(config, "override")->flag ||
                       escrow_value_of(config, "override_target")->flag;
    if (field_open(&rename->field, escrow_value_of(config, "field")->text, err) == 0 &&
        field_open(&rename->target, escrow_value_of(config, "target_field")->text, err) == 0)
        return 0;
    close_rename(rename);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,  .name = "rename", .summary = "Moves a field.", .options = options,
    .open = open_rename, .apply = apply,   .close = close_rename,
};
