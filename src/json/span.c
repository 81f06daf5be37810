#include "json/span.h"

#include "json/lex.h"

const char *span_kind_name(str span)
{
    static const char *const names[] = {"missing",  "null",     "a boolean", "a number",
                                        "a string", "an array", "an object"};
    return names[span_kind(span)];
}

static uint32_t hex4(const char *digits)
{
    uint32_t value = 0;
    for (size_t i = 0; i < 4; i++)
        value = value * 16 + (uint32_t)((digits[i] & 15) + (digits[i] > '9' ? 9 : 0));
    return value;
}

static void add_code_point(uint32_t code, struct buf *out)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buf_add_char(out, (char)(leads[trailing] | code >> (6 * trailing)));
    while (trailing--)
        buf_add_char(out, (char)(0x80 | (code >> (6 * trailing) & 0x3f)));
}

static const char escape_letters[] = "bfnrt\"\\/";
static const char escaped_bytes[] = "\b\f\n\r\t\"\\/";

/* Gives the next backslash, or `end`. `out` has room for all up to `end`. */
LEX_INLINE const char *copy_to_slash(const char *at, const char *end, struct buf *out)
{
    char *to = out->ptr + out->len;
    for (unsigned plain = LEX_BLOCK; plain == LEX_BLOCK && end - at >= LEX_BLOCK;) {
        lex_block block;
        memcpy(&block, at, sizeof block);
        memcpy(to, &block, sizeof block);
        plain = (unsigned)__builtin_ctz(lex_bits(block == '\\') | 1U << LEX_BLOCK);
        at += plain;
        to += plain;
    }
    while (at < end && *at != '\\')
        *to++ = *at++;
    out->len = (size_t)(to - out->ptr);
    return at;
}

/*
 * Appends the text between a string's quotes; a backslash that starts no escape stays. False if
 * half a surrogate pair was in it.
 */
static bool unescape(str raw, struct buf *out)
{
    bool exact = true;
    const char *at = raw.ptr, *end = raw.ptr + raw.len, *slash;
    /* No escape is shorter than what it stands for. */
    buf_reserve(out, raw.len);
    while ((slash = copy_to_slash(at, end, out)) < end) {
        char letter = lex_peek(slash + 1, end);
        if (end - slash < 6 || letter != 'u') {
            const char *known = letter == '"'
                                    ? strchr(escape_letters, '"')
                                    : memchr(escape_letters, letter, sizeof escape_letters - 1);
            out->ptr[out->len++] = *(known ? &escaped_bytes[known - escape_letters] : slash);
            at = slash + (known ? 2 : 1);
            continue;
        }
        uint32_t code = hex4(slash + 2) & 0xffff;
        at = slash + 6;
        if ((code & 0xfc00) == 0xd800 && end - at >= 6 && at[0] == '\\' && at[1] == 'u' &&
            (hex4(at + 2) & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10) + (hex4(at + 2) & 0x3ff);
            at += 6;
        } else if ((code & 0xf800) == 0xd800) {
            code = 0xfffd;
            exact = false;
        }
        add_code_point(code, out);
    }
    return exact;
}

bool span_name_is(str raw, str name)
{
    if (!raw.ptr || raw.len < name.len ||
        (name.len && raw.ptr[0] != name.ptr[0] && raw.ptr[0] != '\\'))
        return false;
    if (!raw.len || !memchr(raw.ptr, '\\', raw.len))
        return str_equal(raw, name);
    struct buf text = {0};
    unescape(raw, &text);
    bool same = str_equal(buf_str(&text), name);
    buf_free(&text);
    return same;
}

str span_member(str object, str name)
{
    struct scan scan;
    str raw;
    scan_init(&scan, object);
    if (!scan_enter(&scan, '{'))
        return STR_ABSENT;
    while (scan_member(&scan, &raw)) {
        str value = scan_value(&scan);
        if (span_name_is(raw, name))
            return value;
    }
    return STR_ABSENT;
}

static str span_element(str array, int64_t index)
{
    struct scan scan;
    scan_init(&scan, array);
    scan_enter(&scan, '[');
    while (index >= 0 && scan_element(&scan)) {
        str value = scan_value(&scan);
        if (index-- == 0)
            return value;
    }
    return STR_ABSENT;
}

str span_path_next(str *path, struct buf *scratch)
{
    size_t len = 0;
    while (len < path->len && path->ptr[len] != '.' && path->ptr[len] != '\\')
        len++;
    str name = {path->ptr, len};
    if (len < path->len && path->ptr[len] == '\\') {
        scratch->len = 0;
        buf_add(scratch, name);
        for (; len < path->len && path->ptr[len] != '.'; len++) {
            if (path->ptr[len] == '\\' && len + 1 < path->len)
                len++;
            buf_add_char(scratch, path->ptr[len]);
        }
        name = buf_str(scratch);
    }
    *path = len < path->len ? str_after(*path, len + 1) : STR_ABSENT;
    return name;
}

int64_t span_path_index(str name)
{
    int64_t index;
    return span_int(name, &index) && index >= 0 ? index : -1;
}

str span_path(str span, str path)
{
    struct buf scratch = {0};
    while (span.ptr && path.ptr) {
        str name = span_path_next(&path, &scratch);
        span = span_kind(span) == ESCROW_ARRAY ? span_element(span, span_path_index(name))
                                               : span_member(span, name);
    }
    buf_free(&scratch);
    return span;
}

static bool add_text(str span, struct buf *out)
{
    if (span_kind(span) == ESCROW_STRING)
        return unescape((str){span.ptr + 1, span.len - 2}, out);
    buf_add(out, span);
    return true;
}

void span_text(str span, struct buf *out)
{
    add_text(span, out);
}

bool span_int(str span, int64_t *value_out)
{
    bool negative = span.len && span.ptr[0] == '-';
    if (span.len == negative || span.len - negative > 19)
        return false;
    uint64_t value = 0;
    for (size_t i = negative; i < span.len; i++) {
        unsigned char digit = (unsigned char)(span.ptr[i] - '0');
        if (digit > 9)
            return false;
        value = value * 10 + digit;
    }
    if (value > (uint64_t)INT64_MAX + negative)
        return false;
    *value_out = (int64_t)(negative ? -value : value);
    return true;
}

void span_quote(str text, struct buf *out)
{
    const char *at = text.ptr ? text.ptr : "", *end = at + text.len, *copied = at;
    buf_add_char(out, '"');
    for (; (at = lex_plain(at, end)) < end; at++) {
        if ((unsigned char)*at > 127)
            continue;
        buf_add(out, (str){copied, (size_t)(at - copied)});
        copied = at + 1;
        const char *known = *at ? strchr(escaped_bytes, *at) : NULL;
        if (known)
            buf_add(out, (str){(char[]){'\\', escape_letters[known - escaped_bytes]}, 2});
        else
            buf_printf(out, "\\u%04X", (unsigned)*at);
    }
    buf_add(out, (str){copied, (size_t)(end - copied)});
    buf_add_char(out, '"');
}

/* The next value of the object or array that `scan` is in; absent after the last. */
static str next_value(struct scan *scan, char bracket)
{
    str name;
    bool more = bracket == '{' ? scan_member(scan, &name) : scan_element(scan);
    return more ? scan_value(scan) : STR_ABSENT;
}

static bool add_id_part(str value, struct buf *out)
{
    if (span_kind(value) == ESCROW_NULL) {
        buf_add(out, STR("\\N"));
        return true;
    }
    size_t start = out->len, escapes = 0;
    bool exact = add_text(value, out);
    for (size_t i = start; i < out->len; i++)
        escapes += out->ptr[i] == ':' || out->ptr[i] == '\\';
    buf_reserve(out, escapes);
    size_t from = out->len;
    out->len += escapes;
    while (escapes) {
        char c = out->ptr[--from];
        out->ptr[from + escapes] = c;
        if (c == ':' || c == '\\')
            out->ptr[from + --escapes] = '\\';
    }
    return exact;
}

static bool add_id(str key, struct buf *out)
{
    while (span_kind(key) == ESCROW_OBJECT || span_kind(key) == ESCROW_ARRAY) {
        char bracket = span_kind(key) == ESCROW_OBJECT ? '{' : '[';
        struct scan scan;
        scan_init(&scan, key);
        scan_enter(&scan, bracket);
        key = next_value(&scan, bracket);
        str value = key.ptr ? next_value(&scan, bracket) : STR_ABSENT;
        if (!value.ptr)
            continue;
        bool exact = add_id_part(key, out);
        for (; exact && value.ptr; value = next_value(&scan, bracket)) {
            buf_add_char(out, ':');
            exact = add_id_part(value, out);
        }
        return exact;
    }
    return span_kind(key) > ESCROW_NULL && add_text(key, out);
}

bool span_id(str key, struct buf *out)
{
    size_t start = out->len;
    if (!add_id(key, out))
        out->len = start;
    return out->len > start;
}
