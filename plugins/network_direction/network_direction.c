#include "common/address.h"
#include "common/java.h"
#include "common/path.h"
#include "common/template.h"

static const struct escrow_option options[] = {
    {"source_ip", ESCROW_OPT_STRING, .initial = "\"source.ip\"",
     .help = "The field with the source's address."},
    {"destination_ip", ESCROW_OPT_STRING, .initial = "\"destination.ip\"",
     .help = "The field with the destination's address."},
    {"target_field", ESCROW_OPT_STRING, .initial = "\"network.direction\"",
     .help = "The field to write."},
    {"internal_networks", ESCROW_OPT_STRINGS,
     .help = "Addresses, CIDR ranges or names such as private and loopback; templates."},
    {"internal_networks_field", ESCROW_OPT_STRING, .help = "Instead, a field with a list of them."},
    {"ignore_missing", ESCROW_OPT_BOOL, .initial = "true",
     .help = "Do nothing when a field is missing or null."},
    {0},
};

/* The first three are in the order of the options. */
enum {
    SOURCE,
    DESTINATION,
    TARGET,
    NETWORKS,
    PATHS
};

struct direction {
    struct escrow_buf paths[PATHS];
    struct template *networks;
    size_t count;
    bool ignore_missing;
    struct escrow_buf scratch;
};

enum trait {
    LOOPBACK = 1,
    UNSPECIFIED = 2,
    LINK_LOCAL = 4,
    MULTICAST = 8,
    INTERFACE_MULTICAST = 16,
    LINK_MULTICAST = 32,
    PRIVATE = 64,
    BROADCAST = 128
};

static unsigned traits_of(const struct address *address)
{
    static const uint8_t zeros[16];
    const uint8_t *b = address->bytes;
    unsigned unspecified = memcmp(b, zeros, address->len) == 0 ? UNSPECIFIED : 0;
    if (address->len == 16)
        return unspecified | (memcmp(b, zeros, 15) == 0 && b[15] == 1 ? LOOPBACK : 0) |
               (b[0] == 0xfe && (b[1] & 0xc0) == 0x80 ? LINK_LOCAL : 0) |
               (b[0] == 0xfd ? PRIVATE : 0) | (b[0] == 0xff ? MULTICAST : 0) |
               (b[0] == 0xff && (b[1] & 15) == 1 ? INTERFACE_MULTICAST : 0) |
               (b[0] == 0xff && (b[1] & 15) == 2 ? LINK_MULTICAST : 0);
    bool private = b[0] == 10 || (b[0] == 172 && b[1] >> 4 == 1) || (b[0] == 192 && b[1] == 168);
    return unspecified | (b[0] == 127 ? LOOPBACK : 0) |
           (b[0] == 169 && b[1] == 254 ? LINK_LOCAL : 0) | (private ? PRIVATE : 0) |
           (b[0] >> 4 == 14 ? MULTICAST : 0) |
           (b[0] == 224 && !b[1] && !b[2] ? LINK_MULTICAST : 0) |
           ((b[0] & b[1] & b[2] & b[3]) == 255 ? BROADCAST : 0);
}

static int is_in_range(const struct address *address, str network, struct escrow_err *err)
{
    const char *slash = memchr(network.ptr, '/', network.len), *end = network.ptr + network.len;
    struct address base;
    int64_t bits = 0;
    if (!address_parse(slice(network.ptr, slash ? slash : end), &base) ||
        (slash && !java_parse_long(slice(slash + 1, end), 10, &bits)) || bits < 0 ||
        bits > (int64_t)base.len * 8)
        return escrow_fail(err, "[%.*s] is no address, CIDR range or name of a network",
                           ESCROW_STR_ARG(network));
    size_t whole = slash ? (size_t)bits / 8 : base.len;
    return address->len == base.len && memcmp(address->bytes, base.bytes, whole) == 0 &&
           (bits % 8 == 0 || (address->bytes[whole] ^ base.bytes[whole]) >> (8 - bits % 8) == 0);
}

/* 1, 0, or -1 when the text names no network. */
static int is_in(const struct address *address, str network, struct escrow_err *err)
{
    static const struct {
        const char *name;
        bool lacks;
        unsigned traits;
    } names[] = {
        {"loopback", false, LOOPBACK},
        {"unspecified", false, UNSPECIFIED},
        {"link_local_unicast", false, LINK_LOCAL},
        {"multicast", false, MULTICAST},
        {"interface_local_multicast", false, INTERFACE_MULTICAST},
        {"link_local_multicast", false, LINK_MULTICAST},
        {"private", false, PRIVATE},
        {"unicast", true, ~(unsigned)PRIVATE},
        {"global_unicast", true, ~(unsigned)PRIVATE},
        {"public", true, ~(unsigned)MULTICAST},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (escrow_str_is(network, names[i].name))
            return !(traits_of(address) & names[i].traits) == names[i].lacks;
    return is_in_range(address, network, err);
}

static int is_internal(struct direction *self, str value, str list, struct escrow_change *change,
                       struct escrow_err *err)
{
    struct address address;
    struct escrow_scan scan = elements_of(list);
    int inside = address_from_value(value, &address, err);
    for (size_t i = 0; !inside && i < self->count; i++)
        inside = is_in(&address, template_render(&self->networks[i], change), err);
    for (str network; !inside && list.ptr && (network = next_element(&scan)).ptr;)
        inside = is_in(&address, java_text_in(&self->scratch, network), err);
    return inside;
}

static int apply(void *instance, struct escrow_change *change, struct escrow_err *err)
{
    static const char *const directions[2][2] = {{"\"external\"", "\"inbound\""},
                                                 {"\"outbound\"", "\"internal\""}};
    struct direction *self = instance;
    str values[PATHS] = {0};
    for (int i = 0; i < PATHS; i++) {
        if (i == TARGET || !self->paths[i].len)
            continue;
        values[i] = host->get(change, escrow_buf_str(&self->paths[i]));
        if (escrow_kind_of(values[i]) > ESCROW_NULL)
            continue;
        if (self->ignore_missing)
            return ESCROW_KEEP;
        return values[i].ptr
                   ? escrow_fail(err, "unable to calculate network direction from document")
                   : path_missing(change, escrow_buf_str(&self->paths[i]), err);
    }
    if (values[NETWORKS].ptr && escrow_kind_of(values[NETWORKS]) != ESCROW_ARRAY)
        return escrow_fail(err, "field [%.*s] is not a list",
                           ESCROW_STR_ARG(self->paths[NETWORKS]));
    int from = is_internal(self, values[SOURCE], values[NETWORKS], change, err);
    int to = from < 0 ? -1 : is_internal(self, values[DESTINATION], values[NETWORKS], change, err);
    if (to < 0)
        return ESCROW_FAIL;
    return host->set(change, escrow_buf_str(&self->paths[TARGET]), str_of(directions[from][to]),
                     err);
}

static void close_direction(void *instance)
{
    struct direction *self = instance;
    for (int i = 0; i < PATHS; i++)
        free(self->paths[i].ptr);
    for (size_t i = 0; i < self->count; i++)
        template_free(&self->networks[i]);
    free(self->networks);
    free(self->scratch.ptr);
    free(self);
}

static int read_options(struct direction *self, const struct escrow_config *config,
                        struct escrow_err *err)
{
    const struct escrow_value *networks = escrow_value_of(config, "internal_networks");
    str field = escrow_value_of(config, "internal_networks_field")->text;
    if (networks->given == (field.ptr != NULL))
        return escrow_fail(err, "give either \"internal_networks\" or \"internal_networks_field\"");
    self->ignore_missing = escrow_value_of(config, "ignore_missing")->flag;
    for (int i = 0; i < PATHS; i++) {
        str name = i == NETWORKS ? field : config->values[i].text;
        if (name.ptr && path_from_name(&self->paths[i], name, i == TARGET, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < networks->count; i++) {
        str network = networks->items[i];
        self->networks = filter_grow(self->networks, self->count++, sizeof *self->networks);
        if (template_parse(&self->networks[i], network, err) < 0 ||
            (!is_template(network) && is_in(&(struct address){.len = 4}, network, err) < 0))
            return -1;
    }
    return 0;
}

static int open_direction(const struct escrow_host *table, const struct escrow_config *config,
                          void **self_out, struct escrow_err *err)
{
    struct direction *self = *self_out = filter_new(table, sizeof *self);
    if (read_options(self, config, err) == 0)
        return 0;
    close_direction(self);
    return -1;
}

const struct escrow_plugin escrow_plugin = {
    ESCROW_PLUGIN_HEAD,
    .name = "network_direction",
    .summary = "Says whether traffic is inbound, outbound, internal or external.",
    .options = options,
    .open = open_direction,
    .apply = apply,
    .close = close_direction,
};
