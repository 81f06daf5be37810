#include "json/scan.h"

#include "base/err.h"
#include "json/lex.h"

const char *lex_fault(struct scan *scan, const char *at, const char *fault)
{
    scan->at = at;
    scan->fault = at < scan->end ? fault : "the text ends early";
    return NULL;
}

/* A loop with a stack of its own, so that nesting costs no calls and cannot exhaust the real one.
 */
const char *lex_container(struct scan *scan, const char *at)
{
    const char *end = scan->end;
    char outer_closers[SCAN_MAX_DEPTH];
    size_t depth = 0;
    char closer = '\0';
    str name;
    bool unusual;
    for (;;) {
        bool first = (lex_peek(at, end) | 0x20) == '{';
        if (first) {
            if (depth == SCAN_MAX_DEPTH)
                return lex_fault(scan, at, "nested more than 1000 deep");
            outer_closers[depth++] = closer;
            closer = (char)(*at++ + 2);
        } else if (!(at = lex_scalar(scan, at, end))) {
            return NULL;
        }
        while (lex_peek(at = lex_space(scan, at, end), end) == closer) {
            at++;
            if (--depth == 0)
                return at;
            closer = outer_closers[depth];
            first = false;
        }
        if (!first && !(at = lex_comma(scan, at, end, closer)))
            return NULL;
        at = closer == '}' ? lex_name(scan, at, end, &name, &unusual) : lex_space(scan, at, end);
        if (!at)
            return NULL;
    }
}

void scan_init(struct scan *scan, str text)
{
    const char *start = text.ptr ? text.ptr : "";
    *scan = (struct scan){.start = start, .at = start, .end = start + text.len};
}

bool scan_enter(struct scan *scan, char bracket)
{
    if (scan->fault)
        return false;
    const char *at = lex_space(scan, scan->at, scan->end);
    if (lex_peek(at, scan->end) != bracket)
        return false;
    scan->at = at + 1;
    scan->first = true;
    return true;
}

/* Where the next item starts; NULL after the last one, or a fault. */
LEX_INLINE const char *next_item(struct scan *scan, char closer)
{
    if (scan->fault)
        return NULL;
    const char *at = lex_space(scan, scan->at, scan->end);
    bool first = scan->first;
    scan->first = false;
    if (lex_peek(at, scan->end) == closer) {
        scan->at = at + 1;
        return NULL;
    }
    return first ? at : lex_comma(scan, at, scan->end, closer);
}

bool scan_member(struct scan *scan, str *name_out)
{
    bool unusual;
    const char *at = next_item(scan, '}');
    if (!at || !(at = lex_name(scan, at, scan->end, name_out, &unusual)))
        return false;
    scan->at = at;
    return true;
}

bool scan_element(struct scan *scan)
{
    const char *at = next_item(scan, ']');
    if (!at)
        return false;
    scan->at = lex_space(scan, at, scan->end);
    return true;
}

str scan_value(struct scan *scan)
{
    if (scan->fault)
        return STR_ABSENT;
    const char *start = lex_space(scan, scan->at, scan->end);
    const char *at = lex_value(scan, start, scan->end);
    if (!at)
        return STR_ABSENT;
    scan->at = at;
    return (str){start, (size_t)(at - start)};
}

int scan_end(struct scan *scan, struct escrow_err *err)
{
    if (!scan->fault && (scan->at = lex_space(scan, scan->at, scan->end)) < scan->end)
        lex_fault(scan, scan->at, "more follows the value");
    if (scan->fault)
        return err_set(err, "invalid JSON at byte %td: %s", scan->at - scan->start + 1,
                       scan->fault);
    return 0;
}
