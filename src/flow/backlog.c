#include "flow/backlog.h"

#include "base/mem.h"

enum {
    MOST_OFFSETS = 1 << 20, /* of all the stretches of one look */
    MOST_BYTES = 1 << 30,
    WAIT_MS = 2000,
    WORTHWHILE = 20, /* one change in so many repeats an ID that is in memory */
    FEW_REPEATS = 8,
    SAMPLE = 1 << 16,
    REST_LOOKS = 20,
};

void backlog_free(struct backlog *backlog)
{
    for (size_t i = 0; i < backlog->ask.stretch_count; i++)
        free(backlog->ask.stretches[i].marks);
    free(backlog->ask.stretches);
    backlog->ask = (struct ask){0};
}

static bool ids_repeat(struct backlog *backlog)
{
    const struct context *context = &backlog->parts->context;
    struct slots *slots = &backlog->parts->slots;
    bool is_seen = slots->repeats >= FEW_REPEATS && slots->repeats * WORTHWHILE > slots->arrivals;
    if (slots->arrivals > SAMPLE)
        slots->repeats = slots->arrivals = 0;
    return (is_seen || backlog->repeats) && context->moves >= backlog->rests_until;
}

/* The offsets that it has yet to read, if its last stretch is over. */
static int64_t unlooked(const struct lane *lane)
{
    return lane->state == LANE_READING && lane->taken >= lane->stretch.to &&
                   lane->taken >= lane->settled_below
               ? max_i64(lane->progress.high - lane->taken, 0)
               : 0;
}

/* A delete's version may follow from the write before it, and a merge needs every record. */
static bool may_pass_over(const struct context *context)
{
    return context->orders && context->delivers && context->source_kind == SOURCE_SHARED &&
           !context->deletes_follow && !context->flow->merges && !context->flow->multiline;
}

struct ask *backlog_next_ask(struct backlog *backlog)
{
    const struct context *context = &backlog->parts->context;
    const struct lanes *lanes = &backlog->parts->lanes;
    struct ask *ask = &backlog->ask;
    if (!context->changes || !may_pass_over(context) || !ids_repeat(backlog))
        return NULL;
    int64_t bytes = (int64_t)(context->bytes / context->changes), behind = 0;
    for (const struct lane *lane = lanes->first; lane; lane = lane->next)
        behind += unlooked(lane);
    /* Memory alone collapses a backlog as short as that. */
    if (behind / 2 < context->flow->memory_bytes / bytes + 1)
        return NULL;
    int64_t most = min_i64(MOST_OFFSETS, MOST_BYTES / bytes);
    *ask = (struct ask){mem_zalloc(lanes->open_count, sizeof *ask->stretches), .logs = lanes->logs};
    for (struct lane *lane = lanes->first; lane; lane = lane->next) {
        int64_t count = min_i64(
            unlooked(lane), (int64_t)((double)unlooked(lane) / (double)behind * (double)most) + 1);
        if ((lane->awaits_stretch = count > 0))
            ask->stretches[ask->stretch_count++] =
                (struct stretch){lane->name, lane->taken, lane->taken + count,
                                 .marks = mem_zalloc((size_t)count, sizeof(uint32_t))};
    }
    backlog->waits_until_ms = context->now_ms + WAIT_MS;
    return ask;
}

void backlog_take_answer(struct backlog *backlog)
{
    struct context *context = &backlog->parts->context;
    uint64_t offsets = 0, marked = 0;
    for (size_t i = 0; i < backlog->ask.stretch_count; i++) {
        struct stretch *stretch = &backlog->ask.stretches[i];
        struct lane *lane = lanes_find(&backlog->parts->lanes,
                                       ledger_name_find(context->ledger, str_of(stretch->lane)));
        offsets += (uint64_t)(stretch->to - stretch->from);
        marked += stretch->marked;
        if (!lane->awaits_stretch)
            continue;
        lane_forget_stretch(lane);
        lane->stretch = *stretch;
        stretch->marks = NULL;
    }
    /* Within a stretch no ID repeats any more, so only this says whether to look again. */
    backlog->repeats = marked * 4 >= offsets;
    backlog->rests_until = backlog->repeats ? 0 : context->moves + REST_LOOKS * offsets;
    backlog->waits_until_ms = 0;
    backlog_free(backlog);
}
