/* What one side knows of one document, in a form that travels through a join. */
#ifndef VERIFY_VIEW_H
#define VERIFY_VIEW_H

#include "base/table.h"
#include "verify/scan/join.h"

#define VIEW_ANY_VERSION INT64_MIN      /* versions say nothing here */
#define VIEW_NO_VERSION (INT64_MIN + 1) /* a NULL, or a field that is absent */

#define VIEW_LEAST_TIMED (INT64_C(1) << 40) /* the own version of a record that has a time */

enum view_flag {
    VIEW_GONE = 1,      /* deleted */
    VIEW_UNKNOWN = 2,   /* never heard of */
    VIEW_FAILED = 4,    /* its change cannot be decoded or filtered */
    VIEW_PARTIAL = 8,   /* its change lacks unchanged columns */
    VIEW_DOUBTFUL = 16, /* only a closer look can show that it is right */
    VIEW_BY_FIELD = 32, /* the version is from the flow's version field */
    VIEW_MENDED = 64,
    VIEW_PLACED = 128,  /* it has a lane, an offset and an own version */
    VIEW_STAMPED = 256, /* it has a concrete index, a shard, a sequence number and a term */
    VIEW_DIGEST = 512,
};

struct view {
    uint32_t flags;
    uint32_t lane, concrete, shard; /* numbers within one run */
    int64_t version, offset, own_version, seq_no, term;
    struct hash digest;
    str routing;
};

/* A plain view, a version alone, takes no bytes. Fills the entry's version and extra. */
void view_pack(const struct view *view, struct buf *scratch, struct join_entry *entry);
/* A NULL entry gives VIEW_UNKNOWN. The routing points into the entry. */
void view_unpack(const struct join_entry *entry, struct view *view_out);
/* Replaces a view that owns its routing. */
void view_keep(struct view *kept, const struct view *view);
/* Whether change `a` comes after change `b` of the same document, or is that change. */
bool view_follow(const struct view *a, const struct view *b);
/* The same for a join. */
bool view_replace(const struct join_entry *later, const struct join_entry *earlier);
/* Whether the stored document is certainly the wanted one. */
bool view_agree(const struct view *wanted, const struct view *stored);

static inline bool view_present(const struct view *view)
{
    return !(view->flags & (VIEW_GONE | VIEW_UNKNOWN));
}

static inline bool view_same_place(const struct view *a, const struct view *b)
{
    return a->flags & b->flags & VIEW_PLACED && a->lane == b->lane && a->offset == b->offset;
}

#endif
