#include "plugin/host.h"

#include "base/log.h"
#include "plugin/change.h"
#include "json/scan.h"
#include "json/span.h"

#define SAME_PLACE(field) (offsetof(struct scan, field) == offsetof(struct escrow_scan, field))
_Static_assert(sizeof(struct scan) == sizeof(struct escrow_scan) && SAME_PLACE(at) &&
                   SAME_PLACE(end) && SAME_PLACE(fault) && SAME_PLACE(first),
               "plugins hold the scanner's state");

static bool enter(struct escrow_scan *scan, char bracket)
{
    return scan_enter((struct scan *)scan, bracket);
}

static bool member(struct escrow_scan *scan, str *name_out)
{
    return scan_member((struct scan *)scan, name_out);
}

static bool element(struct escrow_scan *scan)
{
    return scan_element((struct scan *)scan);
}

static str value(struct escrow_scan *scan)
{
    return scan_value((struct scan *)scan);
}

static int end(struct escrow_scan *scan, struct escrow_err *err)
{
    return scan_end((struct scan *)scan, err);
}

static struct buf borrow(const struct escrow_buf *buf)
{
    return (struct buf){buf->ptr, buf->len, buf->cap};
}

static void give_back(const struct buf *buf, struct escrow_buf *out)
{
    *out = (struct escrow_buf){buf->ptr, buf->len, buf->cap};
}

static void text(str span, struct escrow_buf *out)
{
    struct buf buf = borrow(out);
    span_text(span, &buf);
    give_back(&buf, out);
}

static void add_int(int64_t number, struct escrow_buf *out)
{
    struct buf buf = borrow(out);
    buf_add_int(&buf, number);
    give_back(&buf, out);
}

static void quote(str bytes, struct escrow_buf *out)
{
    struct buf buf = borrow(out);
    span_quote(bytes, &buf);
    give_back(&buf, out);
}

static bool id(str key, struct escrow_buf *out)
{
    struct buf buf = borrow(out);
    bool usable = span_id(key, &buf);
    give_back(&buf, out);
    return usable;
}

static str header(const struct escrow_record *record, str name)
{
    return record_header(&(struct record){.headers = record->headers}, name);
}

__attribute__((format(printf, 2, 3))) static void log_text(enum escrow_log_level level,
                                                           const char *format, ...)
{
    char line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    log_line(level == ESCROW_INFO   ? LOG_LEVEL_INFO
             : level == ESCROW_WARN ? LOG_LEVEL_WARN
                                    : LOG_LEVEL_ERROR,
             NULL, "%s", line);
}

static const struct escrow_record *record_of(const struct escrow_change *change)
{
    return change->record;
}

const struct escrow_host host_table = {
    .abi_major = ESCROW_ABI_MAJOR,
    .abi_minor = ESCROW_ABI_MINOR,
    .size = sizeof(struct escrow_host),
    .log = log_text,
    .header = header,
    .get = change_get,
    .set = change_set,
    .remove = change_remove,
    .record = record_of,
    .scan_enter = enter,
    .scan_member = member,
    .scan_element = element,
    .scan_value = value,
    .scan_end = end,
    .name_is = span_name_is,
    .member = span_member,
    .path = span_path,
    .text = text,
    .to_int = span_int,
    .add_int = add_int,
    .quote = quote,
    .is_utf8 = span_is_utf8,
    .id = id,
};
