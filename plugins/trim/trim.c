#include "common/edit.h"
#include "common/java.h"

static const struct escrow_option options[] = {EDIT_OPTIONS, {0}};

static int trim(struct edit *edit, str value, struct escrow_err *err)
{
    str text = edit_string(edit, value, err);
    if (!text.ptr)
        return -1;
    host->quote(java_trim(text), &edit->result);
    return 0;
}

static int open_trim(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    return edit_open_plain(table, config, trim, self_out, err);
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "trim",
    .summary = "Strips spaces and control characters from the ends of a string.",
    .options = options,
    .open = open_trim,
    .apply = edit_apply,
    .close = edit_close,
};
