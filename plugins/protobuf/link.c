/* From types' names to the types. */
#include <jansson.h>

#include "protobuf/proto.h"

/* Registries have these built in, so no schema lists them among its references. */
static const char *const well_known[] = {
    "syntax='proto3'; package google.protobuf;"
    "message Timestamp { int64 seconds=1; int32 nanos=2; }"
    "message Duration { int64 seconds=1; int32 nanos=2; }"
    "message DoubleValue { double value=1; } message FloatValue { float value=1; }"
    "message Int64Value { int64 value=1; } message UInt64Value { uint64 value=1; }"
    "message Int32Value { int32 value=1; } message UInt32Value { uint32 value=1; }"
    "message BoolValue { bool value=1; } message StringValue { string value=1; }"
    "message BytesValue { bytes value=1; } message FieldMask { repeated string paths=1; }"
    "message Struct { map<string,Value> fields=1; } message ListValue { repeated Value values=1; }"
    "message Value { oneof kind { NullValue null=1; double number=2; string text=3; bool flag=4;"
    "  Struct object=5; ListValue list=6; } }"
    "enum NullValue { NULL_VALUE=0; } message Empty {}"
    "message Any { string type_url=1; bytes value=2; }",

    "syntax='proto3'; package google.type;"
    "message Date { int32 year=1; int32 month=2; int32 day=3; }"
    "message TimeOfDay { int32 hours=1; int32 minutes=2; int32 seconds=3; int32 nanos=4; }"
    "message Decimal { string value=1; }"
    "message LatLng { double latitude=1; double longitude=2; }"
    "message Money { string currency_code=1; int64 units=2; int32 nanos=3; }"
    "message Interval { google.protobuf.Timestamp start_time=1;"
    "  google.protobuf.Timestamp end_time=2; }",

    ("syntax='proto3'; package confluent.type;"
     "message Decimal { bytes value=1; uint32 precision=2; int32 scale=3; }"),
};

static enum proto_form form_of(const struct proto_type *type)
{
    static const struct {
        const char *name;
        enum proto_form form;
    } forms[] = {
        {"google.protobuf.Timestamp", FORM_TIMESTAMP},
        {"google.protobuf.Duration", FORM_DURATION},
        {"google.protobuf.Value", FORM_ANY_FIELD},
        {"google.protobuf.NullValue", FORM_NULL},
        {"google.type.Date", FORM_DATE},
        {"google.type.TimeOfDay", FORM_TIME},
        {"google.type.Decimal", FORM_TEXT_DECIMAL},
        {"confluent.type.Decimal", FORM_SCALED_DECIMAL},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strcmp(forms[i].name, type->name) == 0)
            return forms[i].form;
    bool is_wrapper = type->count == 1 && !strncmp(type->name, "google.protobuf.", 16);
    return is_wrapper ? FORM_FIRST_FIELD : type->form;
}

static bool find_scalar(struct proto_field *field)
{
    static const char *const names[] = {
        [PROTO_INT32] = "int32",   [PROTO_INT64] = "int64",     [PROTO_UINT32] = "uint32",
        [PROTO_UINT64] = "uint64", [PROTO_SINT32] = "sint32",   [PROTO_SINT64] = "sint64",
        [PROTO_BOOL] = "bool",     [PROTO_FIXED32] = "fixed32", [PROTO_SFIXED32] = "sfixed32",
        [PROTO_FLOAT] = "float",   [PROTO_FIXED64] = "fixed64", [PROTO_SFIXED64] = "sfixed64",
        [PROTO_DOUBLE] = "double", [PROTO_STRING] = "string",   [PROTO_BYTES] = "bytes"};
    for (size_t kind = 0; kind < COUNT_OF(names); kind++)
        if (names[kind] && escrow_str_is(field->type_name, names[kind])) {
            field->kind = (enum proto_kind)kind;
            return true;
        }
    return false;
}

/* A name is looked for in the message that uses it, and then in each scope around that. */
static const struct proto_type *find_type(const struct proto *proto, const json_t *places,
                                          const char *user, str name)
{
    bool is_full = starts(name, ESCROW_STR("."));
    str scope = {user, is_full ? 0 : strlen(user)};
    struct escrow_buf full = {0};
    const json_t *place;
    for (;;) {
        full.len = 0;
        escrow_buf_add(&full, scope);
        put(&full, scope.len ? "." : "");
        escrow_buf_add(&full, after(name, is_full));
        if ((place = json_object_getn(places, full.ptr, full.len)) || !scope.len)
            break;
        const char *dot = memrchr(scope.ptr, '.', scope.len);
        scope.len = dot ? (size_t)(dot - scope.ptr) : 0;
    }
    free(full.ptr);
    return place ? proto->types[json_integer_value(place)] : NULL;
}

static int by_number(const void *left, const void *right)
{
    const struct proto_field *a = *(const struct proto_field *const *)left;
    const struct proto_field *b = *(const struct proto_field *const *)right;
    return a->number != b->number ? (a->number < b->number ? -1 : 1) : (a > b) - (a < b);
}

static int link_type(const struct proto *proto, const json_t *places, struct proto_type *type,
                     struct escrow_err *err)
{
    type->by_number = must(calloc(type->count + 1, sizeof(struct proto_field *)));
    for (size_t i = 0; i < type->count; i++) {
        struct proto_field *field = &type->fields[i];
        type->by_number[i] = field;
        if (type->is_enum || (!field->type && find_scalar(field)))
            continue;
        if (!field->type)
            field->type = find_type(proto, places, type->name, field->type_name);
        field->kind = !field->type           ? PROTO_UNDECLARED
                      : field->type->is_enum ? PROTO_ENUM
                                             : PROTO_MESSAGE;
        field->has_presence |= field->kind != PROTO_ENUM;
    }
    qsort(type->by_number, type->count, sizeof(struct proto_field *), by_number);
    if (type->form == FORM_MAP_ENTRY &&
        (type->count != 2 || type->fields[0].kind > PROTO_STRING || type->fields[0].is_repeated))
        return escrow_fail(err, "it is not valid Protobuf: %s is no map's entry", type->name);
    return 0;
}

int proto_link(struct proto *proto, struct escrow_err *err)
{
    const struct proto_type *file = proto->file;
    size_t own_count = proto->count;
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(well_known); i++)
        status = proto_add_file(proto, (str){well_known[i], strlen(well_known[i])}, err);
    proto->file = file;
    /* The well-known types come last, so they replace a registry's copies of them. */
    json_t *places = must(json_object());
    for (size_t i = 0; i < proto->count; i++) {
        if (!proto->types[i]->is_package)
            json_object_set_new_nocheck(places, proto->types[i]->name, json_integer((json_int_t)i));
        if (i >= own_count)
            proto->types[i]->form = form_of(proto->types[i]);
    }
    for (size_t i = 0; status == 0 && i < proto->count; i++)
        status = link_type(proto, places, proto->types[i], err);
    json_decref(places);
    return status;
}

void proto_free(struct proto *proto)
{
    for (size_t i = 0; i < proto->count; i++) {
        struct proto_type *type = proto->types[i];
        free(type->name);
        free(type->fields);
        free(type->by_number);
        free(type->nested);
        free(type);
    }
    free(proto->types);
}

const struct proto_field *proto_field_numbered(const struct proto_type *type, int64_t number)
{
    size_t low = 0, high = type->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (type->by_number[middle]->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low < type->count && type->by_number[low]->number == number ? type->by_number[low]
                                                                       : NULL;
}

/* Some serializers give only the last part of a nested message's name. */
static const struct proto_type *find_nested(const struct proto_type *parent, str name, bool by_end)
{
    const struct proto_type *found = NULL;
    for (size_t i = 0; !found && i < parent->nested_count; i++) {
        const char *full = parent->nested[i]->name, *dot = strrchr(full, '.');
        if (escrow_str_is(name, by_end && dot ? dot + 1 : full))
            found = parent->nested[i];
    }
    for (size_t i = 0; !found && i < parent->nested_count; i++)
        found = find_nested(parent->nested[i], name, by_end);
    return found;
}

const struct proto_type *proto_message_named(const struct proto *proto, str name)
{
    return find_nested(proto->file, name, !memchr(name.ptr, '.', name.len));
}
