/* Rewrites the parts of a JSON Schema that have logical types as a Kafka Connect schema. */
#include "registry/json_schema.h"

#include "cdc/logical.h"

enum {
    MAX_DEPTH = 30,
    MAX_STEPS = 1000000
};

struct walk {
    const json_t *parts;
    const json_t *open[MAX_DEPTH]; /* the schemas that lead here */
    size_t depth, steps;
};

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static const char *logical_title(const json_t *schema)
{
    const char *title = text_at(schema, "title");
    return title && strchr(title, '.') && logical_named((str){title, strlen(title)}) ? title : NULL;
}

static bool has_logical_title(const json_t *json)
{
    bool found = logical_title(json);
    for (size_t i = 0; !found && i < json_array_size(json); i++)
        found = has_logical_title(json_array_get(json, i));
    for (void *at = json_object_iter((json_t *)json); !found && at;
         at = json_object_iter_next((json_t *)json, at))
        found = has_logical_title(json_object_iter_value(at));
    return found;
}

/* "name#/a/b". Sets *document to the part that has it. */
static const json_t *referred(const struct walk *walk, const char *reference,
                              const json_t **document)
{
    str rest = {reference, strlen(reference)}, name = str_cut(&rest, '#');
    for (size_t i = 0; name.len && i < json_array_size(walk->parts); i++) {
        const json_t *part = json_array_get(walk->parts, i);
        if (str_is(name, text_at(part, "name"))) {
            *document = json_object_get(part, "json");
            name.len = 0;
        }
    }
    const json_t *found = name.len ? NULL : *document;
    for (str_cut(&rest, '/'); rest.len;) {
        str key = str_cut(&rest, '/');
        found = json_object_getn(found, key.ptr, key.len);
    }
    return found;
}

static json_t *rewrite(struct walk *walk, const json_t *schema, const json_t *document);

static json_t *rewrite_properties(struct walk *walk, const json_t *properties,
                                  const json_t *document)
{
    json_t *fields = must(json_array());
    for (void *at = json_object_iter((json_t *)properties); at;
         at = json_object_iter_next((json_t *)properties, at)) {
        json_t *field = rewrite(walk, json_object_iter_value(at), document);
        if (field) {
            json_object_set_new(field, "field", json_string(json_object_iter_key(at)));
            json_array_append_new(fields, field);
        }
    }
    if (json_array_size(fields))
        return json_pack("{so}", "fields", fields);
    json_decref(fields);
    return NULL;
}

static json_t *rewrite_open(struct walk *walk, const json_t *schema, const json_t *document)
{
    static const char *const choices[] = {"oneOf", "anyOf", "allOf"};
    json_t *found = NULL;
    if (logical_title(schema))
        return json_pack("{sssO*}", "name", logical_title(schema), "parameters",
                         json_object_get(schema, "connect.parameters"));
    if (text_at(schema, "$ref")) {
        const json_t *target = referred(walk, text_at(schema, "$ref"), &document);
        return rewrite(walk, target, document);
    }
    /* An optional field is a choice between null and its type. */
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        const json_t *list = json_object_get(schema, choices[i]);
        for (size_t j = 0; j < json_array_size(list); j++)
            if ((found = rewrite(walk, json_array_get(list, j), document)))
                return found;
    }
    if ((found = rewrite(walk, json_object_get(schema, "items"), document)))
        return json_pack("{ssso}", "type", "array", "items", found);
    if ((found = rewrite(walk, json_object_get(schema, "additionalProperties"), document)))
        return json_pack("{ssso}", "type", "map", "values", found);
    return rewrite_properties(walk, json_object_get(schema, "properties"), document);
}

/* NULL when nothing in it has a logical type. Kafka Connect has no schema that contains itself. */
static json_t *rewrite(struct walk *walk, const json_t *schema, const json_t *document)
{
    if (!json_is_object(schema) || ++walk->steps > MAX_STEPS)
        return NULL;
    for (size_t i = 0; i < walk->depth; i++)
        if (walk->open[i] == schema)
            return NULL;
    if (walk->depth == MAX_DEPTH) {
        walk->steps = MAX_STEPS + 1;
        return NULL;
    }
    walk->open[walk->depth++] = schema;
    json_t *found = rewrite_open(walk, schema, document);
    walk->depth--;
    return found;
}

int json_schema_types(const struct escrow_host *host, const json_t *parts, struct type **type_out,
                      size_t *bytes_out, struct escrow_err *err)
{
    struct walk walk = {.parts = parts};
    const json_t *root = json_object_get(json_array_get(parts, json_array_size(parts) - 1), "json");
    json_t *rewritten = has_logical_title(parts) ? rewrite(&walk, root, root) : NULL;
    char *text = rewritten ? must(json_dumps(rewritten, JSON_COMPACT)) : NULL;
    int status = 0;
    *bytes_out = text ? strlen(text) : 0;
    if (walk.steps > MAX_STEPS)
        status = escrow_fail(err, "it is nested more than %d deep, or has over a million parts",
                             MAX_DEPTH);
    else if (text)
        status = type_from_schema(host, (str){text, *bytes_out}, type_out, err);
    free(text);
    json_decref(rewritten);
    return status;
}
