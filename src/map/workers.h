/*
 * Threads that decode and filter one flow's records, each with a map of its own. Handing a record
 * over costs about a microsecond, so they are started, and used, only while records cost more than
 * that. One thread calls all of this.
 */
#ifndef MAP_WORKERS_H
#define MAP_WORKERS_H

#include "map/map.h"

struct workers;
struct work;

/* NULL if `threads` or the map leave nothing to share out. The arguments outlive the workers. */
struct workers *workers_new(const struct conf *conf, const struct conf_flow *flow,
                            const struct map *map, size_t threads);
/* All work has been released. */
void workers_free(struct workers **workers);
/* As map_set_mappings(), before any work is added. */
void workers_set_mappings(struct workers *workers, const json_t *mappings);
/* Adds their filters' counters to those of map_filter_counters(). */
void workers_add_counters(struct workers *workers, json_t *counters);

/* These two go around the mapping of a record by the caller, so that its cost is known. */
int64_t workers_begin_timing(struct workers *workers);
void workers_end_timing(struct workers *workers, int64_t began);

/* Copies the record. NULL if the caller had better map it itself. */
struct work *workers_add(struct workers *workers, const struct record *record);
/* Whether they have enough to do. */
bool workers_are_full(const struct workers *workers);

/* False while it is under way. The result is for prepared_open(), or empty if it was not mapped. */
bool work_result(const struct work *work, str *packed_out);
/* At any time. */
void work_release(struct work **work);

#endif
