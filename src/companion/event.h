/* A Logstash event, from the CBOR of its dead letter queue to the JSON that its output sends. */
#ifndef COMPANION_EVENT_H
#define COMPANION_EVENT_H

#include "base/buf.h"

enum {
    EVENT_MAX_DEPTH = 200,
    EVENT_MAX_BYTES = 100 << 20,
    EVENT_MAX_NUMBER_BYTES = 512
};

/* Appends the event's fields, without its @metadata, as one JSON object on one line. */
int event_to_json(str cbor, struct buf *out, struct escrow_err *err);

#endif
