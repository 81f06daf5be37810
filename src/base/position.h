/*
 * Where a change comes from, and which of two changes of one document is the newer. Delivery,
 * takeover, replay and verify all ask here. docs/guarantees.md#order gives the reasons.
 */
#ifndef BASE_POSITION_H
#define BASE_POSITION_H

#include "base/table.h"

enum {
    /* A change that is sent this soon after its time, or after an ask, meets any later delete. */
    FRESH_MS = 15000,
    /* Of a change that was read from the side, in a source whose offsets do not repeat. */
    POSITION_NO_EPOCH = 0xffffff
};

struct position {
    uint32_t lane;    /* a partition, file or table, by any numbering */
    uint32_t epoch;   /* rises whenever the lane's offsets come to mean other records */
    uint32_t ordinal; /* among its record's changes */
    bool is_delete;
    int64_t offset;        /* -1: no record stands behind it, and it has no order */
    int64_t own_version;   /* record_own_version() */
    int64_t field_version; /* from the flow's version field; -1 without one */
    /* Of a delete that has none: the highest before it in its lane, if known. */
    int64_t field_before;
    uint64_t routing; /* position_routing(), where each routing is a place apart; or 0 */
};

static inline uint64_t position_routing(str routing)
{
    return routing.ptr ? hash_of(routing, 0).lo | 1 : 0;
}

/* Changes of one ID under two keys. Neither says anything of the other. */
static inline bool position_is_apart(const struct position *a, const struct position *b)
{
    return a->routing && b->routing && a->routing != b->routing;
}

/* Whether the two offsets can be compared. */
static inline bool position_same_log(const struct position *a, const struct position *b)
{
    return a->lane == b->lane && a->epoch == b->epoch && a->epoch != POSITION_NO_EPOCH &&
           a->offset >= 0 && b->offset >= 0 && !position_is_apart(a, b);
}

static inline bool position_same_change(const struct position *a, const struct position *b)
{
    return position_same_log(a, b) && a->offset == b->offset && a->ordinal == b->ordinal;
}

/*
 * Whether `a` is newer than `b`. `b_top` is the highest own version that the document has in b's
 * lane, where the caller knows it, or 0. It may be that neither is newer.
 *
 * With times 100 and then 50 in one lane, and 70 in another, the last changes are 50 and 70.
 * Neither is newer: 70 is not above the first lane's top of 100, and 50 is not above 70.
 */
static inline bool position_is_newer(const struct position *a, const struct position *b,
                                     int64_t b_top)
{
    bool by_field = a->field_version >= 0 && b->field_version >= 0;
    if (a->offset < 0 || b->offset < 0 || position_is_apart(a, b))
        return false;
    if (position_same_log(a, b)) {
        /* A version field may start again after a delete, so only writes go by it. */
        if (by_field && !a->is_delete && !b->is_delete && a->field_version != b->field_version)
            return a->field_version > b->field_version;
        return a->offset != b->offset ? a->offset > b->offset : a->ordinal > b->ordinal;
    }
    /* A delete's version is one above the write before it, so a write that ties came after. */
    if (by_field)
        return a->field_version != b->field_version ? a->field_version > b->field_version
                                                    : b->is_delete && !a->is_delete;
    return a->own_version > b->own_version && a->own_version > b_top &&
           (a->field_version < 0 || a->field_version >= b->field_before);
}

#endif
