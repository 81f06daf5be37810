/*
 * Held changes travel with their partition: each commit lists their offsets, and the next owner
 * reads those records again. The list is counted anew, a slice at a time, when some are released.
 */
#ifndef FLOW_HANDOVER_H
#define FLOW_HANDOVER_H

#include "flow/lanes.h"
#include "outcome/recorder.h"

struct handover {
    struct lanes *lanes;
    struct recorder *recorder;
    struct table counted; /* by lane: the ranges that will replace its `held` */
    bool is_counting;
    uint64_t passed;   /* the last held change that the count has come to */
    uint64_t released; /* the recorder's number when it began */
};

void handover_free(struct handover *handover);
/* After a change has been held. */
void handover_note(struct handover *handover, const struct ledger_held *held);
/* Before the lanes are saved. `to_the_end` counts all at once. */
void handover_count(struct handover *handover, bool to_the_end);

#endif
