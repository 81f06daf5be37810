/*
 * Finding the suspects' newest records in the source. They are kept in the batch's spool; one that
 * lacks unchanged columns points back to the record before it.
 */
#include "verify/suspect/records.h"
#include "base/err.h"
#include "base/mem.h"
#include "verify/suspect/content.h"
#include "verify/suspect/suspects.h"

struct finder {
    struct check *check;
    struct batch *batch;
    struct escrow_err *err;
};

static int keep(void *arg, const struct reread_change *change)
{
    struct finder *finder = arg;
    struct check *check = finder->check;
    const struct mapped *mapped = change->mapped;
    if (!mapped->index.ptr || !mapped->id.ptr)
        return 0;
    uint32_t target = check_find_target(check, check_index_of(check, mapped));
    struct suspect *suspect = suspects_find(finder->batch, target, mapped->id);
    if (!suspect || (suspect->kept && !view_follow(&change->view, &suspect->record)))
        return 0;
    struct view view = change->view;
    /* A change that failed never landed, so later ones build on the one before it. */
    uint64_t base = suspect->record.flags & VIEW_FAILED ? suspect->base : suspect->kept;
    suspect->base = view.flags & (VIEW_PARTIAL | VIEW_FAILED) ? base : 0;
    if (suspect->first.flags & VIEW_DIGEST && !check->flow->kafka && mapped->body.ptr) {
        view.flags |= VIEW_DIGEST;
        view.digest = content_digest(mapped->body, &check->options->ignored);
    }
    view_keep(&suspect->record, &view);
    suspect->kept = spool_end(finder->batch->records) + 1;
    check->scratch.len = 0;
    pack_u64(&check->scratch, suspect->base);
    pack_u32(&check->scratch, mapped->ordinal);
    record_pack(&check->scratch, map_kept_record(check->reread.map));
    return spool_add(finder->batch->records, buf_str(&check->scratch), finder->err);
}

int records_find(struct check *check, struct batch *batch, struct escrow_err *err)
{
    struct finder finder = {check, batch, err};
    bool narrow = check->flow->kafka;
    for (uint32_t i = 0; i < check->reread.lane_count; i++)
        narrow |= check->reread.lanes[i].plan_count > 0;
    if (reread_read(&check->reread, "reading the source again", keep, &finder, err))
        return -1;
    /* Unchanged columns lie in earlier records, which the plan may have passed over. */
    bool needs_all = false;
    for (size_t i = 0; i < batch->count; i++)
        needs_all |= batch->items[i]->record.flags & VIEW_PARTIAL;
    if (!needs_all || !narrow)
        return 0;
    for (size_t i = 0; i < batch->count; i++) {
        batch->items[i]->kept = batch->items[i]->base = 0;
        view_keep(&batch->items[i]->record, &(struct view){.flags = VIEW_UNKNOWN});
    }
    reread_plan_all(&check->reread);
    return reread_read(&check->reread, "reading the source again", keep, &finder, err) ? -1 : 0;
}

/* Maps the record at *place, and moves that to the one before it, or to 0. */
static int map_kept(struct check *check, struct batch *batch, uint64_t *place,
                    struct record *record_out, struct mapped *mapped_out, struct escrow_err *err)
{
    struct unpack in = {0};
    if (spool_next(batch->records, &(uint64_t){*place - 1}, &in.rest, err) <= 0)
        return -1;
    *place = unpack_u64(&in);
    uint32_t ordinal = unpack_u32(&in);
    record_unpack(&in, record_out);
    return reread_map(&check->reread, record_out, ordinal, mapped_out, err);
}

int records_get(struct check *check, struct batch *batch, const struct suspect *suspect,
                struct record *record_out, struct mapped *mapped_out, struct escrow_err *err)
{
    return map_kept(check, batch, &(uint64_t){suspect->kept}, record_out, mapped_out, err);
}

int records_expect(struct check *check, struct batch *batch, const struct suspect *suspect,
                   struct expected *expected, struct escrow_err *err)
{
    struct record record;
    struct mapped mapped;
    uint64_t place = suspect->kept;
    if (map_kept(check, batch, &place, &record, &mapped, err) < 0)
        return -1;
    if (mapped.verdict == ESCROW_FAIL)
        expected->failure = mem_text(str_of(mapped.failure->reason));
    if (mapped.verdict != ESCROW_KEEP || mapped.is_delete)
        return 0;
    expected->pipeline = mapped.pipeline.len ? mem_text(mapped.pipeline) : NULL;
    buf_add(&expected->body, mapped.body);
    buf_add(&expected->unchanged, mapped.unchanged);
    while (mapped.unchanged.ptr && place) {
        if (map_kept(check, batch, &place, &record, &mapped, err) < 0)
            return -1;
        struct buf merged = {0};
        content_merge(buf_str(&expected->body), buf_str(&expected->unchanged),
                      mapped.body.ptr ? mapped.body : STR("{}"), &merged);
        buf_free(&expected->body);
        expected->body = merged;
    }
    expected->state = mapped.unchanged.ptr ? EXPECTED_PARTIAL : EXPECTED_WHOLE;
    return 0;
}

void expected_clear(struct expected *expected)
{
    buf_free(&expected->body);
    buf_free(&expected->unchanged);
    free(expected->pipeline);
    free(expected->failure);
    *expected = (struct expected){0};
}
