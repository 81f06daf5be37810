/* The regular expressions of Java and Oniguruma, run by PCRE2. */
#ifndef COMMON_REGEX_H
#define COMMON_REGEX_H

#include "base/dialect.h"
#include "base/searcher.h"
#include "common/filter.h"

/* A pattern is compiled twice: it runs much faster where it can take a byte for a character. */
enum {
    REGEX_UNICODE,
    REGEX_ASCII,
    REGEX_FORMS
};

/* Zero it first, and free it after a failure too. */
struct regex {
    pcre2_code *codes[REGEX_FORMS];
    bool used[REGEX_FORMS];
    str literal; /* the pattern, if it is plain text */
    struct named_group *names;
    size_t name_count;
    uint32_t group_count;

    pcre2_match_data *match;
    PCRE2_SIZE *bounds; /* of the groups, in `match` */
    struct searcher searcher;

    str subject;
    int form;
    size_t next;
};

/* The parts of a text. A zeroed one is empty; free `items` at the end. */
struct parts {
    str *items;
    size_t count, room;
};

/* Borrows `pattern`. Refuses syntax that PCRE2 has no equal of. */
int regex_open(struct regex *regex, str pattern, enum dialect dialect, struct escrow_err *err);
void regex_free(struct regex *regex);
/* `subject` is valid UTF-8. */
void regex_start(struct regex *regex, str subject);
/* Finds the first match that starts from `first` to `last`: 1, 0, or -1 after too many steps. */
int regex_search(struct regex *regex, size_t first, size_t last, struct escrow_err *err);
/* Finds the next match, as Matcher.find() does. */
int regex_find(struct regex *regex, struct escrow_err *err);
/* As String.split(): at most `limit` parts; all when it is negative; with 0, no empty last ones. */
int regex_split(struct regex *regex, str text, int limit, struct parts *parts_out,
                struct escrow_err *err);

/* Of the last match; absent for a group that took no part, or that the pattern lacks. */
static inline str regex_group(const struct regex *regex, size_t number)
{
    if (number > regex->group_count || regex->bounds[2 * number] == PCRE2_UNSET)
        return ESCROW_NONE;
    const char *start = regex->subject.ptr;
    return slice(start + regex->bounds[2 * number], start + regex->bounds[2 * number + 1]);
}

#endif
