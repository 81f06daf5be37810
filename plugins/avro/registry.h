/* Schemas by ID, cached. One thread calls it, and never blocks; each fetch has a thread of its own.
 */
#ifndef AVRO_REGISTRY_H
#define AVRO_REGISTRY_H

#include "avro/fetch.h"

/* How a record names its schema: a 0 and a 32-bit ID, or a 1 and a GUID. */
enum {
    REGISTRY_ID_BYTES = 5,
    REGISTRY_GUID_BYTES = 17,
};

struct registry;

/* The strings outlive the registry. */
struct registry *registry_open(const struct escrow_host *host, const char *flow,
                               struct fetch_settings settings);
void registry_close(struct registry *registry);
/* KEEP with a schema that lasts until the next call, WAIT, or FAIL. `id` has one of those forms. */
int registry_get(struct registry *registry, str id, const struct schema **schema_out,
                 struct escrow_err *err);

#endif
