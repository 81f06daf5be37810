/* Elasticsearch's CIDR. */
#include <arpa/inet.h>

#include "painless/method.h"

enum {
    ADDRESS_BITS = 128,
    MAPPED_BITS = 96 /* before an IPv4 address within an IPv6 one */
};

struct network {
    unsigned char address[ADDRESS_BITS / 8];
    int64_t bits;
};

/* One address, as a network of its own. Gives whether it is IPv4. */
static bool read_address(struct pl_run *run, str text, struct network *out)
{
    char terminated[INET6_ADDRSTRLEN] = "";
    *out = (struct network){.address = {[10] = 0xff, 0xff}, .bits = ADDRESS_BITS};
    if (text.len < sizeof terminated && !memchr(text.ptr, '\0', text.len))
        memcpy(terminated, text.ptr, text.len);
    if (inet_pton(AF_INET, terminated, out->address + MAPPED_BITS / 8) == 1)
        return true;
    if (inet_pton(AF_INET6, terminated, out->address) != 1)
        pl_throw(run, PL_ILLEGAL_ARGUMENT, "'%.*s' is not an IP string literal.", STR_ARG(text));
    return false;
}

NATIVE(new_network)
{
    struct network *network = pl_alloc(run, sizeof *network);
    str text = value_text(args[0]), prefix = text, address = str_cut(&prefix, '/');
    int skipped = read_address(run, address, network) ? MAPPED_BITS : 0;
    if (address.len < text.len) {
        if (!pl_parse_integer(prefix, 10, 0, ADDRESS_BITS - skipped, &network->bits))
            pl_throw(run, PL_ILLEGAL_ARGUMENT, "Illegal prefix length in [%.*s]", STR_ARG(text));
        network->bits += skipped;
    }
    return pl_object(PL_CIDR, network);
}

NATIVE(contains)
{
    const struct network *network = args[0].object;
    struct network host;
    if (!args[1].len)
        return pl_bool(false);
    read_address(run, value_text(args[1]), &host);
    for (int bit = 0; bit < network->bits; bit++)
        if ((network->address[bit / 8] ^ host.address[bit / 8]) & 0x80 >> bit % 8)
            return pl_bool(false);
    return pl_bool(true);
}

const struct pl_method pl_network_methods[] = {
    OWNER(PL_CIDR),
    ROW("new(String)", new_network),
    ROW("boolean contains(String?)", contains),
    LAST_ROW,
};
