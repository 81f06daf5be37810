#include "verify/reread.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/meter.h"

enum {
    MOST_KEYS = 100000, /* for more, a table is read whole */
    NEAR = 4096,        /* reading through so many records costs less than a seek */
    MOST_SEEKS = 128    /* in one lane */
};

struct reading {
    struct reread *reread;
    reread_visit *visit;
    void *arg;
    struct escrow_err *err;
    uint32_t *lane_of; /* by the reader's lane */
    size_t passed;     /* of a file's planned lines */
};

int reread_open(struct reread *reread, const struct conf *conf, const struct conf_flow *flow,
                struct escrow_err *err)
{
    *reread = (struct reread){.conf = conf, .flow = flow, .map = map_open(conf, flow, err)};
    return reread->map ? 0 : -1;
}

void reread_close(struct reread *reread)
{
    for (uint32_t i = 0; i < reread->lane_count; i++) {
        free(reread->lanes[i].name);
        free(reread->lanes[i].plan);
    }
    free(reread->lanes);
    table_free(&reread->by_name);
    buf_free(&reread->keys);
    truncates_clear(&reread->truncates);
    reader_close(&reread->reader);
    map_close(&reread->map);
    *reread = (struct reread){0};
}

uint32_t reread_lane(struct reread *reread, str name)
{
    struct hash key = hash_of(name, 0);
    uintptr_t place = (uintptr_t)table_get(&reread->by_name, key);
    if (place)
        return (uint32_t)place - 1;
    place = ++reread->lane_count;
    reread->lanes = mem_resize(reread->lanes, place, sizeof *reread->lanes);
    reread->lanes[place - 1] =
        (struct reread_lane){.name = mem_text(name), .committed = -1, .known_offset = -1};
    table_put(&reread->by_name, key, (void *)place);
    return (uint32_t)place - 1;
}

bool reread_repeats(const struct conf_flow *flow)
{
    return source_type_of(flow)->open_reader;
}

bool reread_is_trimmed(const struct reread *reread)
{
    for (uint32_t i = 0; i < reread->lane_count; i++)
        if (reread->lanes[i].low > 0)
            return true;
    return false;
}

bool reread_has_trimmed(const struct reread *reread, int32_t partition, int64_t offset)
{
    for (size_t i = 0; i < reread->reader->count; i++)
        if (reread->reader->lanes[i].partition == partition &&
            offset < reread->reader->lanes[i].low)
            return true;
    return false;
}

int reread_refresh(struct reread *reread, struct escrow_err *err)
{
    if (reread->reader ? reader_refresh(reread->reader, err) < 0
                       : !(reread->reader = reader_open(reread->flow, err)))
        return -1;
    for (size_t i = 0; i < reread->reader->count; i++) {
        const struct reader_lane *found = &reread->reader->lanes[i];
        uint32_t number = reread_lane(reread, str_of(found->name));
        struct reread_lane *lane = &reread->lanes[number];
        if (found->high < lane->high)
            return err_set(err, "%s was rebuilt during the run", lane->name);
        lane->topic = found->topic;
        if (!reread->flow->kafka)
            continue;
        lane->low = found->low;
        lane->high = found->high;
        lane->committed = found->committed.offset;
        lane->owner = found->committed.owner;
        lane->doubts = found->committed.doubts;
    }
    if (!reread->first_count)
        reread->first_count = reread->reader->count;
    return reread->reader->count == reread->first_count
               ? 0
               : err_set(err, "the flow's partitions changed during the run; run it again");
}

int reread_await_transactions(struct reread *reread, int64_t patience_ms, uint32_t *lane_out,
                              struct escrow_err *err)
{
    enum {
        LOOK_MS = 100
    };
    *lane_out = UINT32_MAX;
    if (!reread->reader && reread_refresh(reread, err) < 0)
        return -1;
    struct reader *reader = reread->reader;
    if (!reader->ops->ends)
        return 0;
    size_t count = reader->count, open = 0;
    int64_t *ends = mem_zalloc(count, sizeof *ends), until_ms = clock_now_ms() + patience_ms;
    int result = reader->ops->ends(reader, ends, err);
    while (!result && !(result = reread_refresh(reread, err))) {
        while (open < count && reader->lanes[open].high >= ends[open])
            open++;
        if (open == count || clock_now_ms() >= until_ms)
            break;
        result = meter_wait(LOOK_MS, err);
    }
    if (!result && open < count)
        *lane_out = reread_lane(reread, str_of(reader->lanes[open].name));
    free(ends);
    return result;
}

static void add_to_plan(struct reread_lane *lane, struct range range)
{
    if (lane->plan_count == lane->plan_cap) {
        lane->plan_cap = lane->plan_cap * 2 + 8;
        lane->plan = mem_resize(lane->plan, lane->plan_cap, sizeof *lane->plan);
    }
    lane->plan[lane->plan_count++] = range;
}

void reread_plan(struct reread *reread, uint32_t number, int64_t from, int64_t to)
{
    struct reread_lane *lane = &reread->lanes[number];
    struct range range = {from > lane->low ? from : lane->low, min_i64(to, lane->high)};
    if (range.from < range.to)
        add_to_plan(lane, range);
}

void reread_plan_line(struct reread *reread, uint32_t number, int64_t line)
{
    add_to_plan(&reread->lanes[number], (struct range){line, line + 1});
}

void reread_plan_id(struct reread *reread, str id)
{
    const struct conf_flow *flow = reread->flow;
    str prefix = str_of(flow->id_prefix ? flow->id_prefix : "");
    if (!flow->sql || flow->id_from != CONF_ID_KEY || reread->adapt || strchr(prefix.ptr, '{'))
        return;
    str key = str_starts(id, prefix) ? str_after(id, prefix.len) : id;
    buf_add(&reread->keys, (str){(const char *)&key, sizeof key});
}

void reread_plan_all(struct reread *reread)
{
    for (uint32_t i = 0; i < reread->lane_count; i++)
        reread_plan(reread, i, 0, INT64_MAX);
}

static int by_start(const void *a, const void *b)
{
    const struct range *left = a, *right = b;
    return (left->from > right->from) - (left->from < right->from);
}

/* Joins the ranges that are near each other, until few are left. Gives the offsets in them. */
static uint64_t tidy_plan(struct reread_lane *lane)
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

/* A merge is a change that lacks all the other columns. */
static void map_one(struct reread *reread, size_t place, struct mapped *mapped_out)
{
    map_change(reread->map, place, mapped_out);
    if (reread->flow->merges && !reread->flow->sql && mapped_out->verdict == ESCROW_KEEP &&
        !mapped_out->is_delete)
        mapped_out->unchanged = STR("{}");
}

static struct view view_of(const struct conf_flow *flow, const struct record *record,
                           const struct mapped *mapped)
{
    struct view view = {
        .flags = VIEW_PLACED | (mapped->is_delete ? VIEW_GONE : 0) |
                 (mapped->verdict == ESCROW_FAIL ? VIEW_FAILED : 0) |
                 (mapped->unchanged.ptr ? VIEW_PARTIAL : 0) | (flow->merges ? VIEW_DOUBTFUL : 0) |
                 (flow->routed_by == CONF_ROUTED_BY_KEY ? VIEW_OWN_ROUTING : 0),
        .version = VIEW_ANY_VERSION,
        .offset = record->offset,
        .own_version = record_own_version(record),
        .routing = mapped->routing,
    };
    /* The versions of a file or table live in the ledger, and a position-made ID has no version. */
    if (flow->version_field && mapped->version >= 0) {
        view.flags |= VIEW_BY_FIELD;
        view.version = mapped->version;
    } else if (!flow->version_field && flow->kafka && conf_flow_keyed(flow) && !flow->watch) {
        view.version = view.own_version;
    }
    /* A tombstone has no version field, and nothing here can place it among other lanes. */
    view.top = flow->version_field && mapped->version < 0 ? INT64_MAX : view_rank(&view);
    return view;
}

static int take(struct reading *reading, uint32_t lane, const struct record *record)
{
    struct reread *reread = reading->reread;
    if (reread->adapt)
        record = reread->adapt(reread->adapt_arg, record);
    size_t count =
        map_record_waiting(reread->map, record, reread->conf->elastic.give_up_ms, reading->err);
    int result = count ? meter_read(reading->err) : -1;
    reread->records_read++;
    reread->bytes_read += record->value.len;
    for (uint32_t i = 0; i < count && !result; i++) {
        struct mapped mapped;
        map_one(reread, i, &mapped);
        if (mapped.verdict == ESCROW_DROP && !mapped.is_delete)
            continue;
        struct reread_change change = {record, &mapped, view_of(reread->flow, record, &mapped)};
        change.view.lane = lane;
        change.view.table = map_table(reread->map);
        if (mapped_is_truncate(&mapped) && conf_flow_keyed(reread->flow))
            truncates_note(&reread->truncates, change.view.table, view_position(&change.view));
        result = reading->visit(reading->arg, &change);
    }
    return result;
}

/* A file is read in one go, so its plan is checked line by line. */
static bool is_planned(struct reading *reading, const struct reread_lane *lane, int64_t offset)
{
    bool planned = !lane->plan_count;
    while (reading->passed < lane->plan_count && lane->plan[reading->passed].from <= offset)
        planned |= lane->plan[reading->passed++].from == offset;
    return planned;
}

static int take_record(void *arg, size_t lane, const struct record *record)
{
    struct reading *reading = arg;
    const struct reread *reread = reading->reread;
    uint32_t number = reading->lane_of[lane];
    if (reread->flow->file && !is_planned(reading, &reread->lanes[number], record->offset))
        return meter_tick(reading->err);
    return take(reading, number, record);
}

static int read_ranges(struct reading *reading, const char *label)
{
    struct reread *reread = reading->reread;
    struct reader *reader = reread->reader;
    size_t rounds = 0;
    uint64_t total = 0;
    for (uint32_t i = 0; i < reread->lane_count; i++) {
        total += tidy_plan(&reread->lanes[i]);
        rounds = reread->lanes[i].plan_count > rounds ? reread->lanes[i].plan_count : rounds;
    }
    meter_phase(label, total);
    int result = 0;
    for (size_t round = 0; round < rounds && !result; round++) {
        for (size_t i = 0; i < reader->count; i++) {
            const struct reread_lane *lane = &reread->lanes[reading->lane_of[i]];
            reader->lanes[i].from = round < lane->plan_count ? lane->plan[round].from : 0;
            reader->lanes[i].to = round < lane->plan_count ? lane->plan[round].to : 0;
        }
        result = reader_read(reader, take_record, reading, reading->err);
    }
    return result;
}

static int read_whole(struct reading *reading, const char *label)
{
    struct reader *reader = reading->reread->reader;
    for (size_t i = 0; i < reader->count; i++) {
        struct reread_lane *lane = &reading->reread->lanes[reading->lane_of[i]];
        if (lane->plan_count)
            qsort(lane->plan, lane->plan_count, sizeof *lane->plan, by_start);
        reader->lanes[i].to = lane->plan_count ? lane->plan[lane->plan_count - 1].to : INT64_MAX;
    }
    struct buf *keys = &reading->reread->keys;
    reader->key_count = keys->len / sizeof(str);
    reader->keys =
        keys->len && reader->key_count <= MOST_KEYS ? (const str *)(void *)keys->ptr : NULL;
    keys->len = 0;
    meter_phase(label, 0);
    return reader_read(reader, take_record, reading, reading->err);
}

int reread_read(struct reread *reread, const char *label, reread_visit *visit, void *arg,
                struct escrow_err *err)
{
    const struct reader *reader = reread->reader;
    struct reading reading = {.reread = reread, .visit = visit, .arg = arg, .err = err};
    reading.lane_of = mem_zalloc(reader->count, sizeof *reading.lane_of);
    for (size_t i = 0; i < reader->count; i++)
        reading.lane_of[i] = reread_lane(reread, str_of(reader->lanes[i].name));
    int result = reread->flow->kafka ? read_ranges(&reading, label) : read_whole(&reading, label);
    for (uint32_t i = 0; i < reread->lane_count; i++)
        reread->lanes[i].plan_count = 0;
    free(reading.lane_of);
    return result;
}

int reread_map(struct reread *reread, const struct record *record, uint32_t ordinal,
               struct mapped *mapped_out, struct escrow_err *err)
{
    size_t count = map_record_waiting(reread->map, record, reread->conf->elastic.give_up_ms, err);
    size_t place = record->flags & RECORD_EXCERPT ? 0 : ordinal;
    if (count > place)
        map_one(reread, place, mapped_out);
    else if (count)
        err_format(err, "the decoder gave two different answers for one record");
    return count > place ? 0 : -1;
}

void reread_add_position(const struct reread *reread, const struct view *view, struct buf *out)
{
    buf_add(out, str_of(reread->lanes[view->lane].name));
    if (!reread->flow->sql)
        buf_printf(out, "@%" PRId64, view->offset);
}
