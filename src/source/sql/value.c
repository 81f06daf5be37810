#include "source/sql/value.h"

#include "base/base64.h"
#include "base/clock.h"
#include "json/span.h"

enum {
    SECONDS_END = sizeof "2027-01-02T03:04:05" - 1
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t digits_at(str text, size_t at)
{
    size_t end = at;
    while (end < text.len && is_digit(text.ptr[end]))
        end++;
    return end - at;
}

static int nibble(char c)
{
    return (c & 0xF) + (c > '9' ? 9 : 0);
}

static str binary_text(str raw, struct buf *out)
{
    char bytes[3 * 256]; /* a multiple of three, so that only the last part is padded */
    for (size_t at = 2; at + 1 < raw.len;) {
        size_t count = 0;
        for (; count < sizeof bytes && at + 1 < raw.len; at += 2)
            bytes[count++] = (char)(nibble(raw.ptr[at]) << 4 | nibble(raw.ptr[at + 1]));
        base64_encode((str){bytes, count}, out);
    }
    return buf_str(out);
}

/* Mends .5, -.5 and 007, which JSON does not allow. */
static str number_text(str raw, struct buf *out)
{
    while (raw.len > 1 && raw.ptr[0] == '0' && is_digit(raw.ptr[1]))
        raw = str_after(raw, 1);
    size_t sign = raw.len && raw.ptr[0] == '-';
    if (raw.len <= sign || raw.ptr[sign] != '.')
        return raw;
    buf_add(out, sign ? STR("-0") : STR("0"));
    buf_add(out, str_after(raw, sign));
    return buf_str(out);
}

/* Reads +02, -03:30 or +00:53:28, after any space. */
static bool parse_offset(str text, int *seconds_out)
{
    if (str_starts(text, STR(" ")))
        text = str_after(text, 1);
    *seconds_out = 0;
    if (text.len % 3 || text.len > 9 || (text.len && text.ptr[0] != '+' && text.ptr[0] != '-'))
        return false;
    int unit = text.len && text.ptr[0] == '-' ? -3600 : 3600;
    for (size_t at = 1; at < text.len; at += 3, unit /= 60) {
        if (digits_at(text, at) != 2)
            return false;
        *seconds_out += unit * ((text.ptr[at] - '0') * 10 + text.ptr[at + 1] - '0');
    }
    return true;
}

static str time_text(enum rows_type type, str raw, struct buf *out)
{
    if (raw.len < SECONDS_END || raw.ptr[4] != '-' || raw.ptr[10] != ' ')
        return raw;
    str fraction = {raw.ptr + SECONDS_END, 0};
    if (raw.len > SECONDS_END && raw.ptr[SECONDS_END] == '.')
        fraction.len = 1 + digits_at(raw, SECONDS_END + 1);
    int offset_s;
    if (!parse_offset(str_after(raw, SECONDS_END + fraction.len), &offset_s))
        return raw;
    while (fraction.len && (fraction.len == 1 || fraction.ptr[fraction.len - 1] == '0'))
        fraction.len--;
    int64_t time_ms;
    if (offset_s) {
        if (!clock_parse((str){raw.ptr, SECONDS_END}, &time_ms))
            return raw;
        struct buf utc = {0};
        clock_format(&utc, time_ms - offset_s * INT64_C(1000));
        utc.len -= strlen(".000Z");
        buf_add(out, (str){"000", utc.len < SECONDS_END ? SECONDS_END - utc.len : 0});
        buf_add(out, buf_str(&utc));
        buf_free(&utc);
    } else {
        buf_add(out, (str){raw.ptr, SECONDS_END});
        out->ptr[10] = 'T';
    }
    buf_add(out, fraction);
    if (type == ROWS_INSTANT)
        buf_add_char(out, 'Z');
    return buf_str(out);
}

str value_text(enum rows_type type, str raw, struct buf *scratch)
{
    scratch->len = 0;
    switch (type) {
    case ROWS_INTEGER:
    case ROWS_DECIMAL:
    case ROWS_FLOAT:
        return number_text(raw, scratch);
    case ROWS_BOOL:
        return raw.len && (*raw.ptr == 't' || *raw.ptr == '1' || *raw.ptr == 1) ? STR("true")
                                                                                : STR("false");
    case ROWS_TIMESTAMP:
    case ROWS_INSTANT:
        return time_text(type, raw, scratch);
    case ROWS_BINARY:
        return binary_text(raw, scratch);
    default:
        return raw;
    }
}

static bool is_json_number(str text)
{
    size_t at = text.len && text.ptr[0] == '-';
    size_t count = digits_at(text, at);
    if (!count || (count > 1 && text.ptr[at] == '0'))
        return false;
    at += count;
    if (at < text.len && text.ptr[at] == '.') {
        if (!(count = digits_at(text, at + 1)))
            return false;
        at += 1 + count;
    }
    if (at + 1 < text.len && (text.ptr[at] == 'e' || text.ptr[at] == 'E')) {
        at += text.ptr[at + 1] == '-' || text.ptr[at + 1] == '+' ? 2 : 1;
        if (!(count = digits_at(text, at)))
            return false;
        at += count;
    }
    return at == text.len;
}

void rows_add_json(enum rows_type type, str text, struct buf *out)
{
    bool numeric = type == ROWS_INTEGER || type == ROWS_DECIMAL || type == ROWS_FLOAT;
    if (!text.ptr)
        buf_add(out, STR("null"));
    else if (type == ROWS_JSON || (numeric && is_json_number(text)) ||
             (type == ROWS_BOOL && (str_is(text, "true") || str_is(text, "false"))))
        buf_add(out, text);
    else
        span_quote(text, out);
}

/* Reads the element at *at; absent for NULL. */
static str array_element(str raw, size_t *at, struct buf *unquoted)
{
    size_t start = *at;
    if (raw.ptr[start] != '"') {
        while (*at < raw.len && raw.ptr[*at] != ',' && raw.ptr[*at] != '}')
            ++*at;
        str bare = {raw.ptr + start, *at - start};
        return str_is(bare, "NULL") ? STR_ABSENT : bare;
    }
    unquoted->len = 0;
    while (++*at < raw.len && raw.ptr[*at] != '"') {
        if (raw.ptr[*at] == '\\' && *at + 1 < raw.len)
            ++*at;
        buf_add_char(unquoted, raw.ptr[*at]);
    }
    ++*at;
    return buf_str(unquoted);
}

void value_add_array(enum rows_type element, str raw, struct buf *out)
{
    struct buf unquoted = {0}, scratch = {0};
    size_t start = out->len, at = 0, depth = 0;
    bool after_value = false;
    if (str_starts(raw, STR("["))) /* bounds, as in [0:1]={7,8} */
        while (at < raw.len && raw.ptr[at] != '{')
            at++;
    while (at < raw.len) {
        char c = raw.ptr[at];
        if (c == '}' && depth && (after_value || raw.ptr[at - 1] == '{')) {
            buf_add_char(out, ']');
            depth--;
        } else if (c == ',' && depth && after_value) {
            buf_add_char(out, ',');
        } else if (c == '{' && !after_value) {
            buf_add_char(out, '[');
            depth++;
        } else if (depth && !after_value && c != ',' && c != '}') {
            str text = array_element(raw, &at, &unquoted);
            rows_add_json(element, text.ptr ? value_text(element, text, &scratch) : text, out);
            after_value = true;
            continue;
        } else {
            break;
        }
        after_value = c == '}';
        at++;
    }
    if (at != raw.len || depth || !after_value) {
        out->len = start;
        span_quote(raw, out);
    }
    buf_free(&unquoted);
    buf_free(&scratch);
}
