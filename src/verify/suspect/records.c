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

void records_forget(struct suspect *suspect)
{
    for (uint32_t i = 0; i < suspect->last_count; i++)
        free((char *)suspect->lasts[i].view.routing.ptr);
    free(suspect->lasts);
    suspect->lasts = NULL;
    suspect->last_count = 0;
}

static struct last_change *last_in(struct suspect *suspect, const struct view *view)
{
    for (uint32_t i = 0; i < suspect->last_count; i++)
        if (suspect->lasts[i].view.lane == view->lane &&
            !view_is_apart(&suspect->lasts[i].view, view))
            return &suspect->lasts[i];
    suspect->lasts = mem_resize(suspect->lasts, suspect->last_count + 1, sizeof *suspect->lasts);
    suspect->lasts[suspect->last_count] =
        (struct last_change){.view = {.flags = VIEW_UNKNOWN, .lane = view->lane}};
    return &suspect->lasts[suspect->last_count++];
}

static int keep(void *arg, const struct reread_change *change)
{
    struct finder *finder = arg;
    struct check *check = finder->check;
    const struct mapped *mapped = change->mapped;
    if (!mapped->index.ptr || !mapped->id.ptr)
        return 0;
    uint32_t target = check_find_target(check, check_index_of(check, mapped));
    struct suspect *suspect = suspects_find(finder->batch, target, mapped->id);
    if (!suspect)
        return 0;
    struct view view = change->view;
    struct last_change *last = last_in(suspect, &view);
    view.top = last->view.top = max_i64(last->view.top, view.own_version);
    if (last->view.flags & VIEW_PLACED &&
        !view_follows(&view, &last->view, &check->reread.truncates))
        return 0;
    /* A change that failed never landed, so later ones build on the one before it. */
    uint64_t base = last->view.flags & VIEW_FAILED ? last->base : last->kept;
    last->base = view.flags & (VIEW_PARTIAL | VIEW_FAILED) ? base : 0;
    if (suspect->first.flags & VIEW_DIGEST && !check->flow->kafka && mapped->body.ptr) {
        view.flags |= VIEW_DIGEST;
        view.digest = content_digest(mapped->body, &check->options->ignored);
    }
    last->field_before = max_i64(last->field_before, view_position(&last->view).field_version);
    view_keep(&last->view, &view);
    last->kept = spool_end(finder->batch->records) + 1;
    check->scratch.len = 0;
    pack_u64(&check->scratch, last->base);
    pack_u32(&check->scratch, mapped->ordinal);
    record_pack(&check->scratch, map_kept_record(check->reread.map));
    return spool_add(finder->batch->records, buf_str(&check->scratch), finder->err);
}

/* A write before its table's truncate becomes a delete at the truncate's place. */
static void apply_truncate(const struct check *check, struct view *view)
{
    const struct truncate *truncate =
        view_present(view) && !(view->flags & VIEW_RECALLED)
            ? truncates_after(&check->reread.truncates, &view->table, view_position(view))
            : NULL;
    if (!truncate)
        return;
    view->flags = VIEW_PLACED | VIEW_GONE | VIEW_TRUNCATED;
    view->lane = truncate->position.lane;
    view->offset = truncate->position.offset;
    view->own_version = truncate->position.own_version;
}

static bool is_newest_of_key(const struct suspect *suspect, const struct last_change *last)
{
    struct position position = view_position(&last->view);
    position.field_before = last->field_before;
    for (const struct last_change *other = suspect->lasts;
         other < suspect->lasts + suspect->last_count; other++) {
        struct position others = view_position(&other->view);
        if (other != last && !(other->view.flags & VIEW_TRUNCATED) &&
            (last->view.flags & VIEW_TRUNCATED ||
             position_is_newer(&others, &position, last->view.top)))
            return false;
    }
    return true;
}

/* The delete of a key that the document has left says nothing. */
static bool is_newest(const struct suspect *suspect, const struct last_change *last)
{
    for (const struct last_change *other = suspect->lasts;
         !view_present(&last->view) && other < suspect->lasts + suspect->last_count; other++)
        if (view_is_apart(&other->view, &last->view) && view_present(&other->view) &&
            is_newest_of_key(suspect, other))
            return false;
    return is_newest_of_key(suspect, last);
}

static void take_last(struct suspect *suspect, const struct last_change *last)
{
    view_keep(&suspect->record, &last->view);
    suspect->kept = last->kept;
    suspect->base = last->base;
}

static void choose(const struct check *check, struct suspect *suspect)
{
    const struct last_change *best = NULL;
    for (uint32_t i = 0; i < suspect->last_count; i++)
        apply_truncate(check, &suspect->lasts[i].view);
    /* Version fields and times can make a ring, which the highest version field then breaks. */
    const struct last_change *highest = suspect->lasts;
    for (uint32_t i = 0; i < suspect->last_count; i++)
        highest =
            suspect->lasts[i].view.version > highest->view.version ? &suspect->lasts[i] : highest;
    for (uint32_t i = 0; i < suspect->last_count; i++)
        if (is_newest(suspect, &suspect->lasts[i]) &&
            (!best || suspect->lasts[i].view.top > best->view.top))
            best = &suspect->lasts[i];
    if (suspect->last_count)
        take_last(suspect, best ? best : highest);
}

static int read_planned(struct finder *finder, bool recalls)
{
    struct check *check = finder->check;
    for (size_t i = 0; i < finder->batch->count; i++) {
        struct suspect *suspect = finder->batch->items[i];
        const struct view *first = &suspect->first;
        records_forget(suspect);
        reread_plan_id(&check->reread, suspect->id);
        if (recalls && first->flags & VIEW_PLACED &&
            (first->flags & VIEW_RECALLED ||
             first->offset < check->reread.lanes[first->lane].low)) {
            struct last_change *last = last_in(suspect, first);
            view_keep(&last->view, first);
            last->view.top = first->own_version;
        }
    }
    if (reread_read(&check->reread, "reading the source again", keep, finder, finder->err))
        return -1;
    for (size_t i = 0; i < finder->batch->count; i++)
        choose(check, finder->batch->items[i]);
    return 0;
}

int records_find(struct check *check, struct batch *batch, bool recalls, struct escrow_err *err)
{
    struct finder finder = {check, batch, err};
    bool narrow = check->flow->kafka;
    for (uint32_t i = 0; i < check->reread.lane_count; i++)
        narrow |= check->reread.lanes[i].plan_count > 0;
    if (read_planned(&finder, recalls) < 0)
        return -1;
    /* Unchanged columns, and other lanes' changes, lie in records that the plan may have passed
     * over. */
    bool needs_all = false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct suspect *suspect = batch->items[i];
        needs_all |= suspect->record.flags & VIEW_PARTIAL || view_is_contested(&suspect->first) ||
                     (suspect->first.flags & VIEW_SPANS &&
                      !view_same_place(&suspect->first, &suspect->record) &&
                      !(suspect->record.flags & VIEW_TRUNCATED));
    }
    if (!needs_all || !narrow)
        return 0;
    reread_plan_all(&check->reread);
    return read_planned(&finder, recalls);
}

static int agrees_with_index(struct check *check, struct batch *batch, struct suspect *suspect,
                             struct escrow_err *err)
{
    if (!view_present(&suspect->record) || !suspect->copy_count)
        return !view_present(&suspect->record) && !suspect->copy_count;
    const struct copy *copy = suspect->copies;
    if (copy->view.version == suspect->record.version ||
        (view_same_place(&suspect->ack, &suspect->record) &&
         view_agree(&suspect->ack, &copy->view)))
        return 1;
    struct expected expected = {0};
    int result =
        suspect->kept && copy->source ? records_expect(check, batch, suspect, &expected, err) : 0;
    if (!result && expected.state == EXPECTED_WHOLE)
        result = !content_differs(buf_str(&expected.body), str_of(copy->source),
                                  &check->options->ignored, NULL, NULL);
    expected_clear(&expected);
    return result;
}

int records_choose_by_index(struct check *check, struct batch *batch, struct suspect *suspect,
                            struct escrow_err *err)
{
    for (uint32_t i = 0; i < suspect->last_count; i++) {
        if (!is_newest(suspect, &suspect->lasts[i]))
            continue;
        take_last(suspect, &suspect->lasts[i]);
        int agrees = agrees_with_index(check, batch, suspect, err);
        if (agrees)
            return agrees < 0 ? -1 : 0;
    }
    choose(check, suspect);
    return 0;
}

int records_walk(struct check *check, struct batch *batch, uint64_t *place,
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
    return records_walk(check, batch, &(uint64_t){suspect->kept}, record_out, mapped_out, err);
}

int records_expect(struct check *check, struct batch *batch, const struct suspect *suspect,
                   struct expected *expected, struct escrow_err *err)
{
    struct record record;
    struct mapped mapped;
    uint64_t place = suspect->kept;
    if (suspect->record.flags & VIEW_TRUNCATED)
        return 0;
    if (records_walk(check, batch, &place, &record, &mapped, err) < 0)
        return -1;
    expected->varies = mapped.depends;
    if (mapped.verdict == ESCROW_FAIL)
        expected->failure = mem_text(str_of(mapped.failure->reason));
    if (mapped.verdict != ESCROW_KEEP || mapped.is_delete)
        return 0;
    expected->pipeline = mapped.pipeline.len ? mem_text(mapped.pipeline) : NULL;
    buf_add(&expected->body, mapped.body);
    buf_add(&expected->unchanged, mapped.unchanged);
    while (mapped.unchanged.ptr && place) {
        if (records_walk(check, batch, &place, &record, &mapped, err) < 0)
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
