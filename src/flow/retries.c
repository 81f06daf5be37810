#include "flow/retries.h"

#include "base/mem.h"

enum {
    MOST_A_TURN = 4096 /* those that send nothing use up no room */
};

struct gate {
    struct heap waiting;
    uint32_t index;
    uint32_t probes; /* since it was shut; 0 while it is open */
    int64_t probe_ms;
    struct failure why;
};

void retries_free(struct retries *retries)
{
    size_t at = 0;
    for (struct gate *gate; (gate = table_next(&retries->gates, &at));) {
        heap_free(&gate->waiting);
        failure_clear(&gate->why);
        free(gate);
    }
    table_free(&retries->gates);
    heap_free(&retries->plain);
}

static struct gate *find_gate(const struct retries *retries, uint32_t index)
{
    return table_get(&retries->gates, ledger_key(index, STR("")));
}

static struct gate *gate_of(struct retries *retries, uint32_t index)
{
    struct gate *gate = find_gate(retries, index);
    if (!gate)
        table_put(&retries->gates, ledger_key(index, STR("")), gate = mem_zalloc(1, sizeof *gate));
    gate->index = index;
    return gate;
}

void retries_schedule(struct retries *retries, const struct ledger_held *held, int64_t due_ms)
{
    if (!retries->context->delivers)
        return;
    heap_push(held->flags & HELD_GATED ? &gate_of(retries, held->index)->waiting : &retries->plain,
              due_ms, (union heap_value){.number = held->number});
    retries->due_ms = min_i64(retries->due_ms, due_ms);
}

static void plan_probe(const struct retries *retries, struct gate *gate)
{
    gate->probe_ms =
        retries->context->now_ms + context_backoff_ms(retries->context, ++gate->probes);
}

void retries_shut(struct retries *retries, uint32_t index, const struct failure *why)
{
    struct gate *gate = gate_of(retries, index);
    if (gate->probes && gate->why.class == why->class)
        return;
    failure_copy(&gate->why, why);
    if (!gate->probes) {
        retries->shut_gates++;
        plan_probe(retries, gate);
    }
}

void retries_open(struct retries *retries, uint32_t index)
{
    struct gate *gate = retries->shut_gates ? find_gate(retries, index) : NULL;
    if (!gate || !gate->probes)
        return;
    gate->probes = 0;
    retries->shut_gates--;
    retries->due_ms = retries->context->now_ms;
}

void retries_probe_again(struct retries *retries, uint32_t index)
{
    struct gate *gate = retries->shut_gates ? find_gate(retries, index) : NULL;
    if (gate && gate->probes)
        retries->due_ms = gate->probe_ms = retries->context->now_ms;
}

const struct failure *retries_why_shut(const struct retries *retries, uint32_t index)
{
    const struct gate *gate = retries->shut_gates ? find_gate(retries, index) : NULL;
    return gate && gate->probes ? &gate->why : NULL;
}

const struct failure *retries_any_shut(const struct retries *retries, uint32_t *index_out)
{
    const struct context *context = retries->context;
    size_t at = 0;
    for (const struct gate *gate; retries->shut_gates && (gate = table_next(&retries->gates, &at));)
        if (gate->probes && (heap_due_ms(&gate->waiting) != CLOCK_NEVER ||
                             context->now_ms < gate->probe_ms + context->deadline_ms)) {
            *index_out = gate->index;
            return &gate->why;
        }
    return NULL;
}

static int64_t gate_due_ms(const struct gate *gate)
{
    return max_i64(heap_due_ms(&gate->waiting), gate->probes ? gate->probe_ms : 0);
}

static bool feed_first(struct retries *retries, struct heap *heap, retries_feed *feed, void *arg)
{
    struct ledger_held *held = ledger_held_get(retries->context->ledger, heap_pop(heap).number);
    return held && !held->busy && held->retry_ms && feed(arg, held);
}

void retries_step(struct retries *retries, retries_may_feed *may_feed, retries_feed *feed,
                  void *arg)
{
    int64_t now_ms = retries->context->now_ms, due_ms = CLOCK_NEVER;
    int left = MOST_A_TURN;
    if (now_ms < retries->due_ms)
        return;
    while (heap_due_ms(&retries->plain) <= now_ms && left-- > 0 && may_feed(arg))
        feed_first(retries, &retries->plain, feed, arg);
    retries->due_ms = CLOCK_NEVER;
    /* Feeding may add a gate, and so reorder the table: one that is missed is met next turn. */
    size_t at = 0, count = retries->gates.count;
    for (struct gate *gate; (gate = table_next(&retries->gates, &at));) {
        while (gate_due_ms(gate) <= now_ms && left-- > 0 && may_feed(arg))
            if (feed_first(retries, &gate->waiting, feed, arg) && gate->probes)
                plan_probe(retries, gate);
        due_ms = min_i64(due_ms, gate_due_ms(gate));
    }
    due_ms = min_i64(due_ms, count == retries->gates.count ? heap_due_ms(&retries->plain) : now_ms);
    retries->due_ms = min_i64(retries->due_ms, due_ms);
}

bool retries_are_owed(const struct retries *retries)
{
    int64_t now_ms = retries->context->now_ms;
    size_t at = 0;
    for (const struct gate *gate;
         retries->due_ms <= now_ms + MOMENT_MS && (gate = table_next(&retries->gates, &at));)
        if (!gate->probes && heap_due_ms(&gate->waiting) <= now_ms)
            return true;
    return heap_due_ms(&retries->plain) <= now_ms;
}
