#include "companion/inspect.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/failure.h"
#include "json/span.h"

enum {
    MAX_DEPTH = 100
};

static bool take(str *text, str token)
{
    while (text->len && *text->ptr == ' ')
        *text = str_after(*text, 1);
    bool found = str_starts(*text, token);
    if (found)
        *text = str_after(*text, token.len);
    return found;
}

static char take_char(str *text)
{
    char c = *text->ptr;
    *text = str_after(*text, 1);
    return c;
}

static uint32_t take_hex(str *text, size_t most)
{
    char digits[8] = "";
    for (size_t i = 0; i < most && text->len && isxdigit((unsigned char)*text->ptr); i++)
        digits[i] = take_char(text);
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* \u00E9 or \u{1F600}, by way of JSON's own escapes. */
static void add_code_point(str *text, struct buf *out)
{
    bool braced = take(text, STR("{"));
    uint32_t point = take_hex(text, braced ? 6 : 4);
    struct buf json = {0};
    if (braced)
        take(text, STR("}"));
    if (point > 0xFFFF)
        buf_printf(&json, "\"\\u%04x\\u%04x\"", 0xD7C0 + (point >> 10), 0xDC00 + (point & 0x3FF));
    else
        buf_printf(&json, "\"\\u%04x\"", point);
    span_text(buf_str(&json), out);
    buf_free(&json);
}

static void add_escaped(str *text, struct buf *out)
{
    static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
    char c = take_char(text);
    const char *letter = c ? strchr(letters, c) : NULL;
    if (c == 'u')
        add_code_point(text, out);
    else if (c == 'x')
        buf_add_char(out, (char)take_hex(text, 2));
    else if (letter)
        buf_add_char(out, meanings[letter - letters]);
    else
        buf_add_char(out, c);
}

static json_t *read_string(str *text)
{
    struct buf bytes = {0};
    json_t *string = NULL;
    while (text->len && !string) {
        char c = take_char(text);
        if (c == '"')
            string = failure_json_text(buf_str(&bytes));
        else if (c == '\\' && text->len)
            add_escaped(text, &bytes);
        else
            buf_add_char(&bytes, c);
    }
    buf_free(&bytes);
    return string;
}

/* A symbol, number or constant. */
static json_t *read_word(str *text)
{
    take(text, STR(":"));
    str word = {text->ptr, 0};
    while (text->len && !strchr(" ,:=]}", *text->ptr)) {
        take_char(text);
        word.len++;
    }
    if (str_is(word, "nil"))
        return json_null();
    json_t *parsed = json_loadb(word.ptr, word.len, JSON_DECODE_ANY, NULL);
    return parsed || !word.len ? parsed : failure_json_text(word);
}

static json_t *read_value(str *text, int depth);

static bool read_member(str *text, json_t *object, int depth)
{
    json_t *name = read_value(text, depth);
    bool named = json_is_string(name) && (take(text, STR("=>")) || take(text, STR(":")));
    bool read =
        named && json_object_set_new(object, json_string_value(name), read_value(text, depth)) == 0;
    json_decref(name);
    return read;
}

static json_t *read_container(str *text, json_t *container, str end, int depth)
{
    bool read = true;
    for (bool first = true; read && !take(text, end); first = false)
        read = (first || take(text, STR(","))) &&
               (json_is_object(container)
                    ? read_member(text, container, depth)
                    : json_array_append_new(container, read_value(text, depth)) == 0);
    if (!read)
        json_decref(container);
    return read ? container : NULL;
}

static json_t *read_value(str *text, int depth)
{
    if (depth > MAX_DEPTH)
        return NULL;
    if (take(text, STR("{")))
        return read_container(text, json_object(), STR("}"), depth + 1);
    if (take(text, STR("[")))
        return read_container(text, json_array(), STR("]"), depth + 1);
    return take(text, STR("\"")) ? read_string(text) : read_word(text);
}

json_t *inspect_read(str *text)
{
    return read_value(text, 0);
}
