/*
 * An event that may have been sent before is looked for in its whole stream first, since `create`
 * refuses a second copy only in the index that is now written to.
 */
#ifndef FLOW_EVENTS_H
#define FLOW_EVENTS_H

#include "ask/ask.h"
#include "flow/settle.h"

enum events_step {
    EVENTS_SEND,
    EVENTS_WAIT, /* for a check of its target */
    EVENTS_ASK,
};

enum events_step events_prepare(struct parts *parts, const struct change *change);
/* Whether an earlier try of it, by this process or another, may have been written. */
bool events_may_have_landed(const struct change *change);
void events_note_unanswered(struct change *change);
struct question events_question(struct parts *parts, const struct change *change);
/* It may end the change. */
void events_take_answer(struct parts *parts, struct change *change,
                        const struct question *question);

#endif
