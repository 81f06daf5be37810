#include "outcome/counts.h"

/* clang-format off */
#define COUNTS(X) \
    X(acked, OUTCOME_ACKED) X(superseded, OUTCOME_SUPERSEDED) X(dropped, OUTCOME_DROPPED) \
    X(held, OUTCOME_HELD) X(unknown, OUTCOME_UNKNOWN) X(elsewhere, OUTCOME_ELSEWHERE) \
    X(handed_over, OUTCOME_HANDED_OVER) X(retired, OUTCOME_RETIRED)
/* clang-format on */

void outcome_count(struct outcome_counts *counts, enum outcome outcome)
{
#define X(name, which) counts->name += outcome == (which);
    COUNTS(X)
#undef X
}

void outcome_counts_add(struct outcome_counts *sum, const struct outcome_counts *more){
#define X(name, which) sum->name += more->name;
    COUNTS(X)
#undef X
}

uint64_t outcome_counts_sum(const struct outcome_counts *counts)
{
    uint64_t sum = 0;
#define X(name, which) sum += counts->name;
    COUNTS(X)
#undef X
    return sum;
}

json_t *outcome_counts_to_json(const struct outcome_counts *counts)
{
    json_t *object = json_object();
#define X(name, which)                                                                             \
    if ((which) <= OUTCOME_HELD || counts->name)                                                   \
        json_object_set_new(object, #name, json_integer((json_int_t)counts->name));
    COUNTS(X)
#undef X
    return object;
}

struct outcome_counts outcome_counts_from_json(const json_t *object)
{
    struct outcome_counts counts;
#define X(name, which) counts.name = (uint64_t)json_integer_value(json_object_get(object, #name));
    COUNTS(X)
#undef X
    return counts;
}
