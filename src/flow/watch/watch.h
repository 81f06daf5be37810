/*
 * What a watch flow is told: the other shipper's outcomes, and its group's offsets. It sends only
 * what is replayed, or what a rule resends. The flow's thread.
 */
#ifndef FLOW_WATCH_WATCH_H
#define FLOW_WATCH_WATCH_H

#include "base/str.h"

struct watch;

/* An ack, or a drop that was meant, which the ledger has just taken. Borrowed for the call. */
struct watch_news {
    bool is_drop, is_delete;
    bool generated;      /* the cluster made up the ID */
    str index, concrete; /* as addressed, and as answered or absent */
    str id;
    int64_t version; /* the shipper's external version, or -1 */
    str body;        /* as the shipper sent it, or absent */
};

void watch_hear(struct watch *watch, const struct watch_news *news);

/* What Kafka said of one partition, to a question between two times. */
struct watch_offsets {
    const char *lane;
    int64_t asked_ms, answered_ms;
    int64_t committed; /* by the shipper's group, or -1 */
    int64_t low, high;
};

void watch_note_offsets(struct watch *watch, const struct watch_offsets *offsets);

#endif
