#include "avro/writer.h"

#include <pthread.h>

enum {
    MAX_FIXED_BYTES = 1 << 20
};

struct named {
    avro_schema_t schema;
    const struct node *node;
    const struct named *next;
};

struct compiler {
    struct arena *arena;
    const struct named *named;
};

/* Reading needs none of these, and the library refuses the NUL in a decimal's default of zero. */
static void strip_defaults(json_t *json)
{
    size_t i;
    const char *key;
    json_t *inner;
    json_object_del(json, "default");
    json_object_del(json, "connect.default");
    json_object_del(json, "doc");
    json_array_foreach(json, i, inner)
    {
        strip_defaults(inner);
    }
    json_object_foreach(json, key, inner)
    {
        strip_defaults(inner);
    }
}

static const struct logical *logical_in(const json_t *json, const char *key)
{
    const char *name = json_string_value(json_object_get(json, key));
    const struct logical *type = name ? logical_named((str){name, strlen(name)}) : NULL;
    if (!type)
        return NULL;
    const char *proper = strcmp(key, "logicalType") == 0 ? type->avro_name : type->connect_name;
    return proper && strcmp(proper, name) == 0 ? type : NULL;
}

/* As the specification asks, a logical type on the wrong kind of value is ignored. */
static void set_logical(struct node *node, const json_t *json)
{
    const struct logical *type = logical_in(json, "connect.name");
    if (!type && !(type = logical_in(json, "logicalType")))
        return;
    bool fits = node->type == AVRO_INT32 || node->type == AVRO_INT64;
    if (logical_is_json(type)) {
        fits = true;
    } else if (type->kind == LOGICAL_VARIABLE_DECIMAL) {
        fits = node->type == AVRO_RECORD && node->count == 2 &&
               node->children[0]->type == AVRO_INT32 && node->children[1]->type == AVRO_BYTES;
    } else if (type->kind == LOGICAL_DECIMAL) {
        fits = node->type == AVRO_BYTES || node->type == AVRO_FIXED;
        const char *text = json_string_value(
            json_object_get(json_object_get(json, "connect.parameters"), "scale"));
        node->scale =
            text ? strtoll(text, NULL, 10) : json_integer_value(json_object_get(json, "scale"));
    }
    node->logical = fits ? type : NULL;
}

static size_t count_of(avro_schema_t schema)
{
    switch (avro_typeof(schema)) {
    case AVRO_RECORD:
        return avro_schema_record_size(schema);
    case AVRO_UNION:
        return avro_schema_union_size(schema);
    case AVRO_ENUM:
        return (size_t)avro_schema_enum_number_of_symbols(schema);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return 1;
    default:
        return 0;
    }
}

static const struct node *compile(struct compiler *compiler, avro_schema_t schema,
                                  const json_t *json);

static bool compile_part(struct compiler *compiler, struct node *node, avro_schema_t schema,
                         const json_t *json, int i)
{
    const char *name = "";
    const struct node *child = node;
    switch (node->type) {
    case AVRO_ENUM:
        name = avro_schema_enum_get(schema, i);
        break;
    case AVRO_RECORD:
        name = avro_schema_record_field_name(schema, i);
        json = json_object_get(json_array_get(json_object_get(json, "fields"), (size_t)i), "type");
        child = compile(compiler, avro_schema_record_field_get_by_index(schema, i), json);
        break;
    case AVRO_UNION:
        child =
            compile(compiler, avro_schema_union_branch(schema, i), json_array_get(json, (size_t)i));
        break;
    case AVRO_ARRAY:
        child = compile(compiler, avro_schema_array_items(schema), json_object_get(json, "items"));
        break;
    default:
        child = compile(compiler, avro_schema_map_values(schema), json_object_get(json, "values"));
    }
    node->children[i] = child;
    node->names[i] = (str){name, name ? strlen(name) : 0};
    return child && name;
}

/* Walks the library's schema and its JSON side by side. NULL if the arena is full. */
static const struct node *compile(struct compiler *compiler, avro_schema_t schema,
                                  const json_t *json)
{
    if (is_avro_link(schema)) {
        const struct named *named = compiler->named;
        while (named && named->schema != avro_schema_link_target(schema))
            named = named->next;
        return named ? named->node : NULL;
    }
    size_t count = count_of(schema);
    struct node *node = avro_arena_alloc(compiler->arena, sizeof *node);
    struct named *named = avro_arena_alloc(compiler->arena, sizeof *named);
    const struct node **children = avro_arena_alloc(compiler->arena, count * sizeof *children);
    str *names = avro_arena_alloc(compiler->arena, count * sizeof *names);
    if (!node || !named || !children || !names)
        return NULL;
    *node = (struct node){
        .type = avro_typeof(schema), .count = count, .children = children, .names = names};
    if (is_avro_named_type(schema)) {
        *named = (struct named){schema, node, compiler->named};
        compiler->named = named;
    }
    for (size_t i = 0; i < count; i++)
        if (!compile_part(compiler, node, schema, json, (int)i))
            return NULL;
    if (node->type == AVRO_FIXED) {
        /* The library adds up sizes unchecked. */
        node->count = (size_t)avro_schema_fixed_size(schema);
        if (node->count > MAX_FIXED_BYTES)
            return NULL;
    }
    set_logical(node, json);
    return node;
}

static int build(struct writer *writer, json_t *parts, struct escrow_err *err)
{
    strip_defaults(parts);
    char *text = must(json_dumps(parts, JSON_COMPACT));
    avro_schema_t parsed;
    int status = avro_schema_from_json_length(text, strlen(text), &parsed);
    free(text);
    if (status)
        return escrow_fail(err, "it is not valid Avro: %s", avro_strerror());
    const struct node *all = compile(&(struct compiler){&writer->arena, NULL}, parsed, parts);
    if (!all)
        return escrow_fail(err, "it is too large, or has a fixed of more than %d bytes",
                           MAX_FIXED_BYTES);
    /* The parts were read as the branches of a union. */
    writer->root = all->children[all->count - 1];
    return 0;
}

struct writer *writer_new(json_t *parts, struct escrow_err *err)
{
    /* The library has one error text for all threads. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct writer *writer = must(calloc(1, sizeof *writer));
    avro_arena_use(&writer->arena);
    pthread_mutex_lock(&lock);
    int status = build(writer, parts, err);
    pthread_mutex_unlock(&lock);
    if (status == 0)
        return writer;
    writer_free(writer);
    return NULL;
}

void writer_free(struct writer *writer)
{
    if (writer)
        avro_arena_free(&writer->arena);
    free(writer);
}
