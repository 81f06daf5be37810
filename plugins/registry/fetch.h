/* One try at getting a schema, and those that it refers to, from the registry. It blocks. */
#ifndef REGISTRY_FETCH_H
#define REGISTRY_FETCH_H

#include <curl/curl.h>
#include <stdatomic.h>

#include "registry/schema.h"

/* All strings but `url` may be NULL. */
struct fetch_settings {
    const char *url, *user, *password, *token, *ca_file, *cert_file, *key_file;
    long timeout_ms;
    bool is_apicurio; /* its own API, not Confluent's */
    const struct escrow_host *host;
};

/*
 * `path` is like "schemas/ids/1", or Apicurio's "ids/globalIds/1". KEEP with a schema. FAIL when
 * the registry itself says that it has none, or has one that is of no use. WAIT for all else, and
 * soon after `cancel` is set.
 */
int fetch_schema(CURL *curl, const struct fetch_settings *settings, const char *path,
                 atomic_bool *cancel, struct schema **schema_out, struct escrow_err *err);

#endif
