#include "common/edit.h"
#include "common/java.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    EDIT_TARGET_OPTION,
    {"separator", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "The text between the elements."},
    {0},
};

struct join {
    struct edit edit;
    str separator;
};

static int join_list(struct edit *edit, str list, struct escrow_err *err)
{
    if (escrow_kind_of(list) != ESCROW_ARRAY)
        return escrow_fail(err, "field [%.*s] is not a list", ESCROW_STR_ARG(edit->field));
    struct escrow_scan scan = elements_of(list);
    edit->text.len = 0;
    for (str element, separator = ESCROW_NONE; (element = next_element(&scan)).ptr;) {
        if (escrow_kind_of(element) == ESCROW_NULL)
            return escrow_fail(err, "field [%.*s] has a null element, cannot join.",
                               ESCROW_STR_ARG(edit->field));
        escrow_buf_add(&edit->text, separator);
        java_text(element, false, &edit->text);
        separator = ((struct join *)edit)->separator;
    }
    host->quote(escrow_buf_str(&edit->text), &edit->result);
    return 0;
}

static int open_join(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    struct join *join = *self_out = edit_open(table, config, sizeof *join, err);
    if (!join)
        return -1;
    join->edit.function = join_list;
    join->separator = escrow_value_of(config, "separator")->text;
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,  .name = "join",    .summary = "Joins a list into a string.",
    .options = options,  .open = open_join, .apply = edit_apply,
    .close = edit_close,
};
