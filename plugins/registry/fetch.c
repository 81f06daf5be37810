#include "registry/fetch.h"

#include <curl/curl.h>

enum {
    MAX_BYTES = 4 << 20, /* of all the answers for one schema */
    MAX_REFERENCES = 200,
};

struct fetch {
    const char *base;
    bool is_apicurio;
    enum language language;
    CURL *curl;
    struct escrow_buf answer;
    size_t bytes;
    json_t *seen;  /* an object whose keys are the references' paths */
    json_t *parts; /* for schema_new() */
};

#define must_wait(...) (escrow_say(__VA_ARGS__), ESCROW_WAIT)

static size_t on_data(char *bytes, size_t one, size_t count, void *arg)
{
    struct fetch *fetch = arg;
    (void)one;
    if ((fetch->bytes += count) > MAX_BYTES)
        return 0;
    escrow_buf_add(&fetch->answer, (str){bytes, count});
    return count;
}

static int on_progress(void *cancel, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    return atomic_load((atomic_bool *)cancel);
}

static void configure(struct fetch *fetch, const struct fetch_settings *settings,
                      atomic_bool *cancel)
{
    CURL *curl = fetch->curl;
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, settings->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, fetch);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, cancel);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, settings->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, settings->key_file);
    if (settings->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, settings->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    if (settings->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings->token);
    } else if (settings->user) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, settings->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, settings->password);
    }
}

/* A 404 from a proxy, or for a wrong `url`, says nothing about the schema. */
static int judge_refusal(long status, const json_t *answer, const char *path,
                         struct escrow_err *err)
{
    json_int_t code = json_integer_value(json_object_get(answer, "error_code"));
    const char *name = json_string_value(json_object_get(answer, "name")); /* Apicurio's */
    if (status == 404 &&
        ((code >= 40401 && code <= 40403) ||
         (name && strstr(name, "NotFound") && strcmp(name, "NotFoundException") != 0)))
        return escrow_fail(err,
                           "the registry has no %s; check that `registry.url` names the registry "
                           "that the producer uses, then replay",
                           path);
    if (status == 401 || status == 403)
        return must_wait(err,
                         "it refuses the credentials (HTTP %ld); check `registry.user` and "
                         "`registry.password`, or `registry.token`",
                         status);
    return must_wait(err, "it answered HTTP %ld without a schema%s", status,
                     status < 500 && status != 429 ? "; check `registry.url`" : "");
}

/* With KEEP, fetch->answer has the body, and *answer_out its JSON or NULL. */
static int get(struct fetch *fetch, const char *path, const char *suffix, json_t **answer_out,
               struct escrow_err *err)
{
    char *url;
    int base_len = (int)strlen(fetch->base);
    while (base_len && fetch->base[base_len - 1] == '/')
        base_len--;
    if (asprintf(&url, "%.*s/%s%s", base_len, fetch->base, path, suffix) < 0)
        abort();
    fetch->answer.len = 0;
    curl_easy_setopt(fetch->curl, CURLOPT_URL, url);
    free(url);
    CURLcode code = curl_easy_perform(fetch->curl);
    long status = 0;
    curl_easy_getinfo(fetch->curl, CURLINFO_RESPONSE_CODE, &status);
    if (fetch->bytes > MAX_BYTES && status == 200)
        return escrow_fail(err, "it takes more than %d MiB", MAX_BYTES >> 20);
    if (code != CURLE_OK)
        return must_wait(err, "%s; check %s", curl_easy_strerror(code),
                         code == CURLE_PEER_FAILED_VERIFICATION
                             ? "`registry.ca_file`"
                             : "the registry and `registry.url`");
    str text = without_bom(escrow_buf_str(&fetch->answer));
    /* A JSON Schema may have bounds that no integer holds. */
    *answer_out = json_loadb(text.ptr, text.len,
                             JSON_DECODE_ANY | JSON_ALLOW_NUL |
                                 (fetch->is_apicurio ? JSON_DECODE_INT_AS_REAL : 0),
                             NULL);
    return status == 200 ? ESCROW_KEEP : judge_refusal(status, *answer_out, path, err);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int ask_confluent(struct fetch *fetch, const char *path, json_t *part,
                         struct escrow_err *err)
{
    json_t *answer = NULL;
    int verdict = get(fetch, path, "", &answer, err);
    if (verdict == ESCROW_KEEP && !text_at(answer, "schema"))
        verdict = judge_refusal(200, NULL, path, err);
    json_object_set(part, "text", json_object_get(answer, "schema"));
    json_object_set(part, "references", json_object_get(answer, "references"));
    json_object_set(part, "type", json_object_get(answer, "schemaType"));
    json_decref(answer);
    return verdict;
}

/* By a content's ID, Apicurio 2 does not say what language it is in. */
static const char *language_of(const json_t *json)
{
    static const char *const marks[] = {"$schema", "$id",   "$ref",  "properties",
                                        "oneOf",   "anyOf", "allOf", "additionalProperties"};
    if (!json)
        return "PROTOBUF";
    str type = str_of(text_at(json, "type"));
    bool is_json = str_is(type, "object") || str_is(type, "integer") || str_is(type, "number") ||
                   (json_is_object(json) && !type.ptr);
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (json_object_get(json, marks[i]) && !json_object_get(json, "fields"))
            return "JSON";
    return is_json ? "JSON" : "AVRO";
}

/* Apicurio 3 has a version's text at a path of its own. */
static int ask_apicurio(struct fetch *fetch, const char *path, json_t *part, struct escrow_err *err)
{
    json_t *content = NULL, *references = NULL;
    bool is_apart = strstr(fetch->base, "/registry/v3") && !strncmp(path, "groups/", 7);
    int verdict = get(fetch, path, is_apart ? "/content" : "", &content, err);
    if (verdict == ESCROW_KEEP) {
        str text = escrow_buf_str(&fetch->answer);
        json_object_set_new(part, "text", json_stringn_nocheck(text.ptr, text.len));
        json_object_set_new(part, "type", json_string(language_of(content)));
        verdict = get(fetch, path, "/references", &references, err);
    }
    if (verdict == ESCROW_KEEP && !json_is_array(references))
        verdict = judge_refusal(200, NULL, path, err);
    json_object_set_new(part, "references", references);
    json_decref(content);
    return verdict;
}

static void put_escaped(const struct fetch *fetch, const char *text, struct escrow_buf *path)
{
    char *escaped = must(curl_easy_escape(fetch->curl, text, 0));
    put(path, escaped);
    curl_free(escaped);
}

/* False if the reference lacks a part. The path is terminated. */
static bool put_path(const struct fetch *fetch, const json_t *reference, struct escrow_buf *path)
{
    const char *subject = text_at(reference, fetch->is_apicurio ? "artifactId" : "subject");
    const char *group = text_at(reference, "groupId"), *version = text_at(reference, "version");
    char number[24];
    snprintf(number, sizeof number, "%lld",
             (long long)json_integer_value(json_object_get(reference, "version")));
    if (!subject)
        return false;
    if (fetch->is_apicurio) {
        put(path, "groups/");
        put_escaped(fetch, group ? group : "default", path);
    }
    put(path, fetch->is_apicurio ? "/artifacts/" : "subjects/");
    put_escaped(fetch, subject, path);
    put(path, "/versions/");
    put_escaped(fetch, version ? version : number, path);
    /* Records outlive the versions that wrote them. */
    put(path, fetch->is_apicurio ? "" : "?deleted=true");
    escrow_buf_add_char(path, '\0');
    return true;
}

static int add_part(struct fetch *fetch, const char *path, const char *name,
                    struct escrow_err *err);

static int add_reference(struct fetch *fetch, const json_t *reference, struct escrow_err *err)
{
    struct escrow_buf path = {0};
    const char *name = text_at(reference, "name");
    int verdict = ESCROW_KEEP;
    if (!put_path(fetch, reference, &path)) {
        verdict = escrow_fail(err, "one of its references has no subject");
    } else if (!json_object_get(fetch->seen, path.ptr)) {
        json_object_set_new(fetch->seen, path.ptr, json_null());
        verdict = json_object_size(fetch->seen) > MAX_REFERENCES
                      ? escrow_fail(err, "it has more than %d references", MAX_REFERENCES)
                      : add_part(fetch, path.ptr, name ? name : "", err);
    }
    free(path.ptr);
    return verdict;
}

static int read_language(struct fetch *fetch, const char *type, struct escrow_err *err)
{
    static const char *const names[] = {
        [LANGUAGE_AVRO] = "AVRO", [LANGUAGE_PROTOBUF] = "PROTOBUF", [LANGUAGE_JSON] = "JSON"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(type ? type : "AVRO", names[i]) == 0) {
            fetch->language = (enum language)i;
            return ESCROW_KEEP;
        }
    return escrow_fail(err, "it is %.20s, not Avro, Protobuf or JSON Schema", type);
}

/* The schema itself is added last, so its language is the one that stays. */
static int add_part(struct fetch *fetch, const char *path, const char *name, struct escrow_err *err)
{
    json_t *part = must(json_pack("{ss}", "name", name));
    int verdict = (fetch->is_apicurio ? ask_apicurio : ask_confluent)(fetch, path, part, err);
    const json_t *references = json_object_get(part, "references");
    for (size_t i = 0; verdict == ESCROW_KEEP && i < json_array_size(references); i++)
        verdict = add_reference(fetch, json_array_get(references, i), err);
    json_array_append_new(fetch->parts, part);
    return verdict == ESCROW_KEEP ? read_language(fetch, text_at(part, "type"), err) : verdict;
}

int fetch_schema(CURL *curl, const struct fetch_settings *settings, const char *path,
                 atomic_bool *cancel, struct schema **schema_out, struct escrow_err *err)
{
    struct fetch fetch = {.base = settings->url,
                          .is_apicurio = settings->is_apicurio,
                          .curl = curl,
                          .seen = must(json_object()),
                          .parts = must(json_array())};
    configure(&fetch, settings, cancel);
    int verdict = add_part(&fetch, path, "", err);
    *schema_out = verdict == ESCROW_KEEP
                      ? schema_new(settings->host, fetch.language, fetch.parts, err)
                      : NULL;
    curl_easy_reset(curl); /* which keeps its connections */
    json_decref(fetch.seen);
    json_decref(fetch.parts);
    free(fetch.answer.ptr);
    return verdict == ESCROW_KEEP && !*schema_out ? ESCROW_FAIL : verdict;
}
