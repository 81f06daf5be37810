#include "base/searcher.h"

#include <time.h>

#include "base/str.h"

enum {
    FEWEST_STEPS = 16,
    SCAN_BYTES = 1 << 26, /* between two looks at the clock */
    MOST_CPU_MS = 1000,
    STACK_BYTES = 16 << 20
};

void searcher_init(struct searcher *searcher)
{
    *searcher = (struct searcher){.context = pcre2_match_context_create(NULL)};
    if (!searcher->context)
        abort();
    pcre2_set_heap_limit(searcher->context, STACK_BYTES / 1024);
}

void searcher_free(struct searcher *searcher)
{
    pcre2_match_context_free(searcher->context);
    pcre2_jit_stack_free(searcher->stack);
}

static size_t start_of_match(const struct search *search)
{
    return pcre2_get_ovector_pointer(search->match)[0];
}

/* PCRE2 allows `steps` at each place from `first` to `last`. */
static int attempt(struct searcher *searcher, const struct search *search, size_t first,
                   size_t last, int64_t steps)
{
    pcre2_set_match_limit(searcher->context, (uint32_t)steps);
    pcre2_set_offset_limit(searcher->context, last < search->subject.len ? last : PCRE2_UNSET);
    int code = pcre2_match(search->code, (PCRE2_SPTR)search->subject.ptr, search->subject.len,
                           first, PCRE2_NO_UTF_CHECK, search->match, searcher->context);
    if (code >= 0 && start_of_match(search) > last) /* the JIT passes a limit inside a character */
        return PCRE2_ERROR_NOMATCH;
    if (code != PCRE2_ERROR_JIT_STACKLIMIT || searcher->stack)
        return code;
    if (!(searcher->stack = pcre2_jit_stack_create(32768, STACK_BYTES, NULL)))
        abort();
    pcre2_jit_stack_assign(searcher->context, NULL, searcher->stack);
    return attempt(searcher, search, first, last, steps);
}

/* When some place needs more than an equal share: each in turn, paying for the steps it needs. */
static int attempt_each(struct searcher *searcher, const struct search *search, size_t first,
                        size_t last)
{
    int code = PCRE2_ERROR_NOMATCH;
    for (size_t at = first; at <= last && code == PCRE2_ERROR_NOMATCH;
         at = str_next_character(search->subject, at)) {
        code = PCRE2_ERROR_MATCHLIMIT;
        for (int64_t steps = FEWEST_STEPS; code == PCRE2_ERROR_MATCHLIMIT; steps *= 2) {
            if ((searcher->steps_left -= steps) < 0)
                return code;
            code = attempt(searcher, search, at, at, steps);
        }
    }
    return code;
}

static bool is_out_of_time(struct searcher *searcher)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    searcher->unclocked = 0;
    if (!searcher->deadline_ms)
        searcher->deadline_ms = now_ms + MOST_CPU_MS;
    return now_ms > searcher->deadline_ms;
}

/* From each place it may pass over the rest, so a long text goes a stretch of places at a time. */
int searcher_find(struct searcher *searcher, const struct search *search)
{
    size_t first = search->first, last = search->last, len = search->subject.len;
    int64_t share = SEARCHER_STEPS / 2 / (uint32_t)(last - first + 1) + 1;
    size_t stretch = SCAN_BYTES / (uint32_t)(len + 1);
    for (;;) {
        if (searcher->unclocked >= SCAN_BYTES && is_out_of_time(searcher))
            return PCRE2_ERROR_MATCHLIMIT;
        size_t stop = last - first > stretch ? first + stretch : last;
        int code = attempt(searcher, search, first, stop, share);
        if (code == PCRE2_ERROR_MATCHLIMIT)
            code = attempt_each(searcher, search, first, stop);
        searcher->unclocked += ((code < 0 ? stop : start_of_match(search)) - first + 1) * (len + 1);
        first = str_next_character(search->subject, stop);
        if (code != PCRE2_ERROR_NOMATCH || first > last)
            return code;
    }
}
