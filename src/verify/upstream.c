#include "verify/upstream.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "source/reader.h"
#include "source/sql/current.h"
#include "verify/meter.h"

enum {
    NEAR = 4096,     /* reading through so many records costs less than a seek */
    MOST_SEEKS = 128 /* in one lane */
};

struct reading {
    struct upstream *upstream;
    upstream_visit *visit;
    void *arg;
    struct escrow_err *err;
    uint32_t *lane_of; /* by the reader's partition */
    uint32_t lane;     /* of a file or table */
    size_t passed;     /* of a file's planned lines */
    int result;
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
    if (upstream->current)
        current_close(&upstream->current);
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
    struct stat about;
    return !flow->file || (strcmp(flow->file, "-") != 0 && stat(flow->file, &about) == 0 &&
                           S_ISREG(about.st_mode));
}

bool upstream_is_trimmed(const struct upstream *upstream)
{
    for (uint32_t i = 0; i < upstream->lane_count; i++)
        if (upstream->lanes[i].low > 0)
            return true;
    return false;
}

static int refresh_kafka(struct upstream *upstream, struct escrow_err *err)
{
    if (upstream->reader ? reader_refresh(upstream->reader, err) < 0
                         : !(upstream->reader = reader_open(upstream->flow->kafka, err)))
        return -1;
    size_t count;
    struct reader_partition *partitions = reader_partitions(upstream->reader, &count);
    for (size_t i = 0; i < count; i++) {
        uint32_t number = upstream_lane(upstream, str_of(partitions[i].name));
        struct upstream_lane *lane = &upstream->lanes[number];
        if (lane->partition && partitions[i].high < lane->high)
            return err_set(err, "%s was rebuilt during the run", lane->name);
        lane->partition = &partitions[i];
        lane->topic = partitions[i].topic;
        lane->low = partitions[i].low;
        lane->high = partitions[i].high;
        lane->committed = partitions[i].committed.offset;
    }
    return 0;
}

int upstream_refresh(struct upstream *upstream, struct escrow_err *err)
{
    const struct conf_flow *flow = upstream->flow;
    if (flow->kafka)
        return refresh_kafka(upstream, err);
    if (!upstream_repeats(flow))
        return err_set(err, "flow %s reads %s, which cannot be read again", flow->name, flow->file);
    if (!flow->sql || upstream->current)
        return 0;
    if (!(upstream->current = current_open(flow, err)))
        return -1;
    for (size_t table = 0; table < current_tables(upstream->current); table++) {
        const char *name = current_name(upstream->current, table);
        uint32_t number = upstream_lane(upstream, str_of(name));
        upstream->lanes[number].topic = name;
    }
    return 0;
}

int upstream_confirm_lanes(const struct upstream *upstream, struct escrow_err *err)
{
    if (!upstream->reader)
        return 0;
    struct reader *fresh = reader_open(upstream->flow->kafka, err);
    if (!fresh)
        return -1;
    size_t before, now;
    reader_partitions(upstream->reader, &before);
    reader_partitions(fresh, &now);
    reader_close(&fresh);
    return now == before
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
    struct range range = {from > lane->low ? from : lane->low, clock_earlier(to, lane->high)};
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

static struct facts facts_of(const struct conf_flow *flow, const struct mapped *mapped,
                             int64_t clock)
{
    struct facts facts = {
        .flags = FACTS_PLACED | (mapped->is_delete ? FACTS_GONE : 0) |
                 (mapped->verdict == ESCROW_FAIL ? FACTS_FAILED : 0) |
                 (mapped->unchanged.ptr ? FACTS_PARTIAL : 0),
        .version = FACTS_ANY_VERSION,
        .clock = clock,
        .routing = mapped->routing,
    };
    /* The clock of a file or table lives in the ledger, and a position-made ID has no version. */
    if (flow->version_field && mapped->version >= 0) {
        facts.flags |= FACTS_OWN_VERSION;
        facts.version = mapped->version;
    } else if (!flow->version_field && flow->kafka && conf_flow_keyed(flow) && !flow->watch) {
        facts.version = clock;
    }
    return facts;
}

static int take(struct reading *reading, uint32_t lane, const struct record *record, int64_t clock)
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
        struct upstream_change change = {record, &mapped, i,
                                         facts_of(upstream->flow, &mapped, clock)};
        change.facts.lane = lane;
        change.facts.offset = record->offset;
        result = reading->visit(reading->arg, &change);
    }
    return result;
}

static int take_kafka(void *arg, const struct reader_partition *partition,
                      const struct record *record, int64_t clock)
{
    struct reading *reading = arg;
    size_t count;
    uint32_t number =
        reading->lane_of[partition - reader_partitions(reading->upstream->reader, &count)];
    struct upstream_lane *lane = &reading->upstream->lanes[number];
    /* Both counts leave records out, so neither is above the flow's; the higher is the nearer. */
    if (record->offset > lane->known_offset) {
        int64_t counted =
            record_version(lane->known_clock, record->offset - lane->known_offset, record);
        lane->known_offset = record->offset;
        lane->known_clock = clock = counted > clock ? counted : clock;
    }
    return take(reading, number, record, clock);
}

static int read_kafka(struct reading *reading, const char *label)
{
    struct upstream *upstream = reading->upstream;
    size_t count, rounds = 0;
    const struct reader_partition *first = reader_partitions(upstream->reader, &count);
    reading->lane_of = mem_zalloc(count, sizeof *reading->lane_of);
    uint64_t total = 0;
    for (uint32_t i = 0; i < upstream->lane_count; i++) {
        struct upstream_lane *lane = &upstream->lanes[i];
        total += tidy_plan(lane);
        rounds = lane->plan_count > rounds ? lane->plan_count : rounds;
        if (lane->partition)
            reading->lane_of[lane->partition - first] = i;
    }
    meter_phase(label, total);
    int result = 0;
    for (size_t round = 0; round < rounds && !result; round++) {
        for (uint32_t i = 0; i < upstream->lane_count; i++) {
            struct upstream_lane *lane = &upstream->lanes[i];
            if (!lane->partition)
                continue;
            lane->partition->from = round < lane->plan_count ? lane->plan[round].from : 0;
            lane->partition->to = round < lane->plan_count ? lane->plan[round].to : 0;
        }
        result = reader_read(upstream->reader, take_kafka, reading, reading->err);
    }
    free(reading->lane_of);
    return result;
}

static int take_row(void *arg, const struct record *record)
{
    struct reading *reading = arg;
    return take(reading, reading->lane, record, record_version(0, 1, record));
}

static int read_tables(struct reading *reading)
{
    struct current *current = reading->upstream->current;
    int result = 0;
    for (size_t table = 0; table < current_tables(current) && !result; table++) {
        reading->lane = upstream_lane(reading->upstream, str_of(current_name(current, table)));
        result = current_all(current, table, take_row, reading, reading->err);
    }
    return result;
}

/* A file is read by the flow's own source, into a sink that remembers nothing. */
static str no_cursor(void *arg, const char *name)
{
    (void)arg, (void)name;
    return STR_ABSENT;
}

static struct lane *open_file(void *arg, const struct source_start *start, int64_t *offset_out)
{
    struct reading *reading = arg;
    reading->lane = upstream_lane(reading->upstream, str_of(start->name));
    struct upstream_lane *lane = &reading->upstream->lanes[reading->lane];
    lane->topic = lane->name;
    if (lane->plan_count)
        qsort(lane->plan, lane->plan_count, sizeof *lane->plan, by_start);
    *offset_out = 0;
    return arg;
}

static bool is_past_plan(const struct reading *reading)
{
    return reading->passed && reading->passed == reading->upstream->lanes[reading->lane].plan_count;
}

static void take_line(struct lane *sink_lane, const struct record *record)
{
    struct reading *reading = (void *)sink_lane;
    const struct upstream_lane *lane = &reading->upstream->lanes[reading->lane];
    bool wanted = !lane->plan_count;
    while (reading->passed < lane->plan_count && lane->plan[reading->passed].from <= record->offset)
        wanted |= lane->plan[reading->passed++].from == record->offset;
    if (wanted && !reading->result)
        reading->result = take(reading, reading->lane, record, record->offset + 1);
}

static void ignore_offset(struct lane *lane, int64_t offset)
{
    (void)lane, (void)offset;
}

static void ignore_cursor(struct lane *lane, str cursor)
{
    (void)lane, (void)cursor;
}

static void ignore_close(struct lane *lane)
{
    (void)lane;
}

static bool always(void *arg)
{
    return arg;
}

static int read_file(struct reading *reading)
{
    struct source_sink sink = {
        .arg = reading,
        .stored_cursor = no_cursor,
        .open = open_file,
        .record = take_line,
        .advance = ignore_offset,
        .cursor = ignore_cursor,
        .extent = ignore_offset,
        .has_room = always,
        .drain = always,
        .close = ignore_close,
    };
    struct source_context context = {reading->upstream->conf, reading->upstream->flow, &sink, "",
                                     true};
    struct source *source = source_open(&context, reading->err);
    if (!source)
        return -1;
    enum source_state state = SOURCE_BUSY;
    while (!reading->result && state != SOURCE_ENDED && state != SOURCE_FAILED &&
           !is_past_plan(reading) && !(reading->result = meter_tick(reading->err)))
        state = source->poll(source, clock_now_ms(), reading->err);
    source->close(source);
    return state == SOURCE_FAILED ? -1 : reading->result;
}

int upstream_read(struct upstream *upstream, const char *label, upstream_visit *visit, void *arg,
                  struct escrow_err *err)
{
    struct reading reading = {.upstream = upstream, .visit = visit, .arg = arg, .err = err};
    meter_phase(label, 0);
    int result = upstream->reader    ? read_kafka(&reading, label)
                 : upstream->current ? read_tables(&reading)
                                     : read_file(&reading);
    for (uint32_t i = 0; i < upstream->lane_count; i++)
        upstream->lanes[i].plan_count = 0;
    return result;
}

int upstream_map(struct upstream *upstream, const struct record *record, uint32_t which,
                 struct mapped *mapped_out, struct escrow_err *err)
{
    size_t count =
        map_record_waiting(upstream->map, record, upstream->conf->elastic.give_up_ms, err);
    if (count > which)
        map_change(upstream->map, which, mapped_out);
    else if (count)
        err_format(err, "the decoder gave two different answers for one record");
    return count > which ? 0 : -1;
}

void upstream_add_position(const struct upstream *upstream, const struct facts *facts,
                           struct buf *out)
{
    buf_add(out, str_of(upstream->lanes[facts->lane].name));
    if (!upstream->flow->sql)
        buf_printf(out, "@%" PRId64, facts->offset);
}
