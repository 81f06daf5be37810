#include "flow/moves.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/mem.h"

#define STATE_NAME "moves/%s"

static void set_sure_since(struct moves *moves, int64_t time_ms)
{
    const struct context *context = &moves->parts->context;
    char *name = mem_printf(STATE_NAME, context->flow->name), bytes[sizeof time_ms];
    store_u64(bytes, (uint64_t)(moves->sure_since_ms = time_ms));
    ledger_state_put(context->ledger, str_of(name), (str){bytes, sizeof bytes});
    free(name);
}

static void doubt_all_acks(struct moves *moves)
{
    set_sure_since(moves, moves->parts->context.now_ms + moves->parts->context.deadline_ms);
}

void moves_open(struct moves *moves, struct parts *parts)
{
    char *name = mem_printf(STATE_NAME, parts->context.flow->name);
    struct unpack in = {.rest = ledger_state_get(parts->context.ledger, str_of(name))};
    *moves = (struct moves){parts, .sure_since_ms = in.rest.len ? (int64_t)unpack_u64(&in) : -1};
    free(name);
    if (parts->context.may_move && parts->has_crashed)
        doubt_all_acks(moves);
}

void moves_end(struct moves *moves)
{
    if (moves->strays.count)
        doubt_all_acks(moves);
}

void moves_free(struct moves *moves)
{
    table_free(&moves->strays);
}

void moves_note_stray(struct moves *moves, const struct change *change)
{
    if (moves->parts->context.may_move)
        table_put(&moves->strays, change->key, moves);
}

bool moves_may_be_older(struct moves *moves, const struct change *change)
{
    struct context *context = &moves->parts->context;
    struct lanes *lanes = &moves->parts->lanes;
    struct ledger_entry ack;
    if (context->source_kind != SOURCE_SHARED || lanes->in_all == 1)
        return false;
    /* The last owner may have had every lane, and so have swept nothing. */
    int64_t time_ms = record_time(&change->record);
    if (time_ms < change->lane->opened_ms + FRESH_MS &&
        !lanes_have_seen(lanes, max_i64(time_ms, 1)))
        return true;
    return table_get(&moves->strays, change->key) ||
           (context_find_ack(context, change->key, &ack) && ack.source != change->position.lane);
}

static bool is_only_copy(struct moves *moves, const struct change *change)
{
    struct parts *parts = moves->parts;
    struct context *context = &parts->context;
    struct ledger_entry ack;
    if (moves->sure_since_ms < 0)
        set_sure_since(moves, targets_are_unused(&parts->targets) ? 0 : context->now_ms);
    if (change->position.is_delete || !change->is_read || context->flow->shared_index ||
        table_get(&moves->strays, change->key))
        return false;
    bool has_ack = context_find_ack(context, change->key, &ack);
    int64_t known_ms = has_ack ? ack.time_ms : 1;
    return known_ms > moves->sure_since_ms &&
           (context->source_kind != SOURCE_SHARED || lanes_have_seen(&parts->lanes, known_ms)) &&
           (!has_ack || ack.flags & LEDGER_DELETED || str_equal(ack.routing, change->routing));
}

void moves_give_up_sweep(struct change *change)
{
    change->extra->sweep.is_due = false;
    change->must_ask = true;
}

void moves_take_ack(struct moves *moves, struct change *change, const struct bulk_item *item,
                    uint32_t concrete)
{
    for (struct change *each = slot_oldest(change->slot); each; each = change_newer(each))
        if (CHANGE_EXTRA(each, sweep.is_due))
            moves_give_up_sweep(each);
    if (CHANGE_EXTRA(change, index) || is_only_copy(moves, change)) {
        settle_ack(moves->parts, change, item, concrete);
        return;
    }
    moves_note_stray(moves, change);
    /* A repair deletes just the copy that it has seen. */
    if (change_has(change, HELD_DIRECT) && change->position.is_delete) {
        settle_ack(moves->parts, change, item, concrete);
        return;
    }
    struct sweep *sweep = &change_extra(change)->sweep;
    buf_free(&sweep->left);
    *sweep = (struct sweep){item->seq_no, item->primary_term, concrete, .is_due = true};
    change->unanswered = true;
}

size_t moves_begin_sweep(struct change *change)
{
    struct sweep *sweep = &change->extra->sweep;
    if (!sweep->left.len && change->target->routings.len > sizeof(uint32_t))
        buf_add(&sweep->left, buf_str(&change->target->routings));
    sweep->ties += !sweep->left.len;
    return moves_shards_left(change);
}

void moves_write_sweep(const struct change *change, struct buf *request)
{
    for (struct unpack in = {.rest = buf_str(&change->extra->sweep.left)}; in.rest.len;) {
        char routing[16];
        snprintf(routing, sizeof routing, "%" PRIu32, unpack_u32(&in));
        bulk_add(request, &(struct bulk_action){BULK_DELETE, change->target->address, change->id,
                                                str_of(routing), .version = change->version,
                                                .strict = true});
    }
}

static int64_t stored_version(const struct bulk_item *item)
{
    struct failure failure = {0};
    bulk_failure(item, &failure);
    int64_t version = bulk_stored_version(&failure);
    failure_clear(&failure);
    return version;
}

const struct bulk_item *moves_take_sweep(struct moves *moves, struct change *change,
                                         const struct bulk_item *items)
{
    struct sweep *sweep = &change->extra->sweep;
    const struct bulk_item *failed = NULL, *conflict = NULL;
    size_t count = moves_shards_left(change);
    int64_t highest = -1;
    sweep->left.len = 0;
    for (size_t i = 0; i < count; i++) {
        const struct bulk_item *item = &items[i];
        if (item->status == 409 && bulk_is_version_conflict(item)) {
            int64_t version = stored_version(item);
            conflict = version >= highest ? item : conflict;
            highest = max_i64(highest, version);
            sweep->ties++;
        } else if (item->error.ptr || (item->status >= 300 && item->status != 404)) {
            failed = item;
            pack_u32(&sweep->left, load_u32(sweep->left.ptr + i * sizeof(uint32_t)));
        }
    }
    /* A second shard with its version may have a copy, as well as an earlier try's delete. */
    if (conflict && (highest != change->version || sweep->ties > 1)) {
        sweep->is_due = false;
        return conflict;
    }
    if (failed)
        return failed;
    sweep->is_due = false;
    if (!sweep->ties) { /* its own shard was not among them */
        targets_forget_routings(change->target);
        return NULL;
    }
    table_remove(&moves->strays, change->key);
    settle_ack(
        moves->parts, change,
        &(struct bulk_item){200, .seq_no = sweep->seq_no, .primary_term = sweep->primary_term},
        sweep->concrete);
    return NULL;
}
