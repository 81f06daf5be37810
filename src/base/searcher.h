/*
 * Runs compiled regular expressions within a budget for each text. PCRE2's own limit is for each
 * place where a match may start, and does not count the characters that it passes over.
 */
#ifndef BASE_SEARCHER_H
#define BASE_SEARCHER_H

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "abi/escrow.h"

enum {
    SEARCHER_STEPS = 50000000
};

struct searcher {
    pcre2_match_context *context;
    pcre2_jit_stack *stack; /* once the default one has been too small */
    int64_t steps_left, deadline_ms;
    uint64_t unclocked; /* bytes that it may have passed over since it looked at the clock */
};

/* The first match that starts from `first` to `last`. */
struct search {
    const pcre2_code *code; /* compiled with PCRE2_USE_OFFSET_LIMIT */
    pcre2_match_data *match;
    struct escrow_str subject; /* valid UTF-8, or the code has PCRE2_MATCH_INVALID_UTF */
    size_t first, last;
};

void searcher_init(struct searcher *searcher);
/* A zeroed one may be freed. */
void searcher_free(struct searcher *searcher);
/* As pcre2_match(). With the budget spent, PCRE2_ERROR_MATCHLIMIT. */
int searcher_find(struct searcher *searcher, const struct search *search);

static inline void searcher_renew_budget(struct searcher *searcher)
{
    searcher->steps_left = SEARCHER_STEPS;
    searcher->deadline_ms = 0;
    searcher->unclocked = 0;
}

#endif
