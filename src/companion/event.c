/*
 * Every value but a bare scalar is wrapped as [Java class, value]. libcbor's streaming decoder is
 * used, since its tree allocates whatever length a damaged header claims.
 */
#include "companion/event.h"

#include <cbor.h>
#include <endian.h>
#include <math.h>

#include "base/err.h"
#include "base/failure.h"
#include "conf/conf.h"
#include "json/span.h"

#define INDEFINITE UINT64_MAX

#if CBOR_MAJOR_VERSION == 0 && CBOR_MINOR_VERSION < 10
typedef size_t cbor_length;
#else
typedef uint64_t cbor_length;
#endif

enum {
    TAG_BIG = 2,
    TAG_BIG_NEGATIVE = 3,
    TAG_DECIMAL = 4,
    TAG_STRINGREF = 25,
    TAG_STRINGREF_SPACE = 256
};

enum token_kind {
    TOKEN_NONE,
    TOKEN_WHOLE,
    TOKEN_NEGATIVE, /* -1 - number */
    TOKEN_REAL,
    TOKEN_WORD,
    TOKEN_STRING, /* text or bytes */
    TOKEN_CHUNKS,
    TOKEN_ARRAY,
    TOKEN_MAP,
    TOKEN_TAG,
    TOKEN_BREAK
};

struct token {
    enum token_kind kind;
    uint64_t number;
    double real;
    str text;
};

struct decoder {
    str rest;
    struct token token; /* the current one */
    bool numbers_strings;
    struct buf strings; /* of str: those that a stringref can name */
    struct buf scratch, *out;
    size_t most_out;
    const char *fault;
};

#define ON(name, parameters, ...)                                                                  \
    static void name parameters                                                                    \
    {                                                                                              \
        *(struct token *)to = (struct token){__VA_ARGS__};                                         \
    }
#define ON_INTEGERS(bits)                                                                          \
    ON(on_whole##bits, (void *to, uint##bits##_t n), .kind = TOKEN_WHOLE, .number = n)             \
    ON(on_negative##bits, (void *to, uint##bits##_t n), .kind = TOKEN_NEGATIVE, .number = n)

ON_INTEGERS(8)
ON_INTEGERS(16)
ON_INTEGERS(32)
ON_INTEGERS(64)
ON(on_float, (void *to, float x), .kind = TOKEN_REAL, .real = x)
ON(on_double, (void *to, double x), .kind = TOKEN_REAL, .real = x)
ON(on_null, (void *to), .kind = TOKEN_WORD, .text = STR("null"))
ON(on_bool, (void *to, bool is), .kind = TOKEN_WORD, .text = str_of(is ? "true" : "false"))
ON(on_string, (void *to, cbor_data bytes, cbor_length n), .kind = TOKEN_STRING,
   .text = {(const char *)bytes, n})
ON(on_chunks, (void *to), .kind = TOKEN_CHUNKS)
ON(on_array, (void *to, cbor_length n), .kind = TOKEN_ARRAY, .number = n)
ON(on_open_array, (void *to), .kind = TOKEN_ARRAY, .number = INDEFINITE)
ON(on_map, (void *to, cbor_length n), .kind = TOKEN_MAP, .number = n)
ON(on_open_map, (void *to), .kind = TOKEN_MAP, .number = INDEFINITE)
ON(on_tag, (void *to, uint64_t n), .kind = TOKEN_TAG, .number = n)
ON(on_break, (void *to), .kind = TOKEN_BREAK)

static const struct cbor_callbacks callbacks = {
    .uint8 = on_whole8,
    .uint16 = on_whole16,
    .uint32 = on_whole32,
    .uint64 = on_whole64,
    .negint8 = on_negative8,
    .negint16 = on_negative16,
    .negint32 = on_negative32,
    .negint64 = on_negative64,
    .float2 = on_float,
    .float4 = on_float,
    .float8 = on_double,
    .null = on_null,
    .undefined = on_null,
    .boolean = on_bool,
    .string = on_string,
    .byte_string = on_string,
    .string_start = on_chunks,
    .byte_string_start = on_chunks,
    .array_start = on_array,
    .indef_array_start = on_open_array,
    .map_start = on_map,
    .indef_map_start = on_open_map,
    .tag = on_tag,
    .indef_break = on_break,
};

static void fail(struct decoder *decoder, const char *fault)
{
    if (!decoder->fault)
        decoder->fault = fault;
    decoder->token.kind = TOKEN_NONE;
}

static enum token_kind pull(struct decoder *decoder)
{
    struct cbor_decoder_result result = {.status = CBOR_DECODER_ERROR};
    if (!decoder->fault && decoder->rest.len)
        result = cbor_stream_decode((cbor_data)decoder->rest.ptr, decoder->rest.len, &callbacks,
                                    &decoder->token);
    if (result.status == CBOR_DECODER_FINISHED)
        decoder->rest = str_after(decoder->rest, result.read);
    else
        fail(decoder, "is not CBOR, or is cut short");
    return decoder->token.kind;
}

static bool is_tag(const struct decoder *decoder, uint64_t tag)
{
    return decoder->token.kind == TOKEN_TAG && decoder->token.number == tag;
}

/* The next token, with a string in one piece whether it came whole, in chunks or by reference. */
static enum token_kind next(struct decoder *decoder)
{
    struct token *token = &decoder->token;
    size_t known = decoder->strings.len / sizeof(str);
    if (pull(decoder) == TOKEN_STRING) {
        /* A string gets a number only if a reference to it would be shorter. */
        size_t least = known < 24 ? 3 : known < 256 ? 4 : known < 65536 ? 5 : 7;
        if (decoder->numbers_strings && token->text.len >= least)
            buf_add(&decoder->strings, (str){(const char *)&token->text, sizeof token->text});
    } else if (token->kind == TOKEN_CHUNKS) {
        decoder->scratch.len = 0;
        while (pull(decoder) == TOKEN_STRING)
            buf_add(&decoder->scratch, token->text);
        if (token->kind == TOKEN_BREAK)
            *token = (struct token){.kind = TOKEN_STRING, .text = buf_str(&decoder->scratch)};
        else
            fail(decoder, "has a string with other things in it");
    } else if (is_tag(decoder, TAG_STRINGREF)) {
        if (pull(decoder) == TOKEN_WHOLE && token->number < known)
            *token = (struct token){.kind = TOKEN_STRING,
                                    .text = ((const str *)decoder->strings.ptr)[token->number]};
        else
            fail(decoder, "refers to a string that it does not have");
    }
    return token->kind;
}

/* Moves to the next item of a container of which `left` remain. */
static bool next_item(struct decoder *decoder, uint64_t *left)
{
    if (*left == INDEFINITE)
        return next(decoder) != TOKEN_BREAK && !decoder->fault;
    return *left && ((*left)--, next(decoder) != TOKEN_NONE);
}

static void write_string(struct decoder *decoder)
{
    str text = decoder->token.text;
    json_t *mended = span_is_utf8(text) ? NULL : failure_json_text(text);
    span_quote(mended ? (str){json_string_value(mended), json_string_length(mended)} : text,
               decoder->out);
    json_decref(mended);
}

/* In decimal, by way of digits that are kept lowest first. */
static void write_magnitude(struct buf *out, str bytes, bool negative)
{
    unsigned char digits[EVENT_MAX_NUMBER_BYTES * 3] = {0};
    size_t count = 1;
    for (size_t i = 0; i < bytes.len + negative; i++) {
        unsigned factor = i < bytes.len ? 256 : 1;
        unsigned carry = i < bytes.len ? (unsigned char)bytes.ptr[i] : 1;
        for (size_t j = 0; j < count || carry; j++) {
            carry += digits[j] * factor;
            digits[j] = (unsigned char)(carry % 10);
            carry /= 10;
            count += j == count;
        }
    }
    if (negative)
        buf_add_char(out, '-');
    while (count)
        buf_add_char(out, (char)('0' + digits[--count]));
}

static void write_integer(struct decoder *decoder)
{
    struct token token = decoder->token;
    uint64_t big = htobe64(token.number);
    if (token.kind == TOKEN_WHOLE || token.kind == TOKEN_NEGATIVE)
        write_magnitude(decoder->out, (str){(const char *)&big, sizeof big},
                        token.kind == TOKEN_NEGATIVE);
    else if ((is_tag(decoder, TAG_BIG) || is_tag(decoder, TAG_BIG_NEGATIVE)) &&
             next(decoder) == TOKEN_STRING && decoder->token.text.len <= EVENT_MAX_NUMBER_BYTES)
        write_magnitude(decoder->out, decoder->token.text, token.number == TAG_BIG_NEGATIVE);
    else
        fail(decoder, "has a value that is not Logstash's, or a number that is too long");
}

/* [exponent, mantissa] */
static void write_decimal(struct decoder *decoder)
{
    struct buf *out = decoder->out;
    bool is_pair = next(decoder) == TOKEN_ARRAY && decoder->token.number == 2;
    enum token_kind kind = next(decoder);
    if (!is_pair || (kind != TOKEN_WHOLE && kind != TOKEN_NEGATIVE) ||
        decoder->token.number > INT32_MAX) {
        fail(decoder, "has a malformed decimal");
        return;
    }
    size_t places = decoder->token.number + (kind == TOKEN_NEGATIVE), start = out->len;
    next(decoder);
    write_integer(decoder);
    if (decoder->fault || !places)
        return;
    size_t digits = out->len - start - (out->ptr[start] == '-');
    if (kind == TOKEN_WHOLE || places >= digits) {
        buf_printf(out, "E%s%zu", kind == TOKEN_WHOLE ? "" : "-", places);
        return;
    }
    buf_add_char(out, '.');
    char *point = out->ptr + out->len - 1 - places;
    memmove(point + 1, point, places);
    *point = '.';
}

static void write_real(struct decoder *decoder)
{
    double real = decoder->token.real;
    json_t *value = isfinite(real) ? json_real(real)
                                   : json_string(isnan(real) ? "NaN"
                                                 : real > 0  ? "Infinity"
                                                             : "-Infinity");
    conf_json_text(value, decoder->out);
    json_decref(value);
}

static void write_wrapped(struct decoder *decoder, int depth);

static void write_container(struct decoder *decoder, int depth)
{
    bool is_map = decoder->token.kind == TOKEN_MAP;
    uint64_t left = decoder->token.number;
    buf_add_char(decoder->out, is_map ? '{' : '[');
    for (bool first = true; next_item(decoder, &left); first = false) {
        if (!first)
            buf_add_char(decoder->out, ',');
        if (is_map && decoder->token.kind != TOKEN_STRING) {
            fail(decoder, "has a field whose name is not a string");
        } else if (is_map) {
            write_string(decoder);
            buf_add_char(decoder->out, ':');
            next(decoder);
        }
        write_wrapped(decoder, depth + 1);
    }
    buf_add_char(decoder->out, is_map ? '}' : ']');
}

static void write_plain(struct decoder *decoder, int depth)
{
    enum token_kind kind = decoder->token.kind;
    if (depth > EVENT_MAX_DEPTH || decoder->out->len > decoder->most_out)
        fail(decoder, "is nested more than 200 deep, or is over 100 MiB");
    else if (kind == TOKEN_ARRAY || kind == TOKEN_MAP)
        write_container(decoder, depth);
    else if (kind == TOKEN_STRING)
        write_string(decoder);
    else if (kind == TOKEN_WORD)
        buf_add(decoder->out, decoder->token.text);
    else if (kind == TOKEN_REAL)
        write_real(decoder);
    else if (is_tag(decoder, TAG_DECIMAL))
        write_decimal(decoder);
    else
        write_integer(decoder);
}

static void write_wrapped(struct decoder *decoder, int depth)
{
    uint64_t left = decoder->token.number;
    if (decoder->token.kind != TOKEN_ARRAY) {
        write_plain(decoder, depth);
        return;
    }
    bool is_pair = next_item(decoder, &left) && decoder->token.kind == TOKEN_STRING &&
                   next_item(decoder, &left);
    if (is_pair)
        write_plain(decoder, depth);
    if (!is_pair || next_item(decoder, &left))
        fail(decoder, "has a list that is not a Java class and its value");
}

int event_to_json(str cbor, struct buf *out, struct escrow_err *err)
{
    struct buf whole = {0};
    struct decoder decoder = {.rest = cbor, .out = &whole, .most_out = EVENT_MAX_BYTES};
    next(&decoder);
    if (is_tag(&decoder, TAG_STRINGREF_SPACE)) {
        decoder.numbers_strings = true;
        next(&decoder);
    }
    write_wrapped(&decoder, 0);
    str data = decoder.fault ? STR_ABSENT : span_member(buf_str(&whole), STR("DATA"));
    if (span_kind(data) == ESCROW_OBJECT)
        buf_add(out, data);
    else
        fail(&decoder, "has no DATA");
    buf_free(&whole);
    buf_free(&decoder.strings);
    buf_free(&decoder.scratch);
    return decoder.fault ? err_set(err, "the event %s", decoder.fault) : 0;
}
