/* The witness of a bare list: each of these IDs should exist. */
#include "base/err.h"
#include "base/meter.h"
#include "verify/against/witness.h"
#include "verify/report.h"
#include "verify/suspect/copies.h"

enum {
    FEW = 1000, /* one _mget */
    BATCH = 1000
};

/*
 * Whether the index surely has every ID of the batch. Without a routing value an ID is in an index
 * once at most, so a full count is exact.
 */
static int count_batch(struct check *check, const str *ids, size_t count, struct escrow_err *err)
{
    struct buf query = {0};
    buf_add(&query,
            STR("{\"bool\":{\"must_not\":{\"exists\":{\"field\":\"_routing\"}},\"filter\":["));
    search_add_ids(ids, count, &query);
    if (check->filter.len)
        buf_printf(&query, ",%s", buf_text(&check->filter));
    buf_add(&query, STR("]}}"));
    struct page page;
    int result = search_count(&check->search, check->targets[0]->name, -1, buf_str(&query), NULL,
                              &page, err);
    buf_free(&query);
    return result < 0 ? -1 : page.total == (int64_t)count;
}

static int find(struct check *check, struct escrow_err *err)
{
    const struct ids *ids = check->only;
    enum verify_method method = check->options->method;
    bool single = check->targets[0]->count == 1, refreshed = false;
    if (method == VERIFY_METHOD_COUNT && !single)
        return err_set(err,
                       "%s is several indices, and a count could not tell one ID twice from "
                       "two IDs; use --method mget",
                       check->targets[0]->name);
    bool counts = method ? method == VERIFY_METHOD_COUNT : single && ids->count > FEW;
    if (counts)
        check_method(check, "count", "%zu IDs; only batches that fall short are fetched",
                     ids->count);
    else
        check_method(check, "mget", "%zu IDs", ids->count);
    if (counts && check_refresh(check, &refreshed, err) < 0)
        return -1;
    check->tally.checked = ids->count;
    meter_phase("counting", ids->count);
    for (size_t at = 0, count; at < ids->count; at += count) {
        count = ids->count - at < BATCH ? ids->count - at : BATCH;
        int whole = counts ? count_batch(check, ids->items + at, count, err) : 0;
        if (whole < 0)
            return -1;
        check->tally.fetched += whole ? 0 : count;
        for (size_t i = at; i < at + count; i++)
            if (meter_step(err) < 0 ||
                (!whole && check_suspect(check, 0, ids->items[i],
                                         &(struct view){.version = VIEW_ANY_VERSION}, err) < 0))
                return -1;
    }
    return 0;
}

static int nothing(struct check *check, struct batch *batch, struct escrow_err *err)
{
    (void)check, (void)batch;
    return meter_tick(err);
}

static int judge(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err)
{
    (void)batch, (void)err;
    if (!suspect->copy_count)
        report_finding(check, &(struct finding){.kind = FINDING_MISSING, .id = suspect->id});
    return 0;
}

const struct witness witness_list = {find, nothing, nothing, judge, NULL, NULL};
