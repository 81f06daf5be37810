#include "common/casing.h"

static const struct escrow_option options[] = {EDIT_OPTIONS, {0}};

static int open_uppercase(const struct escrow_host *table, const struct escrow_config *config,
                          void **self_out, struct escrow_err *err)
{
    return edit_open_plain(table, config, casing_upper, self_out, err);
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "uppercase",
    .summary = "Turns a string, or each in a list, to upper case.",
    .options = options,
    .open = open_uppercase,
    .apply = edit_apply,
    .close = edit_close,
};
