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
    struct escrow_buf saved;
};

static str in_source(str path)
{
    return starts_with(path, "_source.") ? rest_of(path, strlen("_source.")) : path;
}

/* Whether it makes no difference that the target is set before the field is removed. */
static bool are_apart(str path, str target)
{
    const char *dot = memrchr(path.ptr, '.', path.len);
    if (dot && is_one_of(dot[1], "+-0123456789")) /* later elements of a list would move up */
        return false;
    str shorter = path.len < target.len ? path : target,
        longer = path.len < target.len ? target : path;
    return memcmp(shorter.ptr, longer.ptr, shorter.len) != 0 ||
           (longer.len > shorter.len && longer.ptr[shorter.len] != '.');
}

static int move(struct rename *rename, struct escrow_change *change, str path, str target,
                str value, struct escrow_err *err)
{
    if (are_apart(in_source(path), in_source(target))) {
        if (host->set(change, target, value, err) < 0)
            return ESCROW_FAIL;
        host->remove(change, path);
        return ESCROW_KEEP;
    }
    /* The field goes first; a failure puts its parent back. */
    bool prefixed = starts_with(path, "_source.") || starts_with(path, "_ingest.");
    size_t skipped = prefixed ? strlen("_source.") : 0;
    const char *dot = memrchr(path.ptr + skipped, '.', path.len - skipped);
    str parent = dot ? slice(path.ptr, dot) : path;
    rename->saved.len = 0;
    escrow_buf_add(&rename->saved, value);
    if (dot)
        escrow_buf_add(&rename->saved, host->get(change, parent));
    const char *saved = rename->saved.ptr;
    host->remove(change, path);
    if (host->set(change, target, (str){saved, value.len}, err) == 0)
        return ESCROW_KEEP;
    host->set(change, parent, slice(dot ? saved + value.len : saved, saved + rename->saved.len),
              err);
    return ESCROW_FAIL;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct rename *rename = self;
    str path = field_path(&rename->field, change, err);
    str value = path.ptr ? host->get(change, path) : ESCROW_NONE;
    if (!value.ptr && rename->ignore_missing && (path.ptr || !rename->field.name.text.len))
        return ESCROW_KEEP;
    if (!path.ptr)
        return ESCROW_FAIL;
    if (!value.ptr)
        return escrow_fail(err, "field [%.*s] doesn't exist", ESCROW_STR_ARG(path));
    str target = field_path(&rename->target, change, err);
    if (!target.ptr)
        return ESCROW_FAIL;
    if (!rename->override && host->get(change, target).ptr)
        return escrow_fail(err, "field [%.*s] already exists", ESCROW_STR_ARG(target));
    return move(rename, change, path, target, value, err);
}

static void close_rename(void *self)
{
    struct rename *rename = self;
    field_free(&rename->field);
    field_free(&rename->target);
    free(rename->saved.ptr);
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
