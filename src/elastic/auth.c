#include "elastic/auth.h"

#include "base/clock.h"
#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"

enum {
    REREAD_MS = 1000,
    MAX_FILE_BYTES = 1 << 20,
    MAX_PARAMETERS = 64
};
enum {
    AWS_KEY,
    AWS_SECRET,
    AWS_TOKEN,
    BEARER,
    SECRET_COUNT
};

static const char *const aws_names[] = {"aws_access_key_id", "aws_secret_access_key",
                                        "aws_session_token"};
static const char *const aws_variables[] = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                                            "AWS_SESSION_TOKEN"};

struct auth {
    const struct conf_elastic *conf;
    char *secrets[SECRET_COUNT];
    int64_t reread_ms;
    struct log_limit complaints;
};

/* The file that AWS's own tools keep: [profile] and then name = value. */
static void read_profile(str text, const char *profile, str *found_out)
{
    for (bool inside = false; text.len;) {
        str line = str_trim(str_cut(&text, '\n'));
        if (str_starts(line, STR("["))) {
            line = str_after(line, 1);
            inside = str_is(str_trim(str_cut(&line, ']')), profile);
            continue;
        }
        str name = str_trim(str_cut(&line, '='));
        for (size_t i = 0; inside && i < COUNT_OF(aws_names); i++)
            if (str_is(name, aws_names[i]))
                found_out[i] = str_trim(line);
    }
}

static int check_secrets(const struct conf_elastic *conf, const str *found, struct escrow_err *err)
{
    for (int i = 0; i < SECRET_COUNT; i++)
        if (found[i].len &&
            (memchr(found[i].ptr, '\n', found[i].len) || memchr(found[i].ptr, '\r', found[i].len)))
            return err_set(err,
                           "the token or key has a line break in it; give it alone, on one line");
    if (conf->token_file && !found[BEARER].len)
        return err_set(err, "%s is empty", conf->token_file);
    if (!conf->aws_region || (found[AWS_KEY].len && found[AWS_SECRET].len))
        return 0;
    if (conf->aws_credentials_file)
        return err_set(err,
                       "%s has no profile [%s] with aws_access_key_id and aws_secret_access_key",
                       conf->aws_credentials_file, conf->aws_profile);
    return err_set(err, "elastic.aws_region needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in "
                        "the environment, or elastic.aws_credentials_file");
}

/* On failure the old secrets stay. */
static int read_secrets(struct auth *auth, struct escrow_err *err)
{
    const struct conf_elastic *conf = auth->conf;
    const char *path = conf->token_file ? conf->token_file : conf->aws_credentials_file;
    struct buf file = {0};
    str found[SECRET_COUNT] = {[BEARER] = str_of(conf->api_key ? conf->api_key : conf->token)};
    int result = path ? buf_add_file(&file, path, MAX_FILE_BYTES, err) : 0;
    str text = str_without_bom(buf_str(&file));
    if (conf->token_file)
        found[BEARER] = str_trim(text);
    else if (path)
        read_profile(text, conf->aws_profile, found);
    for (size_t i = 0; conf->aws_region && !path && i < COUNT_OF(aws_variables); i++)
        found[i] = str_of(getenv(aws_variables[i]));
    if (result == 0)
        result = check_secrets(conf, found, err);
    for (int i = 0; result == 0 && i < SECRET_COUNT; i++) {
        free(auth->secrets[i]);
        auth->secrets[i] = found[i].len ? mem_text(found[i]) : NULL;
    }
    auth->reread_ms = path ? clock_now_ms() + REREAD_MS : CLOCK_NEVER;
    buf_free(&file);
    return result;
}

struct auth *auth_open(const struct conf_elastic *conf, struct escrow_err *err)
{
    struct auth *auth = mem_zalloc(1, sizeof *auth);
    auth->conf = conf;
    if (read_secrets(auth, err) < 0)
        auth_close(&auth);
    return auth;
}

void auth_close(struct auth **auth)
{
    for (int i = 0; *auth && i < SECRET_COUNT; i++)
        free((*auth)->secrets[i]);
    free(*auth);
    *auth = NULL;
}

static int by_name(const void *a, const void *b)
{
    str x = *(const str *)a, y = *(const str *)b;
    x = str_cut(&x, '=');
    y = str_cut(&y, '=');
    int order = memcmp(x.ptr, y.ptr, x.len < y.len ? x.len : y.len);
    return order ? order : (x.len > y.len) - (x.len < y.len);
}

/* SigV4 signs a sorted and fully encoded query; libcurl before 8.3 signs it as it is given. */
static void make_query_canonical(struct buf *path)
{
    str parameters[MAX_PARAMETERS], query = buf_str(path);
    struct buf out = {0};
    size_t count = 0;
    buf_add(&out, str_cut(&query, '?'));
    while (query.len && count < MAX_PARAMETERS)
        parameters[count++] = str_cut(&query, '&');
    qsort(parameters, count, sizeof *parameters, by_name);
    for (size_t i = 0; i < count; i++) {
        buf_add_char(&out, i ? '&' : '?');
        buf_add(&out, str_cut(&parameters[i], '='));
        buf_add_char(&out, '=');
        for (const char *at = parameters[i].ptr; at < parameters[i].ptr + parameters[i].len; at++) {
            if (*at == '%')
                buf_add_char(&out, '%');
            else
                buf_add_url(&out, (str){at, 1});
        }
    }
    buf_free(path);
    *path = out;
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *start,
                                     const char *secret)
{
    char *line = secret ? mem_printf("%s %s", start, secret) : NULL;
    if (line)
        headers = curl_slist_append(headers, line);
    free(line);
    return headers;
}

struct curl_slist *auth_apply(struct auth *auth, CURL *easy, struct buf *path,
                              struct curl_slist *headers)
{
    const struct conf_elastic *conf = auth->conf;
    struct escrow_err err;
    if (clock_now_ms() >= auth->reread_ms && read_secrets(auth, &err) < 0)
        log_limited(&auth->complaints, "keeping the old credentials: %s", err.text);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, conf->cert_file);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, conf->key_file);
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, conf->key_password);
    curl_easy_setopt(easy, CURLOPT_USERNAME,
                     conf->aws_region ? auth->secrets[AWS_KEY] : conf->user);
    curl_easy_setopt(easy, CURLOPT_PASSWORD,
                     conf->aws_region ? auth->secrets[AWS_SECRET] : conf->password);
    if (conf->aws_region) {
        char *provider = mem_printf("aws:amz:%s:es", conf->aws_region);
        curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, provider);
        curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 0L); /* libcurl 8 will not sign with it */
        free(provider);
        make_query_canonical(path);
    }
    headers = add_header(headers, "x-amz-security-token:", auth->secrets[AWS_TOKEN]);
    return add_header(headers, conf->api_key ? "Authorization: ApiKey" : "Authorization: Bearer",
                      auth->secrets[BEARER]);
}
