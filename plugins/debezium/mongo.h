/* MongoDB's documents, which Debezium sends as strings of extended JSON. */
#ifndef DEBEZIUM_MONGO_H
#define DEBEZIUM_MONGO_H

#include "cdc/text.h"

struct mongo {
    const struct escrow_host *host;
    struct escrow_buf text, bytes; /* scratch */
};

void mongo_free(struct mongo *mongo);

/*
 * Replaces what `out` holds by the plain JSON for the string `encoded`, and gives that; absent if
 * the string holds no JSON. A document loses its `_id`, which the cluster refuses in a body.
 */
str mongo_decode(struct mongo *mongo, str encoded, bool is_document, struct escrow_buf *out,
                 struct escrow_err *err);
/* The fields that an `updateDescription` sets; absent unless replacing those is all that it does.
 */
str mongo_updated_fields(struct mongo *mongo, str description, struct escrow_buf *out);

#endif
