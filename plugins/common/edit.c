#include "common/edit.h"

#include "common/java.h"
#include "common/path.h"

void *edit_open(const struct escrow_host *table, const struct escrow_config *config, size_t size,
                struct escrow_err *err)
{
    struct edit *edit = filter_new(table, size);
    str field = escrow_value_of(config, "field")->text;
    str target = escrow_value_of(config, "target_field")->text;
    for (size_t i = 0; config->options[i].name; i++)
        if (strcmp(config->options[i].name, "ignore_missing") == 0)
            edit->ignore_missing = config->values[i].flag;
    if (path_from_name(&edit->field, field, false, err) == 0 &&
        path_from_name(&edit->target, target.ptr ? target : field, true, err) == 0)
        return edit;
    edit_close(edit);
    return NULL;
}

int edit_open_plain(const struct escrow_host *table, const struct escrow_config *config,
                    edit_function *function, void **self_out, struct escrow_err *err)
{
    struct edit *edit = *self_out = edit_open(table, config, sizeof *edit, err);
    if (!edit)
        return -1;
    edit->function = function;
    edit->each_element = true;
    return 0;
}

void edit_close(void *self)
{
    struct edit *edit = self;
    free(edit->field.ptr);
    free(edit->target.ptr);
    free(edit->result.ptr);
    free(edit->text.ptr);
    free(edit);
}

str edit_read(struct edit *edit, struct escrow_change *change, struct escrow_err *err)
{
    str value = host->get(change, escrow_buf_str(&edit->field));
    if (!value.ptr && !edit->ignore_missing)
        path_missing(change, escrow_buf_str(&edit->field), err);
    return value;
}

static int edit_elements(struct edit *edit, str list, struct escrow_err *err)
{
    struct escrow_scan scan = elements_of(list);
    escrow_buf_add_char(&edit->result, '[');
    for (str element; (element = next_element(&scan)).ptr;) {
        add_separator(&edit->result);
        if (edit->function(edit, element, err) < 0)
            return -1;
    }
    escrow_buf_add_char(&edit->result, ']');
    return 0;
}

int edit_apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct edit *edit = self;
    str value = edit_read(edit, change, err);
    enum escrow_kind kind = escrow_kind_of(value);
    if (kind <= ESCROW_NULL && edit->ignore_missing)
        return ESCROW_KEEP;
    if (kind == ESCROW_ABSENT)
        return ESCROW_FAIL;
    if (kind == ESCROW_NULL)
        return escrow_fail(err, "field [%.*s] is null, cannot process it.",
                           ESCROW_STR_ARG(edit->field));
    edit->result.len = 0;
    if ((kind == ESCROW_ARRAY && edit->each_element ? edit_elements(edit, value, err)
                                                    : edit->function(edit, value, err)) < 0)
        return ESCROW_FAIL;
    return host->set(change, escrow_buf_str(&edit->target), escrow_buf_str(&edit->result), err);
}

str edit_string(struct edit *edit, str value, struct escrow_err *err)
{
    if (escrow_kind_of(value) == ESCROW_STRING)
        return java_text_in(&edit->text, value);
    escrow_say(err, "field [%.*s] holds [%.*s], which is not a string", ESCROW_STR_ARG(edit->field),
               ESCROW_STR_ARG(value));
    return ESCROW_NONE;
}
