#include "outcome/progress.h"

#include "base/mem.h"
#include "base/pack.h"

#define TOTALS_PREFIX "flow/"

/* Later formats only add fields at the end, which read as zeros where they are missing. */
/* clang-format off */
#define PROGRESS_NUMBERS(X, RETIRED) \
    X(next) RETIRED X(read) RETIRED X(seen_from) X(low) X(high) X(base) X(anchor.offset) \
    X(anchor.hash) X(group_hash) X(owner) X(lost)
#define PROGRESS_LATER_NUMBERS(X, RETIRED) \
    RETIRED RETIRED X(log) X(epoch) X(seen_since_ms) X(caught_up_ms) X(ask_below) X(wait_until_ms) \
    X(unsafe_until_ms) X(ceiling) X(ceiling_until_ms) X(doubts) X(settled_from) \
    X(thinned_below)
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

size_t progress_unpack_ranges(str bytes, struct range *items, size_t room)
{
    struct unpack in = {.rest = bytes};
    size_t count = 0;
    for (; in.rest.len && count < room; count++) {
        items[count].from = (int64_t)unpack_u64(&in);
        items[count].to = (int64_t)unpack_u64(&in);
    }
    return count;
}

int64_t progress_inherited(const struct progress *progress)
{
    int64_t count = 0;
    struct range range;
    for (str rest = progress->pending;
         rest.len >= sizeof range && progress_unpack_ranges(rest, &range, 1) &&
         range.from < progress->next;
         rest = str_after(rest, sizeof range))
        count += min_i64(range.to, progress->next) - range.from;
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
    PROGRESS_NUMBERS(UNPACK, unpack_u64(&in);)
    out->gap_count = progress_unpack_ranges(unpack_str(&in), out->gaps, PROGRESS_MAX_GAPS);
    out->pending = unpack_str(&in);
    out->cursor = unpack_str(&in);
    unpack_str(&in);
    PROGRESS_LATER_NUMBERS(UNPACK, unpack_u64(&in);)
    if (!value.ptr)
        out->anchor.offset = -1;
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
    PROGRESS_NUMBERS(PACK, pack_u64(&value, 0);)
    pack_ranges(&value, from->gaps, from->gap_count);
    pack_str(&value, from->pending);
    pack_str(&value, from->cursor);
    pack_str(&value, STR(""));
    PROGRESS_LATER_NUMBERS(PACK, pack_u64(&value, 0);)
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

static void collect_name(void *names, str name, const struct progress *progress)
{
    (void)progress;
    pack_str(names, name);
}

void progress_list(struct ledger *ledger, const char *flow, struct buf *names_out)
{
    progress_each(ledger, flow, collect_name, names_out);
}

void progress_settle_lane(struct progress *progress, const char *lane,
                          const struct settlement *settlement)
{
    size_t len = settlement->topic ? strlen(settlement->topic) : 0;
    if (settlement->topic && (strncmp(lane, settlement->topic, len) != 0 || lane[len] != '['))
        return;
    progress->doubts &= ~settlement->doubts;
    if (settlement->doubts & doubt_bit(DOUBT_GAP))
        progress->settled_from = progress->seen_from;
}

static void change_doubts(struct ledger *ledger, const char *flow, uint32_t raised,
                          const struct settlement *settlement)
{
    struct buf names = {0};
    progress_list(ledger, flow, &names);
    for (struct unpack in = {.rest = buf_str(&names)}; in.rest.len;) {
        char *lane = mem_text(unpack_str(&in));
        struct progress progress;
        progress_load(ledger, flow, lane, &progress);
        progress.doubts |= raised;
        progress_settle_lane(&progress, lane, settlement);
        progress_store(ledger, flow, lane, &progress);
        free(lane);
    }
    buf_free(&names);
}

void progress_raise_doubt(struct ledger *ledger, const char *flow, enum doubt doubt)
{
    change_doubts(ledger, flow, doubt_bit(doubt), &(struct settlement){0});
}

void progress_settle(struct ledger *ledger, const char *flow, const struct settlement *settlement)
{
    change_doubts(ledger, flow, 0, settlement);
}
