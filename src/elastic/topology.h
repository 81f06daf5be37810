/*
 * Which node has the primary shard of a document, as discovery last found. It is only a hint: any
 * node takes any request, so a stale one costs a hop and nothing else. The event loop's thread
 * calls everything; the asking is an task.
 */
#ifndef ELASTIC_TOPOLOGY_H
#define ELASTIC_TOPOLOGY_H

#include "elastic/http.h"

struct topology;
struct placement;

/* Checks `elastic.discover`. Nodes that are found are added to `http`. */
struct topology *topology_new(const struct conf_elastic *conf, struct http *http,
                              struct escrow_err *err);
void topology_free(struct topology **topology);
void topology_step(struct topology *topology, int64_t now_ms);
/* An index's, for as long as the topology lives. */
struct placement *topology_placement(struct topology *topology, str index);
/* A request's `to`. `routing` is the routing value, or the ID where there is none. */
size_t topology_route(struct placement *placement, str routing);

#endif
