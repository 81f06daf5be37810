#include "base/err.h"
#include "base/mem.h"
#include "conf/conf.h"

void conf_strings_add(struct conf_strings *list, str text)
{
    list->items = mem_resize(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = mem_text(text);
}

int conf_strings_read(struct conf_strings *list, const json_t *value, struct escrow_err *err)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        if (!json_string_length(item))
            return err_set(err, "must be a column's name, or a list of them");
        conf_strings_add(list, str_of(json_string_value(item)));
    }
    return 0;
}

void conf_strings_free(struct conf_strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct conf_strings){0};
}
