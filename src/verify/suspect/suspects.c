#include "verify/suspect/suspects.h"
#include "base/mem.h"
#include "base/meter.h"
#include "verify/against/witness.h"
#include "verify/suspect/copies.h"
#include "verify/suspect/records.h"
#include "verify/suspect/simulate.h"

enum {
    SUSPECT_BYTES = 1500, /* twice what one takes with its copy and its cell */
    CHUNK = 1000,         /* the most that are judged together, with whole documents in memory */
    NEIGHBOURS = 16384    /* offsets that share a batch, so that each batch reads its own part */
};

struct suspect *suspects_find(const struct batch *batch, uint32_t target, str id)
{
    return table_get(&batch->by_key, ledger_key(target, id));
}

static void add(struct batch *batch, uint32_t target, str id, const struct view *view)
{
    if (suspects_find(batch, target, id))
        return;
    struct suspect *suspect = mem_zalloc(1, sizeof *suspect + id.len);
    suspect->target = target;
    suspect->id = (str){memcpy(suspect + 1, id.ptr, id.len), id.len};
    view_unpack(NULL, &suspect->record);
    view_keep(&suspect->first, view);
    table_put(&batch->by_key, ledger_key(target, id), suspect);
    if (!(batch->count & (batch->count - 1)))
        batch->items = mem_resize(batch->items, batch->count * 2 + 1, sizeof *batch->items);
    batch->items[batch->count++] = suspect;
}

static void release(struct batch *batch, struct suspect *suspect)
{
    table_remove(&batch->by_key, ledger_key(suspect->target, suspect->id));
    copies_forget(suspect);
    records_forget(suspect);
    free((char *)suspect->first.routing.ptr);
    free((char *)suspect->record.routing.ptr);
    free((char *)suspect->ack.routing.ptr);
    free(suspect);
}

/* So that findings come in the same order every time. */
static int by_id(const void *a, const void *b)
{
    const struct suspect *left = *(struct suspect *const *)a, *right = *(struct suspect *const *)b;
    if (left->target != right->target)
        return left->target < right->target ? -1 : 1;
    if (left->id.len != right->id.len)
        return left->id.len < right->id.len ? -1 : 1;
    return memcmp(left->id.ptr, right->id.ptr, left->id.len);
}

static int load(const struct check *check, struct batch *batch, struct spool *suspects,
                uint64_t number, uint64_t batches, struct escrow_err *err)
{
    str bytes, id;
    int result;
    for (uint64_t at = 0; (result = spool_next(suspects, &at, &bytes, err)) > 0;) {
        struct view view;
        uint32_t target = check_unpack_suspect(bytes, &id, &view);
        uint64_t group = view.flags & VIEW_PLACED && check->flow->kafka
                             ? view.lane + (uint64_t)view.offset / NEIGHBOURS
                             : ledger_key(target, id).hi;
        if (group % batches == number)
            add(batch, target, id, &view);
    }
    if (batch->count)
        qsort(batch->items, batch->count, sizeof *batch->items, by_id);
    return result < 0 ? -1 : meter_tick(err);
}

static bool is_right(const struct check *check, const struct suspect *suspect)
{
    const struct view *first = &suspect->first;
    if (check->options->mend == VERIFY_MEND_LISTED && !check->after_repair)
        return false;
    if (check->options->content && view_present(first))
        return false;
    if (!view_present(first))
        return !suspect->copy_count && !(first->flags & (VIEW_FAILED | VIEW_DOUBTFUL));
    return suspect->copy_count == 1 && copies_home(check, suspect, first) &&
           view_agree(first, &suspect->copies[0].view);
}

static void clear_right_ones(const struct check *check, struct batch *batch)
{
    size_t left = 0;
    for (size_t i = 0; i < batch->count; i++) {
        if (is_right(check, batch->items[i]))
            release(batch, batch->items[i]);
        else
            batch->items[left++] = batch->items[i];
    }
    batch->count = left;
}

static int judge_chunk(struct check *check, struct batch *batch, struct suspect **suspects,
                       size_t count, struct escrow_err *err)
{
    bool changed[CHUNK] = {false};
    struct expected expected[CHUNK] = {0};
    int result = copies_reread(check, suspects, count, changed, err);
    for (size_t i = 0; i < count; i++) {
        suspects[i]->expected = &expected[i];
        if (!result && !changed[i] && suspects[i]->last_count > 1)
            result = records_choose_by_index(check, batch, suspects[i], err);
        if (!result && !changed[i] && check->flow && suspects[i]->kept)
            result = records_expect(check, batch, suspects[i], &expected[i], err);
    }
    if (!result && check->flow)
        result = simulate_pipelines(check, suspects, count, err);
    for (size_t i = 0; i < count; i++) {
        check->tally.in_flight += !result && changed[i];
        for (uint32_t c = 0;
             !result && !changed[i] && suspects[i]->kept && c < suspects[i]->copy_count; c++)
            result = survey_learn_hidden(&check->search,
                                         &check->targets[suspects[i]->target]
                                              ->concretes[suspects[i]->copies[c].view.concrete],
                                         err);
        if (!result && !changed[i])
            result = check->witness->judge(check, batch, suspects[i], err);
        if (!result)
            result = meter_read(err);
        suspects[i]->expected = NULL;
        expected_clear(&expected[i]);
        copies_forget(suspects[i]);
    }
    return result;
}

static int recheck(struct check *check, struct batch *batch, struct escrow_err *err)
{
    if (check->witness->before(check, batch, err) < 0 || copies_find(check, batch, err) < 0)
        return -1;
    clear_right_ones(check, batch);
    if (batch->count && check->witness->after(check, batch, err) < 0)
        return -1;
    meter_phase("judging", batch->count);
    size_t chunk = check_documents_at_once(check, CHUNK);
    for (size_t at = 0; at < batch->count; at += chunk)
        if (judge_chunk(check, batch, batch->items + at,
                        batch->count - at < chunk ? batch->count - at : chunk, err))
            return -1;
    return 0;
}

int suspects_judge(struct check *check, struct spool *suspects, uint64_t count,
                   struct escrow_err *err)
{
    uint64_t batches = count * SUSPECT_BYTES / (uint64_t)check->options->memory_bytes + 1;
    int result = 0;
    for (uint64_t number = 0; number < batches && count && !result; number++) {
        struct batch batch = {.records = spool_new()};
        result = load(check, &batch, suspects, number, batches, err);
        if (!result && batch.count)
            result = recheck(check, &batch, err);
        for (size_t i = 0; i < batch.count; i++)
            release(&batch, batch.items[i]);
        free(batch.items);
        table_free(&batch.by_key);
        spool_free(&batch.records);
    }
    return result;
}
