#include "flow/merge.h"

#include "json/span.h"

/* `doc` would merge an object into the stored one, and cannot remove a field. */
#define SCRIPT                                                                                     \
    "for (name in params.clear) { ctx._source.remove(name) } ctx._source.putAll(params.set); if "  \
    "(ctx._source.isEmpty()) { ctx.op = 'delete' }"

static bool knows_fields(const struct context *context, const struct lane *lane)
{
    return context->flow->fields.count || context->source_kind != SOURCE_SHARED ||
           lane->progress.seen_from <= lane->progress.low;
}

/* Between two changes that were read in one go, no record of their ID has landed. */
static bool takes_along(const struct context *context, const struct change *newer,
                        const struct change *older)
{
    return context->folds && older && newer && older->is_read && newer->is_read &&
           !older->goes_singly && !newer->goes_singly && !older->must_ask &&
           !(older->position.is_delete && !knows_fields(context, older->lane)) && !older->mended &&
           position_same_log(&older->position, &newer->position) &&
           older->record.offset >= older->lane->least_commit &&
           !(context->flow->owns_document && older->position.is_delete);
}

struct change *merge_choose(const struct context *context, struct change *oldest)
{
    struct change *change = oldest;
    while (change && takes_along(context, change_newer(change), change))
        change = change_newer(change);
    return change;
}

struct composition {
    struct table seen;
    struct buf *hashes;    /* or NULL */
    struct buf set, clear; /* members, and quoted names */
    bool has_object;
    size_t count;
};

static bool is_new(struct composition *made, struct hash name)
{
    if (table_get(&made->seen, name))
        return false;
    table_put(&made->seen, name, made);
    if (made->hashes)
        buf_add(made->hashes, (str){(const char *)&name, sizeof name});
    return ++made->count;
}

static void add_members(struct composition *made, str body)
{
    struct field_walk walk = {0};
    for (field_walk_start(&walk, body); field_walk_next(&walk);) {
        if (!is_new(made, walk.hash))
            continue;
        buf_add(&made->set, made->set.len ? STR(",") : STR(""));
        buf_add(&made->set, walk.quoted);
        buf_add_char(&made->set, ':');
        buf_add(&made->set, walk.value);
        made->has_object |= span_kind(walk.value) == ESCROW_OBJECT;
    }
    field_walk_clear(&walk);
}

static void add_cleared(struct composition *made, const struct fields *fields)
{
    for (struct unpack in = {.rest = buf_str(&fields->names)}; in.rest.len;) {
        str name = unpack_str(&in);
        if (!is_new(made, hash_of(name, 0)))
            continue;
        buf_add(&made->clear, made->clear.len ? STR(",") : STR(""));
        span_quote(name, &made->clear);
    }
}

/* From the newest back to a tombstone. Marks the changes that go along. */
static void compose(const struct parts *parts, struct change *change, struct composition *made)
{
    str later = change->extra ? buf_str(&change->extra->later) : STR_ABSENT;
    for (size_t i = 0; i < later.len / sizeof(struct hash); i++)
        table_put(&made->seen, ((const struct hash *)(const void *)later.ptr)[i], made);
    bool is_cleared = false, goes = true;
    for (struct change *each = change, *newer = NULL; each;
         newer = each, each = change_older(each)) {
        goes = goes && (!newer || takes_along(&parts->context, newer, each));
        each->is_taken_along = goes && newer;
        if (goes && !is_cleared && each->position.is_delete)
            add_cleared(made, &parts->fields);
        else if (goes && !is_cleared)
            add_members(made, each->body);
        is_cleared |= each->position.is_delete;
    }
}

static void clear(struct composition *made)
{
    table_free(&made->seen);
    buf_free(&made->set);
    buf_free(&made->clear);
}

size_t merge_list_fields(const struct parts *parts, struct change *change, struct buf *hashes_out)
{
    struct composition made = {.hashes = hashes_out};
    compose(parts, change, &made);
    clear(&made);
    return made.count;
}

static bool deletes_document(const struct context *context, const struct change *change)
{
    return change->position.is_delete && context->flow->owns_document &&
           !CHANGE_EXTRA(change, has_later);
}

const char *merge_refusal(const struct parts *parts, const struct change *change)
{
    const struct context *context = &parts->context;
    const struct hidden *hidden = change->target->hidden;
    if (deletes_document(context, change))
        return NULL;
    if (hidden &&
        hidden_outside(hidden, change->position.is_delete ? STR("{}") : change->body, STR("{}")))
        return "the index's _source is synthetic or leaves fields out, and a merge would erase or "
               "change those; keep the whole _source";
    if (change->position.is_delete && !knows_fields(context, change->lane))
        return "this host has not read the whole partition, so it may not know all the fields that "
               "a tombstone must clear; list them in the flow's `fields`, and replay";
    return NULL;
}

/* A repair must not bring back a part of a document that its owner has deleted. */
static bool may_create(const struct context *context, const struct change *change)
{
    return !context->flow->has_owner || change->is_read || change->held;
}

enum bulk_op merge_write(const struct parts *parts, struct change *change, struct buf *body_out)
{
    const struct context *context = &parts->context;
    struct composition made = {0};
    compose(parts, change, &made);
    str set = buf_str(&made.set);
    bool creates = !change->position.is_delete && may_create(context, change);
    if (!made.has_object && !made.clear.len && !change->position.is_delete) {
        buf_add(body_out, STR("{\"detect_noop\":false,\"doc\":{"));
        buf_add(body_out, set);
        buf_add(body_out, creates ? STR("},\"doc_as_upsert\":true}") : STR("}}"));
    } else {
        buf_printf(body_out,
                   "{\"script\":{\"source\":\"" SCRIPT
                   "\",\"params\":{\"clear\":[%s],\"set\":{%s}}}",
                   buf_text(&made.clear), buf_text(&made.set));
        if (creates)
            buf_printf(body_out, ",\"upsert\":{%s}", buf_text(&made.set));
        buf_add_char(body_out, '}');
    }
    clear(&made);
    return deletes_document(context, change) ? BULK_DELETE : BULK_UPDATE;
}

bool merge_take_apart(struct change *change)
{
    struct change *older = change_older(change);
    if (!older || !older->is_taken_along)
        return false;
    for (change->goes_singly = true; older && older->is_taken_along; older = change_older(older)) {
        older->goes_singly = true;
        older->is_taken_along = false;
    }
    return true;
}
