#include "elastic/discover.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/err.h"
#include "base/mem.h"
#include "elastic/survey.h"

struct network {
    unsigned char bytes[16];
    int family;
    long bits;
};

/* -1 unless the text is only digits, and no more than `most`. */
static long number_up_to(const char *text, long most)
{
    long number = *text && !text[strspn(text, "0123456789")] ? strtol(text, NULL, 10) : -1;
    return number <= most ? number : -1;
}

/* An address, in brackets or not, with or without /BITS. */
static bool parse_network(str text, struct network *network)
{
    char *copy = mem_text(text), *address = copy, *end = copy + strcspn(copy, "/");
    network->family = strchr(copy, ':') ? AF_INET6 : AF_INET;
    long most = network->family == AF_INET ? 32 : 128;
    network->bits = *end ? number_up_to(end + 1, most) : most;
    if (network->family == AF_INET6 && *copy == '[' && end[-1] == ']') {
        address++;
        end--;
    }
    *end = '\0';
    bool valid = network->bits >= 0 && inet_pton(network->family, address, network->bytes) == 1;
    free(copy);
    return valid;
}

static bool contains(const struct network *network, const struct network *address)
{
    bool same = network->family == address->family;
    for (long bit = 0; same && bit < network->bits; bit++)
        same = !((network->bytes[bit / 8] ^ address->bytes[bit / 8]) & 0x80 >> bit % 8);
    return same;
}

static bool is_name(str text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._";
    return text.len && strspn(text.ptr, allowed) >= text.len;
}

static bool name_matches(const char *pattern, str name)
{
    str suffix = str_of(pattern + (pattern[0] == '*'));
    bool fits = pattern[0] == '*' ? name.len > suffix.len : name.len == suffix.len;
    return fits && is_name(name) &&
           strncasecmp(name.ptr + name.len - suffix.len, suffix.ptr, suffix.len) == 0;
}

int discover_check_allowed(const struct conf_strings *allowed, struct escrow_err *err)
{
    for (size_t i = 0; i < allowed->count; i++) {
        struct network network;
        str text = str_of(allowed->items[i]);
        if (!parse_network(text, &network) &&
            !is_name(str_starts(text, STR("*.")) ? str_after(text, 2) : text))
            return err_set(
                err, "elastic.discover: \"%s\" is no host name, *.domain, address or CIDR network",
                text.ptr);
    }
    return 0;
}

bool discover_allows(const struct conf_strings *allowed, const char *published,
                     struct buf *address_out)
{
    const char *slash = strchr(published, '/'), *ip = slash ? slash + 1 : published,
               *port = strrchr(ip, ':');
    str name = {published, slash ? (size_t)(slash - published) : 0};
    struct network address, network;
    /* What is checked must be all that goes into the URL. */
    if (!port || strchr(ip, '/') || number_up_to(port + 1, UINT16_MAX) <= 0 ||
        !parse_network((str){ip, (size_t)(port - ip)}, &address) ||
        (address.family == AF_INET6 && *ip != '['))
        return false;
    /* By name where that is allowed, since a certificate is likelier to have it. */
    for (size_t i = 0; i < allowed->count; i++) {
        if (name_matches(allowed->items[i], name)) {
            buf_printf(address_out, "%.*s%s", STR_ARG(name), port);
            return true;
        }
    }
    for (size_t i = 0; i < allowed->count; i++) {
        if (parse_network(str_of(allowed->items[i]), &network) && contains(&network, &address)) {
            buf_add(address_out, str_of(ip));
            return true;
        }
    }
    return false;
}

static json_t *answer_of(const struct search *search)
{
    return json_loadb(search->answer.ptr, search->answer.len, 0, NULL);
}

static bool has_role(const json_t *node, const char *wanted)
{
    size_t i;
    const json_t *role;
    json_array_foreach(json_object_get(node, "roles"), i, role)
    {
        if (str_is(str_of(json_string_value(role)), wanted))
            return true;
    }
    return false;
}

json_t *discover_nodes(struct search *search, size_t *others_out, struct escrow_err *err)
{
    if (search_call(search, "GET", NULL, STR_ABSENT, err,
                    "/_nodes/http?filter_path=nodes.*.roles,nodes.*.http.publish_address") < 0)
        return NULL;
    json_t *answer = answer_of(search), *nodes = json_object(), *node;
    struct buf address = {0};
    const char *id, *published;
    *others_out = 0;
    json_object_foreach(json_object_get(answer, "nodes"), id, node)
    {
        address.len = 0;
        if (json_unpack(node, "{s:{s:s}}", "http", "publish_address", &published) == 0 &&
            discover_allows(&search->conf->discover, published, &address))
            json_object_set_new(nodes, id,
                                json_pack("{s:s, s:b}", "address", buf_text(&address), "ingests",
                                          has_role(node, "ingest")));
        else
            ++*others_out;
    }
    buf_free(&address);
    json_decref(answer);
    return nodes;
}

static int list_primaries(struct search *search, const struct concrete *concrete, json_t *primaries,
                          struct escrow_err *err)
{
    if (search_call(search, "GET", concrete->name, STR_ABSENT, err,
                    "/_search_shards?filter_path=shards") < 0)
        return -1;
    json_t *answer = answer_of(search), *copies, *copy;
    size_t i, j;
    for (i = 0; i < concrete->route.shards; i++)
        json_array_append_new(primaries, json_null());
    json_array_foreach(json_object_get(answer, "shards"), i, copies)
    {
        json_array_foreach(copies, j, copy)
        {
            if (json_is_true(json_object_get(copy, "primary")))
                json_array_set(primaries,
                               (size_t)json_integer_value(json_object_get(copy, "shard")),
                               json_object_get(copy, "node"));
        }
    }
    json_decref(answer);
    return 0;
}

json_t *discover_primaries(struct search *search, const char *index, struct route *route,
                           struct escrow_err *err)
{
    struct survey survey = {0};
    json_t *primaries = json_array();
    int result = survey_take(search, index, &survey, err);
    /* Of several, a data stream or rollover alias writes to the last. */
    struct concrete *concrete = NULL;
    for (size_t i = 0; result == 0 && i < survey.count; i++)
        if (!concrete || strcmp(survey.concretes[i].name, concrete->name) > 0)
            concrete = &survey.concretes[i];
    if (concrete && concrete->routed_by_key && !survey.routing) {
        result =
            concrete->route.shards == route->shards ? 1 : survey_learn_route(search, concrete, err);
        if (result > 0 && concrete->route.shards != route->shards)
            *route = concrete->route;
        if (result > 0)
            result = list_primaries(search, concrete, primaries, err);
    }
    survey_clear(&survey);
    if (result >= 0)
        return primaries;
    json_decref(primaries);
    return NULL;
}
