#include "avro/fetch.h"

#include <curl/curl.h>

enum {
    MAX_BYTES = 4 << 20, /* of all the answers for one schema */
    MAX_REFERENCES = 200,
};

struct fetch {
    const char *base;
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
    if (status == 404 && code >= 40401 && code <= 40403)
        return escrow_fail(err,
                           "the registry has no %s; check that `avro.url` names the registry "
                           "that the producer uses, then replay",
                           path);
    if (status == 401 || status == 403)
        return must_wait(err,
                         "it refuses the credentials (HTTP %ld); check `avro.user` and "
                         "`avro.password`, or `avro.token`",
                         status);
    return must_wait(err, "it answered HTTP %ld without a schema%s", status,
                     status < 500 && status != 429 ? "; check `avro.url`" : "");
}

/* With KEEP, *answer_out has a string `schema`. */
static int get(struct fetch *fetch, const char *path, json_t **answer_out, struct escrow_err *err)
{
    char *url;
    int base_len = (int)strlen(fetch->base);
    while (base_len && fetch->base[base_len - 1] == '/')
        base_len--;
    if (asprintf(&url, "%.*s/%s", base_len, fetch->base, path) < 0)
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
                         code == CURLE_PEER_FAILED_VERIFICATION ? "`avro.ca_file`"
                                                                : "the registry and `avro.url`");
    str text = escrow_buf_str(&fetch->answer);
    *answer_out = json_loadb(text.ptr, text.len, 0, NULL);
    if (status == 200 && json_is_string(json_object_get(*answer_out, "schema")))
        return ESCROW_KEEP;
    return judge_refusal(status, *answer_out, path, err);
}

static int add_part(struct fetch *fetch, const char *path, struct escrow_err *err);

static int add_reference(struct fetch *fetch, const json_t *reference, struct escrow_err *err)
{
    const char *subject = json_string_value(json_object_get(reference, "subject"));
    if (!subject)
        return escrow_fail(err, "one of its references has no subject");
    char *path, *escaped = must(curl_easy_escape(fetch->curl, subject, 0));
    /* Records outlive the versions that wrote them. */
    if (asprintf(&path, "subjects/%s/versions/%lld?deleted=true", escaped,
                 (long long)json_integer_value(json_object_get(reference, "version"))) < 0)
        abort();
    curl_free(escaped);
    int verdict = ESCROW_KEEP;
    if (!json_object_get(fetch->seen, path)) {
        json_object_set_new(fetch->seen, path, json_null());
        verdict = json_object_size(fetch->seen) > MAX_REFERENCES
                      ? escrow_fail(err, "it has more than %d references", MAX_REFERENCES)
                      : add_part(fetch, path, err);
    }
    free(path);
    return verdict;
}

static int add_answer(struct fetch *fetch, const json_t *answer, struct escrow_err *err)
{
    const char *type = json_string_value(json_object_get(answer, "schemaType"));
    if (type && strcmp(type, "AVRO") != 0)
        return escrow_fail(err, "it is %.20s, not Avro", type);
    const json_t *references = json_object_get(answer, "references");
    for (size_t i = 0; i < json_array_size(references); i++) {
        int verdict = add_reference(fetch, json_array_get(references, i), err);
        if (verdict != ESCROW_KEEP)
            return verdict;
    }
    json_error_t error;
    json_t *part = json_loads(json_string_value(json_object_get(answer, "schema")),
                              JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (!part)
        return escrow_fail(err, "it is not JSON: %s", error.text);
    json_array_append_new(fetch->parts, part);
    return ESCROW_KEEP;
}

static int add_part(struct fetch *fetch, const char *path, struct escrow_err *err)
{
    json_t *answer = NULL;
    int verdict = get(fetch, path, &answer, err);
    if (verdict == ESCROW_KEEP)
        verdict = add_answer(fetch, answer, err);
    json_decref(answer);
    return verdict;
}

int fetch_schema(CURL *curl, const struct fetch_settings *settings, const char *path,
                 atomic_bool *cancel, struct schema **schema_out, struct escrow_err *err)
{
    struct fetch fetch = {.base = settings->url,
                          .curl = curl,
                          .seen = must(json_object()),
                          .parts = must(json_array())};
    configure(&fetch, settings, cancel);
    int verdict = add_part(&fetch, path, err);
    *schema_out = verdict == ESCROW_KEEP ? schema_new(fetch.parts, err) : NULL;
    curl_easy_reset(curl); /* which keeps its connections */
    json_decref(fetch.seen);
    json_decref(fetch.parts);
    free(fetch.answer.ptr);
    return verdict == ESCROW_KEEP && !*schema_out ? ESCROW_FAIL : verdict;
}
