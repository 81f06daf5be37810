/* Splits a URI as java.net.URI does, or where that refuses it, as java.net.URL does. */
#ifndef URI_PARTS_URI_H
#define URI_PARTS_URI_H

#include "common/filter.h"

/* Parts of the text; absent when it has none. */
struct uri {
    str scheme, user_info, host, path, query, fragment;
    int64_t port; /* or -1 */
    bool strict;  /* it is a URI, whose parts are to be percent-decoded */
};

bool uri_parse(str text, struct uri *uri_out);

#endif
