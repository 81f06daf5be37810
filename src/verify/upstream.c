#include "verify/upstream.h"

#include <inttypes.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"

enum {
    NEAR = 4096,     /* reading through so many records costs less than a seek */
    MOST_SEEKS = 128 /* in one lane */
};

struct reading {
    struct upstream *upstream;
    upstream_visit *visit;
    void *arg;
    struct escrow_err *err;
    uint32_t *lane_of; /* by the reader's lane */
    size_t passed;     /* of a file's planned lines */
};

int upstream_open(struct upstream *upstream, const struct conf *conf, const struct conf_flow *flow,
                  struct escrow_err *err)
{
    *upstream = (struct upstream){.conf = conf, .flow = flow, .map = map_open(conf, flow, err)};
    return upstream->map ? 0 : -1;
}

void upstream_close(struct upstream *upstream)
{
    for (uint32_t i = 0; i < upstream->lane_count; i++) {
        free(upstream->lanes[i].name);
        free(upstream->lanes[i].plan);
    }
    free(upstream->lanes);
    table_free(&upstream->by_name);
    reader_close(&upstream->reader);
    map_close(&upstream->map);
    *upstream = (struct upstream){0};
}

uint32_t upstream_lane(struct upstream *upstream, str name)
{
    struct hash key = hash_of(name, 0);
    uintptr_t place = (uintptr_t)table_get(&upstream->by_name, key);
    if (place)
        return (uint32_t)place - 1;
    place = ++upstream->lane_count;
    upstream->lanes = mem_resize(upstream->lanes, place, sizeof *upstream->lanes);
    upstream->lanes[place - 1] =
        (struct upstream_lane){.name = mem_text(name), .committed = -1, .known_offset = -1};
    table_put(&upstream->by_name, key, (void *)place);
    return (uint32_t)place - 1;
}

bool upstream_repeats(const struct conf_flow *flow)
{
    return source_type_of(flow)->open_reader;
}

bool upstream_is_trimmed(const struct upstream *upstream)
{
    for (uint32_t i = 0; i < upstream->lane_count; i++)
        if (upstream->lanes[i].low > 0)
            return true;
    return false;
}

int upstream_refresh(struct upstream *upstream, struct escrow_err *err)
{
    if (upstream->reader ? reader_refresh(upstream->reader, err) < 0
                         : !(upstream->reader = reader_open(upstream->flow, err)))
        return -1;
    for (size_t i = 0; i < upstream->reader->count; i++) {
        const struct reader_lane *found = &upstream->reader->lanes[i];
        uint32_t number = upstream_lane(upstream, str_of(found->name));
        struct upstream_lane *lane = &upstream->lanes[number];
        if (found->high < lane->high)
            return err_set(err, "%s was rebuilt during the run", lane->name);
        lane->topic = found->topic;
        if (!upstream->flow->kafka)
            continue;
        lane->low = found->low;
        lane->high = found->high;
        lane->committed = found->committed.offset;
    }
    if (!upstream->first_count)
        upstream->first_count = upstream->reader->count;
    return upstream->reader->count == upstream->first_count
               ? 0
               : err_set(err, "the flow's partitions changed during the run; run it again");
}

static void add_to_plan(struct upstream_lane *lane, struct range range)
{
    if (lane->plan_count == lane->plan_cap) {
        lane->plan_cap = lane->plan_cap * 2 + 8;
        lane->plan = mem_resize(lane->plan, lane->plan_cap, sizeof *lane->plan);
    }
    lane->plan[lane->plan_count++] = range;
}

void upstream_plan(struct upstream *upstream, uint32_t number, int64_t from, int64_t to)
{
    struct upstream_lane *lane = &upstream->lanes[number];
    struct range range = {from > lane->low ? from : lane->low, min_i64(to, lane->high)};
    if (range.from < range.to)
        add_to_plan(lane, range);
}

void upstream_plan_line(struct upstream *upstream, uint32_t number, int64_t line)
{
    add_to_plan(&upstream->lanes[number], (struct range){line, line + 1});
}

void upstream_plan_all(struct upstream *upstream)
{
    for (uint32_t i = 0; i < upstream->lane_count; i++)
        upstream_plan(upstream, i, 0, INT64_MAX);
}

static int by_start(const void *a, const void *b)
{
    const struct range *left = a, *right = b;
    return (left->from > right->from) - (left->from < right->from);
}

/* Joins the ranges that are near each other, until few are left. Gives the offsets in them. */
static uint64_t tidy_plan(struct upstream_lane *lane)
{
    if (!lane->plan_count)
        return 0;
    qsort(lane->plan, lane->plan_count, sizeof *lane->plan, by_start);
    for (int64_t near = NEAR; near == NEAR || lane->plan_count > MOST_SEEKS; near *= 2) {
        struct range *last = lane->plan;
        for (size_t i = 1; i < lane->plan_count; i++) {
            if (lane->plan[i].from - last->to > near)
                *++last = lane->plan[i];
            else if (lane->plan[i].to > last->to)
                last->to = lane->plan[i].to;
        }
        lane->plan_count = (size_t)(last - lane->plan) + 1;
    }
    uint64_t offsets = 0;
    for (size_t i = 0; i < lane->plan_count; i++)
        offsets += (uint64_t)(lane->plan[i].to - lane->plan[i].from);
    return offsets;
}

static struct facts facts_of(const struct conf_flow *flow, const struct record *record,
                             const struct mapped *mapped)
{
    struct facts facts = {
        .flags = FACTS_PLACED | (mapped->is_delete ? FACTS_GONE : 0) |
                 (mapped->verdict == ESCROW_FAIL ? FACTS_FAILED : 0) |
                 (mapped->unchanged.ptr ? FACTS_PARTIAL : 0),
        .version = FACTS_ANY_VERSION,
        .offset = record->offset,
        .own_version = record_own_version(record),
        .routing = mapped->routing,
    };
    /* The versions of a file or table live in the ledger, and a position-made ID has no version. */
    if (flow->version_field && mapped->version >= 0) {
        facts.flags |= FACTS_BY_FIELD;
        facts.version = mapped->version;
    } else if (!flow->version_field && flow->kafka && conf_flow_keyed(flow) && !flow->watch) {
        facts.version = facts.own_version;
    }
    return facts;
}

static int take(struct reading *reading, uint32_t lane, const struct record *record)
{
    struct upstream *upstream = reading->upstream;
    size_t count =
        map_record_waiting(upstream->map, record, upstream->conf->elastic.give_up_ms, reading->err);
    int result = count ? meter_read(reading->err) : -1;
    upstream->records_read++;
    upstream->bytes_read += record->value.len;
    for (uint32_t i = 0; i < count && !result; i++) {
        struct mapped mapped;
        map_change(upstream->map, i, &mapped);
        if (mapped.verdict == ESCROW_DROP && !mapped.is_delete)
            continue;
        struct upstream_change change = {record, &mapped,
                                         facts_of(upstream->flow, record, &mapped)};
        change.facts.lane = lane;
        result = reading->visit(reading->arg, &change);
    }
    return result;
}

/* A file is read in one go, so its plan is checked line by line. */
static bool is_planned(struct reading *reading, const struct upstream_lane *lane, int64_t offset)
{
    bool planned = !lane->plan_count;
    while (reading->passed < lane->plan_count && lane->plan[reading->passed].from <= offset)
        planned |= lane->plan[reading->passed++].from == offset;
    return planned;
}

static int take_record(void *arg, size_t lane, const struct record *record)
{
    struct reading *reading = arg;
    const struct upstream *upstream = reading->upstream;
    uint32_t number = reading->lane_of[lane];
    if (upstream->flow->file && !is_planned(reading, &upstream->lanes[number], record->offset))
        return meter_tick(reading->err);
    return take(reading, number, record);
}

static int read_ranges(struct reading *reading, const char *label)
{
    struct upstream *upstream = reading->upstream;
    struct reader *reader = upstream->reader;
    size_t rounds = 0;
    uint64_t total = 0;
    for (uint32_t i = 0; i < upstream->lane_count; i++) {
        total += tidy_plan(&upstream->lanes[i]);
        rounds = upstream->lanes[i].plan_count > rounds ? upstream->lanes[i].plan_count : rounds;
    }
    meter_phase(label, total);
    int result = 0;
    for (size_t round = 0; round < rounds && !result; round++) {
        for (size_t i = 0; i < reader->count; i++) {
            const struct upstream_lane *lane = &upstream->lanes[reading->lane_of[i]];
            reader->lanes[i].from = round < lane->plan_count ? lane->plan[round].from : 0;
            reader->lanes[i].to = round < lane->plan_count ? lane->plan[round].to : 0;
        }
        result = reader_read(reader, take_record, reading, reading->err);
    }
    return result;
}

static int read_whole(struct reading *reading, const char *label)
{
    struct reader *reader = reading->upstream->reader;
    for (size_t i = 0; i < reader->count; i++) {
        struct upstream_lane *lane = &reading->upstream->lanes[reading->lane_of[i]];
        if (lane->plan_count)
            qsort(lane->plan, lane->plan_count, sizeof *lane->plan, by_start);
        reader->lanes[i].to = lane->plan_count ? lane->plan[lane->plan_count - 1].to : INT64_MAX;
    }
    meter_phase(label, 0);
    return reader_read(reader, take_record, reading, reading->err);
}

int upstream_read(struct upstream *upstream, const char *label, upstream_visit *visit, void *arg,
                  struct escrow_err *err)
{
    const struct reader *reader = upstream->reader;
    struct reading reading = {.upstream = upstream, .visit = visit, .arg = arg, .err = err};
    reading.lane_of = mem_zalloc(reader->count, sizeof *reading.lane_of);
    for (size_t i = 0; i < reader->count; i++)
        reading.lane_of[i] = upstream_lane(upstream, str_of(reader->lanes[i].name));
    int result = upstream->flow->kafka ? read_ranges(&reading, label) : read_whole(&reading, label);
    for (uint32_t i = 0; i < upstream->lane_count; i++)
        upstream->lanes[i].plan_count = 0;
    free(reading.lane_of);
    return result;
}

int upstream_map(struct upstream *upstream, const struct record *record, uint32_t ordinal,
                 struct mapped *mapped_out, struct escrow_err *err)
{
    size_t count =
        map_record_waiting(upstream->map, record, upstream->conf->elastic.give_up_ms, err);
    size_t place = record->flags & RECORD_EXCERPT ? 0 : ordinal;
    if (count > place)
        map_change(upstream->map, place, mapped_out);
    else if (count)
        err_format(err, "the decoder gave two different answers for one record");
    return count > place ? 0 : -1;
}

void upstream_add_position(const struct upstream *upstream, const struct facts *facts,
                           struct buf *out)
{
    buf_add(out, str_of(upstream->lanes[facts->lane].name));
    if (!upstream->flow->sql)
        buf_printf(out, "@%" PRId64, facts->offset);
}
