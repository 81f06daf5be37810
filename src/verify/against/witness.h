/* Each file of this folder but judge.c and database.c is one thing that an index can be compared
 * against. */
#ifndef VERIFY_WITNESS_H
#define VERIFY_WITNESS_H

#include "verify/suspect/suspects.h"

struct witness {
    int (*find)(struct check *check, struct escrow_err *err);
    /* Before and after the suspects are first looked up in the index. */
    int (*before)(struct check *check, struct batch *batch, struct escrow_err *err);
    int (*after)(struct check *check, struct batch *batch, struct escrow_err *err);
    /* The suspect's copies have not changed since that look. */
    int (*judge)(struct check *check, struct batch *batch, struct suspect *suspect,
                 struct escrow_err *err);
    /* These two may be NULL. The first takes the version and digest from a hit's _source. */
    void (*read_source)(const struct check *check, str source, struct view *view);
    void (*close)(struct check *check);
};

extern const struct witness witness_ledger, witness_source, witness_query, witness_list,
    witness_gaps;

#endif
