/* A parsed pattern, shared by its parser, reader and writer. */
#ifndef DATE_TOKEN_H
#define DATE_TOKEN_H

#include "date/pattern.h"

enum {
    TOKEN_MAX_NESTING = 16
};

enum token_kind {
    TOKEN_TEXT,
    TOKEN_BRACKET,
    TOKEN_NUMBER,
    TOKEN_WORD,
    TOKEN_FRACTION,
    TOKEN_OFFSET,
    TOKEN_ZONE /* an offset or a name */
};

struct token {
    enum token_kind kind;
    char letter; /* or a bracket of an optional section, or 0 */
    char literal;
    int width; /* how often the letter is repeated */
};

/* ZZZZ, which reads as GMT or GMT+01:00. */
static inline bool token_is_localized(const struct token *token)
{
    return token->letter == 'Z' && token->width == 4;
}

/* The word for a month (from 1), weekday (0 is Sunday) or half of the day; absent past the last. */
str token_word(const struct token *token, int64_t value);

#endif
