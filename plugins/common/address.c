#include "common/address.h"

#include <arpa/inet.h>

bool address_parse(str text, struct address *address_out)
{
    char copy[INET6_ADDRSTRLEN];
    bool six = memchr(text.ptr, ':', text.len);
    const char *zone = six ? memchr(text.ptr, '%', text.len) : NULL;
    if (zone)
        text = slice(text.ptr, zone);
    if (text.len >= sizeof copy || memchr(text.ptr, '\0', text.len))
        return false;
    memcpy(copy, text.ptr, text.len);
    copy[text.len] = '\0';
    address_out->len = six ? 16 : 4;
    if (inet_pton(six ? AF_INET6 : AF_INET, copy, address_out->bytes) != 1)
        return false;
    if (six && memcmp(address_out->bytes, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12) == 0) {
        memcpy(address_out->bytes, address_out->bytes + 12, 4);
        address_out->len = 4;
    }
    return true;
}

int address_from_value(str value, struct address *address_out, struct escrow_err *err)
{
    struct escrow_buf scratch = {0};
    bool is_string = escrow_kind_of(value) == ESCROW_STRING;
    str text = is_string ? string_text(value, &scratch) : value;
    int result =
        is_string && address_parse(text, address_out)
            ? 0
            : escrow_fail(err, "'%.*s' is not an IP string literal.", ESCROW_STR_ARG(text));
    free(scratch.ptr);
    return result;
}
