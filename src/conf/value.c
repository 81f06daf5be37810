/* One option's value, by its type. Only a choice, size or duration is ever quoted in a message. */
#include <errno.h>

#include "base/mem.h"
#include "conf/reader.h"

static int read_text(struct reader *reader, enum conf_type type, const json_t *value, char **field)
{
    const char *text = json_string_value(value);
    if (!text)
        return reader_fail(reader, "must be a string, in quotes");
    if (strlen(text) != json_string_length(value))
        return reader_fail(reader, "must not hold a zero byte");
    if (!*text && type != CONF_SECRET)
        return reader_fail(reader, "must not be empty");
    bool relative = (type == CONF_PATH || type == CONF_PATHS) && *text != '/';
    const char *dir = strcmp(reader->conf->dir, "/") == 0 ? "" : reader->conf->dir;
    *field = relative && strcmp(text, "-") != 0 ? mem_printf("%s/%s", dir, text)
                                                : mem_text(str_of(text));
    return 0;
}

static int read_choice(struct reader *reader, const struct conf_option *option, const json_t *value,
                       char **field)
{
    if (read_text(reader, option->type, value, field) < 0)
        return -1;
    for (const char *at = option->least; *at; at += *at == '|') {
        str choice = {at, strcspn(at, "|")};
        if (str_is(choice, *field))
            return 0;
        at += choice.len;
    }
    return reader_fail(reader, "must be one of %s, not \"%.40s\"", option->least, *field);
}

static int read_list(struct reader *reader, const struct conf_option *option, const json_t *value,
                     struct conf_strings *list)
{
    if (!json_is_string(value) && !json_is_array(value) &&
        (!json_is_object(value) || json_object_size(value)))
        return reader_fail(reader, "must be a string, or a list such as { \"a\", \"b\" }");
    size_t count = json_is_string(value) ? 1 : json_array_size(value);
    if (!count && option->initial == conf_required)
        return reader_fail(reader, "must not be empty");
    list->items = mem_zalloc(count, sizeof *list->items);
    for (; list->count < count; list->count++) {
        const json_t *item = json_is_string(value) ? value : json_array_get(value, list->count);
        if (!json_is_string(item))
            return reader_fail(reader, "must hold only strings, in quotes");
        if (read_text(reader, option->type, item, &list->items[list->count]) < 0)
            return -1;
    }
    return 0;
}

/* env() gives only strings, so a scalar is read from its text, however it was written. */
static char *scalar_text(const json_t *value)
{
    if (json_is_string(value))
        return mem_text(str_of(json_string_value(value)));
    if (!json_is_number(value) && !json_is_boolean(value))
        return NULL;
    struct buf text = {0};
    double real = json_real_value(value);
    if (json_is_real(value) && real > -0x1p53 && real < 0x1p53 && real == (double)(int64_t)real)
        buf_add_int(&text, (int64_t)real);
    else
        conf_json_text(value, &text);
    buf_text(&text);
    return text.ptr;
}

static int read_map(struct reader *reader, const json_t *value, json_t **field)
{
    if (!json_is_object(value))
        return reader_fail(reader, "must be a table such as { [\"a.b\"] = \"c\" }");
    *field = json_object();
    const char *name;
    json_t *member;
    json_object_foreach((json_t *)value, name, member)
    {
        char *text = scalar_text(member);
        if (!text)
            return reader_fail(reader,
                               "`%s` must be a string, number or boolean; write a name with "
                               "dots as [\"a.b\"] = ...",
                               name);
        json_object_set_new(*field, name, json_string(text));
        free(text);
    }
    return 0;
}

static int parse_number(enum conf_type type, const char *text, int64_t *number_out,
                        struct escrow_err *err)
{
    if (type == CONF_SIZE)
        return conf_parse_size(text, number_out, err);
    if (type == CONF_DURATION)
        return conf_parse_duration(text, number_out, err);
    char *end;
    errno = 0;
    *number_out = strtoll(text, &end, 10);
    return errno || end == text || *end ? err_set(err, "must be a whole number") : 0;
}

static int read_number(struct reader *reader, const struct conf_option *option, const char *text,
                       int64_t *field)
{
    struct escrow_err cause;
    int64_t least = INT64_MIN, most = INT64_MAX;
    if (parse_number(option->type, text, field, &cause) < 0 ||
        (option->least && parse_number(option->type, option->least, &least, &cause) < 0) ||
        (option->most && parse_number(option->type, option->most, &most, &cause) < 0))
        return reader_fail(reader, "%s", cause.text);
    bool bare = option->type == CONF_DURATION && !strpbrk(text, "smhd");
    if (*field < least || *field > most)
        return reader_fail(reader, "must be at %s %s, not %.40s%s",
                           *field < least ? "least" : "most",
                           *field < least ? option->least : option->most, text, bare ? "s" : "");
    return 0;
}

static int read_scalar(struct reader *reader, const struct conf_option *option, const json_t *value,
                       void *field)
{
    char *text = scalar_text(value);
    int result = 0;
    if (option->type != CONF_BOOL)
        result = read_number(reader, option, text ? text : "{...}", field);
    else if (text && (strcmp(text, "true") == 0 || strcmp(text, "false") == 0))
        *(bool *)field = *text == 't';
    else
        result = reader_fail(reader, "must be true or false");
    free(text);
    return result;
}

int value_read(struct reader *reader, const struct conf_option *option, const json_t *value,
               void *field)
{
    if (!value && option->initial == conf_required)
        return reader_fail(reader, "is required. %s", option->description);
    if (!value) {
        json_t *initial = option->initial ? json_string(option->initial) : NULL;
        int result = initial ? value_read(reader, option, initial, field) : 0;
        json_decref(initial);
        return result;
    }
    switch (option->type) {
    case CONF_STRING:
    case CONF_SECRET:
    case CONF_PATH:
        return read_text(reader, option->type, value, field);
    case CONF_CHOICE:
        return read_choice(reader, option, value, field);
    case CONF_STRINGS:
    case CONF_PATHS:
        return read_list(reader, option, value, field);
    case CONF_MAP:
        return read_map(reader, value, field);
    case CONF_JSON:
        *(json_t **)field = json_deep_copy(value);
        return 0;
    default:
        return read_scalar(reader, option, value, field);
    }
}

void value_free(const struct conf_option *option, void *field)
{
    struct conf_strings *list = field;
    switch (option->type) {
    case CONF_STRING:
    case CONF_SECRET:
    case CONF_CHOICE:
    case CONF_PATH:
        free(*(char **)field);
        break;
    case CONF_STRINGS:
    case CONF_PATHS:
        for (size_t i = 0; i < list->count; i++)
            free(list->items[i]);
        free(list->items);
        break;
    case CONF_MAP:
    case CONF_JSON:
        json_decref(*(json_t **)field);
        break;
    default:
        break;
    }
}
