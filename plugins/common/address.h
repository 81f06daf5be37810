/* IP addresses, read as the cluster reads them. */
#ifndef COMMON_ADDRESS_H
#define COMMON_ADDRESS_H

#include "common/filter.h"

struct address {
    uint8_t bytes[16];
    size_t len; /* 4 or 16 */
};

/* A zone such as %eth0 is ignored, and ::ffff:1.2.3.4 is an IPv4 address. */
bool address_parse(str text, struct address *address_out);
/* The same for a field's value; it fails with the cluster's message. */
int address_from_value(str value, struct address *address_out, struct escrow_err *err);

#endif
