/* Asks the cluster for its nodes, and for where an index's primary shards are. Blocks. */
#ifndef ELASTIC_DISCOVER_H
#define ELASTIC_DISCOVER_H

#include "elastic/route.h"
#include "elastic/search.h"

int discover_check_allowed(const struct conf_strings *allowed, struct escrow_err *err);
/*
 * Appends the HOST:PORT by which a published address, [NAME/]IP:PORT, is allowed. False when it is
 * not, and then it must get no request, since requests carry credentials.
 */
bool discover_allows(const struct conf_strings *allowed, const char *published,
                     struct buf *address_out);

/* An object from each allowed node's ID to {address, ingests}; *others_out counts the rest. */
json_t *discover_nodes(struct search *search, size_t *others_out, struct escrow_err *err);
/*
 * An array of the ID of each shard's primary node; empty while the index is absent or cannot be
 * routed. `route` is kept from call to call, and learned anew when the number of shards changes.
 */
json_t *discover_primaries(struct search *search, const char *index, struct route *route,
                           struct escrow_err *err);

#endif
