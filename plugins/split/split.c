#include "common/edit.h"
#include "common/regex.h"

static const struct escrow_option options[] = {
    EDIT_OPTIONS,
    {"separator", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "A regular expression."},
    {"preserve_trailing", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Keep the empty strings at the end."},
    {0},
};

struct split {
    struct edit edit;
    struct regex separator;
    bool preserve_trailing;
};

static int split_string(struct edit *edit, str value, struct escrow_err *err)
{
    struct split *split = (struct split *)edit;
    struct escrow_buf *list = &edit->result;
    str text = edit_string(edit, value, err);
    if (!text.ptr)
        return -1;
    regex_start(&split->separator, text);
    escrow_buf_add_char(list, '[');
    size_t kept = list->len;
    const char *start = text.ptr;
    for (int found = 1; found;) {
        if ((found = regex_find(&split->separator, err)) < 0)
            return -1;
        str match = found ? regex_group(&split->separator, 0) : (str){text.ptr + text.len, 0};
        if (found && match.ptr + match.len == text.ptr)
            continue; /* an empty match at the start splits nothing off */
        add_separator(list);
        host->quote(slice(start, match.ptr), list);
        if (match.ptr > start || split->preserve_trailing || !text.len)
            kept = list->len;
        start = match.ptr + match.len;
    }
    list->len = kept;
    escrow_buf_add_char(list, ']');
    return 0;
}

static void close_split(void *self)
{
    regex_free(&((struct split *)self)->separator);
    edit_close(self);
}

static int open_split(const struct escrow_host *table, const struct escrow_config *config,
                      void **self_out, struct escrow_err *err)
{
    struct split *split = *self_out = edit_open(table, config, sizeof *split, err);
    if (!split)
        return -1;
    split->edit.function = split_string;
    split->preserve_trailing = escrow_value_of(config, "preserve_trailing")->flag;
    if (regex_open(&split->separator, escrow_value_of(config, "separator")->text, err) == 0)
        return 0;
    close_split(split);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,   .name = "split",    .summary = "Splits a string into a list.",
    .options = options,   .open = open_split, .apply = edit_apply,
    .close = close_split,
};
