/* One Protobuf message as JSON; docs/decoders.md says how each type is written. */
#ifndef PROTOBUF_MESSAGE_H
#define PROTOBUF_MESSAGE_H

#include "protobuf/proto.h"

enum {
    MESSAGE_MAX_VALUES = 1000000, /* of the messages that are open at once */
    MESSAGE_MAX_FIELDS = 64 << 20 /* declared, over all its parts: an absent one costs time too */
};

/* Zeroed but for `host` and `is_key`, it is ready. */
struct message_reader {
    const struct escrow_host *host;
    bool is_key; /* an absent field is null, so that the others keep their places in an ID */
    struct entry *entries;
    size_t count, room;
};

/* Appends the JSON. */
int message_read(struct message_reader *reader, const struct proto_type *type, str bytes,
                 struct escrow_buf *out, struct escrow_err *err);
void message_reader_free(struct message_reader *reader);

#endif
