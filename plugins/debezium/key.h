/*
 * A record's key. Its schema plays no part, so that the ID is the same with and without the wrapper
 * and in Avro; only the columns that the `types` option names are converted.
 */
#ifndef DEBEZIUM_KEY_H
#define DEBEZIUM_KEY_H

#include "cdc/cache.h"
#include "cdc/row.h"
#include "cdc/types.h"
#include "debezium/mongo.h"

struct key_reader {
    struct converter *converter;
    struct mongo *mongo;
    const struct type *types;
    struct cache topics; /* whether each is MongoDB's */
    struct row columns;  /* of the last key; none unless it was an object */
    struct escrow_buf text;
};

void key_reader_close(struct key_reader *reader);
/* Sets the event's key. `source` is the envelope's, or absent. */
int key_read(struct key_reader *reader, const struct escrow_record *record, str source,
             struct escrow_event *event, struct escrow_err *err);

#endif
