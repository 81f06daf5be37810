#include "common/java.h"

#include <ctype.h>

#include "base/real.h"

static double read_real(const char *text, char **end_out, bool single)
{
    return single ? strtof(text, end_out) : strtod(text, end_out);
}

void java_add_real(double value, bool single, struct escrow_buf *out)
{
    char *to = escrow_buf_reserve(out, REAL_BYTES);
    out->len += real_text(value, single, REAL_JAVA, to);
}

static void add_number(str span, struct escrow_buf *out)
{
    size_t start = out->len;
    escrow_buf_add(out, escrow_str_is(span, "-0") ? ESCROW_STR("0") : span);
    const char *text = terminated(out).ptr + start;
    if (strpbrk(text, ".eE")) {
        out->len = start;
        java_add_real(strtod(text, NULL), false, out);
    }
}

/* Recursion follows the document's nesting, which the scanner bounds. */
static void add_next(struct escrow_scan *scan, bool indexed, struct escrow_buf *out)
{
    bool is_map = host->scan_enter(scan, '{');
    if (!is_map && !host->scan_enter(scan, '[')) {
        str span = host->scan_value(scan);
        if (escrow_kind_of(span) == ESCROW_NUMBER)
            add_number(span, out);
        else
            host->text(span, out);
        return;
    }
    str name;
    escrow_buf_add_char(out, is_map || indexed ? '{' : '[');
    for (int64_t i = 0; is_map ? host->scan_member(scan, &name) : host->scan_element(scan); i++) {
        if (i)
            escrow_buf_add(out, ESCROW_STR(", "));
        if (is_map)
            host->text((str){name.ptr - 1, name.len + 2}, out);
        else if (indexed)
            host->add_int(i, out);
        if (is_map || indexed)
            escrow_buf_add_char(out, '=');
        add_next(scan, false, out);
    }
    escrow_buf_add_char(out, is_map || indexed ? '}' : ']');
}

void java_text(str span, bool indexed, struct escrow_buf *out)
{
    struct escrow_scan scan = escrow_scan_of(span);
    if (escrow_kind_of(span) == ESCROW_STRING)
        host->text(span, out);
    else
        add_next(&scan, indexed, out);
}

str java_text_in(struct escrow_buf *buf, str span)
{
    buf->len = 0;
    java_text(span, false, buf);
    return terminated(buf);
}

bool java_parse_long(str text, unsigned base, int64_t *value_out)
{
    bool negative = starts_with(text, "-");
    size_t i = negative || starts_with(text, "+");
    if (i == text.len)
        return false;
    uint64_t value = 0;
    for (; i < text.len; i++) {
        unsigned digit = (unsigned char)(text.ptr[i] - '0');
        if (digit > 9)
            digit = 10U + (unsigned char)((text.ptr[i] | 0x20) - 'a');
        if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *value_out = (int64_t)(negative ? -value : value);
    return value <= (uint64_t)INT64_MAX + negative;
}

bool java_parse_real(str text, bool single, double *value_out)
{
    text = java_trim(text);
    const char *end = text.ptr + text.len;
    str body = slice(text.ptr + (starts_with(text, "-") || starts_with(text, "+")), end);
    bool named = escrow_str_is(body, "NaN") || escrow_str_is(body, "Infinity");
    if (!named && !(body.len && (isdigit((unsigned char)body.ptr[0]) || body.ptr[0] == '.')))
        return false;
    /* C takes a hexadecimal number without an exponent; Java does not. */
    if ((starts_with(body, "0x") || starts_with(body, "0X")) && !strpbrk(body.ptr, "pP"))
        return false;
    char *stop;
    *value_out = read_real(text.ptr, &stop, single);
    return stop > body.ptr && (stop == end || (stop + 1 == end && strchr("fFdD", *stop)));
}

str java_trim(str text)
{
    while (text.len && (unsigned char)text.ptr[text.len - 1] <= ' ')
        text.len--;
    while (text.len && (unsigned char)text.ptr[0] <= ' ')
        text = (str){text.ptr + 1, text.len - 1};
    return text;
}

int64_t java_length(str text)
{
    int64_t units = 0;
    for (size_t i = 0; i < text.len; i++)
        units += ((text.ptr[i] & 0xc0) != 0x80) + ((unsigned char)text.ptr[i] >= 0xf0);
    return units;
}

/* In UTF-16 the characters from U+10000 come before those from U+E000. */
static int rank_of(char byte)
{
    unsigned char c = (unsigned char)byte;
    return c == 0xee || c == 0xef ? c + 16 : c;
}

int java_compare(str a, str b)
{
    for (size_t i = 0; i < a.len && i < b.len; i++)
        if (a.ptr[i] != b.ptr[i])
            return rank_of(a.ptr[i]) < rank_of(b.ptr[i]) ? -1 : 1;
    return (a.len > b.len) - (a.len < b.len);
}
