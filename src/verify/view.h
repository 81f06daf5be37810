/* What one side knows of one document, in a form that travels through a join. */
#ifndef VERIFY_VIEW_H
#define VERIFY_VIEW_H

#include "base/table.h"
#include "outcome/truncates.h"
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
    VIEW_EITHER = 1024,    /* an equal version is as good as an equal digest */
    VIEW_SPANS = 2048,     /* its ID has changes in several lanes */
    VIEW_RECALLED = 4096,  /* it is an ack, in place of a record that retention has removed */
    VIEW_UNSURE = 8192,    /* the same, but records after it may have gone unread */
    VIEW_OLD_LOG = 16384,  /* an ack whose offset is of a log that has been cut or replaced since */
    VIEW_FROM_ROW = 32768, /* an ack of a repair from the database */
    VIEW_TRUNCATED = 65536,    /* with VIEW_GONE: why */
    VIEW_OWN_ROUTING = 131072, /* changes of its ID under other routings say nothing of it */
};

struct view {
    uint32_t flags;
    uint32_t lane, concrete, shard; /* numbers within one run */
    uint32_t table;                 /* map_table() */
    int64_t top; /* the highest view_rank() of its ID's changes; one more after a tie */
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
struct position view_position(const struct view *view);
/* What orders it among the changes of other lanes. */
int64_t view_rank(const struct view *view);
/* Whether change `a` comes after change `b` of the same document and lane, or is that change. */
bool view_follows(const struct view *a, const struct view *b, const struct truncates *truncates);
/*
 * For a join: whether the later change stands for the ID in place of the earlier. What is left is
 * the last change of the lane that has the highest own version, than which none is newer.
 */
bool view_merge(const struct join_entry *later, const struct join_entry *earlier,
                const struct truncates *truncates);

static inline bool view_is_apart(const struct view *a, const struct view *b)
{
    return a->flags & b->flags & VIEW_OWN_ROUTING && !str_equal(a->routing, b->routing);
}

/* Whether another lane's last change may be as right as this one. */
static inline bool view_is_contested(const struct view *view)
{
    return view->flags & VIEW_SPANS && view_rank(view) < view->top;
}

/* Whether the stored document is certainly the wanted one. */
bool view_agree(const struct view *wanted, const struct view *stored);

/* Whether the ack's version was raised, and the stored one may be an earlier write of the same
 * record. */
static inline bool view_may_be_rewritten(const struct view *ack, const struct view *stored)
{
    return !(ack->flags & VIEW_BY_FIELD) && ack->own_version > 0 &&
           ack->own_version < ack->version && stored->version >= ack->own_version &&
           stored->version <= ack->version;
}

static inline bool view_present(const struct view *view)
{
    return !(view->flags & (VIEW_GONE | VIEW_UNKNOWN));
}

static inline bool view_same_place(const struct view *a, const struct view *b)
{
    return a->flags & b->flags & VIEW_PLACED && a->lane == b->lane && a->offset == b->offset;
}

#endif
