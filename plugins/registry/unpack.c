/* Turns keys and values that name a registry's schema into JSON, for any decoder to read. */
#include <strings.h>
#include <unistd.h>

#include "registry/registry.h"

/* The headers that may name the schema of a key, or of a value. */
struct side {
    const char *name, *confluent, *global_id, *content_id, *protobuf_type, *encoding;
};

static const struct side key_side = {"key",
                                     "__key_schema_id",
                                     "apicurio.key.globalId",
                                     "apicurio.key.contentId",
                                     "apicurio.protobuf.type.key",
                                     "apicurio.key.encoding"};
static const struct side value_side = {"value",
                                       "__value_schema_id",
                                       "apicurio.value.globalId",
                                       "apicurio.value.contentId",
                                       "apicurio.protobuf.type",
                                       "apicurio.value.encoding"};

struct unpacker {
    const struct escrow_host *host;
    bool keys;
    struct registry *registry;
    enum id_kind kind; /* of an ID after a zero byte */
    struct datum_reader key, value;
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
    if (text_of(config, "use_id") && !settings->is_apicurio)
        return escrow_fail(
            err, "`use_id` is for a `url` that ends with Apicurio's /apis/registry/v2 or v3");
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
        .is_apicurio = strstr(text_of(config, "url"), "/apis/registry/v"),
        .host = host,
    };
    /* The default of Apicurio's serializers changed with version 3. */
    const char *use_id = text_of(config, "use_id");
    bool is_global = use_id ? !strcmp(use_id, "globalId")
                            : strstr(text_of(config, "url"), "/registry/v2") != NULL;
    if (check_settings(config, &settings, err) < 0)
        return -1;
    struct unpacker *self = must(malloc(sizeof *self));
    *self = (struct unpacker){
        .host = host,
        .keys = escrow_value_of(config, "keys")->flag,
        .registry = registry_open(host, config->flow, settings),
        .kind = !settings.is_apicurio ? ID_CONFLUENT
                : is_global           ? ID_GLOBAL
                                      : ID_CONTENT,
    };
    datum_reader_open(&self->key, host, true);
    datum_reader_open(&self->value, host, false);
    *self_out = self;
    return 0;
}

static void unpacker_close(void *instance)
{
    struct unpacker *self = instance;
    registry_close(self->registry);
    datum_reader_close(&self->key);
    datum_reader_close(&self->value);
    free(self);
}

static bool take_id(str *rest, enum id_kind kind, size_t len, struct schema_id *id_out)
{
    if (!rest->ptr || rest->len < len)
        return false;
    *id_out = (struct schema_id){.kind = kind, .len = (uint8_t)len};
    memcpy(id_out->bytes, rest->ptr, len);
    *rest = after(*rest, len);
    return true;
}

/* A 0 and a number, or a 1 and a GUID. No ID is 0, so four zeros start one of Apicurio's 8 bytes.
 */
static bool take_marked_id(const struct unpacker *self, str *rest, struct schema_id *id_out)
{
    if (!rest->len)
        return false;
    char mark = *rest->ptr;
    bool is_long = self->kind != ID_CONFLUENT && starts(*rest, ESCROW_STR("\0\0\0\0\0"));
    *rest = after(*rest, 1);
    if (mark == 1 && self->kind == ID_CONFLUENT)
        return take_id(rest, ID_GUID, sizeof id_out->bytes, id_out);
    return mark == 0 && take_id(rest, self->kind, is_long ? 8 : 4, id_out);
}

static str header(const struct unpacker *self, const struct escrow_record *record, const char *name)
{
    return record->headers.len ? self->host->header(record, (str){name, strlen(name)})
                               : ESCROW_NONE;
}

/* The ID is in a header, or else comes before the datum. */
static bool unframe(const struct unpacker *self, const struct escrow_record *record,
                    const struct side *side, struct framed *framed, struct schema_id *id_out)
{
    framed->type_name = header(self, record, side->protobuf_type);
    if ((framed->indexes = header(self, record, side->confluent)).ptr)
        return take_marked_id(self, &framed->indexes, id_out);
    str global = header(self, record, side->global_id),
        content = header(self, record, side->content_id);
    return take_id(&global, ID_GLOBAL, 8, id_out) || take_id(&content, ID_CONTENT, 8, id_out) ||
           take_marked_id(self, &framed->bytes, id_out);
}

/* Replaces `bytes` by their JSON. DROP when nothing names their schema. */
static int to_json(struct unpacker *self, const struct escrow_record *record,
                   const struct side *side, str *bytes, struct escrow_err *err)
{
    struct framed framed = {.bytes = *bytes};
    struct schema_id id;
    if (!unframe(self, record, side, &framed, &id))
        return ESCROW_DROP;
    if (self->kind == ID_CONFLUENT && id.kind >= ID_GLOBAL)
        return escrow_fail(
            err,
            "the %s has Apicurio's headers; let `registry.url` end with its own API, "
            "as the producer's does: /apis/registry/v2 or v3",
            side->name);
    if (id.kind == ID_CONFLUENT && !memcmp(id.bytes, "\0\0\0\0", id.len))
        return escrow_fail(
            err,
            "the %s: schema 0 does not exist; for Apicurio's IDs of 8 bytes, let "
            "`registry.url` end with /apis/registry/v2%s",
            side->name, side == &key_side ? "; for a key that is a number, set `key_format`" : "");
    if (escrow_str_is(header(self, record, side->encoding), "JSON"))
        return escrow_fail(err, "the %s is in Avro's JSON encoding; have the producer use BINARY",
                           side->name);
    const struct schema *schema;
    int verdict = registry_get(self->registry, id, &schema, err);
    if (verdict == ESCROW_WAIT)
        return verdict;
    str json = verdict == ESCROW_KEEP
                   ? schema_read(schema, side == &key_side ? &self->key : &self->value, framed, err)
                   : ESCROW_NONE;
    if (!json.ptr)
        return fail_in(err, "the %s", side->name);
    *bytes = json;
    return ESCROW_KEEP;
}

static int unpacker_unpack(void *instance, struct escrow_record *record, struct escrow_err *err)
{
    struct unpacker *self = instance;
    /* Keys of plain text are common beside such values. */
    int verdict = record->key.ptr && self->keys
                      ? to_json(self, record, &key_side, &record->key, err)
                      : ESCROW_DROP;
    if (verdict == ESCROW_FAIL || verdict == ESCROW_WAIT)
        return verdict;
    bool has_framed_key = verdict == ESCROW_KEEP;
    record->json_key |= has_framed_key;
    verdict =
        record->value.ptr ? to_json(self, record, &value_side, &record->value, err) : ESCROW_KEEP;
    /* A topic may have a schema for its keys alone. */
    if (verdict == ESCROW_DROP && has_framed_key &&
        starts(without_bom(record->value), ESCROW_STR("{")))
        return ESCROW_KEEP;
    if (verdict == ESCROW_DROP)
        return escrow_fail(err,
                           "the value does not start with a schema's ID; if the topic is plain "
                           "JSON, remove the flow's `registry`");
    return verdict;
}

static const struct escrow_option options[] = {
    {"url", ESCROW_OPT_STRING, ESCROW_REQUIRED | ESCROW_SECRET,
     .help = "The schema registry, as the producer names it."},
    {"use_id", ESCROW_OPT_STRING,
     .help = "With Apicurio's own API, the producer's `use-id`. By default `globalId` for v2, and "
             "`contentId` for v3.",
     .choices = "globalId|contentId"},
    {"user", ESCROW_OPT_STRING, .help = "User name for basic authentication."},
    {"password", ESCROW_OPT_STRING, ESCROW_SECRET, .help = "Password for basic authentication."},
    {"token", ESCROW_OPT_STRING, ESCROW_SECRET, .help = "A bearer token."},
    {"ca_file", ESCROW_OPT_PATH,
     .help = "Trust the certificates in this PEM file instead of the system's."},
    {"cert_file", ESCROW_OPT_PATH, .help = "A client certificate, in PEM."},
    {"key_file", ESCROW_OPT_PATH, .help = "Its private key, unless `cert_file` holds it."},
    {"keys", ESCROW_OPT_BOOL, .initial = "true",
     .help = "A key that starts with a schema's ID is read by it, unless the flow's `key_format` "
             "says otherwise."},
    {0},
};

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "registry",
    .summary = "Reads Avro, Protobuf and JSON Schema, with schemas from Confluent's or Apicurio's "
               "registry.",
    .options = options,
    .open = unpacker_open,
    .close = unpacker_close,
    .unpack = unpacker_unpack,
};
