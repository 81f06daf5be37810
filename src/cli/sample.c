#include "cli/sample.h"

#include "base/err.h"
#include "daemon/mappings.h"
#include "map/misfit.h"
#include "source/reader.h"
#include "json/span.h"

enum {
    LANE_RECORDS = 20,
    MOST_RECORDS = 1000,
    MOST_CAUSES = 5,
    SHOWN_BYTES = 400,
    PATIENCE_MS = 10000,
    ENOUGH = 1
};

struct sample {
    struct map *map;
    json_t *mappings;
    json_t *causes; /* by a failure's type and field: the line that tells of the first */
    struct buf example;
    size_t records, most_records, changes, held;
    struct escrow_err *err;
};

static void note_held(struct sample *sample, const struct record *record, const char *type,
                      const char *field, const char *reason)
{
    struct buf key = {0}, line = {0};
    buf_printf(&key, "%s %s", type, field ? field : "");
    buf_printf(&line, "a record of %.*s would be held: %s", STR_ARG(record->topic), reason);
    if (json_object_size(sample->causes) < MOST_CAUSES &&
        !json_object_get(sample->causes, buf_text(&key)))
        json_object_set_new(sample->causes, buf_text(&key), failure_json_text(buf_str(&line)));
    sample->held++;
    buf_free(&key);
    buf_free(&line);
}

static void note_written(struct sample *sample, const struct mapped *mapped)
{
    str shown = str_clip(mapped->body, SHOWN_BYTES);
    if (!sample->example.len)
        buf_printf(&sample->example, "would write %.*s/%.*s: %.*s%s", STR_ARG(mapped->index),
                   STR_ARG(mapped->id), STR_ARG(shown), shown.len < mapped->body.len ? "..." : "");
}

/* The cluster's pipeline may change a document before the mapping sees it. */
static void try_change(struct sample *sample, const struct record *record,
                       const struct mapped *mapped)
{
    struct escrow_err misfit;
    sample->changes++;
    if (mapped->verdict == ESCROW_FAIL)
        note_held(sample, record, mapped->failure->type, mapped->failure->field,
                  mapped->failure->reason);
    if (mapped->verdict != ESCROW_KEEP || mapped->is_delete)
        return;
    const json_t *mappings =
        json_object_getn(sample->mappings, mapped->index.ptr, mapped->index.len);
    if ((!mapped->pipeline.ptr || str_is(mapped->pipeline, "_none")) &&
        misfit_check(mappings, mapped->body, &misfit) < 0)
        note_held(sample, record, "mapping", NULL, misfit.text);
    else
        note_written(sample, mapped);
}

static int try_record(void *arg, size_t lane, const struct record *record)
{
    struct sample *sample = arg;
    (void)lane;
    size_t count = map_record_waiting(sample->map, record, PATIENCE_MS, sample->err);
    if (!count)
        return -1;
    for (size_t i = 0; i < count; i++) {
        struct mapped mapped;
        map_change(sample->map, i, &mapped);
        try_change(sample, record, &mapped);
    }
    return ++sample->records < sample->most_records ? 0 : ENOUGH;
}

/* The last records of each partition; or the first of each file or table, whose end is unknown. */
static int read_some(struct sample *sample, struct reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        struct reader_lane *lane = &reader->lanes[i];
        lane->from =
            lane->high == INT64_MAX ? lane->to : max_i64(lane->low, lane->high - LANE_RECORDS);
    }
    sample->most_records = MOST_RECORDS;
    int result = 0;
    if (reader->count && reader->lanes->high != INT64_MAX)
        result = reader_read(reader, try_record, sample, sample->err);
    for (size_t i = 0; result >= 0 && i < reader->count; i++) {
        struct reader_lane *lane = &reader->lanes[i];
        if (lane->high != INT64_MAX)
            continue;
        lane->from = lane->low;
        sample->most_records = sample->records + LANE_RECORDS;
        result = reader_read(reader, try_record, sample, sample->err);
        lane->from = lane->to;
    }
    return result < 0 ? -1 : 0;
}

static void report(struct sample *sample, bool is_whole, json_t *lines_out)
{
    const char *key;
    json_t *line;
    if (sample->changes)
        json_array_append_new(
            lines_out, json_sprintf("tried %zu change%s, and %zu would be held", sample->changes,
                                    sample->changes == 1 ? "" : "s", sample->held));
    if (sample->example.len)
        json_array_append_new(lines_out, failure_json_text(buf_str(&sample->example)));
    json_object_foreach(sample->causes, key, line)
    {
        json_array_append(lines_out, line);
    }
    if (!is_whole) {
        err_prepend(sample->err, "cannot try the flow on its records");
        json_array_append_new(lines_out, failure_json_text(str_of(sample->err->text)));
    }
}

bool sample_flow(const struct conf *conf, const struct conf_flow *flow, struct map *map,
                 json_t *lines_out)
{
    if (!source_type_of(flow)->open_reader || flow->imports)
        return true;
    struct escrow_err err;
    struct sample sample = {map, json_object(), json_object(), .err = &err};
    struct reader *reader =
        mappings_ask(conf, flow, sample.mappings, &err) == 0 ? reader_open(flow, &err) : NULL;
    map_set_mappings(map, sample.mappings);
    report(&sample, reader && read_some(&sample, reader) == 0, lines_out);
    reader_close(&reader);
    json_decref(sample.mappings);
    json_decref(sample.causes);
    buf_free(&sample.example);
    return !sample.changes || sample.held < sample.changes;
}
