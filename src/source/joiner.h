/*
 * Joins the lines of one event into one record, which has the first one's offset, time, key and
 * headers. One thread.
 */
#ifndef SOURCE_JOINER_H
#define SOURCE_JOINER_H

#include "base/record.h"
#include "conf/conf.h"

struct joiner;

/* One lane's event so far. Zero it at first. */
struct joined {
    struct buf first, text; /* the first record, packed without its value; and all the lines */
    int64_t lines;          /* 0 when there is none */
    int64_t offset, last_ms;
    bool is_ended;
};

struct joiner *joiner_new(const struct conf_multiline *conf, struct escrow_err *err);
void joiner_free(struct joiner **joiner);
/* Whether that record, the lane's next, belongs to the event. */
bool joiner_continues(struct joiner *joiner, const struct joined *joined,
                      const struct record *record);
/* Adds a record that continues the event, or begins one if there is none. */
void joiner_add(struct joiner *joiner, struct joined *joined, const struct record *record);

/* The event, which points into `joined`. Set `lines` to 0 to be done with it. */
void joined_record(const struct joined *joined, struct record *record_out);
void joined_free(struct joined *joined);

#endif
