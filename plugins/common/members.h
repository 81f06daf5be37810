/* The members of JSON objects: sorting them, and making each name occur once. Values keep their
 * bytes. */
#ifndef COMMON_MEMBERS_H
#define COMMON_MEMBERS_H

#include "common/filter.h"

struct member {
    size_t order;
    size_t name_at, name_len; /* in `names` */
    str quoted, value;
    str replaced; /* the value that the name had before, or absent */
};

/* A zeroed one is empty. */
struct members {
    struct member *items;
    size_t count;
    struct escrow_buf names; /* unescaped */
};

/* Adds those of an object, which it borrows. */
void members_gather(struct members *members, str object);
/* By name, in Java's order; those of one name stay in theirs. */
void members_sort(struct members *members);
str members_name(const struct members *members, size_t index);
void members_free(struct members *members);

/* False only if it is sure that no object in the value has a name twice. */
bool members_may_repeat(str value, struct escrow_buf *scratch);
/* Appends `value` with the last of each repeated name, at any depth. Gives one such name or absent.
 */
str members_unique(str value, struct escrow_buf *out);
/* Appends the object `base` with the members of `over`; with `deep`, objects in both are merged. */
void members_merge(str base, str over, bool deep, struct escrow_buf *out);

#endif
