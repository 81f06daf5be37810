#include "cdc/row.h"

#include <strings.h>

str row_scan(const struct escrow_host *host, struct escrow_scan *scan, struct row *row)
{
    row->count = 0;
    if (!host->scan_enter(scan, '{'))
        return host->scan_value(scan);
    const char *start = scan->at - 1;
    for (str name; host->scan_member(scan, &name);)
        row_add_scanned(row, scan, name, host->scan_value(scan));
    return scan->fault ? ESCROW_NONE : (str){start, (size_t)(scan->at - start)};
}

str row_read(const struct escrow_host *host, str text, struct row *row, struct escrow_err *err)
{
    struct escrow_scan scan = escrow_scan_of(text);
    str span = row_scan(host, &scan, row);
    if (host->scan_end(&scan, err) == 0)
        return span;
    row->count = 0;
    return ESCROW_NONE;
}

str row_get(const struct row *row, str name)
{
    for (size_t i = 0; i < row->count; i++)
        if (same(row->columns[i].name, name))
            return row->columns[i].value;
    return ESCROW_NONE;
}

str row_get_next(const struct row *row, str name, size_t *next)
{
    for (size_t tried = 0, i = *next; tried < row->count; tried++, i++) {
        i = i < row->count ? i : 0;
        if (same(row->columns[i].name, name)) {
            *next = i + 1;
            return row->columns[i].value;
        }
    }
    return ESCROW_NONE;
}

str row_get_any_case(const struct row *row, str name)
{
    for (size_t i = 0; name.ptr && i < row->count; i++)
        if (row->columns[i].name.len == name.len &&
            strncasecmp(row->columns[i].name.ptr, name.ptr, name.len) == 0)
            return row->columns[i].value;
    return ESCROW_NONE;
}

void row_point_into(struct row *row, const struct escrow_buf *object)
{
    const char *at = object->ptr;
    for (size_t i = 0; i < row->count; i++) {
        row->columns[i].value.ptr = at + row->columns[i].name.len + strlen(",\"\":");
        at = row->columns[i].value.ptr + row->columns[i].value.len;
    }
}

str row_write(const struct row *row, struct escrow_buf *out)
{
    put_first(out, '{');
    for (size_t i = 0; i < row->count; i++) {
        put_name(out, row->columns[i].name);
        escrow_buf_add(out, row->columns[i].value);
    }
    return put_last(out, '}');
}
