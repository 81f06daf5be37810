#include "json/offer.h"

#include "json/scan.h"

#define SAME_PLACE(field) (offsetof(struct scan, field) == offsetof(struct escrow_scan, field))
_Static_assert(sizeof(struct scan) == sizeof(struct escrow_scan) && SAME_PLACE(at) &&
                   SAME_PLACE(end) && SAME_PLACE(fault) && SAME_PLACE(first),
               "plugins hold the scanner's state");

bool offer_enter(struct escrow_scan *scan, char bracket)
{
    return scan_enter((struct scan *)scan, bracket);
}

bool offer_member(struct escrow_scan *scan, str *name_out)
{
    return scan_member((struct scan *)scan, name_out);
}

bool offer_element(struct escrow_scan *scan)
{
    return scan_element((struct scan *)scan);
}

str offer_value(struct escrow_scan *scan)
{
    return scan_value((struct scan *)scan);
}

int offer_end(struct escrow_scan *scan, struct escrow_err *err)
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

void offer_text(str span, struct escrow_buf *out)
{
    struct buf buf = borrow(out);
    span_text(span, &buf);
    give_back(&buf, out);
}

void offer_add_int(int64_t number, struct escrow_buf *out)
{
    struct buf buf = borrow(out);
    buf_add_int(&buf, number);
    give_back(&buf, out);
}

void offer_quote(str bytes, struct escrow_buf *out)
{
    struct buf buf = borrow(out);
    span_quote(bytes, &buf);
    give_back(&buf, out);
}

bool offer_id(str key, struct escrow_buf *out)
{
    struct buf buf = borrow(out);
    bool usable = span_id(key, &buf);
    give_back(&buf, out);
    return usable;
}
