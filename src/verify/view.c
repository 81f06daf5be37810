#include "verify/view.h"

#include "base/mem.h"
#include "base/pack.h"
#include "base/position.h"

void view_pack(const struct view *view, struct buf *out, struct join_entry *entry)
{
    out->len = 0;
    if (view->flags || view->routing.len)
        pack_u32(out, view->flags);
    if (view->flags & VIEW_PLACED) {
        pack_u64(out, (uint64_t)view->top);
        pack_u32(out, view->table);
        pack_u32(out, view->lane);
        pack_u64(out, (uint64_t)view->offset);
        pack_u64(out, (uint64_t)view->own_version);
    }
    if (view->flags & VIEW_STAMPED) {
        pack_u32(out, view->concrete);
        pack_u32(out, view->shard);
        pack_u64(out, (uint64_t)view->seq_no);
        pack_u64(out, (uint64_t)view->term);
    }
    if (view->flags & VIEW_DIGEST) {
        pack_u64(out, view->digest.lo);
        pack_u64(out, view->digest.hi);
    }
    if (view->routing.len)
        buf_add(out, view->routing);
    entry->version = view->version;
    entry->extra = buf_str(out);
}

void view_unpack(const struct join_entry *entry, struct view *view)
{
    if (!entry) {
        *view = (struct view){.flags = VIEW_UNKNOWN, .version = VIEW_NO_VERSION};
        return;
    }
    struct unpack in = {.rest = entry->extra};
    *view = (struct view){.flags = unpack_u32(&in), .version = entry->version};
    if (view->flags & VIEW_PLACED) {
        view->top = (int64_t)unpack_u64(&in);
        view->table = unpack_u32(&in);
        view->lane = unpack_u32(&in);
        view->offset = (int64_t)unpack_u64(&in);
        view->own_version = (int64_t)unpack_u64(&in);
    }
    if (view->flags & VIEW_STAMPED) {
        view->concrete = unpack_u32(&in);
        view->shard = unpack_u32(&in);
        view->seq_no = (int64_t)unpack_u64(&in);
        view->term = (int64_t)unpack_u64(&in);
    }
    if (view->flags & VIEW_DIGEST) {
        view->digest.lo = unpack_u64(&in);
        view->digest.hi = unpack_u64(&in);
    }
    view->routing = in.rest.len ? in.rest : STR_ABSENT;
}

struct position view_position(const struct view *view)
{
    return (struct position){
        .lane = view->lane,
        .is_delete = !view_present(view),
        .routing = view->flags & VIEW_OWN_ROUTING ? position_routing(view->routing) : 0,
        .offset = view->offset,
        .own_version = view->own_version,
        .field_version = view->flags & VIEW_BY_FIELD ? view->version : -1};
}

int64_t view_rank(const struct view *view)
{
    return view->flags & VIEW_BY_FIELD ? view->version : view->own_version;
}

bool view_follows(const struct view *a, const struct view *b, const struct truncates *truncates)
{
    struct position later = view_position(a), earlier = view_position(b);
    /* After a truncate a version field may start again. */
    return !position_is_newer(&earlier, &later, 0) ||
           truncates_between(truncates, &a->table, earlier, later);
}

bool view_merge(const struct join_entry *later, const struct join_entry *earlier,
                const struct truncates *truncates)
{
    struct view a, b;
    view_unpack(later, &a);
    view_unpack(earlier, &b);
    bool apart = view_is_apart(&a, &b), spans = apart || a.lane != b.lane,
         replaces = spans ? view_rank(&a) > b.top : view_follows(&a, &b, truncates);
    const struct view *kept = replaces ? &a : &b;
    if (!(a.flags & b.flags & VIEW_PLACED))
        return replaces;
    int64_t top = apart ? INT64_MAX : max_i64(a.top, b.top);
    top += spans && view_rank(&a) == b.top && top < INT64_MAX;
    char *bytes = (char *)(replaces ? later : earlier)->extra.ptr;
    store_u32(bytes, kept->flags | ((a.flags | b.flags) & VIEW_SPANS) | (spans ? VIEW_SPANS : 0));
    store_u64(bytes + sizeof(uint32_t), (uint64_t)top);
    return replaces;
}

bool view_agree(const struct view *wanted, const struct view *stored)
{
    if (wanted->flags & (VIEW_GONE | VIEW_UNKNOWN | VIEW_FAILED | VIEW_DOUBTFUL) ||
        !view_present(stored))
        return false;
    if (wanted->flags & VIEW_EITHER && wanted->version == stored->version)
        return true;
    if (wanted->flags & VIEW_DIGEST &&
        !(stored->flags & VIEW_DIGEST && hash_equal(wanted->digest, stored->digest)))
        return false;
    /* A version that was raised names no record. */
    if (wanted->flags & VIEW_DIGEST && wanted->flags & VIEW_PLACED &&
        !(wanted->flags & VIEW_BY_FIELD))
        return true;
    if (wanted->flags & VIEW_STAMPED)
        return stored->flags & VIEW_STAMPED && wanted->concrete == stored->concrete &&
               wanted->seq_no == stored->seq_no && wanted->term == stored->term &&
               (wanted->version == VIEW_ANY_VERSION || wanted->version == stored->version);
    return wanted->version == VIEW_ANY_VERSION || wanted->version == stored->version;
}

void view_keep(struct view *kept, const struct view *view)
{
    char *routing = view->routing.len ? mem_text(view->routing) : NULL;
    free((char *)kept->routing.ptr);
    *kept = *view;
    kept->routing.ptr = routing;
}
