/*
 * Where a backlog's IDs repeat, the source is first read ahead, a stretch at a time, and only each
 * ID's last record of a stretch becomes a change. So an ID is written at least once in every
 * stretch.
 */
#ifndef FLOW_BACKLOG_H
#define FLOW_BACKLOG_H

#include "ask/ask.h"
#include "flow/settle.h"

struct backlog {
    struct parts *parts;
    struct ask ask;
    int64_t waits_until_ms; /* nothing is read meanwhile, unless the answer comes first */
    bool repeats;           /* the last look was worth it */
    uint64_t rests_until;   /* of the flow's moves, after a look that saved little */
};

void backlog_free(struct backlog *backlog);
/* What to ask the source, or NULL. */
struct ask *backlog_next_ask(struct backlog *backlog);
void backlog_take_answer(struct backlog *backlog);

static inline bool backlog_is_asking(const struct backlog *backlog)
{
    return backlog->ask.stretches;
}

/* Whether a later record supersedes one that the lane has just received. */
static inline bool backlog_is_outdated(const struct lane *lane, const struct record *record)
{
    const struct stretch *stretch = &lane->stretch;
    return record->offset < stretch->to && record->offset >= stretch->from &&
           stretch->marks[record->offset - stretch->from] &&
           stretch->marks[record->offset - stretch->from] == stretch_mark(record);
}

#endif
