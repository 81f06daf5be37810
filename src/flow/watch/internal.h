/*
 * The inside of a watch, which the rest of the flow calls too:
 *
 *   watch.c    changes that wait for the shipper's ack, and what becomes of those that get none
 *   match.c    which change an ack is for
 *   names.c    the other names of an index
 *   offsets.c  when the shipper, and the partition's end, passed an offset
 */
#ifndef FLOW_WATCH_INTERNAL_H
#define FLOW_WATCH_INTERNAL_H

#include "flow/decide.h"
#include "flow/watch/watch.h"

enum {
    WATCH_PRODUCER_SKEW_MS = 60000,
    WATCH_MAX_SIGHTINGS = 1024,
    WATCH_MAX_COMPARED = 64 /* changes of one ID, for one ack */
};

/* When one of a partition's offsets was seen where. Both rise. */
struct sightings {
    struct {
        int64_t time_ms, offset;
    } items[WATCH_MAX_SIGHTINGS];
    size_t first, count;
};

struct watched_lane {
    struct sightings passed; /* the shipper was past `offset` - 1 by then */
    struct sightings ends;   /* `offset` did not exist yet then */
    int64_t overdue;         /* the deadline is over for all before this offset */
    int64_t not_before_ms;   /* when the record that is read now did not exist yet */
    int64_t committed;
};

/* A target, and the other names of its indices. */
struct watched_target {
    struct target *target;
    struct buf others; /* packed numbers of names */
};

struct watch {
    struct parts *parts;
    struct context *context;
    const struct conf_watch *conf;
    struct slots slots;
    struct table lanes, targets; /* by the name's number; a target is also under its other names */
    struct buf owned;            /* each watched_target once */
    int64_t judge_ms;
    struct buf strings, payload;
    struct log_limit no_ids, no_commits;
};

static inline struct hash watch_key(uint32_t name)
{
    return ledger_key(name, STR(""));
}

/* watch.c */
struct watch *watch_open(struct parts *parts);
/* Its slots are empty. */
void watch_free(struct watch *watch);
void watch_add(struct watch *watch, struct change *change);
void watch_step(struct watch *watch);
size_t watch_waiting(const struct watch *watch);

/* match.c */
/* The ID's latest ack or drop, under any name of its index. */
bool watch_find_latest(struct watch *watch, const struct change *change, bool drop,
                       struct ledger_entry *entry_out);
/* True if what the ledger has already ends the change. Only a drop that was heard was meant. */
bool watch_look_up(struct watch *watch, struct change *change);

/* names.c */
/* From the answer to a target's check. */
void watch_note_names(void *watch, struct target *target, str answer);
struct watched_target *watch_target(struct watch *watch, struct target *target);
void watch_load_names(struct watch *watch);

/* offsets.c */
struct watched_lane *watch_lane(struct watch *watch, uint32_t source);
/* Moves `overdue` on to the flow's time. */
void watch_ripen(const struct watch *watch, struct watched_lane *lane);
/* An ack from before this is of an earlier change. A producer's clock is trusted only roughly. */
int64_t watch_not_before_ms(struct watch *watch, const struct change *change);

#endif
