/* What one side knows of one document, in a form that travels through a join. */
#ifndef VERIFY_FACTS_H
#define VERIFY_FACTS_H

#include "base/table.h"
#include "verify/join.h"

#define FACTS_ANY_VERSION INT64_MIN      /* versions say nothing here */
#define FACTS_NO_VERSION (INT64_MIN + 1) /* a NULL, or a field that is absent */

#define FACTS_LEAST_TIMED (INT64_C(1) << 40) /* the own version of a record that has a time */

enum facts_flag {
    FACTS_GONE = 1,      /* deleted */
    FACTS_UNKNOWN = 2,   /* never heard of */
    FACTS_FAILED = 4,    /* its change cannot be decoded or filtered */
    FACTS_PARTIAL = 8,   /* its change lacks unchanged columns */
    FACTS_DOUBTFUL = 16, /* only a closer look can show that it is right */
    FACTS_BY_FIELD = 32, /* the version is from the flow's version field */
    FACTS_MENDED = 64,
    FACTS_PLACED = 128,  /* it has a lane, an offset and an own version */
    FACTS_STAMPED = 256, /* it has a concrete index, a shard, a sequence number and a term */
    FACTS_DIGEST = 512,
};

struct facts {
    uint32_t flags;
    uint32_t lane, concrete, shard; /* numbers within one run */
    int64_t version, offset, own_version, seq_no, term;
    struct hash digest;
    str routing;
};

/* Plain facts, a version alone, take no bytes. Fills the entry's version and extra. */
void facts_pack(const struct facts *facts, struct buf *scratch, struct join_entry *entry);
/* A NULL entry gives FACTS_UNKNOWN. The routing points into the entry. */
void facts_unpack(const struct join_entry *entry, struct facts *facts_out);
/* Whether change `a` comes after change `b` of the same document, or is that change. */
bool facts_follow(const struct facts *a, const struct facts *b);
/* The same for a join. */
bool facts_replace(const struct join_entry *later, const struct join_entry *earlier);
/* Whether the stored document is certainly the wanted one. */
bool facts_agree(const struct facts *wanted, const struct facts *stored);

static inline bool facts_present(const struct facts *facts)
{
    return !(facts->flags & (FACTS_GONE | FACTS_UNKNOWN));
}

static inline bool facts_same_place(const struct facts *a, const struct facts *b)
{
    return a->flags & b->flags & FACTS_PLACED && a->lane == b->lane && a->offset == b->offset;
}

#endif
