/*
 * A datum of a JSON Schema is JSON already, and was checked by its producer. All that is left to
 * read from the schema is the logical types, which Kafka Connect's converter names in `title`.
 */
#ifndef REGISTRY_JSON_SCHEMA_H
#define REGISTRY_JSON_SCHEMA_H

#include <jansson.h>

#include "cdc/types.h"

/* `parts` lists {name, json} for the referenced schemas, and then for the schema. */
int json_schema_types(const struct escrow_host *host, const json_t *parts, struct type **type_out,
                      size_t *bytes_out, struct escrow_err *err);

#endif
