#include "common/path.h"

#define VALUE ESCROW_STR("_ingest._value")
#define KEY ESCROW_STR("_ingest._key")

static const struct escrow_option options[] = {
    {"field", ESCROW_OPT_STRING, ESCROW_REQUIRED, .help = "A list or an object."},
    {"processor", ESCROW_OPT_JSON, ESCROW_REQUIRED,
     .help = "One filter, which finds each item in `_ingest._value` and its name in "
             "`_ingest._key`."},
    {"ignore_missing", ESCROW_OPT_BOOL, .initial = "false",
     .help = "Do nothing when the field is missing or null."},
    {0},
};

/* An item before and after the filter, as offsets into `results`. */
struct item {
    str name, value; /* the name is a JSON string, or absent in a list */
    size_t new_name, new_value, end;
};

struct loop {
    const struct escrow_config *config;
    struct escrow_buf field;
    bool ignore_missing;
    /* While it runs. */
    bool is_object;
    struct escrow_buf input, items, results, output;
    struct escrow_buf outer_value, outer_key; /* those of a foreach around this one */
};

static size_t count_of(const struct loop *loop)
{
    return loop->items.len / sizeof(struct item);
}

static struct item *item_at(const struct loop *loop, size_t index)
{
    return (struct item *)loop->items.ptr + index;
}

static str result_part(const struct loop *loop, size_t start, size_t end)
{
    return slice(loop->results.ptr + start, loop->results.ptr + end);
}

static void keep_copy(struct escrow_buf *copy, str json)
{
    copy->len = 0;
    escrow_buf_add(copy, json.ptr ? json : ESCROW_STR("null"));
}

static void find_items(struct loop *loop)
{
    struct escrow_scan scan = escrow_scan_of(escrow_buf_str(&loop->input));
    loop->items.len = loop->results.len = 0;
    host->scan_enter(&scan, loop->is_object ? '{' : '[');
    for (str raw; loop->is_object ? host->scan_member(&scan, &raw) : host->scan_element(&scan);) {
        struct item item = {.value = host->scan_value(&scan)};
        if (loop->is_object)
            item.name = (str){raw.ptr - 1, raw.len + 2};
        escrow_buf_add(&loop->items, (str){(const char *)&item, sizeof item});
    }
}

static int visit(struct loop *loop, struct item *item, struct escrow_change *change,
                 struct escrow_err *err)
{
    item->new_name = item->new_value = item->end = loop->results.len;
    if ((item->name.ptr && host->set(change, KEY, item->name, err) < 0) ||
        host->set(change, VALUE, item->value, err) < 0)
        return ESCROW_FAIL;
    int verdict = host->run_filter(loop->config, err);
    str name = item->name.ptr ? host->get(change, KEY) : ESCROW_NONE;
    if (escrow_kind_of(name) == ESCROW_STRING)
        escrow_buf_add(&loop->results, name);
    else if (escrow_kind_of(name) > ESCROW_NULL && verdict == ESCROW_KEEP)
        verdict =
            escrow_fail(err, "[_ingest._key] must be a string, not %.*s", ESCROW_STR_ARG(name));
    item->new_value = loop->results.len;
    str value = host->get(change, VALUE);
    escrow_buf_add(&loop->results, value.ptr ? value : ESCROW_STR("null"));
    item->end = loop->results.len;
    return verdict;
}

static void add_item(struct escrow_buf *out, str name, str value)
{
    add_separator(out);
    if (name.len) {
        escrow_buf_add(out, name);
        escrow_buf_add_char(out, ':');
    }
    escrow_buf_add(out, value);
}

static bool is_blank(str name)
{
    return name.len < 2 || strspn(name.ptr + 1, " ") == name.len - 2;
}

/* By new name, and then by place. */
static int compare_names(const void *a, const void *b, void *context)
{
    const struct item *x = a, *y = b;
    str first = result_part(context, x->new_name, x->new_value);
    str second = result_part(context, y->new_name, y->new_value);
    int order = memcmp(first.ptr, second.ptr, first.len < second.len ? first.len : second.len);
    if (order || first.len != second.len)
        return order ? order : first.len < second.len ? -1 : 1;
    return (x->new_name > y->new_name) - (x->new_name < y->new_name);
}

/* A member without a name is removed, and of several with one name the last stays. */
static void add_results(struct loop *loop)
{
    size_t count = count_of(loop);
    bool renamed = false;
    for (size_t i = 0; i < count && loop->is_object && !renamed; i++) {
        const struct item *item = item_at(loop, i);
        renamed = !str_equal(item->name, result_part(loop, item->new_name, item->new_value));
    }
    if (renamed)
        qsort_r(loop->items.ptr, count, sizeof(struct item), compare_names, loop);
    for (size_t i = 0; i < count; i++) {
        const struct item *item = item_at(loop, i);
        str name = result_part(loop, item->new_name, item->new_value);
        bool replaced = renamed && i + 1 < count &&
                        str_equal(name, result_part(loop, item[1].new_name, item[1].new_value));
        if (!loop->is_object || (!is_blank(name) && !replaced))
            add_item(&loop->output, name, result_part(loop, item->new_value, item->end));
    }
}

/* The cluster edits objects in place, so those edits stay when a later item fails. */
static void add_edited_objects(struct loop *loop, size_t visited)
{
    for (size_t i = 0; i < count_of(loop); i++) {
        const struct item *item = item_at(loop, i);
        str now = i < visited ? result_part(loop, item->new_value, item->end) : ESCROW_NONE;
        bool in_place =
            escrow_kind_of(item->value) == ESCROW_OBJECT && escrow_kind_of(now) == ESCROW_OBJECT;
        add_item(&loop->output, item->name, in_place ? now : item->value);
    }
}

static int run_loop(struct loop *loop, struct escrow_change *change, struct escrow_err *err)
{
    struct escrow_err ignored;
    keep_copy(&loop->outer_value, host->get(change, VALUE));
    if (loop->is_object)
        keep_copy(&loop->outer_key, host->get(change, KEY));
    find_items(loop);
    size_t visited = 0;
    int verdict = ESCROW_KEEP;
    while (visited < count_of(loop) && verdict == ESCROW_KEEP)
        verdict = visit(loop, item_at(loop, visited++), change, err);
    if (!visited || verdict == ESCROW_DROP)
        return verdict;
    host->set(change, VALUE, escrow_buf_str(&loop->outer_value), &ignored);
    if (loop->is_object)
        host->set(change, KEY, escrow_buf_str(&loop->outer_key), &ignored);

    loop->output.len = 0;
    escrow_buf_add_char(&loop->output, loop->is_object ? '{' : '[');
    if (verdict == ESCROW_KEEP)
        add_results(loop);
    else
        add_edited_objects(loop, visited);
    escrow_buf_add_char(&loop->output, loop->is_object ? '}' : ']');
    str field = escrow_buf_str(&loop->field), output = escrow_buf_str(&loop->output);
    if (verdict == ESCROW_KEEP)
        return host->set(change, field, output, err);
    if (str_equal(host->get(change, field), escrow_buf_str(&loop->input)))
        host->set(change, field, output, &ignored);
    return verdict;
}

static int apply(void *self, struct escrow_change *change, struct escrow_err *err)
{
    struct loop *loop = self;
    str field = escrow_buf_str(&loop->field), value = host->get(change, field);
    enum escrow_kind kind = escrow_kind_of(value);
    if (kind <= ESCROW_NULL && loop->ignore_missing)
        return ESCROW_KEEP;
    if (kind == ESCROW_ABSENT)
        return path_missing(change, field, err);
    if (kind == ESCROW_NULL)
        return escrow_fail(err, "field [%.*s] is null, cannot loop over its elements.",
                           ESCROW_STR_ARG(field));
    if (kind < ESCROW_ARRAY)
        return escrow_fail(err, "field [%.*s] holds [%.*s], which is not a list or an object",
                           ESCROW_STR_ARG(field), ESCROW_STR_ARG(value));
    loop->is_object = kind == ESCROW_OBJECT;
    keep_copy(&loop->input, value);
    return run_loop(loop, change, err);
}

static void close_foreach(void *self)
{
    struct loop *loop = self;
    struct escrow_buf *bufs[] = {&loop->field,  &loop->input,       &loop->items,    &loop->results,
                                 &loop->output, &loop->outer_value, &loop->outer_key};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        free(bufs[i]->ptr);
    free(loop);
}

static int open_foreach(const struct escrow_host *table, const struct escrow_config *config,
                        void **self_out, struct escrow_err *err)
{
    struct loop *loop = *self_out = filter_new(table, sizeof *loop);
    loop->config = config;
    loop->ignore_missing = escrow_value_of(config, "ignore_missing")->flag;
    host->load_filter(config, escrow_value_of(config, "processor")->json);
    if (path_from_name(&loop->field, escrow_value_of(config, "field")->text, true, err) == 0)
        return 0;
    close_foreach(loop);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "foreach",
    .summary = "Runs a filter on each element of a list, or each member of an object.",
    .options = options,
    .open = open_foreach,
    .apply = apply,
    .close = close_foreach,
};
