/* `escrow test --simulate`: what the cluster's own processors make of the same documents. */
#ifndef CLI_SIMULATE_H
#define CLI_SIMULATE_H

#include "map/map.h"

struct simulation;

/* `stored` names a pipeline in the cluster to run instead of the flow's filters, or is NULL. */
struct simulation *simulation_open(const struct conf *conf, const char *stored,
                                   struct escrow_err *err);
void simulation_close(struct simulation **simulation);
/* Queues the change that `map` has just mapped, if its filters saw it. */
void simulation_add(struct simulation *simulation, const struct map *map,
                    const struct mapped *change, int64_t case_number);
bool simulation_is_full(const struct simulation *simulation);

/* A value is JSON, or absent where that side has no such field. */
typedef void simulation_report(void *arg, int64_t case_number, str what, str ours, str theirs);
/* Asks the cluster about all that is queued, and reports each difference. */
int simulation_run(struct simulation *simulation, simulation_report *report, void *arg,
                   struct escrow_err *err);

#endif
