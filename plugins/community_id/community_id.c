/* Version 1 of the Community ID flow hash. */
#include <netinet/in.h>
#include <strings.h>

#include "common/address.h"
#include "common/digest.h"
#include "common/java.h"
#include "common/path.h"

enum input {
    SOURCE_IP,
    DESTINATION_IP,
    SOURCE_PORT,
    DESTINATION_PORT,
    IANA_NUMBER,
    TRANSPORT,
    ICMP_TYPE,
    ICMP_CODE,
    INPUTS
};

#define FIELD_OPTION(name, field, what)                                                            \
    {name, ESCROW_OPT_STRING, .initial = "\"" field "\"", .help = "The field with " what "."}
#define OPENSEARCH_OPTION(name, same)                                                              \
    {name, ESCROW_OPT_STRING, .help = "OpenSearch's name for `" same "`."}

/* It starts with the inputs in their order, once by Elasticsearch's names and once by OpenSearch's.
 */
static const struct escrow_option options[] = {
    FIELD_OPTION("source_ip", "source.ip", "the source's address"),
    FIELD_OPTION("destination_ip", "destination.ip", "the destination's address"),
    FIELD_OPTION("source_port", "source.port", "the source's port"),
    FIELD_OPTION("destination_port", "destination.port", "the destination's port"),
    FIELD_OPTION("iana_number", "network.iana_number", "the protocol's number"),
    FIELD_OPTION("transport", "network.transport", "the protocol's name, if there is no number"),
    FIELD_OPTION("icmp_type", "icmp.type", "the ICMP type"),
    FIELD_OPTION("icmp_code", "icmp.code", "the ICMP code"),
    OPENSEARCH_OPTION("source_ip_field", "source_ip"),
    OPENSEARCH_OPTION("destination_ip_field", "destination_ip"),
    OPENSEARCH_OPTION("source_port_field", "source_port"),
    OPENSEARCH_OPTION("destination_port_field", "destination_port"),
    OPENSEARCH_OPTION("iana_protocol_number_field", "iana_number"),
    OPENSEARCH_OPTION("protocol_field", "transport"),
    OPENSEARCH_OPTION("icmp_type_field", "icmp_type"),
    OPENSEARCH_OPTION("icmp_code_field", "icmp_code"),
    {"target_field", ESCROW_OPT_STRING, .initial = "\"network.community_id\"",
     .help = "The field to write; with OpenSearch's names, `community_id` by default."},
    {"seed", ESCROW_OPT_INT, .initial = "0", .help = "From 0 to 65535."},
    {"ignore_missing", ESCROW_OPT_BOOL, .initial = "true",
     .help = "Do nothing when an address or the protocol is missing; with OpenSearch's names, "
             "false by default."},
    {0},
};

struct community {
    struct escrow_buf paths[INPUTS], target; /* an empty path is a field that is never there */
    unsigned seed;
    bool ignore_missing;
    bool as_opensearch; /* a port or ICMP value that is missing is not taken for 0 */
    struct digest digest;
    struct escrow_buf input, scratch;
};

struct flow {
    struct address addresses[2];
    int64_t protocol, ports[2];
    bool has_ports, one_way;
};

/* Absent for null too. */
static str value_of(const struct community *self, struct escrow_change *change, enum input input)
{
    str path = escrow_buf_str(&self->paths[input]);
    str value = path.len ? host->get(change, path) : ESCROW_NONE;
    return escrow_kind_of(value) > ESCROW_NULL ? value : ESCROW_NONE;
}

/* Like the other readers, it gives 1, 0 when something is missing, or -1. */
static int read_number(struct community *self, struct escrow_change *change, enum input input,
                       int64_t *number_out, struct escrow_err *err)
{
    str value = value_of(self, change, input);
    if (!value.ptr) {
        *number_out = 0;
        return !self->as_opensearch && (self->ignore_missing || input >= ICMP_TYPE);
    }
    str text = java_text_in(&self->scratch, value);
    if (escrow_kind_of(value) == ESCROW_NUMBER && ends_with(text, ".0"))
        text.len -= 2;
    if (java_parse_long(text, 10, number_out) && *number_out >= 0 && *number_out <= UINT16_MAX)
        return 1;
    return escrow_fail(err, "invalid %s [%s]", options[input].name, text.ptr);
}

static int read_protocol(struct community *self, struct escrow_change *change, int64_t *number_out,
                         struct escrow_err *err)
{
    static const struct {
        const char *name;
        int number;
    } names[] = {{"icmp", 1},   {"igmp", 2},       {"tcp", 6},     {"udp", 17},
                 {"gre", 47},   {"ipv6-icmp", 58}, {"icmpv6", 58}, {"icmp_v6", 58},
                 {"eigrp", 88}, {"ospf", 89},      {"pim", 103},   {"sctp", 132}};
    str value = value_of(self, change, IANA_NUMBER);
    if (!value.ptr && !(value = value_of(self, change, TRANSPORT)).ptr)
        return 0;
    str text = java_text_in(&self->scratch, value);
    if (java_parse_long(text, 10, number_out) && *number_out >= 0 && *number_out < 255)
        return 1;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(text.ptr, names[i].name) == 0) {
            *number_out = names[i].number;
            return 1;
        }
    return escrow_fail(err, "could not convert string [%s] to transport protocol", text.ptr);
}

/* The type of the message that answers this one, or that it answers; or -1. */
static int counterpart(int64_t protocol, int64_t type)
{
    static const uint8_t pairs[][3] = {{1, 8, 0},      {1, 13, 14},    {1, 15, 16},
                                       {1, 10, 9},     {1, 17, 18},    {58, 128, 129},
                                       {58, 133, 134}, {58, 135, 136}, {58, 130, 131},
                                       {58, 139, 140}, {58, 144, 145}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i][0] == protocol && (pairs[i][1] == type || pairs[i][2] == type))
            return pairs[i][1] + pairs[i][2] - (int)type;
    return -1;
}

static int read_flow(struct community *self, struct escrow_change *change, struct flow *flow,
                     struct escrow_err *err)
{
    str source = value_of(self, change, SOURCE_IP), target = value_of(self, change, DESTINATION_IP);
    if (!source.ptr || !target.ptr)
        return 0;
    if (address_from_value(source, &flow->addresses[0], err) < 0 ||
        address_from_value(target, &flow->addresses[1], err) < 0)
        return -1;
    int found = read_protocol(self, change, &flow->protocol, err);
    int64_t protocol = flow->protocol;
    bool icmp = protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6;
    flow->has_ports =
        icmp || protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP;
    if (found <= 0 || !flow->has_ports ||
        (found = read_number(self, change, icmp ? ICMP_TYPE : SOURCE_PORT, flow->ports, err)) <= 0)
        return found;
    if ((flow->ports[1] = counterpart(protocol, flow->ports[0])) >= 0)
        return 1;
    flow->one_way = icmp;
    return read_number(self, change, icmp ? ICMP_CODE : DESTINATION_PORT, &flow->ports[1], err);
}

static bool is_ordered(const struct flow *flow)
{
    uint8_t wide[2][16] = {0};
    for (int i = 0; i < 2; i++)
        memcpy(wide[i] + 16 - flow->addresses[i].len, flow->addresses[i].bytes,
               flow->addresses[i].len);
    int sign = memcmp(wide[0], wide[1], 16);
    return flow->one_way || sign < 0 || (sign == 0 && flow->ports[0] < flow->ports[1]);
}

static void add_word(struct escrow_buf *out, int64_t word)
{
    escrow_buf_add(out, (str){(const char[]){(char)(word >> 8), (char)word}, 2});
}

static int apply(void *instance, struct escrow_change *change, struct escrow_err *err)
{
    struct community *self = instance;
    struct flow flow = {0};
    int found = read_flow(self, change, &flow, err);
    if (found == 0 && !self->ignore_missing)
        return escrow_fail(err, "unable to construct flow from document");
    if (found <= 0)
        return found;
    int first = !is_ordered(&flow);
    self->input.len = self->scratch.len = 0;
    add_word(&self->input, self->seed);
    for (int i = 0; i < 2; i++)
        escrow_buf_add(&self->input, (str){(const char *)flow.addresses[first ^ i].bytes,
                                           flow.addresses[first ^ i].len});
    add_word(&self->input, flow.protocol << 8);
    for (int i = 0; flow.has_ports && i < 2; i++)
        add_word(&self->input, flow.ports[first ^ i]);
    add_text(&self->scratch, "\"1:");
    digest_add(&self->digest, escrow_buf_str(&self->input), &self->scratch);
    add_text(&self->scratch, "\"");
    return host->set(change, escrow_buf_str(&self->target), escrow_buf_str(&self->scratch), err);
}

static void close_community(void *instance)
{
    struct community *self = instance;
    for (int i = 0; i < INPUTS; i++)
        free(self->paths[i].ptr);
    digest_free(&self->digest);
    free(self->target.ptr);
    free(self->input.ptr);
    free(self->scratch.ptr);
    free(self);
}

static int read_options(struct community *self, const struct escrow_config *config,
                        struct escrow_err *err)
{
    const struct escrow_value *target = escrow_value_of(config, "target_field");
    const struct escrow_value *ignore_missing = escrow_value_of(config, "ignore_missing");
    int64_t seed = escrow_value_of(config, "seed")->number;
    if (seed < 0 || seed > UINT16_MAX)
        return escrow_fail(err, "seed: must be from 0 to 65535");
    self->seed = (unsigned)seed;
    bool opensearch = self->as_opensearch = config->values[INPUTS + SOURCE_IP].given;
    self->ignore_missing = ignore_missing->flag && (ignore_missing->given || !opensearch);
    for (int i = 0; i < INPUTS; i++) {
        int used = opensearch ? INPUTS + i : i, other = opensearch ? i : INPUTS + i;
        if (config->values[other].given)
            return escrow_fail(err, "\"%s\" goes with \"%s\"", options[other].name,
                               options[other - i].name);
        str name = config->values[used].text;
        if (name.len && path_from_name(&self->paths[i], name, false, err) < 0)
            return -1;
    }
    return path_from_name(&self->target,
                          opensearch && !target->given ? ESCROW_STR("community_id") : target->text,
                          true, err);
}

static int open_community(const struct escrow_host *table, const struct escrow_config *config,
                          void **self_out, struct escrow_err *err)
{
    struct community *self = *self_out = filter_new(table, sizeof *self);
    if (read_options(self, config, err) == 0 && digest_open(&self->digest, "SHA-1", err) == 0)
        return 0;
    close_community(self);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "community_id",
    .summary = "Computes the Community ID of a network flow.",
    .options = options,
    .open = open_community,
    .apply = apply,
    .close = close_community,
};
