/* Verdicts that are the same in every format. */
#ifndef CDC_VERDICTS_H
#define CDC_VERDICTS_H

#include "cdc/row.h"
#include "cdc/text.h"
#include "map/wrapping.h"

static inline int fail_truncate(struct escrow_decoded *out, struct escrow_err *err)
{
    out->count = 0;
    out->type = "truncate";
    return escrow_fail(err, "the table was truncated, and the event names no rows; `escrow verify "
                            "--against kafka --repair` deletes their documents");
}

/* Whether an update gives its row another ID. `old` may have only some of the columns. */
static inline bool moves_id(const struct escrow_config *config, const struct row *old,
                            const struct row *row)
{
    for (size_t i = 0; i < config->id_column_count; i++) {
        str before = row_get(old, config->id_columns[i]);
        if (is_set(before) && !same(before, row_get(row, config->id_columns[i])))
            return true;
    }
    return false;
}

/* For valid JSON that is not of the decoder's format. It has no ID, which would be a wrong one. */
static inline int fail_other_format(const struct escrow_host *host, str value, const char *lack,
                                    struct escrow_decoded *out, struct escrow_err *err)
{
    out->count = 0;
    if (wrapping_refuse(host, without_bom(value), "in place of the flow's `format`", err) < 0)
        return ESCROW_FAIL;
    return escrow_fail(err, "%s; check the flow's `format`", lack);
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
