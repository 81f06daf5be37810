/* Schemas by ID, cached. One thread calls it, and never blocks; another fetches. */
#ifndef REGISTRY_REGISTRY_H
#define REGISTRY_REGISTRY_H

#include "registry/fetch.h"

enum id_kind {
    ID_CONFLUENT,
    ID_GUID,
    ID_GLOBAL, /* this and the next are Apicurio's */
    ID_CONTENT,
};

/* How a record names its schema. It has no padding, so its bytes are a key. */
struct schema_id {
    uint8_t kind, len;
    uint8_t bytes[16]; /* a GUID, or a big-endian number of 4 or 8 bytes */
};

struct registry;

/* The strings outlive the registry. */
struct registry *registry_open(const struct escrow_host *host, const char *flow,
                               struct fetch_settings settings);
void registry_close(struct registry *registry);
/* KEEP with a schema that lasts until the next call, WAIT, or FAIL. */
int registry_get(struct registry *registry, struct schema_id id, const struct schema **schema_out,
                 struct escrow_err *err);

#endif
