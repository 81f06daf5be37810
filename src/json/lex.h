/*
 * The scanner's inner steps, inline for the loops of this folder. Each takes the place to read from
 * and returns the place after what it read, or NULL once it has recorded a fault in `scan`.
 */
#ifndef JSON_LEX_H
#define JSON_LEX_H

#include <endian.h>

#include "json/scan.h"

#define LEX_INLINE static inline __attribute__((always_inline))
#define LEX_LIKELY(condition) __builtin_expect(!!(condition), 1)

__attribute__((cold)) const char *lex_fault(struct scan *scan, const char *at, const char *fault);
/* The rest of a string, from any character in it. */
const char *lex_string_rest(struct scan *scan, const char *at);
const char *lex_container(struct scan *scan, const char *at);

enum {
    LEX_BLOCK = 16
};
typedef signed char lex_block __attribute__((vector_size(LEX_BLOCK)));

/* A bit for each byte of a comparison's result. */
LEX_INLINE unsigned lex_bits(lex_block truths)
{
#ifdef __SSE2__
    typedef char chars __attribute__((vector_size(LEX_BLOCK)));
    return (unsigned)__builtin_ia32_pmovmskb128((chars)truths);
#else
    uint64_t halves[2];
    memcpy(halves, &truths, sizeof halves);
    for (int i = 0; i < 2; i++) /* the product gathers one bit of each byte in its top byte */
        halves[i] = (le64toh(halves[i]) & 0x0101010101010101U) * 0x0102040810204080U >> 56;
    return (unsigned)(halves[0] | halves[1] << 8);
#endif
}

/* How many of 16 bytes come before a quote, backslash, control character or byte above 127. */
LEX_INLINE unsigned lex_plain_in_block(const char *at)
{
    lex_block block;
    memcpy(&block, at, sizeof block);
    return (unsigned)__builtin_ctz(lex_bits((block == '"') | (block == '\\') | (block < ' ')) |
                                   1U << LEX_BLOCK);
}

/* A bit for each of 16 bytes that is a quote, a backslash or a bracket. */
LEX_INLINE unsigned lex_marks_in_block(const char *at)
{
    lex_block block;
    memcpy(&block, at, sizeof block);
    lex_block folded = block | 0x20;
    return lex_bits((block == '"') | (block == '\\') | (folded == '{') | (folded == '}'));
}

/* Passes the bytes that stand for themselves in a string. */
LEX_INLINE const char *lex_plain(const char *at, const char *end)
{
    for (; LEX_LIKELY(end - at >= LEX_BLOCK); at += LEX_BLOCK) {
        unsigned count = lex_plain_in_block(at);
        if (count < LEX_BLOCK)
            return at + count;
    }
    /* IDs and names are short: their two ends, overlapping, make one block. */
    if (end - at >= LEX_BLOCK / 2) {
        char ends[LEX_BLOCK];
        memcpy(ends, at, LEX_BLOCK / 2);
        memcpy(ends + LEX_BLOCK / 2, end - LEX_BLOCK / 2, LEX_BLOCK / 2);
        unsigned count = lex_plain_in_block(ends);
        return count < LEX_BLOCK / 2 ? at + count : end - (LEX_BLOCK - count);
    }
    while (at < end && *at != '"' && *at != '\\' && (signed char)*at >= ' ')
        at++;
    return at;
}

LEX_INLINE char lex_peek(const char *at, const char *end)
{
    return LEX_LIKELY(at < end) ? *at : (char)'\0';
}

/* Never fails. */
LEX_INLINE const char *lex_space(struct scan *scan, const char *at, const char *end)
{
    for (; at < end && !LEX_LIKELY((unsigned char)*at > ' '); at++) {
        if (*at == '\n' || *at == '\r')
            scan->line_breaks = true;
        else if (*at != ' ' && *at != '\t')
            break;
    }
    return at;
}

/* From the opening quote. Sets *unusual if the string is more than plain ASCII. */
LEX_INLINE const char *lex_string(struct scan *scan, const char *at, const char *end, bool *unusual)
{
    at = lex_plain(at + 1, end);
    if (LEX_LIKELY(lex_peek(at, end) == '"'))
        return at + 1;
    *unusual = true;
    return lex_string_rest(scan, at);
}

/* At least one. */
LEX_INLINE const char *lex_digits(struct scan *scan, const char *at, const char *end)
{
    const char *start = at;
    while (at < end && (unsigned char)(*at - '0') < 10)
        at++;
    return LEX_LIKELY(at > start) ? at : lex_fault(scan, at, "expected a digit");
}

LEX_INLINE const char *lex_number(struct scan *scan, const char *at, const char *end)
{
    if (*at == '-')
        at++;
    at = lex_peek(at, end) == '0' ? at + 1 : lex_digits(scan, at, end);
    if (at && lex_peek(at, end) == '.')
        at = lex_digits(scan, at + 1, end);
    if (at && (lex_peek(at, end) | 0x20) == 'e') {
        char sign = lex_peek(++at, end);
        at = lex_digits(scan, sign == '+' || sign == '-' ? at + 1 : at, end);
    }
    return at;
}

LEX_INLINE const char *lex_scalar(struct scan *scan, const char *at, const char *end)
{
    char first = lex_peek(at, end);
    bool unusual;
    if (first == '"')
        return lex_string(scan, at, end, &unusual);
    if ((unsigned char)(first - '0') < 10 || first == '-')
        return lex_number(scan, at, end);
    if (end - at >= 4 && (memcmp(at, "null", 4) == 0 || memcmp(at, "true", 4) == 0))
        return at + 4;
    if (end - at >= 5 && memcmp(at, "false", 5) == 0)
        return at + 5;
    return lex_fault(scan, at, "expected a value");
}

LEX_INLINE const char *lex_value(struct scan *scan, const char *at, const char *end)
{
    /* The two opening brackets differ in one bit. */
    return (lex_peek(at, end) | 0x20) == '{' ? lex_container(scan, at) : lex_scalar(scan, at, end);
}

/* A member's name, its colon, and the white space around them. */
LEX_INLINE const char *lex_name(struct scan *scan, const char *at, const char *end, str *name_out,
                                bool *unusual)
{
    if (!LEX_LIKELY(lex_peek(at, end) == '"') &&
        lex_peek(at = lex_space(scan, at, end), end) != '"')
        return lex_fault(scan, at, "expected a name in double quotes");
    const char *name = at + 1;
    if (!(at = lex_string(scan, at, end, unusual)))
        return NULL;
    *name_out = (str){name, (size_t)(at - 1 - name)};
    if (!LEX_LIKELY(lex_peek(at, end) == ':') &&
        lex_peek(at = lex_space(scan, at, end), end) != ':')
        return lex_fault(scan, at, "expected ':'");
    return lex_space(scan, at + 1, end);
}

/* The comma before a further item, where `closer` has been ruled out. */
LEX_INLINE const char *lex_comma(struct scan *scan, const char *at, const char *end, char closer)
{
    if (LEX_LIKELY(lex_peek(at, end) == ','))
        return at + 1;
    return lex_fault(scan, at, closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
}

#endif
