/* One Avro datum as JSON, written as Kafka Connect's JSON converter would write it. */
#ifndef AVRO_DATUM_H
#define AVRO_DATUM_H

#include "avro/writer.h"

enum {
    DATUM_MAX_DEPTH = 200,
    DATUM_MAX_VALUES = 1000000, /* a null takes no bytes, so the datum's size is no bound */
};

/* Zeroed but for `host` and `logical`, it is ready. */
struct datum {
    const struct escrow_host *host;
    bool logical; /* convert logical types */
    struct escrow_buf json, plain, scratch;
};

/* Replaces what `json` holds. Fails unless `bytes` are exactly one value, within the limits. */
int datum_read(struct datum *datum, const struct writer *writer, str bytes, struct escrow_err *err);
void datum_free(struct datum *datum);

#endif
