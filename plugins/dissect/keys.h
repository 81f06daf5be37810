/* A dissect pattern: a prefix, then keys, each with the delimiter that ends its value. */
#ifndef DISSECT_KEYS_H
#define DISSECT_KEYS_H

#include "common/filter.h"

enum key_kind {
    KEY_PLAIN,
    KEY_APPEND, /* %{+a} and %{+a/2} */
    KEY_SKIP,   /* %{} and %{?a} */
    KEY_NAME,   /* %{*a}, whose value names a field, */
    KEY_VALUE   /* and %{&a}, whose value goes there */
};

struct key {
    enum key_kind kind;
    str name, delimiter;
    bool skips_padding; /* %{a->} */
    int64_t order;
    bool writes;            /* it is the first part of a field, or a KEY_NAME */
    const struct key *next; /* the next part, or the KEY_VALUE */
    struct escrow_buf path;
    str value; /* from the last match */
};

/* Zero it first, and free it after a failure too. */
struct keys {
    str prefix;
    struct key *items;
    size_t count;
};

/* Borrows `pattern`. */
int keys_parse(struct keys *keys, str pattern, struct escrow_err *err);
bool keys_match(struct keys *keys, str text);
void keys_free(struct keys *keys);

#endif
