/*
 * The Avro library trusts its input: it allocates what a length claims, and recurses as deep as the
 * data goes. So a datum is measured against its schema first, without allocating.
 */
#ifndef AVRO_GUARD_H
#define AVRO_GUARD_H

#include "avro/writer.h"

enum {
    GUARD_MAX_DEPTH = 200,
    GUARD_MAX_VALUES = 1000000, /* a null takes no bytes, so the datum's size is no bound */
};

/* 0 if `bytes` are exactly one value of the schema, and within the limits. */
int guard_check(const struct node *root, str bytes, struct escrow_err *err);

#endif
