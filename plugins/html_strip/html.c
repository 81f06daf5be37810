#include "html_strip/html.h"

#include <ctype.h>
#include <strings.h>
#include <unistr.h>

#include "common/java.h"

static bool is_space(char c)
{
    return isspace((unsigned char)c);
}

static str skip_spaces(str text)
{
    while (text.len && is_space(text.ptr[0]))
        text = str_after(text, 1);
    return text;
}

/* The name of a tag or attribute that the text starts with; it may be empty. */
static str name_at(str text)
{
    size_t len = 0;
    for (; len < text.len; len++) {
        unsigned char c = (unsigned char)text.ptr[len];
        if (!isalpha(c) && c < 128 && !is_one_of((char)c, len ? ":_-.0123456789" : ":_"))
            break;
    }
    return (str){text.ptr, len};
}

static bool is_named(str name, const char *wanted)
{
    return name.len == strlen(wanted) && strncasecmp(name.ptr, wanted, name.len) == 0;
}

static bool is_inline(str name)
{
    static const char *const names[] = {
        "a",      "abbr", "acronym", "b",        "basefont", "bdo",   "big",   "cite",
        "code",   "dfn",  "em",      "font",     "i",        "img",   "input", "kbd",
        "label",  "q",    "s",       "samp",     "select",   "small", "span",  "strike",
        "strong", "sub",  "sup",     "textarea", "tt",       "u",     "var"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_named(name, names[i]))
            return true;
    return false;
}

/* What follows the first `wanted`; or, when there is none, the empty end. */
static str after(str text, const char *wanted)
{
    const char *found = memmem(text.ptr, text.len, wanted, strlen(wanted));
    return str_after(text, found ? (size_t)(found - text.ptr) + strlen(wanted) : text.len);
}

/* What follows the attributes and the closing bracket; absent if the tag is not well formed. */
static str after_tag(str text)
{
    for (;;) {
        text = skip_spaces(text);
        if (starts_with(text, "/"))
            text = skip_spaces(str_after(text, 1));
        if (starts_with(text, ">"))
            return str_after(text, 1);
        str name = name_at(text);
        if (!name.len)
            return ESCROW_NONE;
        text = skip_spaces(str_after(text, name.len));
        if (!starts_with(text, "="))
            continue;
        text = skip_spaces(str_after(text, 1));
        if (text.len && is_one_of(text.ptr[0], "\"'"))
            text = after(str_after(text, 1), (const char[]){text.ptr[0], '\0'});
        else
            while (text.len && !is_space(text.ptr[0]) && !is_one_of(text.ptr[0], "<>"))
                text = str_after(text, 1);
    }
}

/* What follows the tag that closes a script or a style. */
static str after_element(str text, str name)
{
    while ((text = skip_spaces(after(text, "</"))).len) {
        str found = name_at(text), rest = skip_spaces(str_after(text, found.len));
        if (found.len == name.len && strncasecmp(found.ptr, name.ptr, name.len) == 0 &&
            starts_with(rest, ">"))
            return str_after(rest, 1);
    }
    return text;
}

/* `text` follows a <. Gives what follows the markup, or absent if it is none. */
static str read_markup(str text, struct escrow_buf *out)
{
    if (starts_with(text, "!--"))
        return after(str_after(text, 3), "-->");
    if (starts_with(text, "![CDATA[")) {
        str data = str_after(text, strlen("![CDATA[")), rest = after(data, "]]>");
        data = slice(data.ptr, rest.ptr);
        escrow_buf_add(out, (str){data.ptr, data.len - (ends_with(data, "]]>") ? 3 : 0)});
        return rest;
    }
    if (starts_with(text, "!") || starts_with(text, "?"))
        return after(text, ">");
    text = skip_spaces(text);
    bool closes = starts_with(text, "/");
    text = skip_spaces(str_after(text, closes));
    str name = name_at(text), rest = name.len ? after_tag(str_after(text, name.len)) : ESCROW_NONE;
    if (!rest.ptr)
        return rest;
    add_text(out, is_inline(name) ? "" : "\n");
    return !closes && (is_named(name, "script") || is_named(name, "style"))
               ? after_element(rest, name)
               : rest;
}

/* `text` follows an &. Gives what follows the entity, or absent if it is none. */
static str read_entity(str text, struct escrow_buf *out)
{
    size_t skipped =
        starts_with(text, "#x") || starts_with(text, "#X") ? 2 : starts_with(text, "#");
    str word = {text.ptr + skipped, 0};
    while (skipped + word.len < text.len && word.len < 16 &&
           isalnum((unsigned char)word.ptr[word.len]))
        word.len++;
    str rest = str_after(text, skipped + word.len);
    int64_t code = skipped ? 0 : html_entity(word);
    if (skipped ? !java_parse_long(word, skipped == 2 ? 16 : 10, &code) || code > 0x10ffff : !code)
        return ESCROW_NONE;
    if (rest.len && !is_space(rest.ptr[0]) && !is_one_of(rest.ptr[0], ";<&"))
        return ESCROW_NONE;
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    uint8_t *to = (uint8_t *)escrow_buf_reserve(out, 4);
    out->len += (size_t)u8_uctomb(to, is_surrogate ? 0xfffd : (ucs4_t)code, 4);
    return str_after(rest, starts_with(rest, ";"));
}

void html_to_text(str html, struct escrow_buf *out)
{
    while (html.len) {
        str next = str_after(html, 1);
        str rest = html.ptr[0] == '<'   ? read_markup(next, out)
                   : html.ptr[0] == '&' ? read_entity(next, out)
                                        : ESCROW_NONE;
        if (!rest.ptr)
            escrow_buf_add_char(out, html.ptr[0]);
        html = rest.ptr ? rest : next;
    }
}
