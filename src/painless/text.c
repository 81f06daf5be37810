/*
 * Strings are UTF-8, and Java indexes them by UTF-16 units. A cut through a surrogate pair leaves
 * each half as three bytes of its own, and two halves that meet again become one character.
 */
#include <stdarg.h>
#include <unicase.h>

#include "base/mem.h"
#include "painless/runtime.h"

enum {
    LONG_TEXT = 256,
    NUMBER_BYTES = 24
};

struct value pl_string(str text)
{
    struct value string = value_string(text);
    string.ascii = str_is_ascii(text);
    return string;
}

struct value pl_slice(struct value string, size_t from, size_t to)
{
    string.text += from;
    string.len = (uint32_t)(to - from);
    return string;
}

/* ---- Building ---- */

static char *reserve(struct pl_run *run, struct pl_text *text, size_t extra)
{
    if (!text->ptr || text->cap - text->len < extra) {
        size_t cap = text->len + extra + (text->len > NUMBER_BYTES ? text->len : NUMBER_BYTES);
        char *ptr = pl_alloc_bytes(run, cap);
        if (text->ptr)
            memcpy(ptr, text->ptr, text->len);
        text->ptr = ptr;
        text->cap = cap;
    }
    return text->ptr + text->len;
}

static bool is_half(const char *at, unsigned second_byte)
{
    return (unsigned char)at[0] == 0xed && ((unsigned char)at[1] & 0xf0) == second_byte;
}

static bool starts_with_low_half(str bytes)
{
    return bytes.len >= 3 && is_half(bytes.ptr, 0xb0);
}

void pl_text_add(struct pl_run *run, struct pl_text *text, str bytes)
{
    if (!bytes.len)
        return;
    if (starts_with_low_half(bytes) && text->len >= 3 && is_half(text->ptr + text->len - 3, 0xa0)) {
        text->len -= 3;
        uint32_t high = pl_take_code(&(str){text->ptr + text->len, 3}), low = pl_take_code(&bytes);
        pl_text_add_code(run, text, 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff));
    }
    pl_spend_bytes(run, bytes.len);
    memcpy(reserve(run, text, bytes.len), bytes.ptr, bytes.len);
    text->len += bytes.len;
    text->wide = text->wide || !str_is_ascii(bytes);
}

void pl_text_add_code(struct pl_run *run, struct pl_text *text, uint32_t code)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    char bytes[4];
    size_t len = 1U + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = len - 1; i; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(leads[len - 1] | code);
    pl_text_add(run, text, (str){bytes, len});
}

void pl_text_printf(struct pl_run *run, struct pl_text *text, const char *format, ...)
{
    char bytes[128];
    va_list args;
    va_start(args, format);
    vsnprintf(bytes, sizeof bytes, format, args);
    va_end(args);
    pl_text_add(run, text, str_of(bytes));
}

struct value pl_text_value(const struct pl_text *text)
{
    struct value string = value_string((str){text->ptr, text->len});
    string.ascii = !text->wide;
    return string;
}

struct value pl_concat(struct pl_run *run, const struct value *parts, size_t count)
{
    struct pl_text text = {0};
    size_t size = 0, next = 0, tail = 0;
    bool may_join_halves = false;
    for (size_t i = 0; i < count; i++) {
        bool is_string = parts[i].type == VALUE_STRING;
        size += is_string ? parts[i].len : NUMBER_BYTES;
        may_join_halves |= is_string ? starts_with_low_half(value_text(parts[i]))
                                     : parts[i].type == VALUE_OBJECT ||
                                           (parts[i].type == VALUE_CHAR && parts[i].integer > 127);
    }
    /* Otherwise `s += x` in a loop would leave a copy of s behind in each round. */
    if (parts[0].type == VALUE_STRING && parts[0].len >= LONG_TEXT && !may_join_halves) {
        const char *end = parts[0].text + parts[0].len;
        tail = run->tails[1].end == end;
        if (run->tails[tail].end == end) {
            text.ptr = run->tails[tail].end - parts[0].len;
            text.len = parts[0].len;
            text.cap = (size_t)(run->tails[tail].limit - text.ptr);
            text.wide = !parts[0].ascii;
            next = 1;
        } else {
            size *= 2;
        }
    }
    if (!next)
        reserve(run, &text, size);
    for (size_t i = next; i < count; i++)
        pl_text_add_value(run, &text, parts[i]);
    if (text.len >= LONG_TEXT) {
        if (!next)
            run->tails[1] = run->tails[tail = 0];
        run->tails[tail].end = text.ptr + text.len;
        run->tails[tail].limit = text.ptr + text.cap;
    }
    return pl_text_value(&text);
}

struct value pl_change_case(struct pl_run *run, struct value string, bool upper)
{
    pl_spend_bytes(run, string.len);
    if (string.ascii || str_is_ascii(value_text(string))) {
        char *to = pl_alloc_bytes(run, string.len), first = upper ? 'a' : 'A';
        for (size_t i = 0; i < string.len; i++) {
            char c = string.text[i];
            to[i] = (char)((unsigned char)(c - first) < 26 ? c ^ 0x20 : c);
        }
        return (struct value){.type = VALUE_STRING, .ascii = true, .len = string.len, .text = to};
    }
    /* No character grows to more than three times its bytes. */
    size_t len = 3 * (size_t)string.len;
    uint8_t *room = (uint8_t *)pl_alloc_bytes(run, len);
    pl_spend(run, string.len);
    if ((upper ? u8_toupper : u8_tolower)((const uint8_t *)string.text, string.len, NULL, NULL,
                                          room, &len) != room)
        abort();
    return pl_string((str){(const char *)room, len});
}

/* ---- Reading ---- */

static size_t width_of(char lead)
{
    unsigned char byte = (unsigned char)lead;
    return 1U + (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
}

uint32_t pl_take_code(str *text)
{
    size_t width = width_of(text->ptr[0]);
    uint32_t code = (unsigned char)text->ptr[0] & (width == 1 ? 0x7fU : 0x7fU >> width);
    for (size_t i = 1; i < width; i++)
        code = code << 6 | (text->ptr[i] & 0x3f);
    *text = str_after(*text, width);
    return code;
}

int32_t pl_take_unit(struct pl_units *units)
{
    int32_t pending = units->pending;
    units->pending = 0;
    if (pending || !units->rest.len)
        return pending ? pending : -1;
    uint32_t code = pl_take_code(&units->rest);
    if (code < 0x10000)
        return (int32_t)code;
    units->pending = 0xdc00 | (code & 0x3ff);
    return (int32_t)(0xd800 | (code - 0x10000) >> 10);
}

static uint32_t count_units(str text)
{
    uint32_t units = 0;
    for (size_t i = 0; i < text.len; i++)
        units += ((text.ptr[i] & 0xc0) != 0x80) + ((unsigned char)text.ptr[i] >= 0xf0);
    return units;
}

uint32_t pl_length(struct pl_run *run, struct value string)
{
    if (string.ascii)
        return string.len;
    if (run->place.text != string.text || run->place.len != string.len) {
        pl_spend_bytes(run, string.len);
        run->place.text = string.text;
        run->place.len = string.len;
        run->place.units = count_units(value_text(string));
        run->place.unit = run->place.offset = 0;
    }
    return run->place.units;
}

/* Moves `place` to the character that has the unit at `index`, or the byte at `offset`. */
static void seek(struct pl_run *run, struct value string, uint32_t index, size_t offset)
{
    uint32_t unit = run->place.unit, at = run->place.offset, start = at;
    while (unit > index || at > offset) {
        while ((string.text[--at] & 0xc0) == 0x80)
            continue;
        unit -= 1 + (width_of(string.text[at]) == 4);
    }
    for (size_t width; at < string.len && at < offset; at += (uint32_t)width) {
        width = width_of(string.text[at]);
        if (unit + 1 + (width == 4) > index)
            break;
        unit += 1 + (width == 4);
    }
    run->place.unit = unit;
    run->place.offset = at;
    pl_spend_bytes(run, 4 * (size_t)(at > start ? at - start : start - at));
}

size_t pl_offset_of(struct pl_run *run, struct value string, uint32_t index)
{
    if (pl_length(run, string) == string.len)
        return index;
    seek(run, string, index, SIZE_MAX);
    return run->place.offset;
}

uint32_t pl_index_of(struct pl_run *run, struct value string, size_t offset)
{
    if (pl_length(run, string) == string.len)
        return (uint32_t)offset;
    seek(run, string, UINT32_MAX, offset);
    return run->place.unit;
}

/* Call it after pl_offset_of() for the same index. */
static bool splits_pair(const struct pl_run *run, struct value string, uint32_t index)
{
    return !string.ascii && run->place.units != string.len && run->place.unit != index;
}

uint16_t pl_char_at(struct pl_run *run, struct value string, int64_t index)
{
    uint32_t length = pl_length(run, string);
    if (index < 0 || index >= length)
        pl_throw(run, PL_STRING_OUT_OF_BOUNDS, "Index %d out of bounds for length %u", (int)index,
                 length);
    struct pl_units units = {
        .rest = str_after(value_text(string), pl_offset_of(run, string, (uint32_t)index))};
    if (splits_pair(run, string, (uint32_t)index))
        pl_take_unit(&units);
    return (uint16_t)pl_take_unit(&units);
}

struct value pl_substring(struct pl_run *run, struct value string, int64_t from, int64_t to)
{
    uint32_t length = pl_length(run, string);
    if (from < 0 || from > to || to > length)
        pl_throw(run, PL_STRING_OUT_OF_BOUNDS, "Range [%d, %d) out of bounds for length %u",
                 (int)from, (int)to, length);
    size_t start = pl_offset_of(run, string, (uint32_t)from);
    bool cut_start = splits_pair(run, string, (uint32_t)from);
    size_t end = pl_offset_of(run, string, (uint32_t)to);
    bool cut_end = splits_pair(run, string, (uint32_t)to);
    if (from == to || !(cut_start || cut_end))
        return pl_slice(string, start, end);
    struct pl_text text = {0};
    if (cut_start) {
        pl_text_add_code(run, &text, pl_char_at(run, string, from));
        start += 4;
    }
    pl_text_add(run, &text, value_text(pl_slice(string, start, end)));
    if (cut_end)
        pl_text_add_code(run, &text, pl_char_at(run, string, to - 1));
    return pl_text_value(&text);
}

struct value pl_chars(struct pl_run *run, struct value sequence)
{
    if (sequence.type == VALUE_STRING)
        return sequence;
    return pl_to_string(run, pl_cast(run, pl_not_null(run, sequence), PL_CHAR_SEQUENCE, false));
}
