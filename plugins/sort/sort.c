#include "common/edit.h"
#include "common/java.h"

static const struct escrow_option options[] = {
    EDIT_FIELD_OPTION,
    EDIT_TARGET_OPTION,
    {"order", ESCROW_OPT_STRING, .initial = "\"asc\"", .help = "Rising or falling.",
     .choices = "asc|desc"},
    {0},
};

struct element {
    str span;
    size_t text_at, text_len; /* of a string, in the edit's `text` */
    long double number;       /* of a number or boolean; it holds any long */
};

struct sort {
    struct edit edit;
    int sign;
};

static int compare(const void *first, const void *second, void *self)
{
    const struct sort *sort = self;
    const struct element *a = first, *b = second;
    const char *texts = sort->edit.text.ptr;
    int order = a->span.ptr[0] == '"' ? java_compare((str){texts + a->text_at, a->text_len},
                                                     (str){texts + b->text_at, b->text_len})
                                      : (a->number > b->number) - (a->number < b->number);
    return order ? order * sort->sign : a->span.ptr < b->span.ptr ? -1 : 1;
}

static struct element element_of(str span, struct escrow_buf *texts)
{
    struct element element = {.span = span, .text_at = texts->len};
    host->text(span, texts);
    element.text_len = texts->len - element.text_at;
    element.number = escrow_kind_of(span) == ESCROW_NUMBER
                         ? strtold(terminated(texts).ptr + element.text_at, NULL)
                         : span.ptr[0] == 't';
    return element;
}

static int sort_list(struct edit *edit, str list, struct escrow_err *err)
{
    if (escrow_kind_of(list) != ESCROW_ARRAY)
        return escrow_fail(err, "field [%.*s] is not a list", ESCROW_STR_ARG(edit->field));
    struct escrow_scan scan = elements_of(list);
    struct element *elements = NULL;
    size_t count = 0;
    bool comparable = true;
    edit->text.len = 0;
    for (str span; (span = next_element(&scan)).ptr; count++) {
        enum escrow_kind kind = escrow_kind_of(span);
        elements = filter_grow(elements, count, sizeof *elements);
        elements[count] = element_of(span, &edit->text);
        comparable &=
            kind == escrow_kind_of(elements[0].span) && kind > ESCROW_NULL && kind < ESCROW_ARRAY;
    }
    if (count > 1 && comparable)
        qsort_r(elements, count, sizeof *elements, compare, edit);
    escrow_buf_add_char(&edit->result, '[');
    for (size_t i = 0; i < count; i++) {
        add_separator(&edit->result);
        escrow_buf_add(&edit->result, elements[i].span);
    }
    escrow_buf_add_char(&edit->result, ']');
    free(elements);
    if (count < 2 || comparable)
        return 0;
    return escrow_fail(err, "field [%.*s] must hold only strings, only numbers or only booleans",
                       ESCROW_STR_ARG(edit->field));
}

static int open_sort(const struct escrow_host *table, const struct escrow_config *config,
                     void **self_out, struct escrow_err *err)
{
    struct sort *sort = *self_out = edit_open(table, config, sizeof *sort, err);
    if (!sort)
        return -1;
    sort->edit.function = sort_list;
    sort->sign = escrow_str_is(escrow_value_of(config, "order")->text, "asc") ? 1 : -1;
    return 0;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "sort",
    .summary = "Sorts a list of strings, numbers or booleans.",
    .options = options,
    .open = open_sort,
    .apply = edit_apply,
    .close = edit_close,
};
