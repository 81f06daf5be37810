/*
 * What reading a message needs of its .proto files. A registry gives them as text, for which no C
 * library has a parser.
 */
#ifndef PROTOBUF_PROTO_H
#define PROTOBUF_PROTO_H

#include "cdc/text.h"

enum {
    PROTO_MAX_DEPTH = 100 /* of declarations, and of a message; as in Protobuf's own libraries */
};

enum proto_kind {
    /* Varints. */
    PROTO_INT32,
    PROTO_INT64,
    PROTO_UINT32,
    PROTO_UINT64,
    PROTO_SINT32,
    PROTO_SINT64,
    PROTO_BOOL,
    PROTO_ENUM,
    /* Four bytes. */
    PROTO_FIXED32,
    PROTO_SFIXED32,
    PROTO_FLOAT,
    /* Eight bytes. */
    PROTO_FIXED64,
    PROTO_SFIXED64,
    PROTO_DOUBLE,
    /* With a length. */
    PROTO_STRING,
    PROTO_BYTES,
    PROTO_MESSAGE,
    PROTO_UNDECLARED,
};

/* How a message is written, other than as an object of its fields. */
enum proto_form {
    FORM_OBJECT,
    FORM_MAP_ENTRY,
    FORM_FIRST_FIELD, /* the wrappers, Struct and ListValue */
    FORM_ANY_FIELD,   /* Value */
    FORM_TIMESTAMP,
    FORM_DURATION,
    FORM_DATE,
    FORM_TIME,
    FORM_SCALED_DECIMAL,
    FORM_TEXT_DECIMAL,
    FORM_NULL, /* the enum NullValue */
};

/* A message's field, or an enum's value. */
struct proto_field {
    str name; /* needs no escaping */
    int32_t number;
    enum proto_kind kind;
    bool is_repeated;
    bool has_presence; /* otherwise, absent means zero */
    uint32_t oneof;    /* from 1; or 0 */
    str type_name;     /* as written */
    const struct proto_type *type;
};

struct proto_type {
    char *name; /* in full */
    bool is_enum, is_package;
    enum proto_form form;
    struct proto_field *fields; /* as declared */
    const struct proto_field **by_number;
    size_t count;
    uint32_t oneof_count;
    struct proto_type **nested; /* the messages declared in it */
    size_t nested_count;
};

/* Borrows the files' texts. A zeroed one is empty. */
struct proto {
    struct proto_type **types;
    size_t count, bytes;
    const struct proto_type *file; /* the last one, whose messages are nested in it */
};

/* Imported files come before those that import them. Free `proto` after a failure too. */
int proto_add_file(struct proto *proto, str text, struct escrow_err *err);
/* After the last file: adds the well-known types, and finds each field's. */
int proto_link(struct proto *proto, struct escrow_err *err);
void proto_free(struct proto *proto);
/* The field or value, or NULL. Of an enum's aliases it is the first. */
const struct proto_field *proto_field_numbered(const struct proto_type *type, int64_t number);
/* A message of the last file by its full name, or by the last part of it; or NULL. */
const struct proto_type *proto_message_named(const struct proto *proto, str name);

#endif
