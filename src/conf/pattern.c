#include "conf/pattern.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

/* Lua raises an error beyond these, as it does on a malformed pattern; the walk just ends. */
enum {
    MAX_CAPTURES = 32,
    MAX_DEPTH = 200
};

struct walk {
    const char *first, *end, *pattern_end;
    int64_t steps, limit;
    bool over;
    int depth, capture_count;
    struct {
        const char *from, *to; /* `to` is NULL while it is open; `from` for a position capture */
    } captures[MAX_CAPTURES];
};

static const char *give_up(struct walk *walk)
{
    walk->over = true;
    return NULL;
}

static bool spend(struct walk *walk, int64_t steps)
{
    walk->steps += steps;
    walk->over |= walk->steps > walk->limit;
    return !walk->over;
}

/* Whether `c` is in the class that follows a '%'. */
static bool in_class(int c, int letter)
{
    static const char letters[] = "acdglpsuwx";
    static int (*const tests[])(int) = {isalpha, iscntrl, isdigit, isgraph, islower,
                                        ispunct, isspace, isupper, isalnum, isxdigit};
    const char *known = letter ? strchr(letters, tolower(letter)) : NULL;
    if (!known && tolower(letter) != 'z')
        return c == letter;
    bool inside = known ? tests[known - letters](c) != 0 : c == 0;
    return inside != (isupper(letter) != 0);
}

/* Whether the one-character item from `item` up to `after` accepts `byte`. */
static bool accepts(const char *item, const char *after, int byte)
{
    int c = (unsigned char)byte;
    const unsigned char *p = (const unsigned char *)item, *close = (const unsigned char *)after - 1;
    if (*p == '%')
        return in_class(c, p[1]);
    if (*p != '[')
        return *p == '.' || *p == c;
    bool wanted = p[1] != '^';
    for (p += wanted ? 1 : 2; p < close;) {
        bool range = *p != '%' && p[1] == '-' && p + 2 < close;
        if (*p == '%' ? in_class(c, p[1]) : range ? *p <= c && c <= p[2] : *p == c)
            return wanted;
        p += *p == '%' ? 2 : range ? 3 : 1;
    }
    return !wanted;
}

static const char *item_end(struct walk *walk, const char *item)
{
    size_t len = (size_t)(walk->pattern_end - item), at = 1;
    if (*item != '[')
        return *item != '%' ? item + 1 : len > 1 ? item + 2 : give_up(walk);
    at += at < len && item[at] == '^';
    for (size_t first = at; at < len; at += item[at] == '%' ? 2 : 1)
        if (item[at] == ']' && at > first)
            return spend(walk, (int64_t)at / 4) ? item + at + 1 : NULL;
    return give_up(walk);
}

static bool takes(struct walk *walk, const char *at, const char *item, const char *after)
{
    return spend(walk, 1 + (after - item) / 4) && at < walk->end && accepts(item, after, *at);
}

static const char *match(struct walk *walk, const char *at, const char *p);

static const char *repeat(struct walk *walk, const char *at, const char *item, const char *after)
{
    const char *found = NULL;
    if (*after == '-') {
        while (!(found = match(walk, at, after + 1)) && takes(walk, at, item, after))
            at++;
        return found;
    }
    ptrdiff_t count = 1;
    while (takes(walk, at + count, item, after))
        count++;
    for (; count >= (*after == '+') && !found && !walk->over; count--)
        found = match(walk, at + count, after + 1);
    return found;
}

static const char *capture(struct walk *walk, const char *at, const char *p)
{
    int which = walk->capture_count;
    if (*p == ')') {
        while (--which >= 0 && walk->captures[which].to)
            continue;
        if (which < 0)
            return give_up(walk);
        walk->captures[which].to = at;
        const char *found = match(walk, at, p + 1);
        walk->captures[which].to = NULL;
        return found;
    }
    if (which == MAX_CAPTURES)
        return give_up(walk);
    bool position = p + 1 < walk->pattern_end && p[1] == ')';
    walk->captures[which].from = position ? NULL : at;
    walk->captures[which].to = position ? at : NULL;
    walk->capture_count++;
    const char *found = match(walk, at, p + 1 + position);
    walk->capture_count--;
    return found;
}

/* %bxy, %f[set] and %1 to %9: moves *p past the item, and gives where the subject goes on. */
static const char *special(struct walk *walk, const char *at, const char **p)
{
    const char *rest = *p + 2;
    if (rest[-1] == 'b') {
        if (walk->pattern_end - rest < 2)
            return give_up(walk);
        *p = rest + 2;
        if (at == walk->end || *at != rest[0])
            return NULL;
        for (int64_t open = 1; ++at < walk->end && spend(walk, 1);)
            if ((open += *at == rest[1] ? -1 : *at == rest[0]) == 0)
                return at + 1;
        return NULL;
    }
    if (rest[-1] == 'f') {
        if (rest == walk->pattern_end || *rest != '[' || !(*p = item_end(walk, rest)))
            return give_up(walk);
        bool before = accepts(rest, *p, at > walk->first ? at[-1] : '\0');
        return !before && accepts(rest, *p, at < walk->end ? *at : '\0') ? at : NULL;
    }
    int which = rest[-1] - '1';
    if (which < 0 || which >= walk->capture_count || !walk->captures[which].to)
        return give_up(walk);
    *p = rest;
    const char *from = walk->captures[which].from;
    ptrdiff_t len = from ? walk->captures[which].to - from : 0;
    bool fits = from && len <= walk->end - at && spend(walk, len / 32);
    return fits && memcmp(from, at, (size_t)len) == 0 ? at + len : NULL;
}

static const char *match_items(struct walk *walk, const char *at, const char *p)
{
    while (at && p < walk->pattern_end) {
        bool last = p + 1 == walk->pattern_end;
        if (!spend(walk, 1))
            return NULL;
        if (*p == '(' || *p == ')')
            return capture(walk, at, p);
        if (*p == '$' && last)
            return at == walk->end ? at : NULL;
        if (*p == '%' && !last && (p[1] == 'b' || p[1] == 'f' || isdigit((unsigned char)p[1]))) {
            at = special(walk, at, &p);
            continue;
        }
        const char *after = item_end(walk, p), *found;
        if (!after)
            return NULL;
        int suffix = after < walk->pattern_end ? *after : 0;
        bool optional = suffix == '?' || suffix == '*' || suffix == '-';
        bool taken = takes(walk, at, p, after);
        if (taken && suffix != '?' && (optional || suffix == '+'))
            return repeat(walk, at, p, after);
        if (taken && optional && (found = match(walk, at + 1, after + 1)))
            return found;
        if (!optional)
            at = taken ? at + 1 : NULL;
        p = after + optional;
    }
    return walk->over ? NULL : at;
}

static const char *match(struct walk *walk, const char *at, const char *p)
{
    if (walk->depth > MAX_DEPTH)
        return give_up(walk);
    walk->depth++;
    at = match_items(walk, at, p);
    walk->depth--;
    return at;
}

static void start_walk(struct walk *walk, struct escrow_str subject, struct escrow_str pattern,
                       int64_t limit)
{
    walk->first = subject.ptr;
    walk->end = subject.ptr + subject.len;
    walk->pattern_end = pattern.ptr + pattern.len;
    walk->steps = walk->depth = walk->capture_count = 0;
    walk->limit = limit;
    walk->over = false;
}

static bool is_literal(struct escrow_str pattern)
{
    for (size_t i = 0; i < pattern.len; i++)
        if (pattern.ptr[i] && strchr("^$*+?.([%-", pattern.ptr[i]))
            return false;
    return true;
}

int64_t pattern_cost(struct escrow_str subject, size_t start, struct escrow_str pattern,
                     enum pattern_use use, int64_t limit)
{
    const char *at = subject.ptr + start, *previous = NULL;
    if (use == PATTERN_PLAIN || (use == PATTERN_FIND && is_literal(pattern))) {
        const char *found = memmem(at, subject.len - start, pattern.ptr, pattern.len);
        size_t passed = found ? (size_t)(found - at) : subject.len - start;
        return (int64_t)(passed / 8 * (1 + pattern.len / 64));
    }
    struct walk walk;
    start_walk(&walk, subject, pattern, limit);
    bool anchored = use != PATTERN_GMATCH && pattern.len && *pattern.ptr == '^';
    while (spend(&walk, 1)) {
        const char *found = match(&walk, at, pattern.ptr + anchored);
        if (anchored || (found && use != PATTERN_GMATCH && use != PATTERN_GSUB))
            break;
        if (found && found != previous)
            at = previous = found;
        else if (at++ == walk.end)
            break;
    }
    return walk.steps;
}

int64_t pattern_match_end(struct escrow_str subject, size_t start, struct escrow_str pattern)
{
    struct walk walk;
    start_walk(&walk, subject, pattern, INT64_MAX);
    const char *found = match(&walk, subject.ptr + start, pattern.ptr);
    return found ? found - subject.ptr : -1;
}
