#include "proxy/trim.h"

#include "proxy/request.h"
#include "json/scan.h"
#include "json/span.h"

static bool add_path(struct trim *trim, str path)
{
    while (path.len && path.ptr[0] == ' ')
        path = str_after(path, 1);
    while (path.len && path.ptr[path.len - 1] == ' ')
        path.len--;
    bool excludes = str_starts(path, STR("-"));
    path = str_after(path, excludes);
    size_t first = trim->count;
    for (str name; path.len;) {
        name = str_cut(&path, '.');
        if (trim->count == TRIM_MAX_NAMES)
            return false;
        uint64_t place = UINT64_C(1) << trim->count;
        trim->wild |= memchr(name.ptr, '*', name.len) ? place : 0;
        trim->deep |= str_is(name, "**") ? place : 0;
        trim->names[trim->count++] = name;
    }
    if (trim->count > first) {
        *(excludes ? &trim->excludes : &trim->includes) |= UINT64_C(1) << first;
        trim->ends |= UINT64_C(1) << (trim->count - 1);
    }
    return true;
}

bool trim_parse(struct trim *trim, str paths)
{
    *trim = (struct trim){0};
    while (paths.len)
        if (!add_path(trim, str_cut(&paths, ',')))
            return false;
    return true;
}

static bool fits(str pattern, str name)
{
    size_t p = 0, n = 0, star = SIZE_MAX, resume = 0;
    while (n < name.len) {
        if (p < pattern.len && pattern.ptr[p] == '*') {
            star = p++;
            resume = n;
        } else if (p < pattern.len && pattern.ptr[p] == name.ptr[n]) {
            p++, n++;
        } else if (star != SIZE_MAX) {
            p = star + 1;
            n = ++resume;
        } else {
            return false;
        }
    }
    while (p < pattern.len && pattern.ptr[p] == '*')
        p++;
    return p == pattern.len;
}

/* Moves each place past a member's name. True when a path ends with it. */
static inline bool advance(const struct trim *trim, uint64_t *places, str name)
{
    uint64_t next = 0;
    for (uint64_t left = *places; left; left &= left - 1) {
        int at = __builtin_ctzll(left);
        uint64_t place = UINT64_C(1) << at;
        if (!(trim->wild & place ? fits(trim->names[at], name) : str_equal(trim->names[at], name)))
            continue;
        if (trim->ends & place)
            return true;
        /* `**` stands for any number of names, and for none. */
        next |= trim->deep & place ? place : place << 1;
        left |= trim->deep & place ? place << 1 : 0;
    }
    *places = next;
    return false;
}

struct view {
    uint64_t includes, excludes;
    bool included;
};

/* Appends the next value, or nothing and gives false when none of it is left. */
// NOLINTNEXTLINE(misc-no-recursion): the text has been validated, which bounds its depth
static bool trim_value(const struct trim *trim, struct scan *scan, struct view view,
                       struct buf *out)
{
    bool looks_inside = view.included ? view.excludes : view.includes;
    bool is_object = looks_inside && scan_enter(scan, '{');
    if (!is_object && !(looks_inside && scan_enter(scan, '['))) {
        str value = scan_value(scan);
        buf_add(out, view.included ? value : STR_ABSENT);
        return view.included;
    }
    size_t start = out->len;
    for (str name = STR_ABSENT; is_object ? scan_member(scan, &name) : scan_element(scan);) {
        struct view inner = view;
        if (is_object && advance(trim, &inner.excludes, name))
            inner = (struct view){0};
        else if (is_object && !inner.included)
            inner.included = advance(trim, &inner.includes, name);
        if (!inner.included && !inner.includes) {
            scan_value(scan);
            continue;
        }
        size_t mark = out->len;
        buf_add_char(out, (char)(mark > start ? ',' : is_object ? '{' : '['));
        if (is_object) {
            buf_add(out, span_of_name(name));
            buf_add_char(out, ':');
        }
        if (!trim_value(trim, scan, inner, out))
            out->len = mark;
    }
    if (out->len > start)
        buf_add_char(out, is_object ? '}' : ']');
    return out->len > start;
}

void trim_apply(const struct trim *trim, str object, struct buf *out)
{
    struct scan scan;
    scan_init(&scan, object);
    if (!trim_value(trim, &scan, (struct view){trim->includes, trim->excludes, !trim->includes},
                    out))
        buf_add(out, STR("{}"));
}
