/* Short names for what every decoder does with bytes. */
#ifndef CDC_TEXT_H
#define CDC_TEXT_H

#include <escrow.h>

typedef struct escrow_str str;

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
    /* Decoding can make a row longer than it came. The cluster takes little more than this. */
    MAX_ROW_BYTES = 64 << 20
};

/* Like escrow, a decoder aborts without memory, which loses nothing. */
__attribute__((returns_nonnull)) static inline void *must(void *allocated)
{
    if (!allocated)
        abort();
    return allocated;
}

static inline bool same(str a, str b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool starts(str text, str prefix)
{
    return text.len >= prefix.len && same((str){text.ptr, prefix.len}, prefix);
}

static inline str after(str text, size_t count)
{
    return (str){text.ptr + count, text.len - count};
}

static inline str without_bom(str text)
{
    return starts(text, ESCROW_STR("\xEF\xBB\xBF")) ? after(text, 3) : text;
}

/* Neither absent nor null. */
static inline bool is_set(str span)
{
    return escrow_kind_of(span) > ESCROW_NULL;
}

/* A JSON string without its quotes, escapes and all; absent for any other value. */
static inline str raw_text(str span)
{
    return escrow_kind_of(span) == ESCROW_STRING ? (str){span.ptr + 1, span.len - 2} : ESCROW_NONE;
}

/* The JSON string that a raw name is the inside of. */
static inline str with_quotes(str raw)
{
    return (str){raw.ptr - 1, raw.len + 2};
}

/* A JSON string's text, which is in `scratch` if it has escapes; absent for any other value. */
static inline str unquoted(const struct escrow_host *host, str span, struct escrow_buf *scratch)
{
    str raw = raw_text(span);
    if (!raw.ptr || !memchr(raw.ptr, '\\', raw.len))
        return raw;
    scratch->len = 0;
    host->text(span, scratch);
    return escrow_buf_str(scratch);
}

static inline void put(struct escrow_buf *out, const char *text)
{
    escrow_buf_add(out, (str){text, strlen(text)});
}

/* Empties the buffer and opens an array or object in it. */
static inline void put_first(struct escrow_buf *out, char bracket)
{
    out->len = 0;
    escrow_buf_add_char(out, bracket);
}

/* Closes it, and gives the whole. */
static inline str put_last(struct escrow_buf *out, char bracket)
{
    escrow_buf_add_char(out, bracket);
    return escrow_buf_str(out);
}

/* A comma, unless the array or object has only just been opened. */
static inline void put_comma(struct escrow_buf *out)
{
    if (out->ptr[out->len - 1] != '{' && out->ptr[out->len - 1] != '[')
        escrow_buf_add_char(out, ',');
}

/* The next element of an array: a string that is already escaped. */
static inline void put_raw_text(struct escrow_buf *out, str raw)
{
    put_comma(out);
    escrow_buf_add_char(out, '"');
    escrow_buf_add(out, raw);
    escrow_buf_add_char(out, '"');
}

/* Begins the next member of an object. */
static inline void put_name(struct escrow_buf *out, str raw)
{
    put_raw_text(out, raw);
    escrow_buf_add_char(out, ':');
}

/* The one JSON value that `text` holds, or the absent span. */
static inline str whole_value(const struct escrow_host *host, str text, struct escrow_err *err)
{
    struct escrow_scan scan = escrow_scan_of(text);
    str span = host->scan_value(&scan);
    return host->scan_end(&scan, err) < 0 ? ESCROW_NONE : span;
}

/* Puts "context: " before the error and gives ESCROW_FAIL. */
__attribute__((format(printf, 2, 3))) static inline int fail_in(struct escrow_err *err,
                                                                const char *format, ...)
{
    char context[256];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    struct escrow_err cause = *err;
    return escrow_fail(err, "%s: %.760s", context, cause.text);
}

#endif
