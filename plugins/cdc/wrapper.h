/* The schemas of Kafka Connect's {schema, payload} wrapper, each compiled once. */
#ifndef CDC_WRAPPER_H
#define CDC_WRAPPER_H

#include "cdc/cache.h"
#include "cdc/types.h"

/* A type that it gives lasts until the next call but one. */
struct wrapper {
    const struct escrow_host *host;
    struct cache schemas;
};

void wrapper_open(struct wrapper *wrapper, const struct escrow_host *host);
void wrapper_close(struct wrapper *wrapper);
/*
 * The schema is most of a wrapped value, and is the same in record after record. When the value is
 * laid out as Kafka Connect writes it, and its schema is known, comparing bytes takes the place of
 * scanning them. Gives what should be the payload, unchecked; or else absent.
 */
str wrapper_skip_known(struct wrapper *wrapper, str value, const struct type **type_out);
int wrapper_learn(struct wrapper *wrapper, str schema, const struct type **type_out,
                  struct escrow_err *err);

#endif
