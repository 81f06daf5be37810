#include "plugin/yaml_json.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <yaml.h>

#include "base/err.h"
#include "base/mem.h"
#include "json/scan.h"
#include "json/span.h"

enum {
    MAX_DEPTH = 200
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    json_t *anchors;    /* each one's JSON, as a string */
    size_t copied;      /* bytes, to and from anchors */
    struct buf *out;
    struct escrow_err *err;
};

static int refuse(struct reader *reader, const char *why)
{
    return err_set(reader->err, "line %zu: %s", reader->event.start_mark.line + 1, why);
}

static int advance(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return 0;
    if (parser->error == YAML_READER_ERROR)
        return err_set(reader->err, "byte %zu: %s; save the file as UTF-8", parser->problem_offset,
                       parser->problem);
    return err_set(reader->err, "line %zu: this is not YAML: %s", parser->problem_mark.line + 1,
                   parser->problem ? parser->problem : "out of memory");
}

static str scalar_of(const yaml_event_t *event)
{
    return (str){(const char *)event->data.scalar.value, event->data.scalar.length};
}

/* As in 1, -1_000, 0x1F, 0b11 and 017. */
static bool add_integer(const char *text, struct buf *out)
{
    char digits[72], *end;
    size_t len = 0;
    bool negative = *text == '-';
    text += negative || *text == '+';
    if (!isdigit((unsigned char)*text) || strlen(text) >= sizeof digits)
        return false;
    int base = *text != '0' ? 10 : text[1] == 'x' ? 16 : text[1] == 'b' ? 2 : 8;
    for (text += base == 16 || base == 2 ? 2 : 0; *text; text++)
        if (isxdigit((unsigned char)*text))
            digits[len++] = *text;
        else if (*text != '_')
            return false;
    digits[len] = '\0';
    errno = 0;
    unsigned long long value = strtoull(digits, &end, base);
    if (!len || *end || (errno && base != 10))
        return false;
    if (base == 10)
        buf_printf(out, "%s%s", negative ? "-" : "", digits);
    else
        buf_printf(out, "%s%llu", negative ? "-" : "", value);
    return true;
}

/* As in 1.5, .5, 1. and 1e3. */
static bool add_decimal(const char *text, struct buf *out)
{
    static const char digits[] = "0123456789";
    bool negative = *text == '-';
    text += negative || *text == '+';
    str whole = {text, strspn(text, digits)};
    const char *rest = text + whole.len;
    bool has_point = *rest == '.';
    str fraction = {rest + has_point, has_point ? strspn(rest + 1, digits) : 0};
    const char *exponent = fraction.ptr + fraction.len;
    if (*exponent) {
        const char *power = exponent + 1 + (exponent[1] == '-' || exponent[1] == '+');
        if (tolower((unsigned char)*exponent) != 'e' || !*power || power[strspn(power, digits)])
            return false;
    }
    if ((!whole.len && !fraction.len) || (!has_point && !*exponent))
        return false;
    while (whole.len > 1 && *whole.ptr == '0')
        whole = str_after(whole, 1);
    buf_printf(out, "%s%.*s.%.*s%s", negative ? "-" : "", STR_ARG(whole.len ? whole : STR("0")),
               STR_ARG(fraction.len ? fraction : STR("0")), exponent);
    return true;
}

static bool add_constant(str text, struct buf *out)
{
    static const char *const spellings[][5] = {
        {"true", "True", "TRUE"}, {"false", "False", "FALSE"}, {"null", "Null", "NULL", "~", ""}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        for (size_t j = 0; j < COUNT_OF(*spellings) && spellings[i][j]; j++)
            if (str_is(text, spellings[i][j])) {
                buf_add(out, str_of(spellings[i][0]));
                return true;
            }
    return false;
}

static int add_string(struct reader *reader)
{
    str text = scalar_of(&reader->event);
    if (!span_is_utf8(text))
        return refuse(reader, "this text is not UTF-8");
    span_quote(text, reader->out);
    return 0;
}

static int add_scalar(struct reader *reader)
{
    const yaml_event_t *event = &reader->event;
    const char *tag = (const char *)event->data.scalar.tag;
    str text = scalar_of(event);
    bool typed = tag ? !strcmp(tag, YAML_INT_TAG) || !strcmp(tag, YAML_FLOAT_TAG) ||
                           !strcmp(tag, YAML_BOOL_TAG) || !strcmp(tag, YAML_NULL_TAG)
                     : event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (typed && (add_constant(text, reader->out) || add_integer(text.ptr, reader->out) ||
                  add_decimal(text.ptr, reader->out)))
        return 0;
    return add_string(reader);
}

static void add_comma(struct buf *out)
{
    if (!strchr("[{", out->ptr[out->len - 1]))
        buf_add_char(out, ',');
}

static int add_node(struct reader *reader, int depth);

static int add_sequence(struct reader *reader, int depth)
{
    buf_add_char(reader->out, '[');
    while (advance(reader) == 0) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT) {
            buf_add_char(reader->out, ']');
            return 0;
        }
        add_comma(reader->out);
        if (add_node(reader, depth + 1) < 0)
            break;
    }
    return -1;
}

/* The members of what follows `<<` that are not in `names` yet. */
static int add_merged(struct reader *reader, str merged, json_t *names)
{
    struct scan scan;
    scan_init(&scan, merged);
    if (scan_enter(&scan, '[')) {
        while (scan_element(&scan))
            if (add_merged(reader, scan_value(&scan), names) < 0)
                return -1;
        return 0;
    }
    if (!scan_enter(&scan, '{'))
        return refuse(reader, "`<<` takes a mapping, or a list of them");
    for (str name; scan_member(&scan, &name);) {
        str value = scan_value(&scan);
        if (!value.ptr || json_object_getn(names, name.ptr, name.len))
            continue;
        json_object_setn_new_nocheck(names, name.ptr, name.len, json_true());
        add_comma(reader->out);
        buf_printf(reader->out, "\"%.*s\":%.*s", STR_ARG(name), STR_ARG(value));
    }
    return 0;
}

/* A `<<` member goes to `merged`, the open JSON list of them. */
static int add_member(struct reader *reader, int depth, json_t *names, struct buf *merged)
{
    struct buf *out = reader->out;
    const yaml_event_t *key = &reader->event;
    if (key->type != YAML_SCALAR_EVENT)
        return refuse(reader, "a key must be text; put quotes around a value that starts with {{");
    if (key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && str_is(scalar_of(key), "<<")) {
        add_comma(reader->out = merged);
    } else {
        add_comma(out);
        size_t start = out->len + 1;
        if (add_string(reader) < 0)
            return -1;
        str name = {out->ptr + start, out->len - start - 1};
        if (json_object_getn(names, name.ptr, name.len))
            return err_set(reader->err, "line %zu: the key \"%.*s\" is given twice",
                           key->start_mark.line + 1, STR_ARG(name));
        json_object_setn_new_nocheck(names, name.ptr, name.len, json_true());
        buf_add_char(out, ':');
    }
    int result = advance(reader) < 0 ? -1 : add_node(reader, depth + 1);
    reader->out = out;
    return result;
}

static int add_mapping(struct reader *reader, int depth)
{
    json_t *names = json_object();
    struct buf merged = {0};
    int result = 0;
    buf_add_char(&merged, '[');
    buf_add_char(reader->out, '{');
    while (result == 0 && (result = advance(reader)) == 0 &&
           reader->event.type != YAML_MAPPING_END_EVENT)
        result = add_member(reader, depth, names, &merged);
    buf_add_char(&merged, ']');
    if (result == 0)
        result = add_merged(reader, buf_str(&merged), names);
    buf_add_char(reader->out, '}');
    buf_free(&merged);
    json_decref(names);
    return result;
}

static int count_copy(struct reader *reader, size_t bytes)
{
    reader->copied += bytes;
    return reader->copied > YAML_JSON_MAX_BYTES
               ? refuse(reader, "the anchors and aliases come to more than 64 MiB")
               : 0;
}

static int add_alias(struct reader *reader)
{
    const json_t *json =
        json_object_get(reader->anchors, (const char *)reader->event.data.alias.anchor);
    if (!json)
        return refuse(reader, "no anchor of this name comes before; put quotes around a value "
                              "that starts with *");
    buf_add(reader->out, (str){json_string_value(json), json_string_length(json)});
    return count_copy(reader, json_string_length(json));
}

static int add_node(struct reader *reader, int depth)
{
    const yaml_event_t *event = &reader->event;
    yaml_event_type_t type = event->type;
    if (depth > MAX_DEPTH)
        return refuse(reader, "values nest more than 200 deep");
    if (type == YAML_ALIAS_EVENT)
        return add_alias(reader);
    const yaml_char_t *label = type == YAML_SCALAR_EVENT ? event->data.scalar.anchor
                               : type == YAML_SEQUENCE_START_EVENT
                                   ? event->data.sequence_start.anchor
                                   : event->data.mapping_start.anchor;
    char *anchor = label ? mem_text(str_of((const char *)label)) : NULL;
    size_t start = reader->out->len;
    int result = type == YAML_SCALAR_EVENT           ? add_scalar(reader)
                 : type == YAML_SEQUENCE_START_EVENT ? add_sequence(reader, depth)
                                                     : add_mapping(reader, depth);
    if (anchor && result == 0) {
        str json = str_after(buf_str(reader->out), start);
        json_object_set_new(reader->anchors, anchor, json_stringn_nocheck(json.ptr, json.len));
        result = count_copy(reader, json.len);
    }
    free(anchor);
    return result;
}

static int add_stream(struct reader *reader)
{
    bool found = false;
    while (advance(reader) == 0) {
        const yaml_event_t *event = &reader->event;
        if (event->type == YAML_STREAM_END_EVENT) {
            buf_add(reader->out, found ? STR("") : STR("null"));
            return 0;
        }
        if (event->type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (advance(reader) < 0)
            break;
        if (event->type == YAML_SCALAR_EVENT && !event->data.scalar.length)
            continue;
        if (found)
            return refuse(reader, "a second document begins here; give each its own file");
        found = true;
        if (add_node(reader, 0) < 0)
            break;
    }
    return -1;
}

int yaml_json(str text, struct buf *out, struct escrow_err *err)
{
    struct reader reader = {.anchors = json_object(), .out = out, .err = err};
    if (!yaml_parser_initialize(&reader.parser))
        abort();
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)(text.ptr ? text.ptr : ""),
                                 text.len);
    int result = add_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    json_decref(reader.anchors);
    return result;
}
