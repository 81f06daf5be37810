/* Rows as Kafka Connect's JsonConverter writes them, with {schema, payload} around them or not. */
#include "cdc/row.h"
#include "cdc/wrapper.h"
#include "map/wrapping.h"

struct connect {
    const struct escrow_host *host;
    struct type *types;
    struct wrapper keys, values;
    struct converter converter;
    struct row columns;
    struct escrow_buf key, row;
};

static void connect_close(void *instance)
{
    struct connect *self = instance;
    type_free(self->types);
    wrapper_close(&self->keys);
    wrapper_close(&self->values);
    converter_free(&self->converter);
    free(self->columns.columns);
    free(self->key.ptr);
    free(self->row.ptr);
    free(self);
}

static int connect_open(const struct escrow_host *host, const struct escrow_config *config,
                        void **self_out, struct escrow_err *err)
{
    struct type *types;
    if (type_from_option(host, escrow_value_of(config, "types")->json, &types, err) < 0)
        return -1;
    struct connect *self = must(calloc(1, sizeof *self));
    self->host = self->converter.host = host;
    self->types = types;
    wrapper_open(&self->keys, host);
    wrapper_open(&self->values, host);
    *self_out = self;
    return 0;
}

/* Gives the payload, converted, in `out` or in `text`; absent after a failure. */
static str read_part(struct connect *self, struct wrapper *wrapper, str text,
                     struct escrow_buf *out, struct escrow_err *err)
{
    const struct escrow_host *host = self->host;
    const struct type *type = NULL;
    str payload = wrapper_skip_known(wrapper, text, &type);
    if (!payload.ptr || !(payload = row_read(host, payload, &self->columns, err)).ptr) {
        type = NULL;
        if (!(payload = row_read(host, text, &self->columns, err)).ptr) {
            wrapping_explain(host, text, err);
            return payload;
        }
        str inner = wrapping_payload(host, payload);
        if (inner.ptr &&
            wrapper_learn(wrapper, row_get(&self->columns, ESCROW_STR("schema")), &type, err) < 0)
            return ESCROW_NONE;
        if (inner.ptr)
            payload = row_read(host, inner, &self->columns, err);
    }
    if (!payload.ptr || (!type && !self->types))
        return payload;
    out->len = 0;
    if (!self->columns.count || type_is_whole(type))
        return type_convert(&self->converter, type, payload, out, err) < 0 ? ESCROW_NONE
                                                                           : escrow_buf_str(out);
    put_first(out, '{');
    for (size_t i = 0; i < self->columns.count; i++)
        if (type_put_column(&self->converter, type, self->types, self->columns.columns[i], out,
                            err) < 0)
            return ESCROW_NONE;
    return put_last(out, '}');
}

static int read_key(struct connect *self, str text, struct escrow_event *event,
                    struct escrow_err *err)
{
    str key = read_part(self, &self->keys, text, &self->key, err);
    if (!key.ptr && starts(text, ESCROW_STR("{\"")))
        return fail_in(err, "the key");
    /* What is not JSON comes from the StringConverter. */
    event->key = !key.ptr ? text : is_set(key) ? key : ESCROW_NONE;
    event->json_key = key.ptr;
    return 0;
}

static int connect_decode(void *instance, const struct escrow_record *record,
                          struct escrow_decoded *out, struct escrow_err *err)
{
    struct connect *self = instance;
    struct escrow_event *event = &out->events[0];
    if (record->key.ptr && read_key(self, without_bom(record->key), event, err) < 0)
        return ESCROW_FAIL;
    out->count = 1;
    str row = record->value.ptr
                  ? read_part(self, &self->values, without_bom(record->value), &self->row, err)
                  : ESCROW_STR("null");
    if (!row.ptr)
        return fail_in(err, "the value");
    event->is_delete = !is_set(row);
    if (event->is_delete)
        return ESCROW_KEEP;
    if (escrow_kind_of(row) != ESCROW_OBJECT)
        return escrow_fail(err,
                           "the payload is not a struct or a map; have the connector put it in "
                           "one, with the HoistField transformation");
    if (wrapping_refuse(self->host, row, "or format = \"json\" to index it as it is", err) < 0) {
        out->count = 0;
        out->type = "format";
        return ESCROW_FAIL;
    }
    event->row = row;
    event->row_checked = true;
    return ESCROW_KEEP;
}

static const struct escrow_option options[] = {
    {.name = "types",
     .type = ESCROW_OPT_JSON,
     .help = "Logical types for columns whose schema names none: "
             "`{ price = \"decimal(2)\", born = \"date\" }`."},
    {0},
};

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "connect",
    .summary = "Decodes the rows that Kafka Connect's JSON converter writes.",
    .options = options,
    .open = connect_open,
    .close = connect_close,
    .decode = connect_decode,
};
