/* What Debezium sends in place of a large column that did not change, in each column type's form.
 */
#ifndef DEBEZIUM_PLACEHOLDER_H
#define DEBEZIUM_PLACEHOLDER_H

#include "cdc/text.h"

/* A zeroed one has no forms. */
struct placeholders {
    struct escrow_buf *forms; /* compact JSON values */
    size_t count, shortest;
    bool second[256]; /* the bytes that can follow a form's opening quote or bracket */
};

/* Debezium's default, and those in `option`. */
void placeholders_open(struct placeholders *set, const struct escrow_host *host,
                       const struct escrow_value *option);
void placeholders_close(struct placeholders *set);
bool placeholders_search(const struct placeholders *set, str value);

static inline bool is_placeholder(const struct placeholders *set, str value)
{
    if (value.len < set->shortest)
        return false;
    unsigned char second = (unsigned char)value.ptr[1];
    return (set->second[second] || (second <= ' ' && value.ptr[0] != '"')) &&
           placeholders_search(set, value);
}

#endif
