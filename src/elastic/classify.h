/* Turns the cluster's many errors into failures of a few classes. */
#ifndef ELASTIC_CLASSIFY_H
#define ELASTIC_CLASSIFY_H

#include "base/failure.h"

/* From one bulk item's status and the text of its `error`: an object, a string, or absent. */
void classify_item(struct failure *failure, int status, str error);
/* From the status and body of a request that was refused whole. The body need not be JSON. */
void classify_request(struct failure *failure, int status, str body);
/* Whether the item may have failed only because another body in its request did not parse. */
bool classify_is_shared(const struct failure *failure);
/* Whether it is a fault of the environment, which passes. */
bool classify_passes(const struct failure *failure);
/* Whether the body of a refusal is the cluster's own, and not a page from something on the way. */
bool classify_is_clusters(str body);

#endif
