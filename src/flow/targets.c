#include "flow/targets.h"

#include <assert.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "elastic/target.h"
#include "outcome/scope.h"

enum {
    RECHECK_MS = 60000,
    RECHECK_REFUSED_MS = 5000,
    RECENT_MS = 1000,
    MOST_TRIES_A_SHARD = 100,
};

void targets_free(struct targets *targets)
{
    size_t at = 0;
    for (struct target *target; (target = table_next(&targets->by_text, &at));) {
        buf_free(&target->concretes);
        buf_free(&target->routings);
        hidden_free(&target->hidden);
        free(target->no_routings);
        free(target->refusal);
        free(target);
    }
    table_free(&targets->by_text);
}

static void enqueue(struct targets *targets, struct target *target)
{
    target->check_due_ms = CLOCK_NEVER;
    target->next_to_check = targets->to_check;
    targets->to_check = target;
}

/* A check that is under way was asked for too early, so another follows it. */
static void require_check(struct targets *targets, struct target *target)
{
    targets->unchecked += target->checked;
    target->checked = false;
    if (target->check_due_ms != CLOCK_NEVER)
        enqueue(targets, target);
}

struct target *targets_get(struct targets *targets, str index)
{
    if (targets->last && str_equal(targets->last->text, index))
        return targets->last;
    struct hash key = hash_of(index, 0);
    struct target *target = table_get(&targets->by_text, key);
    if (!target) {
        struct ledger *ledger = targets->context->ledger;
        target = mem_zalloc(1, sizeof *target);
        const struct conf_flow *flow = targets->context->flow;
        target->name = scope_name(ledger, flow->name, index);
        target->text = scope_index(ledger, flow->name, target->name);
        target->address_name = ledger_name(ledger, flow->pinned ? str_of(flow->pinned) : index);
        target->address = ledger_name_text(ledger, target->address_name);
        if (targets->topology)
            target->placement = topology_placement(targets->topology, target->address);
        target->checked = true;
        target->check_due_ms = targets->context->keyed ? 0 : CLOCK_NEVER - 1;
        table_put(&targets->by_text, key, target);
        if (targets->context->keyed)
            require_check(targets, target);
    }
    return targets->last = target;
}

bool targets_know_history(struct targets *targets, struct target *target)
{
    if (target->checked && targets->context->now_ms >= target->history_until_ms)
        require_check(targets, target);
    return target->checked;
}

bool targets_know_hidden(struct targets *targets, struct target *target)
{
    if (targets->context->now_ms < target->hidden_until_ms)
        return true;
    target->needs_hidden = true;
    require_check(targets, target);
    return false;
}

bool targets_know_routings(struct targets *targets, struct target *target)
{
    if (targets->context->now_ms < target->routings_until_ms)
        return true;
    if (!target->needs_routings)
        target->routings_lacking = 0;
    target->needs_routings = true;
    require_check(targets, target);
    return false;
}

void targets_forget_routings(struct target *target)
{
    if (target->needs_routings)
        return;
    target->routings_until_ms = 0;
    target->routings.len = 0;
}

/* The first answer lists every shard, and each later one the shard of the next whole number. */
static int learn_routing(struct target *target, int status, str answer, struct escrow_err *err)
{
    uint32_t first = 0;
    size_t count = status == 200 ? target_count_shards(answer, &first) : 0;
    size_t known = target->routings.len / sizeof first;
    if (!count)
        return err_set(err,
                       "escrow must remove a document's old copy, and %s does not tell its shards "
                       "(HTTP %d); that needs the view_index_metadata privilege",
                       target->address.ptr, status);
    if (!target->routings_lacking) {
        if (count != known)
            target->routings.len = 0;
        for (; target->routings.len < count * sizeof first; target->routings_lacking++)
            pack_u32(&target->routings, UINT32_MAX);
        target->next_routing = 0;
        return 0;
    }
    if (first >= known || target->next_routing > MOST_TRIES_A_SHARD * known)
        return err_set(err,
                       "a routing does not choose one shard of %s, so a document's old copy cannot "
                       "be found; use an index without routing_partition_size, and an alias "
                       "without a routing",
                       target->address.ptr);
    char *cell = target->routings.ptr + first * sizeof first;
    if (count == 1 && load_u32(cell) == UINT32_MAX) {
        store_u32(cell, target->next_routing);
        target->routings_lacking--;
    }
    target->next_routing++;
    return 0;
}

static void take_shards(struct targets *targets, struct target *target, int status, str answer)
{
    struct escrow_err err;
    bool failed = learn_routing(target, status, answer, &err) < 0;
    if (!failed && target->routings_lacking)
        return;
    free(target->no_routings);
    target->no_routings = failed ? mem_text(str_of(err.text)) : NULL;
    if (failed)
        target->routings.len = 0;
    target->needs_routings = false;
    target->routings_until_ms = targets->context->now_ms + (failed ? RECENT_MS : RECHECK_MS);
}

size_t targets_destination(const struct targets *targets, const struct target *target,
                           bool has_pipeline, str routing)
{
    if (has_pipeline)
        return targets->context->elastic->ingest_urls.count || targets->topology ? HTTP_TO_INGEST
                                                                                 : HTTP_TO_POOL;
    return target->placement ? topology_route(target->placement, routing) : HTTP_TO_POOL;
}

void targets_recheck(struct targets *targets, struct target *target)
{
    if (targets->context->now_ms >= target->check_due_ms)
        enqueue(targets, target);
}

struct target *targets_next_check(struct targets *targets, struct buf *path_out)
{
    struct target *target = targets->to_check;
    if (!target)
        return NULL;
    targets->to_check = target->next_to_check;
    target->asks_for_routings = false;
    if ((target->asks_for_hidden = target->needs_hidden && !target->needs_stats)) {
        buf_add_char(path_out, '/');
        buf_add_url(path_out, target->address);
        buf_add(path_out, STR(HIDDEN_QUERY));
        return target;
    }
    if ((target->asks_for_routings = target->needs_routings && !target->needs_stats)) {
        target_shards_path(path_out, target->address,
                           target->routings_lacking ? (int64_t)target->next_routing : -1);
        return target;
    }
    target->asks_for_concrete = target->new_concrete;
    (target->needs_stats ? target_stats_path : target_path)(path_out, target->address);
    return target;
}

static bool has_concrete(const struct target *target, uint32_t concrete)
{
    for (struct unpack in = {.rest = buf_str(&target->concretes)}; in.rest.len;)
        if (unpack_u32(&in) == concrete)
            return true;
    return false;
}

static void add_concrete(struct target *target, uint32_t concrete)
{
    if (concrete && !has_concrete(target, concrete))
        pack_u32(&target->concretes, concrete);
}

static void finish_check(struct targets *targets, struct target *target, int64_t due_ms)
{
    if (target->new_concrete || target->needs_hidden || target->needs_routings) {
        enqueue(targets, target);
        return;
    }
    target->check_due_ms = due_ms;
    targets->unchecked -= !target->checked;
    target->checked = target->was_seen = targets->any_seen = true;
}

/* A user without the right to look is let through, as writing needs no such right; until it moves.
 */
static int judge(const struct targets *targets, struct target *target, int status, str answer,
                 struct escrow_err *err)
{
    struct ledger *ledger = targets->context->ledger;
    uint32_t suspect = target->asks_for_concrete;
    if (status == 200) {
        struct buf name = {0};
        int result = target_check_keyed(target->address, answer, &name, err);
        uint32_t concrete = name.len ? ledger_name(ledger, buf_str(&name)) : 0;
        /* Once an alias has moved, the index that it has left is not its own. */
        if (result == 0 && !has_concrete(target, concrete)) {
            target->concretes.len = target->last_concrete = 0;
            targets_forget_routings(target);
        }
        if (result == 0) {
            add_concrete(target, concrete);
            add_concrete(target, suspect); /* an ingest pipeline sends documents there */
        }
        buf_free(&name);
        return result;
    }
    if (suspect && target->concretes.len && status != 404)
        return err_set(
            err,
            "%s now leads to index %s, and escrow may not look whether it still leads to "
            "the old one too: give it the view_index_metadata privilege, or restart it "
            "if the move is meant",
            target->address.ptr, ledger_name_text(ledger, suspect).ptr);
    if (status == 403 && !target->was_seen)
        log_warn("flow %s: cannot check that %s is a single index: that needs the "
                 "view_index_metadata privilege",
                 targets->context->flow->name, target->address.ptr);
    add_concrete(target, suspect);
    return 0;
}

void targets_take_check(struct targets *targets, struct target *target, int status, str answer)
{
    struct context *context = targets->context;
    struct escrow_err err;
    assert(target->check_due_ms == CLOCK_NEVER);
    if (!status) {
        enqueue(targets, target);
        return;
    }
    if (target->asks_for_hidden) {
        hidden_free(&target->hidden);
        target->hidden = status == 200 ? hidden_read(answer) : NULL;
        target->hidden_until_ms =
            context->now_ms + (status == 200 ? RECHECK_REFUSED_MS : RECENT_MS);
        target->needs_hidden = false;
        enqueue(targets, target);
        return;
    }
    if (target->asks_for_routings) {
        take_shards(targets, target, status, answer);
        enqueue(targets, target);
        return;
    }
    if (!context->keyed) {
        target->history = status == 200 ? target_history(answer) : TARGET_MAY_ROLL;
        target->is_unseen = status == 403;
        target->history_until_ms =
            context->now_ms + (target->history == TARGET_MAY_ROLL ? RECENT_MS : RECHECK_MS);
        finish_check(targets, target, CLOCK_NEVER - 1);
        return;
    }
    if (target->needs_stats) {
        target->needs_stats = false;
        targets->any_was_used |= status != 404 && (status != 200 || !target_is_unused(answer));
        finish_check(targets, target, context->now_ms + RECHECK_MS);
        return;
    }
    bool refused = judge(targets, target, status, answer, &err) < 0;
    if (target->new_concrete == target->asks_for_concrete)
        target->new_concrete = 0;
    if (refused && target->declared && !target->was_seen)
        context->fatal = err;
    free(target->refusal);
    target->refusal = refused ? mem_text(str_of(err.text)) : NULL;
    bool exists = status != 404 && (status != 200 || target->concretes.len);
    if (!target->was_seen && !refused && exists && context->orders &&
        (context->source_kind == SOURCE_SHARED || context->may_move)) {
        target->needs_stats = true;
        enqueue(targets, target);
        return;
    }
    targets->any_was_used |= refused;
    finish_check(targets, target,
                 context->now_ms + (refused         ? RECHECK_REFUSED_MS
                                    : status == 401 ? 0
                                                    : RECHECK_MS));
}

bool targets_accept(struct targets *targets, struct target *target, uint32_t concrete)
{
    if (concrete == target->last_concrete || concrete == target->address_name)
        return true;
    if (has_concrete(target, concrete)) {
        target->last_concrete = concrete;
        return true;
    }
    target->new_concrete = concrete;
    require_check(targets, target);
    return false;
}
