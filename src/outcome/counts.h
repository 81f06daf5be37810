/* How a change ends, and how many ended in each way. */
#ifndef OUTCOME_COUNTS_H
#define OUTCOME_COUNTS_H

#include <jansson.h>
#include <stdint.h>

enum outcome {
    OUTCOME_ACKED,
    OUTCOME_SUPERSEDED,
    OUTCOME_DROPPED,
    OUTCOME_HELD,
    /* The rest are a replay's alone, and send nothing. */
    OUTCOME_UNKNOWN,     /* it stays held: the source cannot tell whether it is the newest */
    OUTCOME_ELSEWHERE,   /* another host has its lane; if it was held, it stays so */
    OUTCOME_HANDED_OVER, /* the host that has its lane has taken it over, so it is let go of here */
    OUTCOME_RETIRED,     /* an event whose stream has deleted the index that had it */
};

struct outcome_counts {
    uint64_t acked, superseded, dropped, held, unknown, elsewhere, handed_over, retired;
};

void outcome_count(struct outcome_counts *counts, enum outcome outcome);
void outcome_counts_add(struct outcome_counts *sum, const struct outcome_counts *more);
uint64_t outcome_counts_sum(const struct outcome_counts *counts);
/* An object with the first four members, and any other that is not 0. */
json_t *outcome_counts_to_json(const struct outcome_counts *counts);
struct outcome_counts outcome_counts_from_json(const json_t *object);

#endif
