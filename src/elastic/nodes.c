#include "elastic/nodes.h"

#include <curl/curl.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"

enum {
    REST_MS = 5000
};

static char *text_of(CURLU *parts)
{
    char *url = NULL;
    curl_url_get(parts, CURLUPART_URL, &url, 0);
    str base = str_of(url);
    while (base.len && base.ptr[base.len - 1] == '/')
        base.len--;
    char *text = mem_text(base);
    curl_free(url);
    return text;
}

static struct node *add(struct nodes *nodes, CURLU *parts)
{
    char *url = text_of(parts);
    for (size_t i = 0; i < nodes->count; i++) {
        if (strcmp(nodes->all[i]->url, url) == 0) {
            free(url);
            return nodes->all[i];
        }
    }
    curl_url_set(parts, CURLUPART_USER, NULL, 0);
    curl_url_set(parts, CURLUPART_PASSWORD, NULL, 0);
    struct node *node = mem_zalloc(1, sizeof *node);
    *node = (struct node){.number = nodes->count, .url = url, .name = text_of(parts)};
    nodes->all = mem_resize(nodes->all, nodes->count + 1, sizeof(struct node *));
    return nodes->all[nodes->count++] = node;
}

static int add_list(struct nodes *nodes, const struct conf_strings *urls, const char *key,
                    enum node_role role, struct escrow_err *err)
{
    for (size_t i = 0; i < urls->count; i++) {
        const char *url = urls->items[i];
        CURLU *parts = curl_url();
        bool usable =
            !strpbrk(url, "?#") && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK;
        if (usable)
            add(nodes, parts)->roles |= role;
        curl_url_cleanup(parts);
        if (!usable)
            return err_set(
                err, "elastic.%s[%zu] is not of the form http://host:port or https://host:port",
                key, i + 1);
    }
    return 0;
}

int nodes_open(struct nodes *nodes, const struct conf_elastic *conf, struct escrow_err *err)
{
    if (add_list(nodes, &conf->urls, "urls", NODE_POOL, err) < 0)
        return -1;
    return add_list(nodes, &conf->ingest_urls, "ingest_urls", NODE_INGEST, err);
}

void nodes_close(struct nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++) {
        free(nodes->all[i]->url);
        free(nodes->all[i]->name);
        free(nodes->all[i]);
    }
    free(nodes->all);
}

struct node *nodes_add(struct nodes *nodes, const char *address)
{
    const char *colon = strrchr(address, ':');
    if (!colon)
        return NULL;
    char *host = mem_text((str){address, (size_t)(colon - address)});
    CURLU *parts = curl_url();
    bool usable = !curl_url_set(parts, CURLUPART_URL, nodes->all[0]->url, 0) &&
                  !curl_url_set(parts, CURLUPART_HOST, host, 0) &&
                  !curl_url_set(parts, CURLUPART_PORT, colon + 1, 0);
    struct node *node = usable ? add(nodes, parts) : NULL;
    curl_url_cleanup(parts);
    free(host);
    return node;
}

void nodes_rest(struct node *node)
{
    node->rests_until_ms = clock_now_ms() + REST_MS;
}

bool nodes_is_resting(const struct node *node)
{
    return node->rests_until_ms > clock_now_ms();
}

struct node *nodes_pick(struct nodes *nodes, enum node_role role)
{
    struct node *best = NULL;
    for (size_t i = 0; i < nodes->count; i++) {
        struct node *node = nodes->all[(nodes->turn + i) % nodes->count];
        if (!(node->roles & role))
            continue;
        if (!best || node->rests_until_ms < best->rests_until_ms || !nodes_is_resting(node))
            best = node;
        if (!nodes_is_resting(node))
            break;
    }
    if (!best || (role != NODE_POOL && nodes_is_resting(best)))
        return NULL;
    nodes->turn = best->number + 1;
    return best;
}
