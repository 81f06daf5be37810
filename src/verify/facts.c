#include "verify/facts.h"

#include "base/pack.h"
#include "base/position.h"

void facts_pack(const struct facts *facts, struct buf *out, struct join_entry *entry)
{
    out->len = 0;
    if (facts->flags || facts->routing.len)
        pack_u32(out, facts->flags);
    if (facts->flags & FACTS_PLACED) {
        pack_u32(out, facts->lane);
        pack_u64(out, (uint64_t)facts->offset);
        pack_u64(out, (uint64_t)facts->own_version);
    }
    if (facts->flags & FACTS_STAMPED) {
        pack_u32(out, facts->concrete);
        pack_u32(out, facts->shard);
        pack_u64(out, (uint64_t)facts->seq_no);
        pack_u64(out, (uint64_t)facts->term);
    }
    if (facts->flags & FACTS_DIGEST) {
        pack_u64(out, facts->digest.lo);
        pack_u64(out, facts->digest.hi);
    }
    if (facts->routing.len)
        buf_add(out, facts->routing);
    entry->version = facts->version;
    entry->extra = buf_str(out);
}

void facts_unpack(const struct join_entry *entry, struct facts *facts)
{
    if (!entry) {
        *facts = (struct facts){.flags = FACTS_UNKNOWN, .version = FACTS_NO_VERSION};
        return;
    }
    struct unpack in = {.rest = entry->extra};
    *facts = (struct facts){.flags = unpack_u32(&in), .version = entry->version};
    if (facts->flags & FACTS_PLACED) {
        facts->lane = unpack_u32(&in);
        facts->offset = (int64_t)unpack_u64(&in);
        facts->own_version = (int64_t)unpack_u64(&in);
    }
    if (facts->flags & FACTS_STAMPED) {
        facts->concrete = unpack_u32(&in);
        facts->shard = unpack_u32(&in);
        facts->seq_no = (int64_t)unpack_u64(&in);
        facts->term = (int64_t)unpack_u64(&in);
    }
    if (facts->flags & FACTS_DIGEST) {
        facts->digest.lo = unpack_u64(&in);
        facts->digest.hi = unpack_u64(&in);
    }
    facts->routing = in.rest.len ? in.rest : STR_ABSENT;
}

static struct position position_of(const struct facts *facts)
{
    return (struct position){.lane = facts->lane,
                             .is_delete = !facts_present(facts),
                             .offset = facts->offset,
                             .own_version = facts->own_version,
                             .field_version = facts->flags & FACTS_BY_FIELD ? facts->version : -1};
}

bool facts_follow(const struct facts *a, const struct facts *b)
{
    struct position later = position_of(a), earlier = position_of(b);
    return !position_is_newer(&earlier, &later, 0);
}

bool facts_replace(const struct join_entry *later, const struct join_entry *earlier)
{
    struct facts a, b;
    facts_unpack(later, &a);
    facts_unpack(earlier, &b);
    return facts_follow(&a, &b);
}

bool facts_agree(const struct facts *wanted, const struct facts *stored)
{
    if (wanted->flags & (FACTS_GONE | FACTS_UNKNOWN | FACTS_FAILED | FACTS_DOUBTFUL) ||
        !facts_present(stored))
        return false;
    if (wanted->flags & FACTS_DIGEST &&
        !(stored->flags & FACTS_DIGEST && hash_equal(wanted->digest, stored->digest)))
        return false;
    if (wanted->flags & FACTS_STAMPED)
        return stored->flags & FACTS_STAMPED && wanted->concrete == stored->concrete &&
               wanted->seq_no == stored->seq_no && wanted->term == stored->term &&
               (wanted->version == FACTS_ANY_VERSION || wanted->version == stored->version);
    return wanted->version == FACTS_ANY_VERSION || wanted->version == stored->version;
}
