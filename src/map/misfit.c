#include "map/misfit.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <math.h>

#include "base/err.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MAX_DEPTH = 32
};

struct fitting {
    struct buf path, text;
    struct escrow_err *err;
};

static str setting(const json_t *field, const char *name)
{
    return str_of(json_string_value(json_object_get(field, name)));
}

/* The magnitude from which a number field refuses a value, or 0 for a field of another type. */
static double number_limit(str type)
{
    static const struct {
        const char *type;
        double limit;
    } limits[] = {{"byte", 0x1p7},    {"short", 0x1p15},         {"integer", 0x1p31},
                  {"long", 0x1p63},   {"unsigned_long", 0x1p64}, {"half_float", 0x1p16},
                  {"float", 0x1p128}, {"double", INFINITY},      {"scaled_float", INFINITY}};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (str_is(type, limits[i].type))
            return limits[i].limit;
    return 0;
}

/* A double cannot tell the largest long from 2^63, so at that size the limit itself passes. */
static bool is_number_within(const char *text, double limit)
{
    char *end;
    double number = strtod(text, &end);
    return !*end && isfinite(number) && number >= -limit &&
           (number < limit || (limit >= 0x1p63 && number == limit));
}

/* By the default format: a count of milliseconds, or ISO 8601, in which a T comes before a time. */
static bool may_be_date(const char *text)
{
    return !strpbrk(text, " /") && (isdigit((unsigned char)*text) || *text == '-' || *text == '+');
}

static bool is_address(const char *text)
{
    unsigned char bytes[16];
    return inet_pton(strchr(text, ':') ? AF_INET6 : AF_INET, text, bytes) == 1;
}

static bool takes(struct fitting *fitting, const json_t *field, str value)
{
    str type = setting(field, "type");
    bool is_object = span_kind(value) == ESCROW_OBJECT;
    fitting->text.len = 0;
    if (span_kind(value) == ESCROW_STRING)
        span_text(value, &fitting->text);
    else
        buf_add(&fitting->text, value);
    const char *text = buf_text(&fitting->text);
    if (!is_object && json_is_true(json_object_get(field, "ignore_malformed")))
        return true;
    if (number_limit(type) > 0)
        return is_number_within(text, number_limit(type));
    if (str_is(type, "date") || str_is(type, "date_nanos"))
        return !is_object && (setting(field, "format").ptr || may_be_date(text));
    if (str_is(type, "boolean"))
        return !*text || strcmp(text, "true") == 0 || strcmp(text, "false") == 0;
    if (str_is(type, "ip"))
        return is_address(text);
    return !is_object || !(str_is(type, "keyword") || str_is(type, "text"));
}

static int refuse(struct fitting *fitting, str type, str value)
{
    return err_set(fitting->err,
                   "the %.*s field %.*s would refuse %.*s; change the mapping, or convert the "
                   "value in a filter",
                   STR_ARG(type), STR_ARG(buf_str(&fitting->path)), STR_ARG(str_clip(value, 40)));
}

static int check_value(struct fitting *fitting, const json_t *field, str value, bool is_strict,
                       int depth);

static int check_members(struct fitting *fitting, const json_t *parent, str object, bool is_strict,
                         int depth)
{
    const json_t *fields = json_object_get(parent, "properties");
    size_t parent_len = fitting->path.len;
    struct scan scan;
    int result = 0;
    if (json_object_get(parent, "dynamic"))
        is_strict = str_is(setting(parent, "dynamic"), "strict");
    scan_init(&scan, object);
    scan_enter(&scan, '{');
    for (str name; result == 0 && scan_member(&scan, &name); fitting->path.len = parent_len) {
        str value = scan_value(&scan);
        buf_add(&fitting->path, parent_len ? STR(".") : STR(""));
        size_t start = fitting->path.len;
        span_text(span_of_name(name), &fitting->path);
        str plain = str_after(buf_str(&fitting->path), start);
        const json_t *field = json_object_getn(fields, plain.ptr, plain.len);
        if (field)
            result = check_value(fitting, field, value, is_strict, depth + 1);
        else if (is_strict && !memchr(name.ptr, '.', name.len))
            result = err_set(fitting->err,
                             "the mapping is strict, and has no field %.*s; add it, or remove it "
                             "in a filter",
                             STR_ARG(buf_str(&fitting->path)));
    }
    return result;
}

static int check_value(struct fitting *fitting, const json_t *field, str value, bool is_strict,
                       int depth)
{
    str type = setting(field, "type");
    struct scan scan;
    scan_init(&scan, value);
    if (depth > MAX_DEPTH || span_kind(value) == ESCROW_NULL ||
        json_is_false(json_object_get(field, "enabled")))
        return 0;
    if (scan_enter(&scan, '[')) {
        while (scan_element(&scan))
            if (check_value(fitting, field, scan_value(&scan), is_strict, depth + 1) < 0)
                return -1;
        return 0;
    }
    if (type.ptr && !str_is(type, "object") && !str_is(type, "nested"))
        return takes(fitting, field, value) ? 0 : refuse(fitting, type, value);
    return span_kind(value) == ESCROW_OBJECT
               ? check_members(fitting, field, value, is_strict, depth)
               : refuse(fitting, STR("object"), value);
}

int misfit_check(const json_t *mappings, str body, struct escrow_err *err)
{
    struct fitting fitting = {.err = err};
    int result = check_value(&fitting, mappings, body, false, 0);
    buf_free(&fitting.path);
    buf_free(&fitting.text);
    return result;
}
