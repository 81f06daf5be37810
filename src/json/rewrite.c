#include "json/rewrite.h"

#include "base/err.h"
#include "json/lex.h"
#include "json/span.h"

int rewrite_new_member(struct rewrite *edit, str name, str path)
{
    if (!span_is_utf8(edit->path))
        return err_set(edit->err, "a field's name must be UTF-8");
    struct buf scratch = {0};
    size_t opened = 0;
    for (;; opened++) {
        span_quote(name, edit->out);
        buf_add_char(edit->out, ':');
        if (!path.ptr)
            break;
        buf_add_char(edit->out, '{');
        name = span_path_next(&path, &scratch);
    }
    buf_add(edit->out, edit->value);
    while (opened--)
        buf_add_char(edit->out, '}');
    buf_free(&scratch);
    return 0;
}

static void copy_until(struct rewrite *edit, const char **copied, const char *until)
{
    buf_add(edit->out, (str){*copied, (size_t)(until - *copied)});
    *copied = until;
}

static int rewrite_items(struct rewrite *edit, str span, str name, str path)
{
    bool is_object = span.ptr[0] == '{', matched = false;
    int64_t wanted = is_object ? -1 : span_path_index(name), count = 0;
    const char *copied = span.ptr, *kept_end = NULL;
    struct scan scan;
    str raw = STR_ABSENT;
    scan_init(&scan, span);
    scan_enter(&scan, span.ptr[0]);
    for (; is_object ? scan_member(&scan, &raw) : scan_element(&scan); count++) {
        str value = scan_value(&scan);
        if (!value.ptr)
            break;
        bool match = is_object ? span_name_is(raw, name) : count == wanted;
        matched |= match;
        edit->found |= match && !path.ptr;
        if (match && !path.ptr && !edit->value.ptr) {
            /* An item goes with the comma before it; the first, with the one after it. */
            const char *start = kept_end ? kept_end : is_object ? raw.ptr - 1 : value.ptr;
            if (start > copied)
                copy_until(edit, &copied, start);
            const char *next = lex_space(&scan, scan.at, scan.end);
            copied = !kept_end && *next == ',' ? lex_space(&scan, next + 1, scan.end) : scan.at;
            continue;
        }
        kept_end = scan.at;
        if (match) {
            copy_until(edit, &copied, value.ptr);
            copied = scan.at;
            if (rewrite_span(edit, value, path) < 0)
                return -1;
        }
    }
    if (!matched && edit->value.ptr) {
        if (!is_object)
            return err_set(edit->err,
                           "[%.*s] is no index of an array with length [%lld] as part of path "
                           "[%.*s]",
                           STR_ARG(name), (long long)count, STR_ARG(edit->path));
        copy_until(edit, &copied, scan.end - 1);
        if (count)
            buf_add_char(edit->out, ',');
        if (rewrite_new_member(edit, name, path) < 0)
            return -1;
    }
    copy_until(edit, &copied, scan.end);
    return 0;
}

/* Recursion follows the document's nesting, which SCAN_MAX_DEPTH bounds. */
int rewrite_span(struct rewrite *edit, str span, str path)
{
    if (!path.ptr) {
        buf_add(edit->out, edit->value);
        return 0;
    }
    struct buf scratch = {0};
    str name = span_path_next(&path, &scratch);
    int result = 0;
    if (span_kind(span) >= ESCROW_ARRAY)
        result = rewrite_items(edit, span, name, path);
    else if (edit->value.ptr)
        result = err_set(edit->err, "cannot set [%.*s] as part of path [%.*s]: its parent is %s",
                         STR_ARG(name), STR_ARG(edit->path), span_kind_name(span));
    else
        buf_add(edit->out, span);
    buf_free(&scratch);
    return result;
}
