#include "common/edit.h"
#include "common/percent.h"

static const struct escrow_option options[] = {EDIT_OPTIONS, {0}};

static int decode(struct edit *edit, str value, struct escrow_err *err)
{
    str text = edit_string(edit, value, err);
    if (!text.ptr)
        return -1;
    edit->scratch.len = 0;
    if (!percent_decode(text, true, &edit->scratch))
        return escrow_fail(err, "a %% in [%s] is not followed by two hexadecimal digits", text.ptr);
    host->quote(escrow_buf_str(&edit->scratch), &edit->result);
    return 0;
}

static int open_urldecode(const struct escrow_host *table, const struct escrow_config *config,
                          void **self_out, struct escrow_err *err)
{
    return edit_open_plain(table, config, decode, self_out, err);
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "urldecode",
    .summary = "Decodes %XX and + in a string, or in each of a list.",
    .options = options,
    .open = open_urldecode,
    .apply = edit_apply,
    .close = edit_close,
};
