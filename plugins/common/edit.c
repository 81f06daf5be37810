#include "common/edit.h"

#include "common/java.h"
#include "common/path.h"

void *edit_open(const struct escrow_host *table, const struct escrow_config *config, size_t size,
                struct escrow_err *err)
{
    struct edit *edit = filter_new(table, size);
    str field = escrow_value_of(config, "field")->text;
    const struct escrow_value *target = option_if_any(config, "target_field");
    const struct escrow_value *ignore_missing = option_if_any(config, "ignore_missing");
    edit->ignore_missing = ignore_missing && ignore_missing->flag;
    if (path_from_name(&edit->field, field, false, err) == 0 &&
        (!target ||
         path_from_name(&edit->target, target->text.len ? target->text : field, true, err) == 0))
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
    free(edit->scratch.ptr);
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

int edit_read_value(struct edit *edit, struct escrow_change *change, str *value_out,
                    struct escrow_err *err)
{
    *value_out = edit_read(edit, change, err);
    enum escrow_kind kind = escrow_kind_of(*value_out);
    if (kind > ESCROW_NULL)
        return 1;
    if (edit->ignore_missing)
        return ESCROW_KEEP;
    if (kind == ESCROW_ABSENT)
        return ESCROW_FAIL;
    return escrow_fail(err, "field [%.*s] is null, cannot process it.",
                       ESCROW_STR_ARG(edit->field));
}

int edit_read_text(struct edit *edit, struct escrow_change *change, str *text_out,
                   struct escrow_err *err)
{
    int found = edit_read_value(edit, change, text_out, err);
    if (found <= 0)
        return found;
    *text_out = edit_string(edit, *text_out, err);
    return text_out->ptr ? 1 : ESCROW_FAIL;
}

int edit_write(struct edit *edit, struct escrow_change *change, struct escrow_err *err)
{
    return host->set(change, escrow_buf_str(&edit->target), escrow_buf_str(&edit->result), err);
}

int edit_apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    str value;
    int found = edit_read_value(self, change, &value, err);
    return found <= 0 ? found : edit_apply_to(self, value, change, err);
}

int edit_apply_to(struct edit *edit, str value, struct escrow_change *change,
                  struct escrow_err *err)
{
    edit->result.len = 0;
    bool several = edit->each_element && escrow_kind_of(value) == ESCROW_ARRAY;
    if ((several ? edit_elements(edit, value, err) : edit->function(edit, value, err)) < 0)
        return ESCROW_FAIL;
    return edit_write(edit, change, err);
}

str edit_string(struct edit *edit, str value, struct escrow_err *err)
{
    if (escrow_kind_of(value) == ESCROW_STRING)
        return java_text_in(&edit->text, value);
    path_not_string(escrow_buf_str(&edit->field), value, err);
    return ESCROW_NONE;
}
