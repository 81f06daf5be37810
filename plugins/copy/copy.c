#include "common/field.h"

static const struct escrow_option options[] = {
    {"source_field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The field to copy; a template."},
    {"target_field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The field to write; a template."},
    {"ignore_missing", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Do nothing when the field is missing."},
    {"override_target", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Replace a target other than null."},
    {"remove_source", ESCROW_OPT_BOOL, .initial = "false", .help = "Remove the field afterwards."},
    {0},
};

struct copy {
    struct field source, target;
    bool ignore_missing, override, removes;
};

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct copy *copy = self;
    str source = field_path(&copy->source, change, err);
    if (!source.ptr || host->kind(change, source) == ESCROW_ABSENT)
        return copy->ignore_missing
                   ? ESCROW_KEEP
                   : escrow_fail(err, "source field [%.*s] doesn't exist", ESCROW_STR_ARG(source));
    str target = field_path(&copy->target, change, err);
    if (!target.ptr)
        return ESCROW_FAIL;
    if (str_equal(source, target))
        return escrow_fail(err, "source field path and target field path cannot be same");
    if (!copy->override && host->kind(change, target) > ESCROW_NULL)
        return escrow_fail(err, "target field [%.*s] already exists", ESCROW_STR_ARG(target));
    if (host->set(change, target, host->get(change, source), err) < 0)
        return ESCROW_FAIL;
    if (copy->removes)
        host->remove(change, source);
    return ESCROW_KEEP;
}

static void close_copy(void *self)
{
    struct copy *copy = self;
    field_free(&copy->source);
    field_free(&copy->target);
    free(copy);
}

static int open_copy(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    struct copy *copy = *self_out = filter_new(table, sizeof *copy);
    copy->ignore_missing = escrow_value_of(config, "ignore_missing")->flag;
    copy->override = escrow_value_of(config, "override_target")->flag;
    copy->removes = escrow_value_of(config, "remove_source")->flag;
    if (field_open(&copy->source, escrow_value_of(config, "source_field")->text, err) == 0 &&
        field_open(&copy->target, escrow_value_of(config, "target_field")->text, err) == 0)
        return 0;
    close_copy(copy);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,  .name = "copy",    .summary = "Copies a field, as in OpenSearch.",
    .options = options,  .open = open_copy, .apply = apply,
    .close = close_copy,
};
