/* One try at getting a schema, and those that it refers to, from the registry. It blocks. */
#ifndef AVRO_FETCH_H
#define AVRO_FETCH_H

#include <curl/curl.h>
#include <stdatomic.h>

#include "avro/writer.h"

/* All but `url` may be NULL. */
struct fetch_settings {
    const char *url, *user, *password, *token, *ca_file, *cert_file, *key_file;
    long timeout_ms;
};

/*
 * `path` is like "schemas/ids/1". KEEP with a schema. FAIL when the registry itself says that it
 * has none, or has one that is of no use. WAIT for all else, and soon after `cancel` is set.
 */
int fetch_schema(CURL *curl, const struct fetch_settings *settings, const char *path,
                 atomic_bool *cancel, struct schema **schema_out, struct escrow_err *err);

#endif
