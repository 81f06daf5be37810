/* A registry's schema in any of its three languages, and the JSON of a datum that it wrote. */
#ifndef REGISTRY_SCHEMA_H
#define REGISTRY_SCHEMA_H

#include "avro/datum.h"
#include "cdc/types.h"
#include "protobuf/message.h"

enum language {
    LANGUAGE_AVRO,
    LANGUAGE_PROTOBUF,
    LANGUAGE_JSON,
};

struct schema {
    enum language language;
    size_t bytes;
    struct writer *writer;
    struct proto proto;
    json_t *parts;     /* what `proto` borrows */
    struct type *type; /* the logical types of a JSON Schema */
};

/*
 * `parts` lists {name, text} for the referenced schemas, each after those that it uses, and then
 * for the schema. Any thread.
 */
struct schema *schema_new(const struct escrow_host *host, enum language language, json_t *parts,
                          struct escrow_err *err);
void schema_free(struct schema *schema);

/* A key or value without its schema's ID. */
struct framed {
    str bytes;
    /* What a header says of a Protobuf message's type. With neither, the bytes start with it. */
    str indexes, type_name;
};

/* Reads the keys, or the values, of one flow. */
struct datum_reader {
    struct datum avro; /* its `json` has the result, in any language */
    struct message_reader protobuf;
    struct converter converter;
};

/* A key's logical types stay as they are in JSON without a schema, so that its ID is the same. */
void datum_reader_open(struct datum_reader *reader, const struct escrow_host *host, bool for_keys);
void datum_reader_close(struct datum_reader *reader);
/* The JSON, which lasts until the next call; absent after a failure. */
str schema_read(const struct schema *schema, struct datum_reader *reader, struct framed framed,
                struct escrow_err *err);

#endif
