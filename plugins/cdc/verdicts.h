/* Verdicts that are the same in every format. */
#ifndef CDC_VERDICTS_H
#define CDC_VERDICTS_H

#include <escrow.h>

static inline int fail_truncate(struct escrow_decoded *out, struct escrow_err *err)
{
    out->count = 0;
    out->type = "truncate";
    return escrow_fail(err, "the table was truncated, and the event names no rows; delete the "
                            "documents whose rows are gone, which `escrow verify --against sql` "
                            "finds, then drop this change");
}

/* Drops an event that is not about a row. */
static inline int drop_event(const char *type, const char *reason, struct escrow_decoded *out,
                             struct escrow_err *err)
{
    out->count = 0;
    out->type = type;
    escrow_say(err, "%s", reason);
    return ESCROW_DROP;
}

#endif
