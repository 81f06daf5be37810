#include "source/reader.h"

#include "base/err.h"
#include "base/mem.h"
#include "source/joiner.h"

struct reader *reader_open(const struct conf_flow *flow, struct escrow_err *err)
{
    const struct source_type *type = source_type_of(flow);
    if (!type->open_reader) {
        err_format(err, "flow %s reads %s, which cannot be read again", flow->name, flow->file);
        return NULL;
    }
    struct reader *reader = type->open_reader(flow, err);
    if (reader)
        reader->multiline = flow->multiline;
    if (reader && reader_refresh(reader, err) < 0)
        reader_close(&reader);
    return reader;
}

void reader_close(struct reader **reader_inout)
{
    struct reader *reader = *reader_inout;
    if (!reader)
        return;
    for (size_t i = 0; i < reader->count; i++) {
        free(reader->lanes[i].name);
        free(reader->lanes[i].topic);
    }
    free(reader->lanes);
    reader->ops->close(reader);
    *reader_inout = NULL;
}

int reader_refresh(struct reader *reader, struct escrow_err *err)
{
    if (reader->ops->refresh && reader->ops->refresh(reader, err) < 0)
        return -1;
    for (size_t i = 0; i < reader->count; i++) {
        reader->lanes[i].from = reader->lanes[i].low;
        reader->lanes[i].to = reader->lanes[i].high;
    }
    return 0;
}

static int narrow_end(struct reader *reader, int64_t time_ms, bool is_start, struct escrow_err *err)
{
    if (time_ms < 0 || !reader->ops->offsets_at)
        return 0;
    int64_t *offsets = mem_zalloc(reader->count, sizeof *offsets);
    int result = reader->ops->offsets_at(reader, time_ms, offsets, err);
    for (size_t i = 0; result == 0 && i < reader->count; i++) {
        struct reader_lane *lane = &reader->lanes[i];
        if (is_start)
            lane->from = min_i64(max_i64(lane->from, offsets[i]), lane->high);
        else
            lane->to = min_i64(lane->to, offsets[i]);
    }
    free(offsets);
    return result;
}

int reader_narrow(struct reader *reader, int64_t since_ms, int64_t until_ms, struct escrow_err *err)
{
    return narrow_end(reader, since_ms, true, err) < 0 ? -1
                                                       : narrow_end(reader, until_ms, false, err);
}

struct joining {
    struct joiner *joiner;
    struct joining_lane {
        struct joined joined;
        struct range wanted;
    } *lanes;
    reader_visit *visit;
    void *arg;
};

static int end_event(struct joining *joining, size_t number)
{
    struct joining_lane *lane = &joining->lanes[number];
    struct record event;
    bool is_wanted = lane->joined.lines && lane->joined.offset >= lane->wanted.from &&
                     lane->joined.offset < lane->wanted.to;
    lane->joined.lines = 0;
    if (!is_wanted)
        return 0;
    joined_record(&lane->joined, &event);
    return joining->visit(joining->arg, number, &event);
}

static int join_line(void *arg, size_t lane, const struct record *record)
{
    struct joining *joining = arg;
    struct joined *joined = &joining->lanes[lane].joined;
    int result = joiner_continues(joining->joiner, joined, record) ? 0 : end_event(joining, lane);
    joiner_add(joining->joiner, joined, record);
    return result;
}

/* It reads an event's length more at either end. Every other offset may be a transaction's mark. */
static int read_joined(struct reader *reader, reader_visit *visit, void *arg,
                       struct escrow_err *err)
{
    struct joining joining = {joiner_new(reader->multiline, err), .visit = visit, .arg = arg};
    int64_t margin = 2 * reader->multiline->max_lines;
    if (!joining.joiner)
        return -1;
    joining.lanes = mem_zalloc(reader->count, sizeof *joining.lanes);
    for (size_t i = 0; i < reader->count; i++) {
        struct reader_lane *lane = &reader->lanes[i];
        joining.lanes[i].wanted = (struct range){lane->from, lane->to};
        if (lane->from < lane->to) {
            lane->from = max_i64(lane->from - margin, lane->low);
            lane->to += min_i64(margin, lane->high - lane->to);
        }
    }
    int result = reader->ops->read(reader, join_line, &joining, err);
    for (size_t i = 0; i < reader->count; i++) {
        reader->lanes[i].from = joining.lanes[i].wanted.from;
        reader->lanes[i].to = joining.lanes[i].wanted.to;
        result = result ? result : end_event(&joining, i);
        joined_free(&joining.lanes[i].joined);
    }
    free(joining.lanes);
    joiner_free(&joining.joiner);
    return result;
}

int reader_read(struct reader *reader, reader_visit *visit, void *arg, struct escrow_err *err)
{
    return reader->multiline ? read_joined(reader, visit, arg, err)
                             : reader->ops->read(reader, visit, arg, err);
}

struct reader_lane *reader_add_lane(struct reader *reader, const char *name, const char *topic)
{
    reader->lanes = mem_resize(reader->lanes, reader->count + 1, sizeof *reader->lanes);
    reader->lanes[reader->count] = (struct reader_lane){.name = mem_text(str_of(name)),
                                                        .topic = mem_text(str_of(topic)),
                                                        .high = INT64_MAX,
                                                        .committed.offset = -1};
    return &reader->lanes[reader->count++];
}
