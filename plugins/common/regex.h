/* Java's regular expressions, run by PCRE2. */
#ifndef COMMON_REGEX_H
#define COMMON_REGEX_H

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/filter.h"

/* Zero it first, and free it after a failure too. */
struct regex {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
    str subject;
    size_t next;
};

/* Refuses syntax that PCRE2 would read differently. */
int regex_open(struct regex *regex, str pattern, struct escrow_err *err);
void regex_free(struct regex *regex);
/* `subject` is valid UTF-8. */
void regex_start(struct regex *regex, str subject);
/* Finds the next match, as Matcher.find() does: 1, 0, or -1 when it takes too many steps. */
int regex_find(struct regex *regex, struct escrow_err *err);
/* Of the last match; absent for a group that took no part. */
str regex_group(const struct regex *regex, size_t number);

#endif
