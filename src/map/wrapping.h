/*
 * Tells the envelopes of Kafka Connect and the CDC tools from documents. wrapping.c needs only the
 * ABI, so the decoders are linked with it too.
 */
#ifndef MAP_WRAPPING_H
#define MAP_WRAPPING_H

#include "abi/escrow.h"

/* The payload, if the span is Kafka Connect's {schema, payload}; otherwise absent. */
struct escrow_str wrapping_payload(const struct escrow_host *host, struct escrow_str span);
/*
 * Fails, naming the `format` that reads it, if a valid JSON object is plainly an envelope. Of most
 * documents it reads only the first member's name.
 */
int wrapping_refuse(const struct escrow_host *host, struct escrow_str object, const char *otherwise,
                    struct escrow_err *err);
/* Adds the likely cause to the error for a value that is not JSON. */
void wrapping_explain(const struct escrow_host *host, struct escrow_str value,
                      struct escrow_err *err);

#endif
