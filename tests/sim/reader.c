#include "source/reader.h"
#include "sim.h"

static struct world *world;

static int refresh(struct reader *reader, struct escrow_err *err)
{
    (void)err;
    for (int i = 0; i < world->partition_count; i++) {
        const struct partition *partition = &world->partitions[i];
        if ((size_t)i == reader->count)
            reader_add_lane(reader, partition->name, "topic")->partition = i;
        reader->lanes[i].low = 0;
        reader->lanes[i].high = partition->high;
        reader->lanes[i].committed = group_committed(partition);
    }
    reader->breaks = world->cuts;
    return 0;
}

static int offsets_at(struct reader *reader, int64_t time_ms, int64_t *offsets_out,
                      struct escrow_err *err)
{
    (void)err;
    for (size_t i = 0; i < reader->count; i++) {
        const struct partition *partition = &world->partitions[i];
        size_t at = 0;
        while (at < partition->count && partition->records[at]->time_ms < time_ms)
            at++;
        offsets_out[i] = at < partition->count ? partition->records[at]->offset : partition->high;
    }
    return 0;
}

static int read_lanes(struct reader *reader, reader_visit *visit, void *arg, struct escrow_err *err)
{
    int result = 0;
    (void)err;
    for (size_t i = 0; i < reader->count; i++) {
        const struct partition *partition = &world->partitions[i];
        for (size_t at = topic_seek(partition, reader->lanes[i].from);
             !result && at < partition->count &&
             partition->records[at]->offset < reader->lanes[i].to;
             at++) {
            struct record record = topic_record(world, partition->records[at]);
            result = visit(arg, i, &record);
        }
    }
    return result;
}

static void close_reader(struct reader *reader)
{
    free(reader);
}

static struct reader *open_reader(const struct conf_flow *flow, struct escrow_err *err)
{
    static const struct reader_ops ops = {refresh,    offsets_at,   NULL,
                                          read_lanes, close_reader, NULL};
    struct reader *reader = mem_zalloc(1, sizeof *reader);
    (void)flow, (void)err;
    reader->ops = &ops;
    return reader;
}

const struct source_type *reader_source(struct world *of)
{
    static const struct source_type source = {
        .name = "kafka", .kind = SOURCE_SHARED, .open_reader = open_reader};
    world = of;
    return &source;
}
