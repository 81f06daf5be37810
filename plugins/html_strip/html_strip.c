#include "common/edit.h"
#include "html_strip/html.h"

static const struct escrow_option options[] = {EDIT_OPTIONS, {0}};

static int strip(struct edit *edit, str value, struct escrow_err *err)
{
    str text = edit_string(edit, value, err);
    if (!text.ptr)
        return -1;
    /* As in the cluster, a text without both brackets keeps even its entities. */
    if (memchr(text.ptr, '<', text.len) && memchr(text.ptr, '>', text.len)) {
        edit->scratch.len = 0;
        html_to_text(text, &edit->scratch);
        text = escrow_buf_str(&edit->scratch);
    }
    host->quote(text, &edit->result);
    return 0;
}

static int open_html_strip(const struct escrow_host *table, const struct escrow_config *config,
                           void **self_out, struct escrow_err *err)
{
    return edit_open_plain(table, config, strip, self_out, err);
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "html_strip",
    .summary = "Removes the HTML from a string, or from each in a list.",
    .options = options,
    .open = open_html_strip,
    .apply = edit_apply,
    .close = edit_close,
};
