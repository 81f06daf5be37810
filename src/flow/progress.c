#include "flow/progress.h"

#include "base/mem.h"
#include "base/pack.h"

#define TOTALS_PREFIX "flow/"

/* Later formats only add fields at the end, which read as zeros where they are missing. */
/* clang-format off */
#define PROGRESS_NUMBERS(X) \
    X(next) X(clock) X(read) X(read_clock) X(seen_from) X(low) X(high) X(base) X(first_offset) \
    X(first_hash) X(group_hash) X(owner) X(lost)
#define TOTALS_NUMBERS(X) \
    X(acked) X(superseded) X(dropped) X(held) X(pending) X(oldest_pending_ms) X(unsafe_until_ms) \
    X(running)
/* clang-format on */

#define UNPACK(field) out->field = (__typeof__(out->field))unpack_u64(&in);
#define PACK(field) pack_u64(&value, (uint64_t)from->field);

static char *lane_state(const char *flow, const char *lane)
{
    return mem_printf("lane/%s/%s", flow, lane);
}

static size_t unpack_ranges(str bytes, struct range *items, size_t room)
{
    struct unpack in = {.rest = bytes};
    size_t count = 0;
    for (; in.rest.len && count < room; count++) {
        items[count].from = (int64_t)unpack_u64(&in);
        items[count].to = (int64_t)unpack_u64(&in);
    }
    return count;
}

static void pack_ranges(struct buf *out, const struct range *items, size_t count)
{
    pack_u32(out, (uint32_t)(count * 2 * sizeof(uint64_t)));
    for (size_t i = 0; i < count; i++) {
        pack_u64(out, (uint64_t)items[i].from);
        pack_u64(out, (uint64_t)items[i].to);
    }
}

static void unpack_progress(str value, struct progress *out)
{
    struct unpack in = {.rest = value};
    *out = (struct progress){0};
    PROGRESS_NUMBERS(UNPACK)
    out->gap_count = unpack_ranges(unpack_str(&in), out->gaps, PROGRESS_MAX_GAPS);
    out->pending = unpack_str(&in);
    out->cursor = unpack_str(&in);
    out->inherited.offsets.count =
        unpack_ranges(unpack_str(&in), out->inherited.offsets.items, RANGES_MAX);
    UNPACK(inherited.clock)
    UNPACK(vouched)
}

bool progress_load(struct ledger *ledger, const char *flow, const char *lane,
                   struct progress *progress_out)
{
    char *name = lane_state(flow, lane);
    str value = ledger_state_get(ledger, str_of(name));
    free(name);
    unpack_progress(value, progress_out);
    return value.ptr;
}

static void store(struct ledger *ledger, char *name, struct buf *value)
{
    ledger_state_put(ledger, str_of(name), buf_str(value));
    buf_free(value);
    free(name);
}

void progress_store(struct ledger *ledger, const char *flow, const char *lane,
                    const struct progress *from)
{
    struct buf value = {0};
    PROGRESS_NUMBERS(PACK)
    pack_ranges(&value, from->gaps, from->gap_count);
    pack_str(&value, from->pending);
    pack_str(&value, from->cursor);
    pack_ranges(&value, from->inherited.offsets.items, from->inherited.offsets.count);
    PACK(inherited.clock)
    PACK(vouched)
    store(ledger, lane_state(flow, lane), &value);
}

struct visitor {
    size_t prefix_len;
    void (*progress)(void *arg, str lane, const struct progress *progress);
    void (*totals)(void *arg, str flow, const struct totals *totals);
    void *arg;
};

static void visit_progress(void *arg, str name, str value)
{
    const struct visitor *visitor = arg;
    struct progress progress;
    unpack_progress(value, &progress);
    visitor->progress(visitor->arg, str_after(name, visitor->prefix_len), &progress);
}

void progress_each(struct ledger *ledger, const char *flow,
                   void (*visit)(void *arg, str lane, const struct progress *progress), void *arg)
{
    char *prefix = lane_state(flow, "");
    ledger_each_state(
        ledger, str_of(prefix), visit_progress,
        &(struct visitor){.prefix_len = strlen(prefix), .progress = visit, .arg = arg});
    free(prefix);
}

static void unpack_totals(str value, struct totals *out)
{
    struct unpack in = {.rest = value};
    TOTALS_NUMBERS(UNPACK)
}

void totals_load(struct ledger *ledger, const char *flow, struct totals *totals_out)
{
    char *name = mem_printf(TOTALS_PREFIX "%s", flow);
    unpack_totals(ledger_state_get(ledger, str_of(name)), totals_out);
    free(name);
}

void totals_store(struct ledger *ledger, const char *flow, const struct totals *from)
{
    struct buf value = {0};
    TOTALS_NUMBERS(PACK)
    store(ledger, mem_printf(TOTALS_PREFIX "%s", flow), &value);
}

static void visit_totals(void *arg, str name, str value)
{
    const struct visitor *visitor = arg;
    struct totals totals;
    unpack_totals(value, &totals);
    visitor->totals(visitor->arg, str_after(name, strlen(TOTALS_PREFIX)), &totals);
}

void totals_each(struct ledger *ledger,
                 void (*visit)(void *arg, str flow, const struct totals *totals), void *arg)
{
    ledger_each_state(ledger, STR(TOTALS_PREFIX), visit_totals,
                      &(struct visitor){.totals = visit, .arg = arg});
}
