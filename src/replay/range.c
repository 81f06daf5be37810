/*
 * A first reading, from the range's start to the source's end, finds each ID's newest change; a
 * second one sends those.
 */
#include "replay/range.h"

#include <inttypes.h>

#include "ask/ask.h"
#include "ask/newest.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"
#include "source/reader.h"

struct run;

typedef int take_change(struct run *run, size_t lane, const struct record *record,
                        const struct mapped *mapped);

struct run {
    struct sender *sender;
    struct reader *reader;
    struct map *map;
    int64_t *ends; /* of the range, by lane; the reading may go further */
    bool chooses;  /* or else every change is sent */
    struct newest newest;
    take_change *take;
    struct range_result *result;
    struct escrow_err *err;
};

static bool is_selected(const struct reader_lane *lane, const struct replay_range *range)
{
    return (!range->topic || strcmp(range->topic, lane->topic) == 0) &&
           (range->partition < 0 || range->partition == lane->partition);
}

static int plan(struct run *run, const struct replay_range *range)
{
    struct reader *reader = run->reader;
    const struct reader_lane *last = NULL;
    size_t selected = 0;
    if (run->sender->flow->kafka &&
        reader_narrow(reader, range->since_ms, range->until_ms, run->err) < 0)
        return -1;
    run->ends = mem_zalloc(reader->count, sizeof *run->ends);
    for (size_t i = 0; i < reader->count; i++) {
        struct reader_lane *lane = &reader->lanes[i];
        bool counts = is_selected(lane, range);
        if (counts) {
            selected++;
            last = lane;
            run->result->trimmed |=
                lane->low > 0 && lane->from == lane->low && range->from_offset < lane->low;
            lane->from = max_i64(lane->from, range->from_offset);
        }
        run->ends[i] = counts ? lane->to : lane->from;
        /* A key may have moved on to another partition, but only a time says where to look. */
        lane->to = run->chooses && (counts || range->since_ms >= 0) ? lane->high : run->ends[i];
    }
    if (!last)
        return err_set(run->err, "the flow reads no such topic or partition");
    if (selected > 1 && range->from_offset > 0)
        return err_set(run->err,
                       "an offset is one partition's, and the flow reads %zu; add "
                       "--partition, and --topic if there are several",
                       selected);
    if (range->from_offset > last->high)
        return err_set(run->err, "%s ends at offset %" PRId64, last->name, last->high);
    return 0;
}

static int take_record(void *arg, size_t lane, const struct record *record)
{
    struct run *run = arg;
    size_t count =
        map_record_waiting(run->map, record, run->sender->conf->elastic.give_up_ms, run->err);
    int result = count ? meter_read(run->err) : -1;
    for (size_t i = 0; i < count && !result; i++) {
        struct mapped mapped;
        map_name(run->map, i, &mapped);
        if (mapped.verdict != ESCROW_DROP || mapped.is_delete)
            result = run->take(run, lane, record, &mapped);
    }
    return result;
}

static int read_all(struct run *run, const char *label, take_change *take)
{
    uint64_t total = 0;
    for (size_t i = 0; run->sender->flow->kafka && i < run->reader->count; i++)
        total += (uint64_t)max_i64(run->reader->lanes[i].to - run->reader->lanes[i].from, 0);
    meter_phase(label, total);
    run->take = take;
    return reader_read(run->reader, take_record, run, run->err) ? -1 : 0;
}

static struct hash key_of(const struct run *run, const struct mapped *mapped)
{
    return ask_key(run->sender->flow, run->sender->job.index ? STR("") : mapped->index, mapped->id,
                   mapped->routing);
}

static int note_change(struct run *run, size_t lane, const struct record *record,
                       const struct mapped *mapped)
{
    struct position position = newest_position(lane, record, mapped);
    if (mapped_is_truncate(mapped))
        truncates_note(&run->newest.truncates, map_table(run->map), position);
    if (!newest_counts(mapped))
        return 0;
    struct newest_entry *entry =
        newest_note(&run->newest, key_of(run, mapped), &position, mapped->unchanged.ptr,
                    map_table(run->map), 0, run->err);
    if (!entry)
        return -1;
    entry->marked |= record->offset < run->ends[lane];
    return 0;
}

static bool is_chosen(const struct run *run, size_t lane, const struct record *record,
                      const struct mapped *mapped)
{
    struct hash key = key_of(run, mapped);
    const struct newest_entry *own = newest_in(&run->newest, key, (uint32_t)lane), *each;
    bool in_range = false;
    for (size_t at = 0; (each = newest_next(&run->newest, key, &at));)
        in_range |= each->marked;
    if (!own || !in_range || newest_is_truncated(&run->newest, own) ||
        newest_elsewhere(&run->newest, key, &own->last, own->top))
        return false;
    if (record->offset == own->base_offset && mapped->ordinal == own->base_ordinal)
        return true;
    /* The flow folds the later changes into that one, unless they go to another index. */
    return run->sender->job.index && newest_is_partial(own) && record->offset > own->base_offset;
}

static int send_change(struct run *run, size_t lane, const struct record *record,
                       const struct mapped *mapped)
{
    if (!mapped->index.ptr || !mapped->id.ptr) {
        run->result->nameless += record->offset < run->ends[lane] && !mapped_is_truncate(mapped);
        return 0;
    }
    if (run->chooses && !is_chosen(run, lane, record, mapped))
        return 0;
    return sender_add(run->sender,
                      &(struct job_step){.verb = JOB_RECORD,
                                         .lane = run->reader->lanes[lane].name,
                                         .record = *map_kept_record(run->map),
                                         .ordinal = mapped->ordinal,
                                         .index = mapped->index,
                                         .id = mapped->id},
                      run->err);
}

static int read_and_send(struct run *run, const struct replay_range *range)
{
    const struct conf_flow *flow = run->sender->flow;
    if (!flow->kafka && (range->since_ms >= 0 || range->until_ms >= 0 || range->topic ||
                         range->partition >= 0 || (flow->sql && range->from_offset >= 0)))
        return err_set(run->err, "flow %s does not read Kafka; use --all, --ids or --missing",
                       flow->name);
    if (!(run->map = map_open(run->sender->conf, flow, run->err)) ||
        !(run->reader = reader_open(flow, run->err)) || plan(run, range) < 0 ||
        (run->chooses && read_all(run, "reading the source", note_change) < 0))
        return -1;
    run->sender->job.fingerprint = map_fingerprint(run->map);
    return read_all(run, "sending", send_change);
}

int range_replay(struct sender *sender, const struct replay_range *range,
                 struct range_result *result_out, struct escrow_err *err)
{
    struct run run = {.sender = sender,
                      .chooses = !sender->flow->merges && conf_flow_keyed(sender->flow) &&
                                 !sender->flow->sql,
                      .result = result_out,
                      .err = err};
    *result_out = (struct range_result){0};
    int result = sender_close(sender, read_and_send(&run, range), &result_out->outcomes, err);
    newest_clear(&run.newest);
    free(run.ends);
    reader_close(&run.reader);
    map_close(&run.map);
    return result;
}
