#include "plugin/settings.h"

#include "base/err.h"
#include "base/mem.h"
#include "json/scan.h"
#include "json/span.h"

const char *settings_type_name(enum escrow_option_type type)
{
    static const char *const names[] = {"string",   "path",    "boolean", "integer",
                                        "duration", "strings", "value"};
    return names[type];
}

char *settings_text(const json_t *value)
{
    if (!value)
        return NULL;
    struct buf text = {0};
    conf_json_text(value, &text);
    buf_text(&text);
    return text.ptr;
}

static str unquoted(str span)
{
    struct buf text = {0};
    span_text(span, &text);
    buf_text(&text);
    return (str){text.ptr, text.len};
}

char *settings_unquote(str span)
{
    return (char *)unquoted(span).ptr;
}

static size_t count_options(const struct escrow_option *options)
{
    size_t count = 0;
    while (options && options[count].name)
        count++;
    return count;
}

static int check_name(str object, str raw, str value, const char **names, size_t count,
                      struct escrow_err *err)
{
    for (size_t i = 0; i < count; i++)
        if (span_name_is(raw, str_of(names[i])))
            return span_member(object, str_of(names[i])).ptr == value.ptr
                       ? 0
                       : err_set(err, "the option \"%s\" is given twice", names[i]);
    char *name = mem_text(raw);
    const char *nearest = conf_nearest(name, names, count);
    if (span_path_index(raw) > 0)
        err_format(err, "a value has no option's name before it; write name = value");
    else if (nearest)
        err_format(err, "unknown option \"%s\" (the nearest is \"%s\")", name, nearest);
    else
        err_format(err, "unknown option \"%s\": it takes none", name);
    free(name);
    return -1;
}

int settings_check_names(str object, const struct escrow_option *options,
                         const struct escrow_option *more, struct escrow_err *err)
{
    struct scan scan;
    scan_init(&scan, object);
    if (!scan_enter(&scan, '{'))
        return !object.ptr || str_is(object, "[]")
                   ? 0
                   : err_set(err, "options must be a table of name = value, not %s",
                             span_kind_name(object));
    size_t own = count_options(options), count = own + count_options(more);
    const char **names = mem_zalloc(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = i < own ? options[i].name : more[i - own].name;
    int result = 0;
    for (str raw; result == 0 && scan_member(&scan, &raw);)
        result = check_name(object, raw, scan_value(&scan), names, count, err);
    free(names);
    return result;
}

static bool is_choice(const char *choices, str text)
{
    for (;; choices++) {
        size_t len = strcspn(choices, "|");
        if (str_equal((str){choices, len}, text))
            return true;
        if (!*(choices += len))
            return false;
    }
}

static int read_text(const struct escrow_option *option, struct escrow_value *value,
                     const char *dir, struct escrow_err *err)
{
    if (span_kind(value->json) != ESCROW_STRING)
        return err_set(err, "must be a string, not %s", span_kind_name(value->json));
    value->text = unquoted(value->json);
    if (option->type == ESCROW_OPT_PATH && value->text.ptr[0] != '/') {
        char *relative = (char *)value->text.ptr;
        value->text = str_of(mem_printf("%s/%s", dir, relative));
        free(relative);
    }
    if (!option->choices || is_choice(option->choices, value->text))
        return 0;
    if (option->flags & ESCROW_SECRET)
        return err_set(err, "must be one of %s", option->choices);
    return err_set(err, "must be one of %s, not %.*s", option->choices, STR_ARG(value->json));
}

static int read_texts(struct escrow_value *value, struct escrow_err *err)
{
    struct scan scan;
    scan_init(&scan, value->json);
    if (str_is(value->json, "{}")) /* as an empty Lua table arrives */
        return 0;
    bool is_list = scan_enter(&scan, '[');
    while (is_list ? scan_element(&scan) : value->count == 0) {
        str item = scan_value(&scan);
        if (span_kind(item) != ESCROW_STRING)
            return err_set(err, "must be a string or a list of strings");
        str *items = mem_resize((void *)value->items, value->count + 1, sizeof *items);
        items[value->count++] = unquoted(item);
        value->items = items;
    }
    return 0;
}

static int read_value(const struct escrow_option *option, struct escrow_value *value,
                      const char *dir, struct escrow_err *err)
{
    switch (option->type) {
    case ESCROW_OPT_STRING:
    case ESCROW_OPT_PATH:
        return read_text(option, value, dir, err);
    case ESCROW_OPT_BOOL:
        value->flag = str_is(value->json, "true");
        return span_kind(value->json) == ESCROW_BOOL ? 0 : err_set(err, "must be true or false");
    case ESCROW_OPT_INT:
        return span_int(value->json, &value->number) ? 0 : err_set(err, "must be a whole number");
    case ESCROW_OPT_DURATION:
        value->text = unquoted(value->json);
        return conf_parse_duration(value->text.ptr, &value->number, err);
    case ESCROW_OPT_STRINGS:
        return read_texts(value, err);
    default:
        return 0;
    }
}

int settings_read(struct settings *settings, str object, const struct escrow_option *options,
                  const char *dir, struct escrow_err *err)
{
    settings->count = count_options(options);
    settings->values = mem_zalloc(settings->count + 1, sizeof *settings->values);
    for (size_t i = 0; i < settings->count; i++) {
        const struct escrow_option *option = &options[i];
        struct escrow_value *value = &settings->values[i];
        str given = span_member(object, str_of(option->name));
        value->given = span_kind(given) > ESCROW_NULL; /* as in a pipeline, null is "not given" */
        value->json = value->given ? given : str_of(option->initial);
        if (!value->given && (option->flags & ESCROW_REQUIRED))
            return err_set(err, "the option \"%s\" is required", option->name);
        if (value->json.ptr && read_value(option, value, dir, err) < 0)
            return err_wrap(err, "%s", option->name);
    }
    return 0;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < settings->count; i++) {
        struct escrow_value *value = &settings->values[i];
        for (size_t j = 0; j < value->count; j++)
            free((void *)value->items[j].ptr);
        free((void *)value->items);
        free((void *)value->text.ptr);
    }
    free(settings->values);
    *settings = (struct settings){0};
}
