#include "base/mem.h"
#include "flow/watch/internal.h"

struct watched_lane *watch_lane(struct watch *watch, uint32_t source)
{
    struct watched_lane *lane = table_get(&watch->lanes, watch_key(source));
    if (!lane) {
        lane = mem_zalloc(1, sizeof *lane);
        lane->committed = -1;
        table_put(&watch->lanes, watch_key(source), lane);
    }
    return lane;
}

/* When there is no room the newest is replaced, which only makes what follows from it later. */
static void sight(struct sightings *seen, int64_t time_ms, int64_t offset, bool keep_first)
{
    size_t last = (seen->first + seen->count + WATCH_MAX_SIGHTINGS - 1) % WATCH_MAX_SIGHTINGS;
    if (seen->count && offset < seen->items[last].offset)
        seen->count = 0;
    bool same = seen->count && offset == seen->items[last].offset;
    if (same && keep_first)
        return;
    if (!same && seen->count < WATCH_MAX_SIGHTINGS)
        last = (seen->first + seen->count++) % WATCH_MAX_SIGHTINGS;
    seen->items[last].time_ms = time_ms;
    seen->items[last].offset = offset;
}

static void pass_sighting(struct sightings *seen)
{
    seen->first = (seen->first + 1) % WATCH_MAX_SIGHTINGS;
    seen->count--;
}

void watch_note_offsets(struct watch *watch, const struct watch_offsets *offsets)
{
    struct watched_lane *lane =
        watch_lane(watch, ledger_name(watch->context->ledger, str_of(offsets->lane)));
    /* What retention has removed, the shipper will never read. */
    int64_t passed = offsets->committed > offsets->low ? offsets->committed : offsets->low;
    /* An offset past the end is of a topic that has been rebuilt since. */
    if (passed > offsets->high)
        passed = offsets->low;
    lane->committed = offsets->committed;
    lane->overdue = min_i64(lane->overdue, passed);
    if (passed > lane->overdue)
        sight(&lane->passed, offsets->answered_ms, passed, true);
    else
        lane->passed.count = 0;
    sight(&lane->ends, offsets->asked_ms, offsets->high, false);
}

void watch_ripen(const struct watch *watch, struct watched_lane *lane)
{
    struct sightings *passed = &lane->passed;
    for (; passed->count && passed->items[passed->first].time_ms + watch->conf->deadline_ms <=
                                watch->context->now_ms;
         pass_sighting(passed))
        lane->overdue = passed->items[passed->first].offset;
}

int64_t watch_not_before_ms(struct watch *watch, const struct change *change)
{
    if (!change->is_read)
        return change->read_ms;
    struct watched_lane *lane = watch_lane(watch, change->position.lane);
    struct sightings *ends = &lane->ends;
    for (; ends->count && ends->items[ends->first].offset <= change->record.offset;
         pass_sighting(ends))
        lane->not_before_ms = ends->items[ends->first].time_ms;
    int64_t by_record =
        min_i64(change->record.time_ms, watch->context->now_ms) - WATCH_PRODUCER_SKEW_MS;
    return by_record > lane->not_before_ms ? by_record : lane->not_before_ms;
}
