/*
 * A flow's source, read again from the side, through its decoder and filters: a topic, a file or
 * tables. Blocks; one thread.
 */
#ifndef VERIFY_REREAD_H
#define VERIFY_REREAD_H

#include "map/map.h"
#include "outcome/progress.h"
#include "source/reader.h"
#include "verify/view.h"

struct reread_lane {
    char *name;
    const char *topic; /* NULL until the source is seen to have this lane */
    /* Kafka only. `committed` is -1 when the group has none. */
    int64_t low, high, committed;
    uint64_t owner;       /* the commit's */
    uint32_t doubts;      /* the commit's */
    int64_t known_offset; /* an earlier run has read up to this record; or -1 */
    struct range *plan;
    size_t plan_count, plan_cap;
};

struct reread {
    const struct conf *conf;
    const struct conf_flow *flow;
    struct map *map;
    struct reread_lane *lanes;
    uint32_t lane_count;
    struct table by_name;
    struct reader *reader;
    size_t first_count;         /* of its lanes, when it connected */
    struct truncates truncates; /* of all that it has read */
    /* Or NULL. Gives a table's record the form that it has in the topic; valid until the next. */
    const struct record *(*adapt)(void *arg, const struct record *record);
    void *adapt_arg;
    struct buf keys; /* each a str; see reread_plan_id() */
    uint64_t records_read, bytes_read;
};

/* One change of one record; valid during the visit. */
struct reread_change {
    const struct record *record;
    const struct mapped *mapped;
    struct view view; /* without a digest */
};

typedef int reread_visit(void *arg, const struct reread_change *change);

/* Opens the plugins, and connects to nothing. Close it even after a failure. */
int reread_open(struct reread *reread, const struct conf *conf, const struct conf_flow *flow,
                struct escrow_err *err);
void reread_close(struct reread *reread);
/* The lane's number. A new name adds a lane, which moves `lanes`. */
uint32_t reread_lane(struct reread *reread, str name);
/* Connects if need be, and asks for each lane's extent and commit. Fails if lanes were added. */
int reread_refresh(struct reread *reread, struct escrow_err *err);
/*
 * Refreshes, once the transactions that are open now have ended. Gives the number of a lane in
 * which one has not after `patience_ms`, and otherwise UINT32_MAX.
 */
int reread_await_transactions(struct reread *reread, int64_t patience_ms, uint32_t *lane_out,
                              struct escrow_err *err);
/* Whether the records can be read a second time; a pipe's cannot. */
bool reread_repeats(const struct conf_flow *flow);
/* Whether retention has removed records. */
bool reread_is_trimmed(const struct reread *reread);
/* Whether it has removed that offset of a partition with that number. */
bool reread_has_trimmed(const struct reread *reread, int32_t partition, int64_t offset);

/* These two add to what the next read of a topic visits. */
void reread_plan(struct reread *reread, uint32_t lane, int64_t from, int64_t to);
void reread_plan_all(struct reread *reread);
/* Limits the next read of a file to the lines that were named so. */
void reread_plan_line(struct reread *reread, uint32_t lane, int64_t line);
/* Adds an ID to what the next read of a table visits; without any it is read whole. Borrows it. */
void reread_plan_id(struct reread *reread, str id);
/* Visits at least what was planned and is retained, each lane in order, and empties the plan. */
int reread_read(struct reread *reread, const char *label, reread_visit *visit, void *arg,
                struct escrow_err *err);
/* Maps a record again, and gives one of its changes. Valid until the next call or read. */
int reread_map(struct reread *reread, const struct record *record, uint32_t ordinal,
               struct mapped *mapped_out, struct escrow_err *err);
/* Appends "topic/0@17". */
void reread_add_position(const struct reread *reread, const struct view *view, struct buf *out);

#endif
