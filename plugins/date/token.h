/* A parsed pattern, shared by its parser, reader and writer. */
#ifndef DATE_TOKEN_H
#define DATE_TOKEN_H

#include "date/pattern.h"

enum {
    TOKEN_LITERAL = 0,
    TOKEN_MAX_NESTING = 16
};

struct token {
    char letter; /* or a bracket of an optional section, or TOKEN_LITERAL */
    char literal;
    int width; /* how often the letter is repeated */
};

/* Whether it is written in digits. */
static inline bool token_is_number(const struct token *token)
{
    return token->letter && strchr("yuMdDHhKkmsS", token->letter) &&
           !(token->letter == 'M' && token->width > 2);
}

/* The word for a month (from 1), weekday (0 is Sunday) or half of the day; absent past the last. */
str token_word(const struct token *token, int64_t value);

#endif
