/* String, StringBuilder, StringJoiner and StringTokenizer. */
#include <openssl/evp.h>
#include <unicase.h>
#include <unistr.h>

#include "base/base64.h"
#include "painless/method.h"
#include "json/scan.h"

/* A receiver's characters, which are not kept. */
static struct value view_of(struct value sequence)
{
    return sequence.type == VALUE_STRING ? sequence : pl_text_value(sequence.object);
}

/* The offset of `part` from `from` on, or -1. */
static int64_t search(struct pl_run *run, struct value string, size_t from, struct value part)
{
    const char *start = string.text + from;
    size_t len = string.len - from;
    const char *found =
        part.len == 1 ? memchr(start, part.text[0], len) : memmem(start, len, part.text, part.len);
    pl_spend_bytes(run, (found ? (size_t)(found - start) : len) / 4);
    return found ? found - string.text : -1;
}

static uint32_t clamp(int64_t index, uint32_t length)
{
    return index < 0 ? 0 : index > length ? length : (uint32_t)index;
}

NATIVE(length)
{
    return pl_int(pl_length(run, view_of(args[0])));
}

NATIVE(is_empty)
{
    return pl_bool(!args[0].len);
}

NATIVE(char_at)
{
    return value_integer(VALUE_CHAR, pl_char_at(run, view_of(args[0]), args[1].integer));
}

NATIVE(code_point_at)
{
    struct value string = view_of(args[0]);
    uint16_t unit = pl_char_at(run, string, args[1].integer);
    str rest = str_after(value_text(string), pl_offset_of(run, string, (uint32_t)args[1].integer));
    return pl_int((unit & 0xfc00) == 0xd800 ? pl_take_code(&rest) : unit);
}

NATIVE(substring)
{
    struct value string = pl_chars(run, args[0]);
    return pl_substring(run, string, args[1].integer,
                        count > 2 ? args[2].integer : pl_length(run, string));
}

NATIVE(contains)
{
    return pl_bool(search(run, args[0], 0, pl_chars(run, args[1])) >= 0);
}

NATIVE(index_of)
{
    struct value string = view_of(args[0]);
    size_t from =
        count > 2 ? pl_offset_of(run, string, clamp(args[2].integer, pl_length(run, string))) : 0;
    int64_t found = search(run, string, from, args[1]);
    if (found >= 0)
        found = pl_index_of(run, string, (size_t)found);
    /* The index was the second half of a pair, which only the empty string can start at. */
    if (found >= 0 && count > 2 && found < clamp(args[2].integer, pl_length(run, string)))
        return args[1].len
                   ? index_of(run, (struct value[]){string, args[1], pl_int(found + 2)}, 3, 0)
                   : args[2];
    return pl_int(found);
}

NATIVE(last_index_of)
{
    struct value string = view_of(args[0]), part = args[1];
    uint32_t from = count > 2 ? clamp(args[2].integer, pl_length(run, string)) : UINT32_MAX;
    if (part.len > string.len || (count > 2 && args[2].integer < 0))
        return pl_int(-1);
    if (!part.len)
        return pl_int(count > 2 ? from : pl_length(run, string));
    size_t at = count > 2 ? pl_offset_of(run, string, from) : string.len;
    for (at = (at < string.len - part.len ? at : string.len - part.len) + 1; at--;) {
        if (string.text[at] != part.text[0])
            continue;
        pl_spend_bytes(run, part.len);
        if (memcmp(string.text + at, part.text, part.len) == 0)
            return pl_int(pl_index_of(run, string, at));
    }
    pl_spend_bytes(run, string.len);
    return pl_int(-1);
}

NATIVE(starts_with)
{
    struct value string = args[0];
    if (count > 2 && (args[2].integer < 0 || args[2].integer > pl_length(run, string)))
        return pl_bool(false);
    if (count > 2)
        string = pl_substring(run, string, args[2].integer, pl_length(run, string));
    pl_spend_bytes(run, args[1].len);
    return pl_bool(str_starts(value_text(string), value_text(args[1])));
}

NATIVE(ends_with)
{
    pl_spend_bytes(run, args[1].len);
    return pl_bool(
        args[0].len >= args[1].len &&
        str_equal(str_after(value_text(args[0]), args[0].len - args[1].len), value_text(args[1])));
}

static int32_t compare_folded(struct pl_run *run, struct value a, struct value b)
{
    str left = value_text(a), right = value_text(b);
    pl_spend(run, left.len < right.len ? left.len : right.len);
    while (left.len && right.len) {
        uint32_t x = pl_take_code(&left), y = pl_take_code(&right);
        if (x != y && (x = uc_tolower(uc_toupper(x))) != (y = uc_tolower(uc_toupper(y))))
            return (int32_t)x - (int32_t)y;
    }
    return (int32_t)pl_length(run, a) - (int32_t)pl_length(run, b);
}

NATIVE(equals_ignore_case)
{
    return pl_bool(!pl_is_null(args[1]) && compare_folded(run, args[0], args[1]) == 0);
}

NATIVE(compare_ignore_case)
{
    return pl_int(compare_folded(run, args[0], args[1]));
}

NATIVE(content_equals)
{
    return pl_bool(pl_equals(run, args[0], pl_chars(run, args[1])));
}

NATIVE(change_case)
{
    return pl_change_case(run, args[0], variant);
}

NATIVE(trim)
{
    size_t from = 0, to = args[0].len;
    while (from < to && (unsigned char)args[0].text[from] <= ' ')
        from++;
    while (from < to && (unsigned char)args[0].text[to - 1] <= ' ')
        to--;
    pl_spend_bytes(run, args[0].len - (to - from));
    return pl_slice(args[0], from, to);
}

NATIVE(concat)
{
    return count ? pl_concat(run, args, count) : pl_string(STR(""));
}

NATIVE(replace)
{
    struct value string = args[0], old = pl_chars(run, args[1]);
    str replacement = value_text(pl_chars(run, args[2]));
    struct pl_text text = {0};
    if (!old.len) {
        struct pl_units units = {.rest = value_text(string)};
        pl_text_add(run, &text, replacement);
        for (int32_t unit; (unit = pl_take_unit(&units)) >= 0; pl_spend(run, 1)) {
            pl_text_add_code(run, &text, (uint32_t)unit);
            pl_text_add(run, &text, replacement);
        }
        return pl_text_value(&text);
    }
    size_t from = 0;
    for (int64_t at; (at = search(run, string, from, old)) >= 0; from = (size_t)at + old.len) {
        pl_spend(run, 1);
        pl_text_add(run, &text, value_text(pl_slice(string, from, (size_t)at)));
        pl_text_add(run, &text, replacement);
    }
    if (!from)
        return string;
    pl_text_add(run, &text, str_after(value_text(string), from));
    return pl_text_value(&text);
}

NATIVE(split_on_token)
{
    struct value string = args[0], token = args[1];
    struct node *parts = pl_array_new(run, PL_STRING, 0);
    int64_t limit = count > 2 ? args[2].integer : -1, at;
    size_t from = 0;
    for (; token.len && --limit && (at = search(run, string, from, token)) >= 0;
         from = (size_t)at + token.len)
        pl_list_add(run, parts, pl_slice(string, from, (size_t)at));
    pl_list_add(run, parts, pl_slice(string, from, string.len));
    return value_node(parts);
}

/* The variant is PL_CHAR or PL_INT for units, PL_DEF for code points. */
static struct value array_of_chars(struct pl_run *run, struct value sequence, int variant)
{
    struct pl_units units = {.rest = value_text(view_of(sequence))};
    struct node *array =
        pl_array_new(run, variant == PL_CHAR ? PL_CHAR : PL_INT, pl_length(run, view_of(sequence)));
    uint32_t count = 0;
    while (units.rest.len || units.pending)
        array->items[count++].value.integer =
            variant == PL_DEF ? (int32_t)pl_take_code(&units.rest) : pl_take_unit(&units);
    node_cut(array, count);
    return value_node(array);
}

NATIVE(to_char_array)
{
    return array_of_chars(run, args[0], PL_CHAR);
}

NATIVE(chars)
{
    return pl_stream_of(run, array_of_chars(run, args[0], variant), PL_INT_STREAM);
}

struct value pl_join(struct pl_run *run, struct value iterable, str separator, pl_type element)
{
    struct pl_text text = {0};
    struct pl_cursor cursor = pl_cursor_of(run, iterable);
    for (struct value part; pl_cursor_next(run, &cursor, &part);) {
        pl_text_add(run, &text, cursor.at > 1 ? separator : STR(""));
        pl_text_add_value(run, &text, pl_cast(run, part, element, false));
    }
    return pl_text_value(&text);
}

NATIVE(join)
{
    return pl_join(run, args[1], value_text(pl_chars(run, args[0])), PL_CHAR_SEQUENCE);
}

NATIVE(from_chars)
{
    return pl_join(run, args[0], STR(""), PL_DEF);
}

/* ---- Encodings ---- */

struct value pl_base64(struct pl_run *run, str bytes)
{
    char *to = pl_alloc_bytes(run, base64_len(bytes.len));
    pl_spend_bytes(run, bytes.len);
    return pl_string((str){to, base64_write(to, bytes)});
}

NATIVE(encode_base64)
{
    return pl_base64(run, value_text(args[0]));
}

/* As new String(bytes, UTF_8), which puts U+FFFD for what is invalid. */
static struct value decode_utf8(struct pl_run *run, str bytes)
{
    struct pl_text text = {0};
    pl_spend(run, bytes.len);
    while (bytes.len) {
        ucs4_t code;
        bytes = str_after(bytes, (size_t)u8_mbtouc(&code, (const uint8_t *)bytes.ptr, bytes.len));
        pl_text_add_code(run, &text, code);
    }
    return pl_text_value(&text);
}

NATIVE(decode_base64)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    str text = value_text(args[0]);
    size_t digits = 0;
    while (digits < text.len && memchr(alphabet, text.ptr[digits], sizeof alphabet - 1))
        digits++;
    str padding = str_after(text, digits);
    if (padding.len && padding.ptr[0] != '=')
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "Illegal base64 character %x",
                 (unsigned char)padding.ptr[0]);
    if (digits % 4 == 1 ||
        (padding.len && !(digits % 4 && str_is(padding, digits % 4 == 2 ? "==" : "="))))
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "the end of the base64 text is wrong");
    char *bytes = pl_alloc_bytes(run, digits);
    return decode_utf8(run, (str){bytes, base64_read(bytes, (str){text.ptr, digits})});
}

/* The variant is the number in its name. */
NATIVE(sha)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned len;
    struct pl_text text = {0};
    pl_spend(run, PL_SLOW_STEPS + args[0].len / 4);
    if (!EVP_Digest(args[0].text, args[0].len, digest, &len,
                    variant == 1 ? EVP_sha1() : EVP_sha256(), NULL))
        pl_throw(run, PL_ERROR, "OpenSSL does not offer SHA-%d", variant);
    for (unsigned i = 0; i < 2 * len; i++)
        pl_text_add_code(run, &text,
                         (uint32_t)"0123456789abcdef"[digest[i / 2] >> (i % 2 ? 0 : 4) & 15]);
    return pl_text_value(&text);
}

NATIVE(url_decode)
{
    str text = value_text(args[0]);
    char *bytes = pl_alloc_bytes(run, text.len);
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++) {
        int64_t byte = text.ptr[i] == '+' ? ' ' : text.ptr[i];
        if (byte == '%' && (i + 2 >= text.len || (text.ptr[i + 1] | text.ptr[i + 2]) & 0x80 ||
                            !pl_parse_integer((str){text.ptr + i + 1, 2}, 16, 0, UINT8_MAX, &byte)))
            pl_throw(run, PL_ILLEGAL_ARGUMENT,
                     "URLDecoder: a %% is not followed by two hex digits");
        i += text.ptr[i] == '%' ? 2 : 0;
        bytes[len++] = (char)byte;
    }
    return decode_utf8(run, (str){bytes, len});
}

NATIVE(parse_json)
{
    struct value text = pl_to_string(run, args[0]);
    struct scan scan;
    struct escrow_err err;
    pl_spend_bytes(run, text.len);
    scan_init(&scan, value_text(text));
    str span = scan_value(&scan);
    if (scan_end(&scan, &err) < 0)
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "%s", err.text);
    /* A document is written on one line. */
    char *flat = pl_alloc_bytes(run, span.len);
    for (size_t i = 0; i < span.len; i++)
        flat[i] = (char)((unsigned char)span.ptr[i] < ' ' ? ' ' : span.ptr[i]);
    return tree_read(run->tree, (str){flat, span.len});
}

/* ---- StringBuilder ---- */

NATIVE(new_builder)
{
    struct pl_text *text = pl_alloc(run, sizeof *text);
    if (count)
        pl_text_add_value(run, text, args[0]);
    return pl_object(PL_STRING_BUILDER, text);
}

NATIVE(append)
{
    /* Java takes the whole text first, and the builder may be in it. */
    struct value part =
        count > 2 ? pl_substring(run, pl_to_string(run, args[1]), args[2].integer, args[3].integer)
        : args[1].type >= VALUE_NODE ? pl_to_string(run, args[1])
                                     : args[1];
    pl_text_add_value(run, args[0].object, part);
    return args[0];
}

NATIVE(append_code_point)
{
    if (args[1].integer < 0 || args[1].integer > 0x10ffff)
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "Not a valid Unicode code point: 0x%X",
                 (unsigned)args[1].integer);
    pl_text_add_code(run, args[0].object, (uint32_t)args[1].integer);
    return args[0];
}

/* Replaces the units from `from` to `to`, which may lie past the end. */
static struct value splice(struct pl_run *run, struct value builder, int64_t from, int64_t to,
                           struct value part)
{
    struct pl_text *text = builder.object, made = {0};
    struct value old = pl_text_value(text);
    uint32_t length = pl_length(run, old);
    to = to < length ? to : length;
    pl_substring(run, old, from, to);
    part = pl_to_string(run, part);
    if (old.ascii && part.ascii && text->ptr && part.len <= to - from) {
        pl_spend_bytes(run, length - (size_t)from);
        memcpy(text->ptr + from, part.text, part.len);
        memmove(text->ptr + from + part.len, text->ptr + to, length - (size_t)to);
        text->len -= (size_t)(to - from) - part.len;
        return builder;
    }
    pl_text_add_value(run, &made, pl_substring(run, old, 0, from));
    pl_text_add_value(run, &made, part);
    pl_text_add_value(run, &made, pl_substring(run, old, to, length));
    *text = made;
    return builder;
}

NATIVE(insert)
{
    return splice(run, args[0], args[1].integer, args[1].integer, args[2]);
}

NATIVE(replace_range)
{
    return splice(run, args[0], args[1].integer, args[2].integer,
                  count > 3 ? args[3] : pl_string(STR("")));
}

NATIVE(replace_char)
{
    pl_char_at(run, view_of(args[0]), args[1].integer);
    splice(run, args[0], args[1].integer, args[1].integer + 1,
           count > 2 ? args[2] : pl_string(STR("")));
    return count > 2 ? PL_NULL_VALUE : args[0];
}

NATIVE(set_length)
{
    int64_t missing = args[1].integer - pl_length(run, view_of(args[0]));
    if (missing < 0)
        splice(run, args[0], args[1].integer, INT32_MAX, pl_string(STR("")));
    for (; missing > 0; missing--, pl_spend(run, 1))
        pl_text_add_code(run, args[0].object, 0);
    return PL_NULL_VALUE;
}

NATIVE(reverse)
{
    struct pl_text *text = args[0].object, made = {0};
    pl_spend(run, text->len);
    for (size_t end = text->len, start = end; start--;) {
        if ((text->ptr[start] & 0xc0) != 0x80) {
            pl_text_add(run, &made, (str){text->ptr + start, end - start});
            end = start;
        }
    }
    *text = made;
    return args[0];
}

/* ---- StringJoiner ---- */

struct joiner {
    struct value separator, prefix, suffix;
    struct pl_text parts;
    bool has_parts;
};

NATIVE(new_joiner)
{
    struct joiner *joiner = pl_alloc(run, sizeof *joiner);
    joiner->separator = pl_chars(run, args[0]);
    joiner->prefix = count > 1 ? pl_chars(run, args[1]) : pl_string(STR(""));
    joiner->suffix = count > 1 ? pl_chars(run, args[2]) : pl_string(STR(""));
    return pl_object(PL_STRING_JOINER, joiner);
}

NATIVE(joiner_add)
{
    struct joiner *joiner = args[0].object;
    if (joiner->has_parts)
        pl_text_add_value(run, &joiner->parts, joiner->separator);
    pl_text_add_value(run, &joiner->parts, args[1]);
    joiner->has_parts = true;
    return args[0];
}

void pl_joiner_add_text(struct pl_run *run, struct pl_text *text, struct value value)
{
    const struct joiner *joiner = value.object;
    pl_text_add_value(run, text, joiner->prefix);
    pl_text_add_value(run, text, pl_text_value(&joiner->parts));
    pl_text_add_value(run, text, joiner->suffix);
}

NATIVE(joiner_length)
{
    return pl_int(pl_length(run, pl_to_string(run, args[0])));
}

/* ---- StringTokenizer ---- */

struct tokenizer {
    struct value rest, delimiters;
    bool gives_delimiters;
};

/* The length of the delimiter at that offset, or 0. */
static size_t delimiter_at(struct pl_run *run, const struct tokenizer *tokenizer, size_t at)
{
    str after = str_after(value_text(tokenizer->rest), at);
    pl_take_code(&after);
    struct value character = pl_slice(tokenizer->rest, at, tokenizer->rest.len - after.len);
    pl_spend(run, 1);
    return search(run, tokenizer->delimiters, 0, character) < 0 ? 0 : character.len;
}

/* Null after the last. */
static struct value take_token(struct pl_run *run, struct tokenizer *tokenizer)
{
    struct value rest = tokenizer->rest;
    size_t start = 0, len = 0;
    while (start < rest.len && (len = delimiter_at(run, tokenizer, start)) &&
           !tokenizer->gives_delimiters)
        start += len;
    if (start == rest.len)
        return PL_NULL_VALUE;
    size_t end = start + len;
    while (!len && end < rest.len &&
           ((rest.text[end] & 0xc0) == 0x80 || !delimiter_at(run, tokenizer, end)))
        end++;
    tokenizer->rest = pl_slice(rest, end, rest.len);
    return pl_slice(rest, start, end);
}

NATIVE(new_tokenizer)
{
    struct tokenizer *tokenizer = pl_alloc(run, sizeof *tokenizer);
    *tokenizer = (struct tokenizer){args[0], count > 1 ? args[1] : pl_string(STR(" \t\n\r\f")),
                                    count > 2 && args[2].integer};
    return pl_object(PL_STRING_TOKENIZER, tokenizer);
}

NATIVE(next_token)
{
    struct tokenizer *tokenizer = args[0].object;
    if (count > 1)
        tokenizer->delimiters = args[1];
    struct value token = take_token(run, tokenizer);
    if (pl_is_null(token))
        pl_throw(run, PL_NO_SUCH_ELEMENT, "there are no more tokens");
    return token;
}

NATIVE(has_tokens)
{
    struct tokenizer ahead = *(struct tokenizer *)args[0].object;
    return pl_bool(!pl_is_null(take_token(run, &ahead)));
}

NATIVE(count_tokens)
{
    struct tokenizer ahead = *(struct tokenizer *)args[0].object;
    int64_t tokens = 0;
    while (!pl_is_null(take_token(run, &ahead)))
        tokens++;
    return pl_int(tokens);
}

NATIVE(locale)
{
    return pl_enum(PL_LOCALE, variant);
}

const struct pl_method pl_string_methods[] = {
    OWNER(PL_CHAR_SEQUENCE),
    ROW("char charAt(int)", char_at),
    ROW_OF("IntStream chars()", chars, PL_INT),
    ROW("int codePointAt(int)", code_point_at),
    ROW_OF("IntStream codePoints()", chars, PL_DEF),
    ROW("int indexOf(String)", index_of),
    ROW("int indexOf(String, int)", index_of),
    ROW("int lastIndexOf(String)", last_index_of),
    ROW("int lastIndexOf(String, int)", last_index_of),
    ROW("int length()", length),
    ROW("CharSequence subSequence(int, int)", substring),
    ROW("String substring(int)", substring),
    ROW("String substring(int, int)", substring),

    OWNER(PL_STRING),
    ROW("new()", concat),
    ROW("int compareToIgnoreCase(String)", compare_ignore_case),
    ROW("String concat(String)", concat),
    ROW("boolean contains(CharSequence)", contains),
    ROW("boolean contentEquals(CharSequence)", content_equals),
    ROW("static String copyValueOf(char[])", from_chars),
    ROW("String decodeBase64()", decode_base64),
    ROW("String encodeBase64()", encode_base64),
    ROW("boolean endsWith(String)", ends_with),
    ROW("boolean equalsIgnoreCase(String?)", equals_ignore_case),
    ROW("boolean isEmpty()", is_empty),
    ROW("static String join(CharSequence, Iterable)", join),
    ROW("String replace(CharSequence, CharSequence)", replace),
    ROW_OF("String sha1()", sha, 1),
    ROW_OF("String sha256()", sha, 256),
    ROW("String[] splitOnToken(String)", split_on_token),
    ROW("String[] splitOnToken(String, int)", split_on_token),
    ROW("boolean startsWith(String)", starts_with),
    ROW("boolean startsWith(String, int)", starts_with),
    ROW("char[] toCharArray()", to_char_array),
    ROW_OF("String toLowerCase()", change_case, false),
    ROW_OF("String toLowerCase(Locale)", change_case, false),
    ROW_OF("String toUpperCase()", change_case, true),
    ROW_OF("String toUpperCase(Locale)", change_case, true),
    ROW("String trim()", trim),

    OWNER(PL_STRING_BUILDER),
    ROW("new()", new_builder),
    ROW("new(CharSequence)", new_builder),
    ROW("StringBuilder append(def)", append),
    ROW("StringBuilder append(CharSequence?, int, int)", append),
    ROW("StringBuilder appendCodePoint(int)", append_code_point),
    ROW("StringBuilder delete(int, int)", replace_range),
    ROW("StringBuilder deleteCharAt(int)", replace_char),
    ROW("StringBuilder insert(int, def)", insert),
    ROW("StringBuilder replace(int, int, String)", replace_range),
    ROW("StringBuilder reverse()", reverse),
    ROW("void setCharAt(int, char)", replace_char),
    ROW("void setLength(int)", set_length),

    OWNER(PL_STRING_JOINER),
    ROW("new(CharSequence)", new_joiner),
    ROW("new(CharSequence, CharSequence, CharSequence)", new_joiner),
    ROW("StringJoiner add(CharSequence?)", joiner_add),
    ROW("int length()", joiner_length),

    OWNER(PL_STRING_TOKENIZER),
    ROW("new(String)", new_tokenizer),
    ROW("new(String, String)", new_tokenizer),
    ROW("new(String, String, boolean)", new_tokenizer),
    ROW("int countTokens()", count_tokens),
    ROW("boolean hasMoreElements()", has_tokens),
    ROW("boolean hasMoreTokens()", has_tokens),
    ROW("def nextElement()", next_token),
    ROW("String nextToken()", next_token),
    ROW("String nextToken(String)", next_token),

    OWNER(PL_LOCALE),
    ROW_OF("static Locale ENGLISH", locale, PL_ENGLISH),
    ROW_OF("static Locale ROOT", locale, PL_ROOT),
    ROW_OF("static Locale US", locale, PL_ENGLISH),

    OWNER(PL_PROCESSORS),
    ROW("static Object json(Object?)", parse_json),
    ROW_OF("static String lowercase(String)", change_case, false),
    ROW_OF("static String uppercase(String)", change_case, true),
    ROW("static String urlDecode(String)", url_decode),
    LAST_ROW,
};
