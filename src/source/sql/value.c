#include "source/sql/value.h"

#include "column/number.h"
#include "json/offer.h"

static const struct escrow_host json_functions = {OFFER_JSON};

static struct escrow_buf lend_empty(const struct buf *scratch)
{
    return (struct escrow_buf){scratch->ptr, 0, scratch->cap};
}

static str take_back(struct buf *scratch, struct escrow_buf lent)
{
    *scratch = (struct buf){lent.ptr, lent.len, lent.cap};
    return buf_str(scratch);
}

str value_json(struct column_type type, str raw, struct buf *scratch)
{
    struct escrow_buf out = lend_empty(scratch);
    if (!column_put(&json_functions, type, raw, &out))
        column_put(
            &json_functions,
            (struct column_type){.kind = type.kind < COLUMN_BYTES ? COLUMN_TEXT : COLUMN_BYTES},
            raw, &out);
    return take_back(scratch, out);
}

/* What is inside the JSON string that the value becomes; or `raw`, if it becomes anything else. */
static str string_text(enum column_kind kind, str raw, struct buf *scratch)
{
    struct escrow_buf out = lend_empty(scratch);
    column_put(&json_functions, (struct column_type){.kind = kind}, raw, &out);
    str json = take_back(scratch, out);
    return span_kind(json) == ESCROW_STRING ? (str){json.ptr + 1, json.len - 2} : raw;
}

static str number_text(str raw, struct buf *scratch)
{
    size_t sign = str_starts(raw, STR("-"));
    if (raw.len <= sign + 1 || (raw.ptr[sign] != '0' && raw.ptr[sign] != '.'))
        return raw;
    struct escrow_buf out = lend_empty(scratch);
    number_put_mended(raw, &out);
    return take_back(scratch, out);
}

str value_text(enum rows_type type, str raw, struct buf *scratch)
{
    switch (type) {
    case ROWS_INTEGER:
    case ROWS_DECIMAL:
    case ROWS_FLOAT:
        return number_text(raw, scratch);
    case ROWS_BOOL:
        return raw.len && (*raw.ptr == 't' || *raw.ptr == '1' || *raw.ptr == 1) ? STR("true")
                                                                                : STR("false");
    case ROWS_DATE:
    case ROWS_TIMESTAMP:
        return string_text(COLUMN_DATETIME, raw, scratch);
    case ROWS_INSTANT:
        return string_text(COLUMN_INSTANT, raw, scratch);
    case ROWS_BINARY:
        return string_text(COLUMN_HEX, raw, scratch);
    default:
        return raw;
    }
}

str value_time(str raw, struct buf *scratch)
{
    return string_text(COLUMN_TIME, raw, scratch);
}

/* Whether what follows a quote is the end of the array, or the start of its next element. */
static bool ends_element(str rest)
{
    for (;;) {
        size_t closed = 0, opened = 0;
        while (closed < rest.len && rest.ptr[closed] == '}')
            closed++;
        if (closed == rest.len || rest.ptr[closed] != ',')
            return closed && closed == rest.len;
        rest = str_after(rest, closed + 1);
        while (opened < rest.len && rest.ptr[opened] == '{')
            opened++;
        rest = str_after(rest, opened);
        if (!str_starts(rest, STR("NULL")))
            return opened == closed && str_starts(rest, STR("\""));
        rest = str_after(rest, strlen("NULL"));
    }
}

str value_escape_array(str raw, struct buf *scratch)
{
    bool quoted = false;
    scratch->len = 0;
    for (size_t i = 0; i < raw.len; i++) {
        char c = raw.ptr[i];
        if (c == '"' && (!quoted || ends_element(str_after(raw, i + 1))))
            quoted = !quoted;
        else if (c == '"' || c == '\\')
            buf_add_char(scratch, '\\');
        buf_add_char(scratch, c);
    }
    return buf_str(scratch);
}

void rows_add_json(enum rows_type type, str text, struct buf *out)
{
    bool numeric = type == ROWS_INTEGER || type == ROWS_DECIMAL || type == ROWS_FLOAT;
    if (!text.ptr)
        buf_add(out, STR("null"));
    else if (type == ROWS_JSON || (numeric && number_is_json(text)) ||
             (type == ROWS_BOOL && (str_is(text, "true") || str_is(text, "false"))))
        buf_add(out, text);
    else
        span_quote(text, out);
}
