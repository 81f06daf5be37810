/* Checks a cluster's section as a whole, and turns a Cloud ID into its URL. */
#include <strings.h>

#include "base/base64.h"
#include "base/mem.h"
#include "conf/reader.h"

static struct reader *at(struct reader *reader, const struct conf_elastic *elastic, const char *key)
{
    reader->key.len = 0;
    buf_printf(&reader->key, "%s.%s", elastic->key, key);
    return reader;
}

/* NAME:base64(HOST[:PORT]$CLUSTER[:PORT]$KIBANA) */
static int decode_cloud_id(struct reader *reader, struct conf_elastic *elastic)
{
    const char *colon = strrchr(elastic->cloud_id, ':');
    struct buf parts = {0};
    char host[256] = "", cluster[256] = "";
    base64_decode(str_of(colon ? colon + 1 : elastic->cloud_id), &parts);
    int count = sscanf(buf_text(&parts), "%255[-A-Za-z0-9.:]$%255[-A-Za-z0-9:]", host, cluster);
    buf_free(&parts);
    if (count != 2)
        return reader_fail(at(reader, elastic, "cloud_id"),
                           "is not a Cloud ID; copy it whole from the deployment's page");
    const char *port = strchr(cluster, ':') ? strchr(cluster, ':') : strchr(host, ':');
    elastic->urls.items = mem_resize(elastic->urls.items, 1, sizeof(char *));
    elastic->urls.items[0] = mem_printf("https://%.*s.%.*s%s", (int)strcspn(cluster, ":"), cluster,
                                        (int)strcspn(host, ":"), host, port ? port : "");
    elastic->urls.count = 1;
    return 0;
}

static int check_credentials(struct reader *reader, const struct conf_elastic *elastic)
{
    const char *const keys[] = {"user", "api_key", "token", "token_file", "aws_region"};
    const char *const values[] = {elastic->user, elastic->api_key, elastic->token,
                                  elastic->token_file, elastic->aws_region};
    const char *first = NULL;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (values[i] && first)
            return reader_fail(at(reader, elastic, keys[i]), "give either this or `%s`, not both",
                               first);
        if (values[i])
            first = keys[i];
    }
    if (!elastic->user != !elastic->password)
        return reader_fail(at(reader, elastic, elastic->user ? "password" : "user"),
                           "is required: `user` and `password` go together");
    if (elastic->aws_credentials_file && !elastic->aws_region)
        return reader_fail(at(reader, elastic, "aws_region"),
                           "is required with `aws_credentials_file`");
    if (elastic->key_file && !elastic->cert_file)
        return reader_fail(at(reader, elastic, "cert_file"), "is required with `key_file`");
    return 0;
}

static int check_urls(struct reader *reader, const struct conf_elastic *elastic,
                      const struct conf_strings *urls, const char *key)
{
    for (size_t i = 0; i < urls->count; i++)
        if (strncasecmp(urls->items[i], "http://", 7) != 0 &&
            strncasecmp(urls->items[i], "https://", 8) != 0)
            return reader_fail(at(reader, elastic, key),
                               "URL %zu must start with http:// or https://", i + 1);
    return 0;
}

int cluster_check(struct reader *reader, struct conf_elastic *elastic, const json_t *table)
{
    elastic->settings = reader_hash(json_pack("[O?]", table));
    if (elastic->cloud_id && elastic->urls.count)
        return reader_fail(at(reader, elastic, "cloud_id"), "give either this or `urls`, not both");
    if (elastic->cloud_id && decode_cloud_id(reader, elastic) < 0)
        return -1;
    if (!elastic->urls.count)
        return reader_fail(at(reader, elastic, "urls"),
                           "is required: the cluster's nodes, as in { \"http://127.0.0.1:9200\" }");
    if (check_urls(reader, elastic, &elastic->urls, "urls") < 0 ||
        check_urls(reader, elastic, &elastic->ingest_urls, "ingest_urls") < 0)
        return -1;
    return check_credentials(reader, elastic);
}
