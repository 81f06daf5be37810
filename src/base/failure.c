#include "base/failure.h"

#include <stdarg.h>

#include "base/mem.h"

static const char *const class_names[] = {
#define X(id, name) name,
    FAILURE_CLASSES(X)
#undef X
};

const char *failure_class_name(enum failure_class class)
{
    return class_names[class];
}

int failure_class_named(const char *name)
{
    for (int class = 0; name && class < FAILURE_CLASS_COUNT; class ++)
        if (strcmp(name, class_names[class]) == 0)
            return class;
    return -1;
}

json_t *failure_json_text(str bytes)
{
    json_t *text = json_stringn(bytes.ptr ? bytes.ptr : "", bytes.len);
    if (text)
        return text;
    char *copy = mem_text(bytes);
    for (size_t i = 0; i < bytes.len; i++)
        if ((unsigned char)copy[i] > 127)
            copy[i] = '?';
    text = json_stringn(copy, bytes.len);
    free(copy);
    return text;
}

static char *copy_of(const json_t *text, const char *otherwise)
{
    const char *value = json_is_string(text) ? json_string_value(text) : otherwise;
    return value ? mem_text(str_of(value)) : NULL;
}

void failure_set(struct failure *failure, enum failure_class class, const char *type,
                 const char *format, ...)
{
    char reason[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    json_t *text = failure_json_text(str_of(reason));
    struct failure made = {
        .class = class, .type = mem_text(str_of(type)), .reason = copy_of(text, "")};
    json_decref(text);
    failure_clear(failure);
    *failure = made;
}

static char *copy_text(const char *text)
{
    return text ? mem_text(str_of(text)) : NULL;
}

void failure_copy(struct failure *to, const struct failure *from)
{
    struct failure copy = {from->class,
                           from->status,
                           copy_text(from->type),
                           copy_text(from->reason),
                           copy_text(from->field),
                           copy_text(from->processor),
                           json_incref(from->caused_by)};
    failure_clear(to);
    *to = copy;
}

void failure_clear(struct failure *failure)
{
    free(failure->type);
    free(failure->reason);
    free(failure->field);
    free(failure->processor);
    json_decref(failure->caused_by);
    *failure = (struct failure){0};
}

void failure_from_json(struct failure *failure, const json_t *object)
{
    int class = failure_class_named(json_string_value(json_object_get(object, "class")));
    json_t *caused_by = json_object_get(object, "caused_by");
    failure_clear(failure);
    *failure = (struct failure){
        .class = class < 0 ? FAILURE_OTHER : (enum failure_class) class,
        .status = (int)json_integer_value(json_object_get(object, "status")),
        .type = copy_of(json_object_get(object, "type"), ""),
        .reason = copy_of(json_object_get(object, "reason"), ""),
        .field = copy_of(json_object_get(object, "field"), NULL),
        .processor = copy_of(json_object_get(object, "processor"), NULL),
        .caused_by = json_is_array(caused_by) ? json_incref(caused_by) : NULL,
    };
}
