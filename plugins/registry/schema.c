#include "registry/schema.h"

#include "protobuf/wire.h"
#include "registry/json_schema.h"

static str text_of(const json_t *part)
{
    const json_t *text = json_object_get(part, "text");
    return (str){json_string_value(text), json_string_length(text)};
}

/* Gives each part its `json`, and returns the list of those. */
static json_t *parse_parts(json_t *parts, struct escrow_err *err)
{
    json_t *list = must(json_array());
    for (size_t i = 0; i < json_array_size(parts); i++) {
        json_error_t error;
        str text = without_bom(text_of(json_array_get(parts, i)));
        json_t *json = json_loadb(text.ptr, text.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
        /* A JSON Schema's bounds may be numbers that no integer holds. */
        if (!json && json_error_code(&error) == json_error_numeric_overflow)
            json = json_loadb(text.ptr, text.len, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
        if (!json) {
            escrow_say(err, "it is not JSON: %s", error.text);
            json_decref(list);
            return NULL;
        }
        json_object_set(json_array_get(parts, i), "json", json);
        json_array_append_new(list, json);
    }
    return list;
}

static int build_proto(struct schema *schema, json_t *parts, struct escrow_err *err)
{
    schema->parts = json_incref(parts);
    for (size_t i = 0; i < json_array_size(parts); i++) {
        str text = text_of(json_array_get(parts, i));
        schema->bytes += text.len;
        if (proto_add_file(&schema->proto, text, err) < 0)
            return -1;
    }
    int status = proto_link(&schema->proto, err);
    schema->bytes += schema->proto.bytes;
    return status;
}

static int build_from_json(const struct escrow_host *host, struct schema *schema, json_t *parts,
                           struct escrow_err *err)
{
    json_t *list = parse_parts(parts, err);
    int status = list ? 0 : -1;
    if (list && schema->language == LANGUAGE_JSON)
        status = json_schema_types(host, parts, &schema->type, &schema->bytes, err);
    else if (list && !(schema->writer = writer_new(list, err)))
        status = -1;
    else if (list)
        schema->bytes = schema->writer->arena.bytes;
    json_decref(list);
    return status;
}

struct schema *schema_new(const struct escrow_host *host, enum language language, json_t *parts,
                          struct escrow_err *err)
{
    struct schema *schema = must(calloc(1, sizeof *schema));
    schema->language = language;
    if ((language == LANGUAGE_PROTOBUF ? build_proto(schema, parts, err)
                                       : build_from_json(host, schema, parts, err)) == 0)
        return schema;
    schema_free(schema);
    return NULL;
}

void schema_free(struct schema *schema)
{
    if (!schema)
        return;
    writer_free(schema->writer);
    proto_free(&schema->proto);
    json_decref(schema->parts);
    type_free(schema->type);
    free(schema);
}

void datum_reader_open(struct datum_reader *reader, const struct escrow_host *host, bool for_keys)
{
    *reader = (struct datum_reader){.avro = {.host = host, .logical = !for_keys},
                                    .protobuf = {.host = host, .is_key = for_keys},
                                    .converter = {.host = host}};
}

void datum_reader_close(struct datum_reader *reader)
{
    datum_free(&reader->avro);
    message_reader_free(&reader->protobuf);
    converter_free(&reader->converter);
}

/* Confluent's way to a message: a count, then its place at each level. None means the first. */
static const struct proto_type *take_indexes(const struct proto *proto, str *rest)
{
    const struct proto_type *type = proto->file;
    uint64_t count, index;
    if (!wire_take_varint(rest, &count) || count & 1)
        return NULL;
    if (!count)
        return type->nested_count ? type->nested[0] : NULL;
    for (count /= 2; count; count--) {
        if (!wire_take_varint(rest, &index) || index & 1 || index / 2 >= type->nested_count)
            return NULL;
        type = type->nested[index / 2];
    }
    return type;
}

/* Apicurio's way: a length, and a message whose field 1 is the name. */
static const struct proto_type *take_reference(const struct proto *proto, str *rest)
{
    str ahead = *rest;
    struct wire_value reference = {.wire = WIRE_BYTES}, name;
    uint64_t number;
    if (!wire_take(&ahead, &reference) || !wire_take_field(&reference.bytes, &number, &name) ||
        number != 1 || name.wire != WIRE_BYTES || reference.bytes.len)
        return NULL;
    const struct proto_type *type = proto_message_named(proto, name.bytes);
    if (type)
        *rest = ahead;
    return type;
}

static int read_protobuf(const struct proto *proto, struct datum_reader *reader,
                         struct framed framed, struct escrow_err *err)
{
    const struct proto_type *type = NULL;
    if (framed.indexes.len)
        type = take_indexes(proto, &framed.indexes);
    else if (framed.type_name.ptr)
        type = proto_message_named(proto, framed.type_name);
    else if (!(type = take_reference(proto, &framed.bytes)))
        type = take_indexes(proto, &framed.bytes);
    if (!type)
        return escrow_fail(err, "it does not name one of the schema's messages");
    return message_read(&reader->protobuf, type, framed.bytes, &reader->avro.json, err);
}

str schema_read(const struct schema *schema, struct datum_reader *reader, struct framed framed,
                struct escrow_err *err)
{
    static const char *const names[] = {"Avro", "Protobuf", "JSON"};
    struct escrow_buf *out = &reader->avro.json;
    int status = -1;
    out->len = 0;
    if (schema->language == LANGUAGE_AVRO) {
        status = datum_read(&reader->avro, schema->writer, framed.bytes, err);
    } else if (schema->language == LANGUAGE_PROTOBUF) {
        status = read_protobuf(&schema->proto, reader, framed, err);
    } else {
        str json = whole_value(reader->avro.host, without_bom(framed.bytes), err);
        if (json.ptr && (!schema->type || !reader->avro.logical))
            return json;
        if (json.ptr)
            status = type_convert(&reader->converter, schema->type, json, out, err);
    }
    if (status == 0)
        return escrow_buf_str(out);
    fail_in(err, "it does not fit its %s schema", names[schema->language]);
    return ESCROW_NONE;
}
