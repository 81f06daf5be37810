#include "ask/fold.h"

#include "json/scan.h"
#include "json/span.h"

/* Without a list, every column may be one of them, but those that an object names. */
static bool is_listed(str names, str name)
{
    struct scan scan;
    scan_init(&scan, names);
    if (!scan_enter(&scan, '['))
        return !span_member(names, name).ptr;
    while (scan_element(&scan)) {
        str listed = scan_value(&scan);
        if (span_kind(listed) == ESCROW_STRING &&
            span_name_is((str){listed.ptr + 1, listed.len - 2}, name))
            return true;
    }
    return false;
}

static bool has_all_listed(str row, str names, struct buf *name)
{
    struct scan scan;
    scan_init(&scan, names);
    for (bool is_list = scan_enter(&scan, '['); is_list && scan_element(&scan);) {
        name->len = 0;
        span_text(scan_value(&scan), name);
        if (!span_member(row, buf_str(name)).ptr)
            return false;
    }
    return true;
}

bool fold_row(str row, str unchanged, str earlier, struct buf *out)
{
    struct buf name = {0};
    struct scan scan;
    size_t start = out->len;
    row = str_trim(row);
    buf_add(out, (str){row.ptr, row.len - 1});
    bool is_empty = !memchr(row.ptr, '"', row.len);

    scan_init(&scan, earlier);
    bool is_object = scan_enter(&scan, '{');
    for (str raw; is_object && scan_member(&scan, &raw);) {
        str value = scan_value(&scan);
        name.len = 0;
        span_text(span_of_name(raw), &name);
        if (!is_listed(unchanged, buf_str(&name)) || span_member(row, buf_str(&name)).ptr)
            continue;
        if (!is_empty)
            buf_add_char(out, ',');
        is_empty = false;
        buf_add(out, span_of_name(raw));
        buf_add_char(out, ':');
        buf_add(out, value);
    }
    buf_add_char(out, '}');
    for (size_t i = start; scan.line_breaks && i < out->len; i++)
        if (out->ptr[i] == '\n' || out->ptr[i] == '\r')
            out->ptr[i] = ' ';
    bool is_whole = is_object && has_all_listed(str_after(buf_str(out), start), unchanged, &name);
    buf_free(&name);
    return is_whole;
}
