#include "ask/stretches.h"

#include "base/mem.h"

struct reading {
    struct map *map;
    int64_t patience_ms;
    struct stretch **by_lane;
    /* By lane and ID, the last record if it may be passed over: its place, and then its mark. */
    struct table last;
    struct escrow_err *err;
};

/* Only a whole document or a delete supersedes, and only a record of one change is passed over. */
static int take_record(void *arg, size_t lane, const struct record *record)
{
    struct reading *reading = arg;
    struct stretch *stretch = reading->by_lane[lane];
    size_t count = map_record_waiting(reading->map, record, reading->patience_ms, reading->err);
    for (size_t i = 0; i < count; i++) {
        struct mapped mapped;
        map_name(reading->map, i, &mapped);
        if (!mapped.index.ptr || !mapped.id.ptr)
            continue;
        struct hash key = hash_pair(mapped.id, hash_of(mapped.index, 0).lo + lane);
        uint64_t last = (uintptr_t)table_get(&reading->last, key);
        bool is_good =
            mapped.verdict == ESCROW_KEEP || (mapped.verdict == ESCROW_DROP && mapped.is_delete);
        if (last && is_good && count == 1 && !mapped.unchanged.ptr) {
            stretch->marks[last >> 32] = (uint32_t)last;
            stretch->marked++;
        }
        if (is_good && count == 1)
            table_put(&reading->last, key,
                      (void *)(uintptr_t)((uint64_t)(record->offset - stretch->from) << 32 |
                                          stretch_mark(record)));
        else if (last)
            table_remove(&reading->last, key);
    }
    return count ? 0 : -1;
}

int stretches_mark(struct ask *ask, struct reader *reader, struct map *map, int64_t patience_ms,
                   struct escrow_err *err)
{
    struct reading reading = {map, patience_ms, mem_zalloc(reader->count, sizeof(struct stretch *)),
                              .err = err};
    for (size_t i = 0; i < reader->count; i++) {
        struct reader_lane *lane = &reader->lanes[i];
        for (size_t j = 0; j < ask->stretch_count; j++)
            if (strcmp(ask->stretches[j].lane, lane->name) == 0)
                reading.by_lane[i] = &ask->stretches[j];
        lane->from = reading.by_lane[i] ? max_i64(reading.by_lane[i]->from, lane->low) : lane->to;
        lane->to = reading.by_lane[i] ? min_i64(reading.by_lane[i]->to, lane->to) : lane->to;
    }
    int result = reader_read(reader, take_record, &reading, err);
    table_free(&reading.last);
    free(reading.by_lane);
    return result ? -1 : 0;
}
