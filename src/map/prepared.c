#include "map/prepared.h"

#include "base/mem.h"

enum {
    IS_DELETE = 1,
    HAS_EXCERPT = 2,
    KEEPS_EXCERPT = 4,
};

static void pack_failure(const struct failure *failure, struct buf *out)
{
    pack_u32(out, failure->class);
    pack_str(out, str_of(failure->type));
    pack_str(out, str_of(failure->reason));
    pack_str(out, str_of(failure->field));
    pack_str(out, str_of(failure->processor));
}

static char *unpack_text(struct unpack *in)
{
    str text = unpack_str(in);
    return text.ptr ? mem_text(text) : NULL;
}

static void unpack_failure(struct unpack *in, struct failure *failure)
{
    failure_clear(failure);
    failure->class = (enum failure_class)unpack_u32(in);
    failure->type = unpack_text(in);
    failure->reason = unpack_text(in);
    failure->field = unpack_text(in);
    failure->processor = unpack_text(in);
}

static void pack_change(struct map *map, const struct record *record, const struct mapped *mapped,
                        struct buf *out)
{
    const str texts[] = {mapped->index,    mapped->id,   mapped->routing,
                         mapped->pipeline, mapped->body, mapped->unchanged};
    const struct record *kept = map_kept_record(map);
    const struct record *excerpt = kept != record                   ? kept
                                   : mapped->verdict == ESCROW_FAIL ? map_excerpt(map)
                                                                    : NULL;
    pack_u32(out, (mapped->is_delete ? IS_DELETE : 0) | (excerpt ? HAS_EXCERPT : 0) |
                      (kept != record ? KEEPS_EXCERPT : 0));
    pack_u32(out, (uint32_t)mapped->verdict);
    pack_u32(out, mapped->ordinal);
    pack_u32(out, mapped->depends);
    pack_u64(out, (uint64_t)mapped->version);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_str(out, texts[i]);
    if (excerpt)
        record_pack(out, excerpt);
    if (mapped->verdict != ESCROW_KEEP)
        pack_failure(mapped->failure, out);
}

void prepared_pack(struct map *map, const struct record *record, struct buf *out)
{
    size_t count = map_record(map, record);
    if (!count)
        return;
    pack_u32(out, (uint32_t)count);
    pack_u32(out, map_table(map));
    for (size_t i = 0; i < count; i++) {
        struct mapped mapped;
        map_change(map, i, &mapped);
        pack_change(map, record, &mapped, out);
    }
}

size_t prepared_open(struct prepared *prepared, str packed)
{
    prepared->in = (struct unpack){.rest = packed};
    size_t count = unpack_u32(&prepared->in);
    prepared->table = unpack_u32(&prepared->in);
    return count;
}

void prepared_next(struct prepared *prepared, struct mapped *mapped)
{
    struct unpack *in = &prepared->in;
    str *texts[] = {&mapped->index,    &mapped->id,   &mapped->routing,
                    &mapped->pipeline, &mapped->body, &mapped->unchanged};
    uint32_t flags = unpack_u32(in);
    *mapped = (struct mapped){.is_delete = flags & IS_DELETE, .failure = &prepared->failure};
    mapped->verdict = (enum escrow_verdict)(int32_t)unpack_u32(in);
    mapped->ordinal = unpack_u32(in);
    mapped->depends = unpack_u32(in);
    mapped->version = (int64_t)unpack_u64(in);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = unpack_str(in);
    prepared->has_excerpt = flags & HAS_EXCERPT;
    prepared->keeps_excerpt = flags & KEEPS_EXCERPT;
    if (prepared->has_excerpt)
        record_unpack(in, &prepared->excerpt);
    if (mapped->verdict != ESCROW_KEEP)
        unpack_failure(in, &prepared->failure);
}

void prepared_clear(struct prepared *prepared)
{
    failure_clear(&prepared->failure);
}
