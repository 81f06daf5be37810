/* Tries a flow on some of its source's records, and writes nothing. */
#ifndef CLI_SAMPLE_H
#define CLI_SAMPLE_H

#include "map/map.h"

/*
 * Appends to the array `lines_out` what would become of them. False when there are changes, and
 * every one would be held.
 */
bool sample_flow(const struct conf *conf, const struct conf_flow *flow, struct map *map,
                 json_t *lines_out);

#endif
