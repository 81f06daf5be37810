#include "cdc/wrapper.h"

/* A cached schema. Its type is NULL when nothing in it is converted. */
struct schema {
    struct type *type;
};

static void free_schema(void *schema)
{
    type_free(((struct schema *)schema)->type);
    free(schema);
}

void wrapper_open(struct wrapper *wrapper, const struct escrow_host *host)
{
    *wrapper = (struct wrapper){.host = host, .schemas.free_value = free_schema};
}

void wrapper_close(struct wrapper *wrapper)
{
    cache_free(&wrapper->schemas);
}

str wrapper_skip_known(struct wrapper *wrapper, str value, const struct type **type_out)
{
    const str head = ESCROW_STR("{\"schema\":"), middle = ESCROW_STR(",\"payload\":");
    if (!starts(value, head) || value.ptr[value.len - 1] != '}')
        return ESCROW_NONE;
    str rest = {value.ptr + head.len, value.len - head.len - 1};
    size_t schema_len;
    const struct schema *schema = cache_get_before(&wrapper->schemas, rest, middle, &schema_len);
    if (!schema)
        return ESCROW_NONE;
    *type_out = schema->type;
    return after(rest, schema_len + middle.len);
}

int wrapper_learn(struct wrapper *wrapper, str text, const struct type **type_out,
                  struct escrow_err *err)
{
    struct schema *schema = cache_get(&wrapper->schemas, text);
    if (!schema) {
        struct type *type;
        if (type_from_schema(wrapper->host, text, &type, err) < 0)
            return -1;
        schema = must(malloc(sizeof *schema));
        schema->type = type;
        cache_put(&wrapper->schemas, text, schema, 2 * text.len);
    }
    *type_out = schema->type;
    return 0;
}
