#include "outcome/truncates.h"

#include "base/mem.h"
#include "base/pack.h"

#define STATE_NAME "truncates/%s"

void truncates_clear(struct truncates *truncates)
{
    free(truncates->items);
    *truncates = (struct truncates){0};
}

void truncates_note(struct truncates *truncates, uint32_t table, struct position position)
{
    size_t at = 0;
    position.field_version = -1;
    while (at < truncates->count && (truncates->items[at].table != table ||
                                     !position_same_log(&truncates->items[at].position, &position)))
        at++;
    if (at == truncates->count)
        truncates->items =
            mem_resize(truncates->items, ++truncates->count, sizeof *truncates->items);
    else if (!position_is_newer(&position, &truncates->items[at].position, 0))
        return;
    truncates->items[at] = (struct truncate){table, position};
}

static bool follows(const struct truncate *truncate, const uint32_t *table,
                    const struct position *change)
{
    return (!table || truncate->table == *table) &&
           position_is_newer(&truncate->position, change, 0);
}

const struct truncate *truncates_after(const struct truncates *truncates, const uint32_t *table,
                                       struct position change)
{
    for (size_t i = 0; i < truncates->count; i++)
        if (follows(&truncates->items[i], table, &change))
            return &truncates->items[i];
    return NULL;
}

bool truncates_between(const struct truncates *truncates, const uint32_t *table,
                       struct position earlier, struct position later)
{
    for (size_t i = 0; i < truncates->count; i++)
        if (follows(&truncates->items[i], table, &earlier) &&
            !follows(&truncates->items[i], table, &later))
            return true;
    return false;
}

void truncates_load(struct ledger *ledger, const char *flow, struct truncates *truncates_out)
{
    char *name = mem_printf(STATE_NAME, flow);
    for (struct unpack in = {.rest = ledger_state_get(ledger, str_of(name))};
         in.rest.len && !in.broken;) {
        uint32_t table = unpack_u32(&in);
        struct position position = {.lane = ledger_name_find(ledger, unpack_str(&in))};
        position.epoch = unpack_u32(&in);
        position.offset = (int64_t)unpack_u64(&in);
        position.own_version = (int64_t)unpack_u64(&in);
        truncates_note(truncates_out, table, position);
    }
    free(name);
}

void truncates_store(struct ledger *ledger, const char *flow, const struct truncates *truncates)
{
    char *name = mem_printf(STATE_NAME, flow);
    struct buf value = {0};
    for (size_t i = 0; i < truncates->count; i++) {
        const struct position *position = &truncates->items[i].position;
        pack_u32(&value, truncates->items[i].table);
        pack_str(&value, ledger_name_text(ledger, position->lane));
        pack_u32(&value, position->epoch);
        pack_u64(&value, (uint64_t)position->offset);
        pack_u64(&value, (uint64_t)position->own_version);
    }
    ledger_state_put(ledger, str_of(name), buf_str(&value));
    buf_free(&value);
    free(name);
}
