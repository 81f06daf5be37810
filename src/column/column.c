#include "column/column.h"

#include <ctype.h>
#include <endian.h>

#include "base/base64.h"
#include "column/geometry.h"
#include "column/number.h"
#include "column/times.h"

enum {
    MAX_DIMENSIONS = 6 /* of a PostgreSQL array */
};

static bool put(str json, struct escrow_buf *out)
{
    escrow_buf_add(out, json);
    return true;
}

static bool put_text(const struct escrow_host *host, str text, struct escrow_buf *out)
{
    host->quote(text, out);
    return true;
}

static bool put_number(const struct escrow_host *host, str text, struct escrow_buf *out)
{
    if (str_is(text, "NaN") || str_is(text, "Infinity") || str_is(text, "-Infinity"))
        return put_text(host, text, out);
    size_t start = out->len;
    number_put_mended(text, out);
    return number_is_json(str_after(escrow_buf_str(out), start));
}

static bool put_bool(str text, struct escrow_buf *out)
{
    bool is_false = str_is(text, "f") || str_is(text, "false") || str_is(text, "0") ||
                    str_equal(text, STR("\0"));
    bool is_true =
        str_is(text, "t") || str_is(text, "true") || str_is(text, "\1") || number_is_json(text);
    return (is_false || is_true) && put(is_false ? STR("false") : STR("true"), out);
}

static bool put_bit_bytes(str bytes, struct escrow_buf *out)
{
    if (bytes.len > NUMBER_MAX_BYTES)
        return false;
    number_put_scaled(bytes, false, 0, out);
    return true;
}

static bool put_bit_digits(str digits, struct escrow_buf *out)
{
    unsigned char bytes[NUMBER_MAX_BYTES];
    size_t count = (digits.len + 7) / 8;
    if (count > sizeof bytes)
        return false;
    memset(bytes, 0, count);
    for (size_t bit = 0; bit < digits.len; bit++) {
        char digit = digits.ptr[digits.len - 1 - bit];
        if (digit != '0' && digit != '1')
            return false;
        bytes[count - 1 - bit / 8] |= (unsigned char)((digit - '0') << bit % 8);
    }
    return put_bit_bytes((str){(const char *)bytes, count}, out);
}

static bool put_moment(const struct escrow_host *host, bool is_instant, str text,
                       struct escrow_buf *out)
{
    struct moment moment;
    if (str_starts(text, STR("0000-00-00")))
        return put(STR("null"), out);
    if (str_is(text, "infinity") || str_is(text, "-infinity"))
        return put_text(host, text, out);
    if (!times_read(text, &moment))
        return false;
    moment.is_utc |= is_instant;
    escrow_buf_add_char(out, '"');
    times_put(moment, out);
    return put(STR("\""), out);
}

static bool put_interval(const struct escrow_host *host, str text, struct escrow_buf *out)
{
    int64_t micros;
    if (!times_read_interval(text, &micros))
        return false;
    host->add_int(micros, out);
    return true;
}

static bool put_json(const struct escrow_host *host, str text, struct escrow_buf *out)
{
    struct escrow_scan scan = escrow_scan_of(text);
    struct escrow_err ignored;
    str span = host->scan_value(&scan);
    return host->scan_end(&scan, &ignored) == 0 && put(span, out);
}

static bool take(str *rest, str wanted)
{
    if (!str_starts(*rest, wanted))
        return false;
    *rest = str_after(*rest, wanted.len);
    return true;
}

/* An element of an array or an hstore: in quotes, with backslashes, or bare up to a `stop`. */
static bool put_element(const struct escrow_host *host, struct column_type type, str *rest,
                        char stop, struct escrow_buf *scratch, struct escrow_buf *out)
{
    size_t len = 0;
    if (!take(rest, STR("\""))) {
        while (len < rest->len && rest->ptr[len] != stop && rest->ptr[len] != '}')
            len++;
        str bare = {rest->ptr, len};
        *rest = str_after(*rest, len);
        return str_is(bare, "NULL") ? put(STR("null"), out)
                                    : len && column_put(host, type, bare, out);
    }
    for (scratch->len = 0; len < rest->len && rest->ptr[len] != '"'; len++) {
        len += rest->ptr[len] == '\\' && len + 1 < rest->len;
        escrow_buf_add_char(scratch, rest->ptr[len]);
    }
    *rest = str_after(*rest, len);
    return take(rest, STR("\"")) && column_put(host, type, escrow_buf_str(scratch), out);
}

static bool put_hstore(const struct escrow_host *host, str rest, struct escrow_buf *scratch,
                       struct escrow_buf *out)
{
    const struct column_type text = {.kind = COLUMN_TEXT};
    escrow_buf_add_char(out, '{');
    for (bool more = rest.len; more; more = take(&rest, STR(", ")) && put(STR(","), out))
        if (!str_starts(rest, STR("\"")) || !put_element(host, text, &rest, ',', scratch, out) ||
            !take(&rest, STR("=>")) || !put(STR(":"), out) ||
            !put_element(host, text, &rest, ',', scratch, out))
            return false;
    return !rest.len && put(STR("}"), out);
}

static bool put_dimension(const struct escrow_host *host, struct column_type type, str *rest,
                          int depth, struct escrow_buf *scratch, struct escrow_buf *out)
{
    struct column_type element = type;
    element.delimiter = 0;
    if (depth > MAX_DIMENSIONS || !take(rest, STR("{")))
        return false;
    escrow_buf_add_char(out, '[');
    for (bool more = !str_starts(*rest, STR("}")); more;
         more = take(rest, (str){&type.delimiter, 1}) && put(STR(","), out))
        if (str_starts(*rest, STR("{"))
                ? !put_dimension(host, type, rest, depth + 1, scratch, out)
                : !put_element(host, element, rest, type.delimiter, scratch, out))
            return false;
    return take(rest, STR("}")) && put(STR("]"), out);
}

static bool put_array(const struct escrow_host *host, struct column_type type, str rest,
                      struct escrow_buf *scratch, struct escrow_buf *out)
{
    if (str_starts(rest, STR("["))) /* bounds, as in [0:1]={7,8} */
        str_cut(&rest, '=');
    return put_dimension(host, type, &rest, 1, scratch, out) && !rest.len;
}

static bool put_set(const struct escrow_host *host, str rest, struct escrow_buf *out)
{
    escrow_buf_add_char(out, '[');
    for (bool first = true; rest.len; first = false) {
        put(first ? STR("") : STR(","), out);
        host->quote(str_cut(&rest, ','), out);
    }
    return put(STR("]"), out);
}

static bool put_bytes(str bytes, struct escrow_buf *out)
{
    escrow_buf_add_char(out, '"');
    char *to = escrow_buf_reserve(out, base64_len(bytes.len));
    out->len += base64_write(to, bytes);
    return put(STR("\""), out);
}

static int nibble(char c)
{
    return (c & 0xF) + (c > '9' ? 9 : 0);
}

static bool read_hex(str text, struct escrow_buf *bytes_out)
{
    take(&text, STR("\\x"));
    char *to = escrow_buf_reserve(bytes_out, text.len / 2);
    for (size_t at = 0; at + 1 < text.len; at += 2) {
        if (!isxdigit((unsigned char)text.ptr[at]) || !isxdigit((unsigned char)text.ptr[at + 1]))
            return false;
        to[bytes_out->len++] = (char)(nibble(text.ptr[at]) << 4 | nibble(text.ptr[at + 1]));
    }
    return text.len % 2 == 0;
}

static bool put_vector(str bytes, struct escrow_buf *out)
{
    escrow_buf_add_char(out, '[');
    for (size_t at = 0; at + sizeof(float) <= bytes.len; at += sizeof(float)) {
        union {
            uint32_t bits;
            float value;
        } number;
        memcpy(&number, bytes.ptr + at, sizeof number);
        number.bits = le32toh(number.bits);
        put(at ? STR(",") : STR(""), out);
        number_put_real(number.value, true, out);
    }
    return bytes.len % sizeof(float) == 0 && put(STR("]"), out);
}

static bool put_scalar(const struct escrow_host *host, struct column_type type, str value,
                       struct escrow_buf *scratch, struct escrow_buf *out)
{
    switch (type.kind) {
    case COLUMN_TEXT:
        return put_text(host, value, out);
    case COLUMN_NUMBER:
        return put_number(host, value, out);
    case COLUMN_MONEY:
        return number_put_money(type, value, out);
    case COLUMN_BOOL:
        return put_bool(value, out);
    case COLUMN_BIT_DIGITS:
        return put_bit_digits(value, out);
    case COLUMN_DATETIME:
    case COLUMN_INSTANT:
        return put_moment(host, type.kind == COLUMN_INSTANT, value, out);
    case COLUMN_TIME:
        return put(STR("\""), out) && times_put_time(value, out) && put(STR("\""), out);
    case COLUMN_INTERVAL:
        return put_interval(host, value, out);
    case COLUMN_JSON:
        return put_json(host, value, out);
    case COLUMN_HSTORE:
        return put_hstore(host, value, scratch, out);
    case COLUMN_SET:
        return put_set(host, value, out);
    case COLUMN_POINT:
        return geometry_put_point(value, out);
    case COLUMN_WKT:
        return geometry_put_wkt(value, out);
    case COLUMN_HEX:
        return read_hex(value, scratch) && put_bytes(escrow_buf_str(scratch), out);
    case COLUMN_HEX_WKB:
        return read_hex(value, scratch) && geometry_put_wkb(escrow_buf_str(scratch), out);
    case COLUMN_BYTES:
        return put_bytes(value, out);
    case COLUMN_BIT_BYTES:
        return put_bit_bytes(value, out);
    case COLUMN_WKB:
        return geometry_put_wkb(value, out);
    case COLUMN_SRID_WKB:
        return value.len > 4 && geometry_put_wkb(str_after(value, 4), out);
    case COLUMN_VECTOR:
        return put_vector(value, out);
    }
    return false;
}

bool column_put(const struct escrow_host *host, struct column_type type, str value,
                struct escrow_buf *out)
{
    struct escrow_buf scratch = {0};
    size_t start = out->len;
    bool fits = type.delimiter ? put_array(host, type, value, &scratch, out)
                               : put_scalar(host, type, value, &scratch, out);
    if (!fits)
        out->len = start;
    free(scratch.ptr);
    return fits;
}
