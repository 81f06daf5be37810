/* Turns keys and values in Confluent's framing into JSON, for any decoder to read. */
#include <strings.h>
#include <unistd.h>

#include "avro/datum.h"
#include "avro/registry.h"

struct unpacker {
    const struct escrow_host *host;
    bool keys;
    struct registry *registry;
    struct datum key, value;
};

static const char *text_of(const struct escrow_config *config, const char *name)
{
    return escrow_value_of(config, name)->text.ptr;
}

static int check_settings(const struct escrow_config *config, const struct fetch_settings *settings,
                          struct escrow_err *err)
{
    if ((strncasecmp(settings->url, "http://", 7) != 0 &&
         strncasecmp(settings->url, "https://", 8) != 0) ||
        strpbrk(settings->url, " ,?#"))
        return escrow_fail(err, "url: give one address that starts with http:// or https://");
    if (settings->token && settings->user)
        return escrow_fail(err, "give either `token`, or `user` and `password`");
    if (settings->password && !settings->user)
        return escrow_fail(err, "`password` needs `user`");
    if (settings->token && strpbrk(settings->token, "\r\n"))
        return escrow_fail(err, "token: remove the line break from it");
    for (const struct escrow_option *option = config->options; option->name; option++) {
        const char *path = option->type == ESCROW_OPT_PATH ? text_of(config, option->name) : NULL;
        if (path && access(path, R_OK) < 0)
            return escrow_fail(err, "%s: cannot read %s", option->name, path);
    }
    return 0;
}

static int unpacker_open(const struct escrow_host *host, const struct escrow_config *config,
                         void **self_out, struct escrow_err *err)
{
    struct fetch_settings settings = {
        .url = text_of(config, "url"),
        .user = text_of(config, "user"),
        .password = text_of(config, "password"),
        .token = text_of(config, "token"),
        .ca_file = text_of(config, "ca_file"),
        .cert_file = text_of(config, "cert_file"),
        .key_file = text_of(config, "key_file"),
        .timeout_ms = 10000,
    };
    if (check_settings(config, &settings, err) < 0)
        return -1;
    struct unpacker *self = must(malloc(sizeof *self));
    *self = (struct unpacker){
        .host = host,
        .keys = escrow_value_of(config, "keys")->flag,
        .registry = registry_open(host, config->flow, settings),
        /* A key stays as it is in JSON without a schema, so that its ID is the same in both. */
        .key = {.host = host, .logical = false},
        .value = {.host = host, .logical = true},
    };
    *self_out = self;
    return 0;
}

static void unpacker_close(void *instance)
{
    struct unpacker *self = instance;
    registry_close(self->registry);
    datum_free(&self->key);
    datum_free(&self->value);
    free(self);
}

/* The schema's ID that `bytes` start with, or absent. */
static str leading_id(str bytes)
{
    size_t len = starts(bytes, ESCROW_STR("\0"))   ? REGISTRY_ID_BYTES
                 : starts(bytes, ESCROW_STR("\1")) ? REGISTRY_GUID_BYTES
                                                   : SIZE_MAX;
    return bytes.len >= len ? (str){bytes.ptr, len} : ESCROW_NONE;
}

/* The ID is in a header, or else comes before the datum. Absent if there is none. */
static str take_id(str header, str *bytes)
{
    if (header.ptr)
        return leading_id(header);
    str id = leading_id(*bytes);
    *bytes = after(*bytes, id.len);
    return id;
}

static int to_json(struct unpacker *self, struct datum *datum, str id, str bytes, const char *part,
                   struct escrow_err *err)
{
    const struct schema *schema;
    int verdict = registry_get(self->registry, id, &schema, err);
    if (verdict == ESCROW_FAIL)
        return fail_in(err, "the %s", part);
    if (verdict == ESCROW_KEEP && datum_read(datum, schema, bytes, err) < 0)
        return fail_in(err, "the %s does not fit its Avro schema", part);
    return verdict;
}

static int unpacker_unpack(void *instance, struct escrow_record *record, struct escrow_err *err)
{
    struct unpacker *self = instance;
    str id, bytes = record->key;
    /* Keys of plain text are common beside Avro values. */
    if (bytes.ptr && self->keys &&
        (id = take_id(self->host->header(record, ESCROW_STR("__key_schema_id")), &bytes)).ptr) {
        int verdict = to_json(self, &self->key, id, bytes, "key", err);
        if (verdict != ESCROW_KEEP)
            return verdict;
        record->key = escrow_buf_str(&self->key.json);
        record->json_key = true;
    }
    if (!(bytes = record->value).ptr)
        return ESCROW_KEEP;
    if (!(id = take_id(self->host->header(record, ESCROW_STR("__value_schema_id")), &bytes)).ptr)
        return escrow_fail(err, "the value does not start with a schema's ID; if the topic is not "
                                "Avro, remove the flow's `avro`");
    int verdict = to_json(self, &self->value, id, bytes, "value", err);
    if (verdict == ESCROW_KEEP)
        record->value = escrow_buf_str(&self->value.json);
    return verdict;
}

static const struct escrow_option options[] = {
    {"url", ESCROW_OPT_STRING, ESCROW_REQUIRED | ESCROW_SECRET, .help = "The schema registry."},
    {"user", ESCROW_OPT_STRING, .help = "User name for basic authentication."},
    {"password", ESCROW_OPT_STRING, ESCROW_SECRET, .help = "Password for basic authentication."},
    {"token", ESCROW_OPT_STRING, ESCROW_SECRET, .help = "A bearer token."},
    {"ca_file", ESCROW_OPT_PATH,
     .help = "Trust the certificates in this PEM file instead of the system's."},
    {"cert_file", ESCROW_OPT_PATH, .help = "A client certificate, in PEM."},
    {"key_file", ESCROW_OPT_PATH, .help = "Its private key, unless `cert_file` holds it."},
    {"keys", ESCROW_OPT_BOOL, .initial = "true",
     .help = "A key that starts with a schema's ID is Avro. Other keys are never touched."},
    {0},
};

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "avro",
    .summary = "Reads Avro keys and values, with schemas from a Confluent-style registry.",
    .options = options,
    .open = unpacker_open,
    .close = unpacker_close,
    .unpack = unpacker_unpack,
};
