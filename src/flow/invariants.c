/* The numbers are those at the top of flow.h. */
#include <assert.h>

#include "flow/settle.h"

struct sums {
    uint64_t changes, pending, read;
    size_t bytes;
};

static void check_slot(const struct parts *parts, const struct slot *slot, bool is_watchs,
                       struct sums *sums)
{
    size_t out = 0;
    for (const struct change *change = slot_oldest(slot); change; change = change_newer(change)) {
        const struct change *older = change_older(change);
        const struct ledger_held *held = ledger_held_get(parts->context.ledger, change->held);
        assert(change->slot == slot && hash_equal(change->key, slot->key)); /* 1 */
        assert(change->state != CHANGE_NEW && (change->state == CHANGE_WATCHED) == is_watchs);
        assert(!older || !position_same_log(&older->position, &change->position) || /* 2 */
               CHANGE_EXTRA(older, is_folded) || slot->is_mixed || parts->context.by_field ||
               !position_is_newer(&older->position, &change->position, 0));
        out += change->state > CHANGE_WAITING;
        assert(!change->held || (held && held->busy)); /* 6 */
        sums->changes++;
        sums->read += change->is_read;
        sums->pending += !change->held || change->is_backed_up;
        sums->bytes += change->bytes + CHANGE_EXTRA(change, body.cap);
    }
    assert(out <= 1 && (!out || slot->state == SLOT_TAKEN)); /* 3 */
}

static uint64_t check_lane(const struct lane *lane)
{
    const struct source_commit *commit = &lane->durable.commit;
    uint64_t count = 0;
    int64_t last = 0;
    for (const struct change *change = TAILQ_FIRST(&lane->pending); change;
         change = TAILQ_NEXT(change, in_lane), count++) {
        int64_t offset = change->record.offset;
        assert(lane_is_open(lane) && change->lane == lane && change->is_read); /* 4 */
        assert(offset >= last && offset < lane_next(lane));
        assert(offset >= commit->offset || ranges_has(&commit->held, offset) || /* 5 */
               (offset < lane->least_commit && (change->held || offset > commit->anchor.offset)));
        last = offset;
    }
    return count;
}

void invariants_check(const struct parts *parts, const struct slots *watched)
{
    struct sums sums = {0};
    size_t at = 0;
    for (const struct slot *slot; (slot = table_next(&parts->slots.by_key, &at));)
        check_slot(parts, slot, false, &sums);
    at = 0;
    for (const struct slot *slot; watched && (slot = table_next(&watched->by_key, &at));)
        check_slot(parts, slot, true, &sums);
    for (const struct lane *lane = parts->lanes.first; lane; lane = lane->next)
        sums.read -= check_lane(lane);
    assert(sums.read == 0);                                                                /* 4 */
    assert(sums.changes == parts->context.changes && sums.bytes == parts->context.bytes && /* 7 */
           sums.pending == parts->recorder.totals.pending);
}
