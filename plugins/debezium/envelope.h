/* Reads a record's value in one pass: takes off the schema wrapper, and finds the parts. */
#ifndef DEBEZIUM_ENVELOPE_H
#define DEBEZIUM_ENVELOPE_H

#include "cdc/wrapper.h"

enum shape {
    SHAPE_TOMBSTONE,
    SHAPE_CHANGE, /* {before, after, source, op} */
    SHAPE_HEARTBEAT,
    SHAPE_TRANSACTION,
    SHAPE_SCHEMA_CHANGE,
    SHAPE_OTHER, /* a flattened row, perhaps */
};

/* Its spans point into the value that was read last. */
struct envelope {
    const struct escrow_host *host;
    struct wrapper wrapper;
    enum shape shape;
    str payload;
    const struct type *type; /* the payload's, when it came with a schema */
    struct row members;      /* the payload's */
    struct row after_columns;
    str before, after, source, op;
    bool foreign; /* it has a member that no envelope has */
};

void envelope_open(struct envelope *envelope, const struct escrow_host *host);
void envelope_close(struct envelope *envelope);
int envelope_read(struct envelope *envelope, str value, struct escrow_err *err);
/* The payload, if these are the members of {schema, payload}; otherwise absent. */
str envelope_unwrap(const struct row *members);

#endif
