/*
 * Checks UTF-8, and strings that are more than plain ASCII. Escapes and the lengths of characters
 * follow no pattern, so these are state machines that do not branch on them. A state is a shift:
 * a byte's row, shifted by it, has the next state in its low six bits. State 0 is a fault.
 */
#include "json/lex.h"
#include "json/span.h"

#define STEP(from, to) ((uint64_t)(to) << (from))

enum utf8_state {
    WHOLE = 6,
    LACKS_1 = 12,
    LACKS_2 = 18,
    LACKS_3 = 24,
    /* These narrow the second byte, against overlong forms, surrogates and what is past U+10FFFF */
    AFTER_E0 = 30,
    AFTER_ED = 36,
    AFTER_F0 = 42,
    AFTER_F4 = 48,
};

#define TAIL (STEP(LACKS_1, WHOLE) | STEP(LACKS_2, LACKS_1) | STEP(LACKS_3, LACKS_2))

static const uint64_t utf8_rows[256] = {
    [0x00 ... 0x7f] = STEP(WHOLE, WHOLE),
    [0x80 ... 0x8f] = TAIL | STEP(AFTER_ED, LACKS_1) | STEP(AFTER_F4, LACKS_2),
    [0x90 ... 0x9f] = TAIL | STEP(AFTER_ED, LACKS_1) | STEP(AFTER_F0, LACKS_2),
    [0xa0 ... 0xbf] = TAIL | STEP(AFTER_E0, LACKS_1) | STEP(AFTER_F0, LACKS_2),
    [0xc2 ... 0xdf] = STEP(WHOLE, LACKS_1),
    [0xe0] = STEP(WHOLE, AFTER_E0),
    [0xe1 ... 0xec] = STEP(WHOLE, LACKS_2),
    [0xed] = STEP(WHOLE, AFTER_ED),
    [0xee ... 0xef] = STEP(WHOLE, LACKS_2),
    [0xf0] = STEP(WHOLE, AFTER_F0),
    [0xf1 ... 0xf3] = STEP(WHOLE, LACKS_3),
    [0xf4] = STEP(WHOLE, AFTER_F4),
};

enum string_state {
    CLOSED = 6,
    INSIDE = 12,
    ESCAPED = 18,
    HEX_4 = 24,
    HEX_3 = 30,
    HEX_2 = 36,
    HEX_1 = 42,
};

#define PLAIN STEP(INSIDE, INSIDE)
#define LETTER STEP(ESCAPED, INSIDE)
#define HEX (STEP(HEX_4, HEX_3) | STEP(HEX_3, HEX_2) | STEP(HEX_2, HEX_1) | STEP(HEX_1, INSIDE))

static const uint64_t string_rows[256] = {
    [' ' ... '!'] = PLAIN,
    ['"'] = STEP(INSIDE, CLOSED) | LETTER,
    ['#' ... '.'] = PLAIN,
    ['/'] = PLAIN | LETTER,
    ['0' ... '9'] = PLAIN | HEX,
    [':' ... '@'] = PLAIN,
    ['A' ... 'F'] = PLAIN | HEX,
    ['G' ... '['] = PLAIN,
    ['\\'] = STEP(INSIDE, ESCAPED) | LETTER,
    [']' ... '`'] = PLAIN,
    ['a'] = PLAIN | HEX,
    ['b'] = PLAIN | HEX | LETTER,
    ['c' ... 'e'] = PLAIN | HEX,
    ['f'] = PLAIN | HEX | LETTER,
    ['g' ... 'm'] = PLAIN,
    ['n'] = PLAIN | LETTER,
    ['o' ... 'q'] = PLAIN,
    ['r'] = PLAIN | LETTER,
    ['s'] = PLAIN,
    ['t'] = PLAIN | LETTER,
    ['u'] = PLAIN | STEP(ESCAPED, HEX_4),
    ['v' ... 0xff] = PLAIN,
};

/* The bits above the state are left in place, which keeps a step to one shift. */
LEX_INLINE uint64_t step(const uint64_t *rows, uint64_t state, char byte)
{
    return rows[(unsigned char)byte] >> (state & 63);
}

/* Stops at the byte that ends the string or is at fault, or after a block of bytes. */
LEX_INLINE const char *walk(const char *at, const char *end, uint64_t *string_inout,
                            uint64_t *utf8_inout)
{
    uint64_t string = *string_inout, utf8 = *utf8_inout;
    for (const char *stop = end - at > LEX_BLOCK ? at + LEX_BLOCK : end; at < stop; at++) {
        string = step(string_rows, string, *at);
        utf8 = step(utf8_rows, utf8, *at);
        if ((string & 63) <= CLOSED || !(utf8 & 63))
            break;
    }
    *string_inout = string & 63;
    *utf8_inout = utf8 & 63;
    return at;
}

/*
 * Passes blocks of ASCII whose only escape is \", as JSON within a string has, and stops at the
 * closing quote or at any other block.
 */
LEX_INLINE const char *pass_quoted(const char *at, const char *end)
{
    while (end - at >= LEX_BLOCK) {
        lex_block block;
        memcpy(&block, at, sizeof block);
        if (lex_bits(block < ' '))
            break;
        unsigned quotes = lex_bits(block == '"'), escaped = lex_bits(block == '\\') << 1;
        if ((uint16_t)escaped & ~quotes)
            break;
        if (quotes & ~escaped)
            return at + __builtin_ctz(quotes & ~escaped);
        at += LEX_BLOCK - (escaped >> LEX_BLOCK);
    }
    return at;
}

const char *lex_string_rest(struct scan *scan, const char *at)
{
    const char *end = scan->end;
    uint64_t string = INSIDE, utf8 = WHOLE;
    while (at < end) {
        at = walk(at, end, &string, &utf8);
        if (!utf8)
            return lex_fault(scan, at, "not UTF-8");
        if (string == CLOSED)
            return at + 1;
        if (!string)
            return lex_fault(scan, at,
                             (unsigned char)*at < ' ' ? "a control character in a string"
                                                      : "an invalid escape");
        if (string == INSIDE && utf8 == WHOLE)
            at = pass_quoted(at, end);
    }
    return lex_fault(scan, end, NULL);
}

bool span_is_utf8(str text)
{
    const char *at = text.ptr ? text.ptr : "", *end = at + text.len;
    uint64_t state = WHOLE;
    for (at = lex_plain(at, end); at < end; at++)
        state = step(utf8_rows, state, *at);
    return (state & 63) == WHOLE;
}
