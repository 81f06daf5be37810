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
    struct parts parts;
};

static int split_string(struct edit *edit, str value, struct escrow_err *err)
{
    struct split *split = (struct split *)edit;
    struct escrow_buf *list = &edit->result;
    str text = edit_string(edit, value, err);
    if (!text.ptr || regex_split(&split->separator, text, split->preserve_trailing ? -1 : 0,
                                 &split->parts, err) < 0)
        return -1;
    escrow_buf_add_char(list, '[');
    for (size_t i = 0; i < split->parts.count; i++) {
        add_separator(list);
        host->quote(split->parts.items[i], list);
    }
    escrow_buf_add_char(list, ']');
    return 0;
}

static void close_split(void *self)
{
    struct split *split = self;
    regex_free(&split->separator);
    free(split->parts.items);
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
    if (regex_open(&split->separator, escrow_value_of(config, "separator")->text, DIALECT_JAVA,
                   err) == 0)
        return 0;
    close_split(split);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,   .name = "split",    .summary = "Splits a string into a list.",
    .options = options,   .open = open_split, .apply = edit_apply,
    .close = close_split,
};
